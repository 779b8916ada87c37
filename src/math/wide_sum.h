// An exact sum of terms of very different sizes, in the three integers of an accumulator.
//
// Each integer takes `bits` of every term, which leaves it room for all the terms. Together they span from 2^64 down
// to 2^(64 - 3 bits): 2^-74 for 50,000 terms, 2^-50 for ten million and 2^-29 for 2^31.
#pragma once

#include "math/accumulator.h"

typedef struct {
  double radix; // 2^bits
} eb_wide;

EB_INLINE eb_wide eb_wide_for(int64_t terms) {
  eb_wide wide = {0x1p50};
  for (int64_t room = 1 << 12; room < terms; room *= 2) wide.radix /= 2;
  return wide;
}

// Adding this rounds a number below 2^51 to an integer, and leaves that integer in the low bits.
#define EB_ROUNDER 0x1.8p52

EB_INLINE double eb_take_digit(double value, int64_t *sum) {
  const double rounded = value + EB_ROUNDER;
  *sum += (int64_t)(eb_double_bits(rounded) - eb_double_bits(EB_ROUNDER));
  return value - (rounded - EB_ROUNDER);
}

// The upper half of a double's bits, less its sign. These order as sizes do, with NaN above infinity.
EB_INLINE uint32_t eb_size_bits(double value) { return (uint32_t)(eb_double_bits(value) >> 32) & 0x7fffffffU; }

// A term that is NaN, or 2^64 or more in size, shows in the accumulator's peak alone. A mask in place of a branch lets
// the CPU's loop use vectors.
EB_INLINE void eb_wide_add(eb_wide wide, eb_accum *acc, double term) {
  const uint32_t size = eb_size_bits(term);
  acc->peak[0] = EB_MAX(acc->peak[0], size);
  const double kept = eb_bits_double(eb_double_bits(term) & (0 - (uint64_t)(size < eb_size_bits(0x1p64))));
  const double high_rest = eb_take_digit(kept * (wide.radix * 0x1p-64), acc->sum);
  const double middle_rest = eb_take_digit(high_rest * wide.radix, acc->sum + 1);
  eb_take_digit(middle_rest * wide.radix, acc->sum + 2);
}

// Infinite if a term was too large.
EB_INLINE double eb_wide_total(eb_wide wide, const eb_accum *acc) {
  if (acc->peak[0] >= eb_size_bits(0x1p64)) return acc->peak[0] > eb_size_bits(INFINITY) ? NAN : INFINITY;
  double total = 0;
  for (int i = EB_ACCUM_SUMS - 1; i >= 0; i--) total = (total + (double)acc->sum[i]) / wide.radix;
  return total * 0x1p64;
}
