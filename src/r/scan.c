// Passes over long vectors that base R cannot make, or not without temporaries.
#include "r/glue.h"

enum { BLOCK = 4096 };

typedef struct {
  const double *reals;
  const int *integers;
  double low, high;
  int32_t least, most; // the same for integers, which leaves out NA
} bounded;

// Whether any value is missing or out of bounds. With no early exit, the loops vectorize.
static bool any_outside(bounded b, int64_t begin, int64_t end) {
  double reals = 0;
  int32_t integers = 0;
  if (b.reals) {
#pragma omp simd reduction(+ : reals)
    for (int64_t i = begin; i < end; i++)
      reals += (b.reals[i] >= b.low ? 0.0 : 1.0) + (b.reals[i] <= b.high ? 0.0 : 1.0);
  } else {
#pragma omp simd reduction(| : integers)
    for (int64_t i = begin; i < end; i++) integers |= (b.integers[i] < b.least) | (b.integers[i] > b.most);
  }
  return reals > 0 || integers;
}

// The place, from 1, of the first value that is missing or outside [low, high]; 0 if there is none.
SEXP ffi_first_outside(SEXP vector, SEXP low, SEXP high, SEXP threads) {
  bounded values = {
      .reals = TYPEOF(vector) == REALSXP ? REAL_RO(vector) : NULL, .low = Rf_asReal(low), .high = Rf_asReal(high)};
  if (!values.reals) values.integers = TYPEOF(vector) == LGLSXP ? LOGICAL_RO(vector) : INTEGER_RO(vector);
  values.least = (int32_t)EB_CLAMP(ceil(values.low), -INT32_MAX, INT32_MAX);
  values.most = (int32_t)EB_CLAMP(floor(values.high), -INT32_MAX, INT32_MAX);
  const int64_t count = XLENGTH(vector);
  int64_t first = count;
#pragma omp parallel for num_threads(r_threads(threads, count / 16)) reduction(min : first)
  for (int64_t begin = 0; begin < count; begin += BLOCK) {
    if (first > begin && any_outside(values, begin, EB_MIN(begin + BLOCK, count))) first = begin;
  }
  while (first < count && !any_outside(values, first, first + 1)) first++;
  return Rf_ScalarReal(first < count ? (double)first + 1 : 0);
}

// Whether each of a factor's `levels` occurs. Usually the first rows show them all, so it reads ever longer stretches.
SEXP ffi_used_levels(SEXP column, SEXP levels, SEXP threads) {
  const uint32_t *codes = (const uint32_t *)INTEGER_RO(column), count = (uint32_t)Rf_asInteger(levels);
  uint8_t *seen = (uint8_t *)S_alloc(count + 1L, 1);
  for (int64_t begin = 0, end = 0; end < XLENGTH(column) && memchr(seen + 1, 0, count); begin = end) {
    end = EB_MIN(4 * end + BLOCK, XLENGTH(column));
#pragma omp parallel for num_threads(r_threads(threads, (end - begin) / 16))
    for (int64_t i = begin; i < end; i++) {
      uint8_t *mark = seen + (size_t)codes[i] * (codes[i] <= count); // no branch, since missing values are scattered
      if (!__atomic_load_n(mark, __ATOMIC_RELAXED)) __atomic_store_n(mark, 1, __ATOMIC_RELAXED);
    }
  }
  SEXP used = Rf_allocVector(LGLSXP, count);
  for (uint32_t level = 0; level < count; level++) LOGICAL(used)[level] = seen[level + 1];
  return used;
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
