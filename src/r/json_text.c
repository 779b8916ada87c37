// Writes a tree as JSON, or as the tokens that its checksum is of.
#include "r/json.h"

#include <stdio.h>

static void add_string(r_text *text, const char *bytes, bool quoted) {
  if (!quoted) {
    r_text_add(text, bytes);
    return;
  }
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

// As JSON, a whole double keeps a decimal point, and so its type. As a token, -0 is 0.
static void add_double(r_text *text, double value, bool as_json) {
  if (!isfinite(value)) {
    add_string(text, isnan(value) ? "NaN" : value > 0 ? "Inf" : "-Inf", as_json);
    return;
  }
  r_text_exact(text, !as_json && value == 0 ? 0 : value);
  if (as_json && value == floor(value) && fabs(value) < 1e17) r_text_add(text, ".0");
}

static void add_element(r_text *text, SEXP vector, R_xlen_t i, bool as_json) {
  const int type = TYPEOF(vector);
  if (json_is_missing(vector, i)) r_text_add(text, "null");
  else if (type == LGLSXP) r_text_add(text, LOGICAL_ELT(vector, i) ? "true" : "false");
  else if (type == INTSXP) r_text_integer(text, INTEGER_ELT(vector, i));
  else if (type == REALSXP) add_double(text, REAL_ELT(vector, i), as_json);
  else add_string(text, CHAR(STRING_ELT(vector, i)), as_json);
}

static void add_vector(r_text *text, SEXP vector) {
  const bool is_array = Rf_xlength(vector) != 1;
  if (is_array) r_text_add(text, "[");
  for (R_xlen_t i = 0; i < Rf_xlength(vector); i++) {
    if (i) r_text_add(text, ", ");
    add_element(text, vector, i, true);
  }
  if (is_array) r_text_add(text, "]");
}

static void new_line(r_text *text, size_t depth) {
  r_text_add(text, "\n");
  memset(r_text_extend(text, 2 * depth), ' ', 2 * depth);
}

static void add_json(r_text *text, SEXP tree, size_t depth) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  if (Rf_isNull(tree)) {
    r_text_add(text, "null");
  } else if (TYPEOF(tree) == LISTSXP) {
    r_text_add(text, "\"");
    base64_encode(text, CAR(tree));
    r_text_add(text, "\"");
  } else if (TYPEOF(tree) != VECSXP) {
    add_vector(text, tree);
  } else {
    SEXP keys = PROTECT(Rf_getAttrib(tree, R_NamesSymbol));
    r_text_add(text, Rf_isNull(keys) ? "[" : "{");
    for (R_xlen_t i = 0; i < XLENGTH(tree); i++) {
      if (i) r_text_add(text, ",");
      new_line(text, depth + 1);
      if (!Rf_isNull(keys)) {
        add_string(text, CHAR(STRING_ELT(keys, i)), true);
        r_text_add(text, ": ");
      }
      add_json(text, VECTOR_ELT(tree, i), depth + 1);
    }
    if (XLENGTH(tree)) new_line(text, depth);
    r_text_add(text, Rf_isNull(keys) ? "]" : "}");
    UNPROTECT(1);
  }
}

// Nearly always enough for the tree's text or tokens.
static size_t likely_bytes(SEXP tree) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  const size_t count = (size_t)Rf_xlength(tree);
  if (TYPEOF(tree) == LISTSXP) return base64_letters(CAR(tree));
  size_t bytes = 32 + 24 * count;
  for (R_xlen_t i = 0; TYPEOF(tree) == VECSXP && i < XLENGTH(tree); i++) bytes += likely_bytes(VECTOR_ELT(tree, i));
  return bytes + (TYPEOF(tree) == STRSXP && count == 1 ? (size_t)XLENGTH(STRING_ELT(tree, 0)) : 0);
}

static SEXP write_text(eb_device *host, const SEXP *arguments) {
  r_text text = {.host = host};
  r_text_grow(&text, likely_bytes(arguments[0]));
  add_json(&text, arguments[0], 0);
  r_text_add(&text, "\n");
  return r_write_draft(arguments[1], arguments[2], &text, 1);
}

SEXP ffi_json_draft(SEXP tree, SEXP draft, SEXP path) {
  return r_with_texts(write_text, (const SEXP[]){tree, draft, path});
}

typedef struct {
  const char *key;
  R_xlen_t place;
} member;

static int by_key(const void *first, const void *second) {
  const member *a = first, *b = second;
  const int order = strcmp(a->key, b->key);
  return order ? order : (a->place > b->place) - (a->place < b->place);
}

// NULL for an array.
static const member *sorted_members(SEXP list) {
  SEXP keys = PROTECT(Rf_getAttrib(list, R_NamesSymbol));
  const R_xlen_t count = Rf_xlength(keys);
  member *members = (member *)R_alloc((size_t)count, sizeof *members);
  for (R_xlen_t i = 0; i < count; i++) members[i] = (member){CHAR(STRING_ELT(keys, i)), i};
  if (count) qsort(members, (size_t)count, sizeof *members, by_key);
  UNPROTECT(1);
  return members;
}

// Each token ends in a newline.
static void add_tokens(r_text *text, SEXP tree) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  if (Rf_isNull(tree)) {
    r_text_add(text, "null\n");
  } else if (TYPEOF(tree) == LISTSXP) {
    base64_encode(text, CAR(tree));
    r_text_add(text, "\n");
  } else if (TYPEOF(tree) != VECSXP) {
    for (R_xlen_t i = 0; i < Rf_xlength(tree); i++) {
      add_element(text, tree, i, false);
      r_text_add(text, "\n");
    }
  } else {
    const member *members = sorted_members(tree);
    for (R_xlen_t i = 0; i < XLENGTH(tree); i++) {
      if (members) {
        r_text_add(text, members[i].key);
        r_text_add(text, "\n");
      }
      add_tokens(text, VECTOR_ELT(tree, members ? members[i].place : i));
    }
  }
}

static SEXP join_tokens(eb_device *host, const SEXP *tree) {
  r_text text = {.host = host};
  r_text_grow(&text, likely_bytes(*tree));
  add_tokens(&text, *tree);
  if (text.size) text.size--;
  SEXP bytes = Rf_allocVector(RAWSXP, (R_xlen_t)text.size);
  if (text.size) memcpy(RAW(bytes), text.bytes, text.size);
  return bytes;
}

// The bytes that the checksum is of. docs/model-format.md defines them.
SEXP ffi_json_tokens(SEXP tree) { return r_with_texts(join_tokens, &tree); }
