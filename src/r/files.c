// Looks at paths and writes the drafts of files.
#include "r/glue.h"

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

// Writes the strings of `text` end to end, to replace `path` later. Gives NULL, or a string that says why it failed.
SEXP ffi_write_draft(SEXP text, SEXP draft, SEXP path) {
  const char *name = file_name(draft), *target = file_name(path);
  struct stat earlier;
  const bool replaces = stat(target, &earlier) == 0;
  if (replaces && access(target, W_OK) != 0) return Rf_mkString("it is read-only");
  FILE *file = fopen(name, "wb");
  if (!file) return Rf_mkString(errno == ENOENT || errno == ENOTDIR ? "its folder does not exist" : strerror(errno));
  // A file that replaces a private one is private from the start.
  if (replaces) (void)chmod(name, earlier.st_mode & 07777);
  bool whole = true;
  for (R_xlen_t k = 0; whole && k < XLENGTH(text); k++) whole = fputs(CHAR(STRING_ELT(text, k)), file) >= 0;
  return fclose(file) == 0 && whole ? R_NilValue : Rf_mkString("the disk did not take all of it");
}
