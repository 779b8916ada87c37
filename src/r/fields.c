// Checks and orders a model's fields, where R's calls for each element would take longer than loading or using it.
#include "r/glue.h"

// Whether every element of a list is a vector of doubles that strictly ascend.
SEXP ffi_are_ascending(SEXP list) {
  int ascend = true;
  for (R_xlen_t k = 0; ascend && k < XLENGTH(list); k++) {
    if (TYPEOF(VECTOR_ELT(list, k)) != REALSXP) return Rf_ScalarLogical(false);
    const double *values = REAL_RO(VECTOR_ELT(list, k));
    const R_xlen_t count = XLENGTH(VECTOR_ELT(list, k));
    ascend = !count || !isnan(values[0]);
    for (R_xlen_t i = 1; i < count; i++) ascend &= values[i - 1] < values[i];
  }
  return Rf_ScalarLogical(ascend);
}

static bool is_inert(SEXP value) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  if (Rf_isObject(value) || !(Rf_isVectorAtomic(value) || Rf_isNewList(value) || Rf_isSymbol(value))) return false;
  bool inert = true;
  for (R_xlen_t i = 0; TYPEOF(value) == VECSXP && i < XLENGTH(value); i++) inert &= is_inert(VECTOR_ELT(value, i));
  if (!inert || !r_has_attributes(value)) return inert;
  SEXP attributes = PROTECT(r_call("attributes", value));
  for (R_xlen_t i = 0; i < XLENGTH(attributes); i++) inert &= is_inert(VECTOR_ELT(attributes, i));
  UNPROTECT(1);
  return inert;
}

// Whether each element of a list is free of calls and classes, at any depth and in any attribute.
SEXP ffi_are_inert(SEXP list) {
  SEXP result = PROTECT(Rf_allocVector(LGLSXP, Rf_xlength(list)));
  for (R_xlen_t i = 0; i < XLENGTH(result); i++) LOGICAL(result)[i] = is_inert(VECTOR_ELT(list, i));
  UNPROTECT(1);
  return result;
}

// Whether every string is this ASCII word.
SEXP ffi_all_equal_to(SEXP strings, SEXP word) {
  SEXP wanted = STRING_ELT(word, 0);
  const SEXP *each = STRING_PTR_RO(strings);
  R_xlen_t left = XLENGTH(strings);
  while (left && each[left - 1] == wanted) left--;
  return Rf_ScalarLogical(!left);
}

static int by_value_down(const void *first, const void *second) {
  const double *a = *(const double *const *)first, *b = *(const double *const *)second;
  const int order = (*a < *b) - (*a > *b) + (isnan(*a) != 0) - (isnan(*b) != 0);
  return order ? order : (a > b) - (a < b);
}

// As order(-values) for doubles, which takes longer to choose its method than to sort a model's features.
SEXP ffi_order_down(SEXP values) {
  const int count = LENGTH(values);
  const double *first = REAL_RO(values), **sorted = (const double **)R_alloc((size_t)count + 1, sizeof *sorted);
  for (int i = 0; i < count; i++) sorted[i] = first + i;
  qsort((void *)sorted, (size_t)count, sizeof *sorted, by_value_down);
  SEXP result = Rf_allocVector(INTSXP, count);
  int *places = INTEGER(result);
  for (int i = 0; i < count; i++) places[i] = (int)(sorted[i] - first) + 1;
  return result;
}
