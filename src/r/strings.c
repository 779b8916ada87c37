// Codes a long character vector in one pass, so that R need only look at its distinct strings.
#include "r/glue.h"

enum { FIRST_BITS = 10 };

// Strings by address: R keeps one copy of each, whatever vectors hold it.
typedef struct {
  SEXP *distinct; // in order of appearance
  int32_t *slots; // 0, or a position in `distinct` from 1
  int32_t count;
  int bits; // there are 2^bits slots, and room for half as many strings
} string_set;

static int32_t *find_slot(const string_set *set, SEXP string) {
  const size_t mask = ((size_t)1 << set->bits) - 1;
  size_t at = (size_t)((uint64_t)(uintptr_t)string * 0x9E3779B97F4A7C15U >> (64 - set->bits));
  while (set->slots[at] && set->distinct[set->slots[at] - 1] != string) at = (at + 1) & mask;
  return set->slots + at;
}

static void grow_set(string_set *set, int bits) {
  const SEXP *before = set->distinct;
  set->bits = bits;
  set->distinct = (SEXP *)R_alloc((size_t)1 << (bits - 1), sizeof(SEXP));
  set->slots = (int32_t *)S_alloc(1L << bits, sizeof *set->slots);
  for (int32_t k = 0; k < set->count; k++) {
    set->distinct[k] = before[k];
    *find_slot(set, before[k]) = k + 1;
  }
}

// Text as a factor whose levels are in order of appearance. Text in two encodings is two levels.
SEXP ffi_text_factor(SEXP text) {
  const R_xlen_t rows = XLENGTH(text);
  const SEXP *strings = STRING_PTR_RO(text);
  SEXP factor = PROTECT(Rf_allocVector(INTSXP, rows));
  int *codes = INTEGER(factor);
  string_set set = {0};
  grow_set(&set, FIRST_BITS);
  for (R_xlen_t i = 0; i < rows; i++) {
    int32_t *slot = find_slot(&set, strings[i]);
    if (!*slot && strings[i] != NA_STRING) {
      set.distinct[set.count] = strings[i];
      *slot = ++set.count;
    }
    codes[i] = *slot ? *slot : NA_INTEGER;
    if (set.count == (int64_t)1 << (set.bits - 1)) grow_set(&set, set.bits + 2);
  }
  SEXP levels = PROTECT(Rf_allocVector(STRSXP, set.count));
  for (int32_t k = 0; k < set.count; k++) SET_STRING_ELT(levels, k, set.distinct[k]);
  Rf_setAttrib(factor, R_LevelsSymbol, levels);
  Rf_setAttrib(factor, R_ClassSymbol, PROTECT(Rf_mkString("factor")));
  UNPROTECT(3);
  return factor;
}
