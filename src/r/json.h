// Plain R values as JSON, exactly. docs/model-format.md describes the forms.
//
// Between a value and its text stands a tree: NULL, a list (an object if it has names) or a scalar, as
// jsonlite::parse_json() gives them. In a tree that is to be written, any other vector is an array of its elements, and
// a pairlist of one vector stands for the string that is its base64.
#ifndef EB_R_JSON_H
#define EB_R_JSON_H

#include "r/text.h"

// A raw, integer or double vector as the base64 of its little-endian bytes, and back.
void base64_encode(r_text *text, SEXP vector);
size_t base64_letters(SEXP vector);
SEXP base64_decode(const char *letters, size_t count, SEXPTYPE type);

// Of a logical, integer, double or character vector. NaN is not missing.
static inline bool json_is_missing(SEXP vector, R_xlen_t i) {
  switch (TYPEOF(vector)) {
  case LGLSXP: return LOGICAL_ELT(vector, i) == NA_LOGICAL;
  case INTSXP: return INTEGER_ELT(vector, i) == NA_INTEGER;
  case REALSXP: return ISNA(REAL_ELT(vector, i));
  default: return STRING_ELT(vector, i) == NA_STRING;
  }
}

#endif
