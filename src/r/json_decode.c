// Builds the R values that parsed JSON stands for.
#include "r/json.h"

#include <limits.h>

static void require(bool holds) {
  if (!holds) r_stop(EB_ERROR_MODEL, "it has a value of an unknown type or form.");
}

static SEXP string_of(const json_node *node) {
  require(node->type == JSON_STRING && node->count <= INT_MAX);
  return Rf_mkCharLenCE(node->bytes, (int)node->count, CE_UTF8);
}

static double double_of(const json_node *node) {
  if (node->type == JSON_NULL) return NA_REAL;
  if (node->type <= JSON_DOUBLE) return node->number;
  if (json_is_word(node, "NaN")) return R_NaN;
  require(json_is_word(node, "Inf") || json_is_word(node, "-Inf"));
  return *node->bytes == '-' ? R_NegInf : R_PosInf;
}

static int integer_of(const json_node *node, double lowest, double highest) {
  if (node->type == JSON_NULL) return NA_INTEGER;
  const double value = double_of(node);
  require(value >= lowest && value <= highest && value == floor(value));
  return (int)value;
}

// Of `count` values in a row.
static SEXP new_vector(SEXPTYPE type, const json_node *node, size_t count) { // NOLINT(misc-no-recursion)
  SEXP vector = PROTECT(Rf_allocVector(type, (R_xlen_t)count));
  for (R_xlen_t i = 0; i < (R_xlen_t)count; i++, node = json_next(node)) {
    switch (type) {
    case LGLSXP: SET_LOGICAL_ELT(vector, i, integer_of(node, 0, 1)); break;
    case INTSXP: SET_INTEGER_ELT(vector, i, integer_of(node, -INT_MAX, INT_MAX)); break;
    case REALSXP: SET_REAL_ELT(vector, i, double_of(node)); break;
    case STRSXP: SET_STRING_ELT(vector, i, node->type == JSON_NULL ? NA_STRING : string_of(node)); break;
    default: SET_VECTOR_ELT(vector, i, json_decode(node));
    }
  }
  if (type == STRSXP) json_valid_text(vector);
  UNPROTECT(1);
  return vector;
}

// The type of vector that can hold `count` values: a list if all are null, or if numbers mix with words.
static SEXPTYPE common_type(const json_node *node, size_t count) {
  json_type widest = JSON_NULL;
  for (size_t i = 0; i < count; i++, node++) {
    if (node->type > JSON_STRING) return VECSXP;
    if (node->type && widest && (node->type == JSON_STRING) != (widest == JSON_STRING)) return VECSXP;
    widest = EB_MAX(widest, node->type);
  }
  return (const SEXPTYPE[]){VECSXP, LGLSXP, INTSXP, REALSXP, STRSXP}[widest];
}

static SEXP new_record(const json_node *object) { // NOLINT(misc-no-recursion)
  SEXP list = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)object->count));
  SEXP keys = PROTECT(Rf_allocVector(STRSXP, XLENGTH(list)));
  const json_node *key = object + 1;
  for (R_xlen_t i = 0; i < XLENGTH(list); i++, key = json_next(key + 1)) {
    SET_STRING_ELT(keys, i, string_of(key));
    SET_VECTOR_ELT(list, i, json_decode(key + 1));
  }
  json_valid_text(keys);
  Rf_setAttrib(list, R_NamesSymbol, keys);
  UNPROTECT(2);
  return list;
}

static SEXP new_contents(const json_node *object, const json_node *name) { // NOLINT(misc-no-recursion)
  static const struct {
    const char *name;
    SEXPTYPE type;
  } types[] = {{"double", REALSXP}, {"integer", INTSXP},   {"raw", RAWSXP},
               {"logical", LGLSXP}, {"character", STRSXP}, {"list", VECSXP}};
  SEXPTYPE type = NILSXP;
  for (size_t k = 0; !type && k < sizeof types / sizeof *types; k++) {
    if (json_is_word(name, types[k].name)) type = types[k].type;
  }
  const json_node *packed = json_member(object, "base64"), *values = json_member(object, "values");
  if (packed) {
    require(packed->type == JSON_STRING && (type == REALSXP || type == INTSXP || type == RAWSXP));
    return base64_decode(packed->bytes, packed->count, type);
  }
  require(values && values->type == JSON_ARRAY && type && type != RAWSXP);
  return new_vector(type, values + 1, values->count);
}

static SEXP new_typed(const json_node *object, const json_node *name) { // NOLINT(misc-no-recursion)
  const json_node *attributes = json_member(object, "attributes"), *code = json_member(object, "text");
  const bool is_code = code && json_is_word(name, "code");
  SEXP value = PROTECT(is_code ? new_vector(STRSXP, code, 1) : new_contents(object, name));
  if (is_code) {
    value = r_call("str2lang", value);
  } else if (attributes) {
    SEXP both = PROTECT(Rf_allocVector(VECSXP, 2));
    SET_VECTOR_ELT(both, 0, value);
    SET_VECTOR_ELT(both, 1, json_decode(attributes));
    value = r_call("with_attributes", both);
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return value;
}

SEXP json_decode(const json_node *node) { // NOLINT(misc-no-recursion): R checks the stack
  if (node->type == JSON_NULL) return R_NilValue;
  R_CheckStack();
  if (node->type == JSON_ARRAY) return new_vector(common_type(node + 1, node->count), node + 1, node->count);
  if (node->type != JSON_OBJECT) return new_vector(common_type(node, 1), node, 1);
  const json_node *type = json_member(node, "$type");
  return type ? new_typed(node, type) : new_record(node);
}
