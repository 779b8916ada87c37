// Our own exp and log, which give the same bits on every device. Each is within about two units in the last place, and
// has no branch, so that loops over it vectorize.
#pragma once

#include "math/portable.h"

// x is clamped to [-80, 80], so the result is never zero, subnormal or infinite.
EB_INLINE float eb_expf(float x) {
  // Clamping the bits, not the value, leaves the compiler no comparison of floats to turn into a branch.
  const uint32_t bits = eb_float_bits(x), magnitude = bits & 0x7fffffffU, limit = eb_float_bits(80.0F);
  x = eb_bits_float((bits & 0x80000000U) | EB_MIN(magnitude, limit));
  // Adding 1.5 * 2^23 rounds to a whole number k, and leaves it in the low bits.
  const float shifted = x * 1.44269504F + 12582912.0F, k = shifted - 12582912.0F;
  const float r = x - k * 0.693359375F + k * 2.12194440e-4F, r2 = r * r;
  const float tail =
      (0.5F + r * (1.0F / 6)) + r2 * ((1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720 + r * (1.0F / 5040)));
  return (1 + (r + r2 * tail)) * eb_bits_float((eb_float_bits(shifted) + 127) << 23);
}

// 2 atanh(z) = log((1 + z) / (1 - z)), for |z| up to 0.18.
EB_INLINE float eb_log_ratiof(float z) {
  const float z2 = z * z;
  return 2 * z + z * z2 * (2.0F / 3 + z2 * (2.0F / 5 + z2 * (2.0F / 7 + z2 * (2.0F / 9))));
}

// For x of at least zero. Zero gives about -88, so that x log x is zero there.
EB_INLINE float eb_logf(float x) {
  const uint32_t root_half = 0x3f3504f3U, moved = (eb_float_bits(x) & 0x7fffffffU) + (0x3f800000U - root_half);
  const float k = (float)((int32_t)(moved >> 23) - 127), m = eb_bits_float((moved & 0x007fffffU) + root_half);
  return k * 0.693359375F + (eb_log_ratiof((m - 1) / (m + 1)) - k * 2.12194440e-4F);
}

// log(1 + x), for x of at least zero.
EB_INLINE float eb_log1pf(float x) { return x < 0.4F ? eb_log_ratiof(x / (2 + x)) : eb_logf(1 + x); }

#define EB_LN2_HIGH 0.693147180369123816490 // its low bits are zero, so k times it is exact
#define EB_LN2_LOW 1.90821492927058770002e-10

// x is clamped to [-708, 709].
EB_INLINE double eb_exp(double x) {
  x = EB_CLAMP(x, -708.0, 709.0);
  const double shifted = x * 1.4426950408889634 + 6755399441055744.0, k = shifted - 6755399441055744.0;
  const double r = x - k * EB_LN2_HIGH - k * EB_LN2_LOW, r2 = r * r, r4 = r2 * r2;
  const double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800.0));
  const double tail = low + r4 * (middle + r4 * high);
  return (1 + (r + r2 * tail)) * eb_bits_double((eb_double_bits(shifted) + 1023) << 52);
}

// For x of at least zero. Zero and subnormals give about -709.
EB_INLINE double eb_log(double x) {
  const uint64_t root_half = 0x3fe6a09e667f3bcdULL;
  const uint64_t moved = (eb_double_bits(x) & 0x7fffffffffffffffULL) + (0x3ff0000000000000ULL - root_half);
  const double k = (double)((int32_t)(moved >> 52) - 1023);
  const double m = eb_bits_double((moved & 0x000fffffffffffffULL) + root_half);
  const double z = (m - 1) / (m + 1), z2 = z * z, z4 = z2 * z2;
  const double even = 2.0 / 3 + z4 * (2.0 / 7 + z4 * (2.0 / 11 + z4 * (2.0 / 15 + z4 * (2.0 / 19))));
  const double odd = 2.0 / 5 + z4 * (2.0 / 9 + z4 * (2.0 / 13 + z4 * (2.0 / 17 + z4 * (2.0 / 21))));
  return k * EB_LN2_HIGH + (2 * z + (z * z2 * (even + z2 * odd) + k * EB_LN2_LOW));
}

// 2^k, for k from -1022 to 1023.
EB_INLINE double eb_power_of_two(int32_t k) { return eb_bits_double((uint64_t)(k + 1023) << 52); }

// The k with 2^k <= x < 2^(k + 1), for positive x; kept within +-900, so that 2^k leaves room to compute with.
EB_INLINE int32_t eb_exponent(double x) {
  const int32_t k = (int32_t)(eb_double_bits(x) >> 52 & 0x7ff) - 1023;
  return EB_CLAMP(k, -900, 900);
}
