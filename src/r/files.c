// Reads and writes whole files, for R/files.R. R's connections would copy the bytes and ask the system more.
#include "r/text.h"

#include <errno.h>
#include <limits.h>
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

static SEXP read_text(eb_device *host, const SEXP *path) {
  const char *name = file_name(*path);
  struct stat facts;
  const int64_t size = stat(name, &facts) == 0 ? facts.st_size : 0;
  if (size > INT_MAX) r_stop(EB_ERROR_MODEL, "it is too long");
  r_text text = {.host = host};
  r_text_grow(&text, (size_t)size);
  FILE *file = fopen(name, "rb");
  if (!file) r_stop(EB_ERROR_INPUT, "%s", strerror(errno));
  text.size = fread(text.bytes, 1, (size_t)size, file);
  (void)fclose(file);
  if (memchr(text.bytes, 0, text.size)) r_stop(EB_ERROR_MODEL, "it is not text");
  return Rf_ScalarString(Rf_mkCharLenCE(text.bytes, (int)text.size, CE_UTF8));
}

// A file as one string. Marking it as UTF-8 in R would copy and hash it a second time.
SEXP ffi_read_text(SEXP path) { return r_with_texts(read_text, &path); }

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
