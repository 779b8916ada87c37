// Lays out what ranks exchange as plain 64-bit integers.
#pragma once

#include "math/accumulator.h"

// Copies the accumulators' sums, or their peaks, to `values` or `back` from them. One segment; items are values.
typedef struct {
  eb_accum *accs;
  int64_t *values;
  bool peaks, back;
} eb_move_accums_args;

EB_INLINE void eb_move_accums_op(const eb_move_accums_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  (void)segment, (void)acc;
  if (a->peaks) {
    uint32_t *peak = a->accs[item / EB_ACCUM_PEAKS].peak + item % EB_ACCUM_PEAKS;
    if (a->back) *peak = (uint32_t)a->values[item];
    a->values[item] = *peak;
  } else {
    int64_t *sum = a->accs[item / EB_ACCUM_SUMS].sum + item % EB_ACCUM_SUMS;
    if (a->back) *sum = a->values[item];
    a->values[item] = *sum;
  }
}

#define EB_COMM_OPS(X) X(move_accums)
