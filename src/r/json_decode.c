// Turns a parsed tree into the R value that it stands for. It builds only vectors, lists and unevaluated code.
#include "r/json.h"

#include <limits.h>

static void require(bool holds) {
  if (!holds) r_stop(EB_ERROR_MODEL, "it has a value of an unknown type or form.");
}

static SEXP string_of(SEXP tree) {
  require(TYPEOF(tree) == STRSXP && XLENGTH(tree) == 1);
  return STRING_ELT(tree, 0);
}

static double double_of(SEXP tree) {
  if (Rf_isNull(tree)) return NA_REAL;
  if (Rf_isNumeric(tree)) return Rf_asReal(tree);
  const char *word = CHAR(string_of(tree));
  if (!strcmp(word, "NaN")) return R_NaN;
  require(!strcmp(word + (*word == '-'), "Inf"));
  return *word == '-' ? R_NegInf : R_PosInf;
}

static int integer_of(SEXP tree, double lowest, double highest) {
  if (Rf_isNull(tree)) return NA_INTEGER;
  const double value = double_of(tree);
  require(value >= lowest && value <= highest && value == floor(value));
  return (int)value;
}

SEXP ffi_json_decode(SEXP tree);

static SEXP new_vector(SEXPTYPE type, SEXP list) { // NOLINT(misc-no-recursion)
  SEXP vector = PROTECT(Rf_allocVector(type, XLENGTH(list)));
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    SEXP element = VECTOR_ELT(list, i);
    switch (type) {
    case LGLSXP: SET_LOGICAL_ELT(vector, i, integer_of(element, 0, 1)); break;
    case INTSXP: SET_INTEGER_ELT(vector, i, integer_of(element, -INT_MAX, INT_MAX)); break;
    case REALSXP: SET_REAL_ELT(vector, i, double_of(element)); break;
    case STRSXP: SET_STRING_ELT(vector, i, Rf_isNull(element) ? NA_STRING : string_of(element)); break;
    default: SET_VECTOR_ELT(vector, i, ffi_json_decode(element));
    }
  }
  UNPROTECT(1);
  return vector;
}

// The type of vector that can hold an array's scalars: a list if all are null, or if numbers mix with words.
static SEXPTYPE common_type(SEXP array) {
  SEXPTYPE widest = NILSXP;
  for (R_xlen_t i = 0; i < XLENGTH(array); i++) {
    const SEXPTYPE type = (SEXPTYPE)TYPEOF(VECTOR_ELT(array, i));
    if (type == VECSXP || (type != NILSXP && widest != NILSXP && (type == STRSXP) != (widest == STRSXP))) return VECSXP;
    widest = EB_MAX(widest, type);
  }
  return widest == NILSXP ? VECSXP : widest;
}

static SEXP new_contents(SEXP object, const char *name) { // NOLINT(misc-no-recursion)
  const SEXPTYPE type = Rf_str2type(name);
  const bool is_numeric = type == REALSXP || type == INTSXP;
  SEXP packed = r_field(object, "base64"), values = r_field(object, "values");
  if (!Rf_isNull(packed)) {
    require(is_numeric || type == RAWSXP);
    SEXP letters = string_of(packed);
    return base64_decode(CHAR(letters), (size_t)XLENGTH(letters), type);
  }
  require(TYPEOF(values) == VECSXP && (is_numeric || type == LGLSXP || type == STRSXP || type == VECSXP));
  return new_vector(type, values);
}

static SEXP new_typed(SEXP object, const char *name) { // NOLINT(misc-no-recursion)
  if (!strcmp(name, "code")) {
    SEXP text = r_field(object, "text");
    require(TYPEOF(text) == STRSXP);
    return r_call("str2lang", text);
  }
  SEXP attributes = r_field(object, "attributes");
  if (Rf_isNull(attributes)) return new_contents(object, name);
  SEXP both = PROTECT(Rf_allocVector(VECSXP, 2));
  SET_VECTOR_ELT(both, 0, new_contents(object, name));
  SET_VECTOR_ELT(both, 1, ffi_json_decode(attributes));
  SEXP value = r_call("with_attributes", both);
  UNPROTECT(1);
  return value;
}

SEXP ffi_json_decode(SEXP tree) { // NOLINT(misc-no-recursion): R checks the stack
  if (TYPEOF(tree) != VECSXP) return tree;
  R_CheckStack();
  SEXP type = r_field(tree, "$type");
  if (!Rf_isNull(type)) return new_typed(tree, CHAR(string_of(type)));
  SEXP keys = PROTECT(Rf_getAttrib(tree, R_NamesSymbol));
  SEXP value = PROTECT(new_vector(Rf_isNull(keys) ? common_type(tree) : VECSXP, tree));
  Rf_setAttrib(value, R_NamesSymbol, keys);
  UNPROTECT(2);
  return value;
}
