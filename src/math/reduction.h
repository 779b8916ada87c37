// The totals that a map gathers over the items of one lane. Integers and maxima do not depend on the order.
#ifndef EB_MATH_REDUCTION_H
#define EB_MATH_REDUCTION_H

#include "math/portable.h"

enum { EB_TALLY_SUMS = 3, EB_TALLY_PEAKS = 2 };

typedef struct {
  int64_t sum[EB_TALLY_SUMS];
  uint32_t peak[EB_TALLY_PEAKS]; // the bits of the largest float magnitude, so that NaN counts as largest
} eb_tally;

EB_INLINE void eb_tally_peak(eb_tally *tally, int which, float value) {
  const uint32_t magnitude = eb_float_bits(value) & 0x7fffffffU;
  tally->peak[which] = EB_MAX(tally->peak[which], magnitude);
}

EB_INLINE float eb_peak(const eb_tally *tally, int which) { return eb_bits_float(tally->peak[which]); }

#endif
