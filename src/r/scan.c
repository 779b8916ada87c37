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
  const eb_device host = {.index = EB_CPU, .threads = Rf_asInteger(threads)};
  const int team = eb_threads(&host, count / 16);
  (void)team; // unused without OpenMP
  int64_t first = count;
#pragma omp parallel for num_threads(team) reduction(min : first)
  for (int64_t begin = 0; begin < count; begin += BLOCK) {
    if (first > begin && any_outside(values, begin, EB_MIN(begin + BLOCK, count))) first = begin;
  }
  while (first < count && !any_outside(values, first, first + 1)) first++;
  return Rf_ScalarReal(first < count ? (double)first + 1 : 0);
}

static void mark_levels(const eb_input *factor, int64_t begin, int64_t end, uint8_t *seen) {
  int32_t codes[BLOCK];
  eb_input_codes(factor, begin, end - begin, codes);
  for (int64_t i = 0; i < end - begin; i++) seen[codes[i]] = 1;
}

// Whether each of a factor's `levels` occurs. Usually the first rows show them all.
SEXP ffi_used_levels(SEXP column, SEXP levels, SEXP threads) {
  const eb_input factor = {.type = EB_INT32, .values = INTEGER_RO(column), .levels = Rf_asInteger(levels)};
  const int64_t rows = XLENGTH(column), marks = (int64_t)factor.levels + 1, stride = eb_divide_up(marks, 64) * 64;
  const int64_t head = EB_MIN(rows, BLOCK);
  const eb_device host = {.index = EB_CPU, .threads = Rf_asInteger(threads)};
  const int parts = (int)EB_CLAMP(rows / stride / 4, 1, eb_threads(&host, rows / 4));
  uint8_t *seen = (uint8_t *)S_alloc(parts * stride, 1);
  mark_levels(&factor, 0, head, seen);
  if (memchr(seen + 1, 0, (size_t)factor.levels)) {
#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
      const int64_t end = head + (rows - head) * (part + 1) / parts;
      for (int64_t at = head + (rows - head) * part / parts; at < end; at += BLOCK) {
        mark_levels(&factor, at, EB_MIN(at + BLOCK, end), seen + part * stride);
      }
    }
  }
  for (int64_t part = 1; part < parts; part++) {
    for (int64_t level = 1; level < marks; level++) seen[level] |= seen[part * stride + level];
  }
  SEXP used = Rf_allocVector(LGLSXP, factor.levels);
  for (int32_t level = 0; level < factor.levels; level++) LOGICAL(used)[level] = seen[level + 1];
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

static size_t element_size(SEXP vector) {
  switch (TYPEOF(vector)) {
  case RAWSXP: return 1;
  case REALSXP: return sizeof(double);
  case CPLXSXP: return sizeof(Rcomplex);
  case STRSXP: return sizeof(SEXP);
  default: return sizeof(int);
  }
}

// The places, from 1, at which an atomic vector's element is not the very bytes of the one before.
SEXP ffi_run_starts(SEXP vector) {
  const size_t size = element_size(vector);
  const int length = LENGTH(vector);
  const char *bytes = length ? DATAPTR_RO(vector) : NULL;
  int *places = (int *)R_alloc((size_t)length + 1, sizeof *places), count = 0;
  for (int i = 0; i < length; i++) {
    if (i == 0 || memcmp(bytes + (i - 1) * size, bytes + i * size, size) != 0) places[count++] = i + 1;
  }
  return r_integer_vector(places, count);
}
