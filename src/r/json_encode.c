// Turns an R value into a tree, which shares its vectors.
#include "r/json.h"

enum { LONGEST_LISTED = 16 }; // longer vectors of numbers are base64, which is far quicker to write and to parse

// Text that is not ASCII goes to valid_text() in R, which raises an error unless it can be UTF-8.
static SEXP valid_text(SEXP strings) {
  for (R_xlen_t i = 0; i < Rf_xlength(strings); i++) {
    for (const char *byte = CHAR(STRING_ELT(strings, i)); *byte; byte++) {
      if (*byte & 0x80) return r_call("valid_text", strings);
    }
  }
  return strings;
}

static SEXP encode_vector(SEXP vector, bool as_array) {
  vector = PROTECT(TYPEOF(vector) == STRSXP ? valid_text(vector) : vector);
  SEXP tree = as_array && XLENGTH(vector) == 1 ? Rf_allocVector(VECSXP, 1) : vector;
  if (tree != vector) SET_VECTOR_ELT(tree, 0, vector);
  UNPROTECT(1);
  return tree;
}

static SEXP encode(SEXP value, bool in_array);

// An object if there are keys, and otherwise an array.
static SEXP encode_list(SEXP list, SEXP keys) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  SEXP tree = PROTECT(Rf_allocVector(VECSXP, XLENGTH(list)));
  Rf_setAttrib(tree, R_NamesSymbol, PROTECT(valid_text(keys)));
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) SET_VECTOR_ELT(tree, i, encode(VECTOR_ELT(list, i), Rf_isNull(keys)));
  UNPROTECT(2);
  return tree;
}

// Whether a JSON object can stand for the list.
static bool is_record(SEXP attributes) {
  SEXP keys = r_field(attributes, "names");
  bool fits = Rf_xlength(attributes) == 1 && Rf_xlength(keys) > 0;
  for (R_xlen_t i = 0; fits && i < XLENGTH(keys); i++) {
    const char first = *CHAR(STRING_ELT(keys, i));
    fits = STRING_ELT(keys, i) != NA_STRING && first && first != '$';
  }
  return fits && !Rf_any_duplicated(keys, FALSE);
}

static bool is_packed(SEXP value) {
  const int type = TYPEOF(value);
  return type == RAWSXP || ((type == INTSXP || type == REALSXP) && XLENGTH(value) > LONGEST_LISTED);
}

// Whether JSON's own arrays and scalars keep both the values and their type.
static bool is_native(SEXP vector) {
  if (is_packed(vector)) return false;
  bool any_known = false;
  for (R_xlen_t i = 0; i < XLENGTH(vector); i++) {
    if (json_is_missing(vector, i)) continue;
    if (TYPEOF(vector) != REALSXP) return true;
    if (!isfinite(REAL_ELT(vector, i))) return false;
    any_known = true;
  }
  return any_known;
}

static SEXP encode_typed(SEXP value, SEXP attributes) { // NOLINT(misc-no-recursion)
  const bool is_code = TYPEOF(value) == LANGSXP || TYPEOF(value) == SYMSXP;
  const char *key = is_code ? "text" : is_packed(value) ? "base64" : "values";
  SEXP tree =
      PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"$type", key, Rf_isNull(attributes) ? "" : "attributes", ""}));
  SET_VECTOR_ELT(tree, 0, Rf_mkString(is_code ? "code" : Rf_type2char((SEXPTYPE)TYPEOF(value))));
  if (is_code) SET_VECTOR_ELT(tree, 1, r_call("code_text", value));
  else if (is_packed(value)) SET_VECTOR_ELT(tree, 1, Rf_list1(value));
  else SET_VECTOR_ELT(tree, 1, TYPEOF(value) == VECSXP ? encode_list(value, R_NilValue) : encode_vector(value, true));
  if (!Rf_isNull(attributes)) SET_VECTOR_ELT(tree, 2, encode(attributes, false));
  UNPROTECT(1);
  return tree;
}

// Within an array, even a single value is an array of its own.
static SEXP encode(SEXP value, bool in_array) { // NOLINT(misc-no-recursion)
  switch (TYPEOF(value)) {
  case NILSXP: return value;
  case LANGSXP:
  case SYMSXP: return encode_typed(value, R_NilValue);
  case LGLSXP:
  case INTSXP:
  case REALSXP:
  case STRSXP:
  case RAWSXP:
  case VECSXP: break;
  default: r_call("stop_unstorable", value);
  }
  SEXP attributes = PROTECT(r_has_attributes(value) ? r_call("stored_attributes", value) : R_NilValue), tree;
  if (TYPEOF(value) == VECSXP && (Rf_isNull(attributes) || is_record(attributes))) {
    tree = encode_list(value, r_field(attributes, "names"));
  } else {
    tree = Rf_isNull(attributes) && is_native(value) ? encode_vector(value, in_array) : encode_typed(value, attributes);
  }
  UNPROTECT(1);
  return tree;
}

SEXP ffi_json_encode(SEXP value) { return encode(value, false); }
