// Looks at paths and writes drafts, for R/files.R.
#include "r/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *file_name(SEXP path) { return Rf_translateChar(STRING_ELT(path, 0)); }

// "none", "file", "folder", or "special" for a device, a pipe or the like.
SEXP ffi_file_kind(SEXP path) {
  struct stat facts;
  if (stat(file_name(path), &facts) != 0) return Rf_mkString("none");
  return Rf_mkString(S_ISREG(facts.st_mode) ? "file" : S_ISDIR(facts.st_mode) ? "folder" : "special");
}

SEXP r_write_draft(SEXP draft, SEXP path, const r_text *parts, int count) {
  const char *name = file_name(draft), *target = file_name(path);
  struct stat earlier;
  const bool replaces = stat(target, &earlier) == 0;
  if (replaces && access(target, W_OK) != 0) return Rf_mkString("it is read-only");
  FILE *file = fopen(name, "wb");
  if (!file) return Rf_mkString(errno == ENOENT || errno == ENOTDIR ? "its folder does not exist" : strerror(errno));
  (void)setvbuf(file, NULL, _IONBF, 0);
  // A file that replaces a private one is private from the start.
  if (replaces) (void)chmod(name, earlier.st_mode & 07777);
  bool whole = true;
  for (int k = 0; whole && k < count; k++) whole = fwrite(parts[k].bytes, 1, parts[k].size, file) == parts[k].size;
  return fclose(file) == 0 && whole ? R_NilValue : Rf_mkString("the disk did not take all of it");
}
