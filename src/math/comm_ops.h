// Lays out what ranks exchange as plain 64-bit integers.
#ifndef EB_MATH_COMM_OPS_H
#define EB_MATH_COMM_OPS_H

#include "math/reduction.h"

// Copies the tallies' sums, or their peaks, to `values` or `back` from them. One lane; items are values.
typedef struct {
  eb_tally *tallies;
  int64_t *values;
  bool peaks, back;
} eb_move_tallies_args;

EB_INLINE void eb_move_tallies_op(const eb_move_tallies_args *a, int64_t lane, int64_t item, eb_tally *tally) {
  (void)lane, (void)tally;
  if (a->peaks) {
    uint32_t *peak = a->tallies[item / EB_TALLY_PEAKS].peak + item % EB_TALLY_PEAKS;
    if (a->back) *peak = (uint32_t)a->values[item];
    a->values[item] = *peak;
  } else {
    int64_t *sum = a->tallies[item / EB_TALLY_SUMS].sum + item % EB_TALLY_SUMS;
    if (a->back) *sum = a->values[item];
    a->values[item] = *sum;
  }
}

#define EB_TEAM_OPS(X) X(move_tallies)

#endif
