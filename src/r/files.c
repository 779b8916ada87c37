// What base R cannot tell about a file.
#include "r/glue.h"

#include <sys/stat.h>

// Whether the path names a device, a pipe or anything else that exists but is no regular file.
SEXP ffi_is_special_file(SEXP path) {
  struct stat facts;
  return Rf_ScalarLogical(stat(Rf_translateChar(STRING_ELT(path, 0)), &facts) == 0 && !S_ISREG(facts.st_mode));
}
