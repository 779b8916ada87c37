// Passes over long vectors that base R cannot make, or not without temporaries.
#include "r/glue.h"

enum { BLOCK = 4096 };

// The place, from 0, of the first value in a block that is missing or outside [low, high]; `end` if there is none.
static int64_t first_in_block(const double *reals, const int *integers, int64_t begin, int64_t end, double low,
                              double high) {
  int64_t i = begin;
  if (reals) {
    while (i < end && reals[i] >= low && reals[i] <= high) i++;
  } else {
    while (i < end && integers[i] != NA_INTEGER && integers[i] >= low && integers[i] <= high) i++;
  }
  return i;
}

// The place, from 1, of the first value that is missing or outside [low, high]; 0 if there is none.
SEXP ffi_first_outside(SEXP vector, SEXP low, SEXP high, SEXP threads) {
  const double *reals = TYPEOF(vector) == REALSXP ? REAL_RO(vector) : NULL;
  const int *integers = reals ? NULL : TYPEOF(vector) == LGLSXP ? LOGICAL_RO(vector) : INTEGER_RO(vector);
  const double least = Rf_asReal(low), most = Rf_asReal(high);
  const int64_t count = XLENGTH(vector);
  const eb_device host = {.index = EB_CPU, .threads = Rf_asInteger(threads)};
  const int team = eb_threads(&host, count / 16);
  (void)team; // unused without OpenMP
  int64_t first = count;
#pragma omp parallel for num_threads(team) reduction(min : first)
  for (int64_t begin = 0; begin < count; begin += BLOCK) {
    if (first < begin) continue;
    const int64_t end = EB_MIN(begin + BLOCK, count);
    const int64_t found = first_in_block(reals, integers, begin, end, least, most);
    if (found < end) first = EB_MIN(first, found);
  }
  return Rf_ScalarReal(first < count ? (double)first + 1 : 0);
}

// Each integer64 as a complex number: the nearest double, and the low bits that tell apart values which share one.
SEXP ffi_split_integer64(SEXP vector) {
  const double *bits = REAL_RO(vector);
  const R_xlen_t count = XLENGTH(vector);
  SEXP result = Rf_allocVector(CPLXSXP, count);
  Rcomplex *parts = COMPLEX(result);
  for (R_xlen_t i = 0; i < count; i++) {
    int64_t value;
    memcpy(&value, bits + i, sizeof value);
    parts[i].r = value == INT64_MIN ? NA_REAL : (double)value;
    parts[i].i = (double)((uint64_t)value & 0xFFFF);
  }
  return result;
}
