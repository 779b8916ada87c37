// Writes R values as JSON.
#include "r/json.h"

#include <stdio.h>

enum { LONGEST_LISTED = 16 }; // longer vectors of numbers are base64, which is far quicker to write and to parse

SEXP json_valid_text(SEXP strings) {
  for (R_xlen_t i = 0; i < XLENGTH(strings); i++) {
    for (const char *byte = CHAR(STRING_ELT(strings, i)); *byte; byte++) {
      if (*byte & 0x80) return r_call("valid_text", strings);
    }
  }
  return strings;
}

static void add_string(r_text *text, const char *bytes) {
  r_text_add(text, "\"");
  for (; *bytes; bytes++) {
    if (*bytes == '"' || *bytes == '\\') r_text_add(text, "\\");
    if ((unsigned char)*bytes >= ' ') {
      *r_text_extend(text, 1) = *bytes;
    } else {
      char escape[8];
      (void)snprintf(escape, sizeof escape, "\\u%04x", (unsigned)*bytes);
      r_text_add(text, escape);
    }
  }
  r_text_add(text, "\"");
}

// A whole double keeps a decimal point, and so its type.
static void add_double(r_text *text, double value) {
  if (!isfinite(value)) {
    add_string(text, isnan(value) ? "NaN" : value > 0 ? "Inf" : "-Inf");
    return;
  }
  r_text_exact(text, value);
  if (value == floor(value) && fabs(value) < 1e17) r_text_add(text, ".0");
}

static bool is_missing(SEXP vector, R_xlen_t i) {
  switch (TYPEOF(vector)) {
  case LGLSXP: return LOGICAL_ELT(vector, i) == NA_LOGICAL;
  case INTSXP: return INTEGER_ELT(vector, i) == NA_INTEGER;
  case REALSXP: return ISNA(REAL_ELT(vector, i));
  default: return STRING_ELT(vector, i) == NA_STRING;
  }
}

static void add_vector(r_text *text, SEXP vector, bool as_array) {
  const int type = TYPEOF(vector);
  vector = PROTECT(type == STRSXP ? json_valid_text(vector) : vector);
  if (as_array) r_text_add(text, "[");
  for (R_xlen_t i = 0, count = XLENGTH(vector); i < count; i++) {
    if (i) r_text_add(text, ", ");
    if (is_missing(vector, i)) r_text_add(text, "null");
    else if (type == LGLSXP) r_text_add(text, LOGICAL_ELT(vector, i) ? "true" : "false");
    else if (type == INTSXP) r_text_integer(text, INTEGER_ELT(vector, i));
    else if (type == REALSXP) add_double(text, REAL_ELT(vector, i));
    else add_string(text, CHAR(STRING_ELT(vector, i)));
  }
  if (as_array) r_text_add(text, "]");
  UNPROTECT(1);
}

// Ends a line with `mark`, and indents the next.
static void new_line(r_text *text, const char *mark, size_t depth) {
  r_text_add(text, mark);
  char *line = r_text_extend(text, 1 + 2 * depth);
  *line = '\n';
  memset(line + 1, ' ', 2 * depth);
}

static void add_key(r_text *text, const char *mark, const char *key, size_t depth) {
  new_line(text, mark, depth);
  add_string(text, key);
  r_text_add(text, ": ");
}

static void add_value(r_text *text, SEXP value, size_t depth, bool in_array);

// An object if there are keys, and otherwise an array.
static void add_list(r_text *text, SEXP list, SEXP keys, size_t depth) { // NOLINT(misc-no-recursion)
  R_CheckStack();
  const bool is_array = Rf_isNull(keys);
  keys = PROTECT(is_array ? keys : json_valid_text(keys));
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    if (is_array) new_line(text, i ? "," : "[", depth + 1);
    else add_key(text, i ? "," : "{", CHAR(STRING_ELT(keys, i)), depth + 1);
    add_value(text, VECTOR_ELT(list, i), depth + 1, is_array);
  }
  if (XLENGTH(list)) new_line(text, "", depth);
  r_text_add(text, !XLENGTH(list) ? "[]" : is_array ? "]" : "}");
  UNPROTECT(1);
}

// Whether a JSON object can stand for the value.
static bool is_record(SEXP value, SEXP attributes) {
  SEXP keys = r_field(attributes, "names");
  bool fits = TYPEOF(value) == VECSXP && Rf_xlength(attributes) == 1 && Rf_xlength(keys) > 0;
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
    if (is_missing(vector, i)) continue;
    if (TYPEOF(vector) != REALSXP) return true;
    if (!isfinite(REAL_ELT(vector, i))) return false;
    any_known = true;
  }
  return any_known;
}

static void add_typed(r_text *text, SEXP value, SEXP attributes, size_t depth) { // NOLINT(misc-no-recursion)
  const bool is_code = TYPEOF(value) == LANGSXP || TYPEOF(value) == SYMSXP;
  add_key(text, "{", "$type", depth + 1);
  add_string(text, is_code ? "code" : Rf_type2char((SEXPTYPE)TYPEOF(value)));
  add_key(text, ",", is_code ? "text" : is_packed(value) ? "base64" : "values", depth + 1);
  if (is_code) {
    add_vector(text, PROTECT(r_call("code_text", value)), false);
    UNPROTECT(1);
  } else if (is_packed(value)) {
    r_text_add(text, "\"");
    base64_encode(text, value);
    r_text_add(text, "\"");
  } else if (TYPEOF(value) == VECSXP) {
    add_list(text, value, R_NilValue, depth + 1);
  } else {
    add_vector(text, value, true);
  }
  if (!Rf_isNull(attributes)) {
    add_key(text, ",", "attributes", depth + 1);
    json_encode(text, attributes, depth + 1);
  }
  new_line(text, "", depth);
  r_text_add(text, "}");
}

// Within an array, even a single value is an array of its own.
static void add_value(r_text *text, SEXP value, size_t depth, bool in_array) { // NOLINT(misc-no-recursion)
  switch (TYPEOF(value)) {
  case NILSXP: r_text_add(text, "null"); return;
  case LANGSXP:
  case SYMSXP: add_typed(text, value, R_NilValue, depth); return;
  case LGLSXP:
  case INTSXP:
  case REALSXP:
  case STRSXP:
  case RAWSXP:
  case VECSXP: break;
  default: r_call("stop_unstorable", value);
  }
  SEXP attributes = PROTECT(r_has_attributes(value) ? r_call("stored_attributes", value) : R_NilValue);
  if (TYPEOF(value) == VECSXP && (Rf_isNull(attributes) || is_record(value, attributes))) {
    add_list(text, value, r_field(attributes, "names"), depth);
  } else if (Rf_isNull(attributes) && is_native(value)) {
    add_vector(text, value, in_array || XLENGTH(value) > 1);
  } else {
    add_typed(text, value, attributes, depth);
  }
  UNPROTECT(1);
}

void json_encode(r_text *text, SEXP value, size_t depth) { // NOLINT(misc-no-recursion): R checks the stack
  add_value(text, value, depth, false);
}

size_t json_likely_bytes(SEXP value) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  const size_t count = (size_t)Rf_xlength(value), size = TYPEOF(value) == RAWSXP ? 1 : Rf_isReal(value) ? 8 : 4;
  size_t bytes = count ? 80 + (is_packed(value) ? count * size / 3 * 4 : 24 * count) : 0;
  for (size_t i = 0; TYPEOF(value) == VECSXP && i < count; i++) {
    bytes += json_likely_bytes(VECTOR_ELT(value, (R_xlen_t)i));
  }
  return bytes;
}
