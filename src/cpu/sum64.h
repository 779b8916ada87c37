// A sum64 holds g, h and the count of fewer than 1,024 rows in one word, so that adding a row to a bin is one addition
// and histograms fit the caches. From the top: 10 bits of count, 27 of h, and 27 of g + 32,768 a row. Each of the last
// two gains under 2^16 a row, so only the count can overflow: the 1,024th row carries out of the word.
#pragma once

#include "math/split.h"

enum { EB_SUM64_ROWS = 1024, EB_SUM64_FIELD = 27, EB_SUM64_BIAS = 32768 };

EB_INLINE uint64_t eb_sum64_for(uint32_t packed) {
  return (uint64_t)1 << 2 * EB_SUM64_FIELD | (uint64_t)eb_packed_h(packed) << EB_SUM64_FIELD |
         (uint64_t)(eb_packed_g(packed) + EB_SUM64_BIAS);
}

// True if the sum64 is now full, and must be spilled.
EB_INLINE bool eb_sum64_add(uint64_t *sum64, uint64_t amount) { // NOLINT(readability-non-const-parameter)
  return __builtin_expect(__builtin_add_overflow(*sum64, amount, sum64), 0);
}

EB_INLINE int32_t eb_sum64_n(uint64_t sum64) { return (int32_t)(sum64 >> 2 * EB_SUM64_FIELD); }
EB_INLINE int32_t eb_sum64_h(uint64_t sum64) {
  return (int32_t)(sum64 >> EB_SUM64_FIELD) & ((1 << EB_SUM64_FIELD) - 1);
}
EB_INLINE int32_t eb_sum64_g(uint64_t sum64, int32_t rows) {
  return ((int32_t)sum64 & ((1 << EB_SUM64_FIELD) - 1)) - rows * EB_SUM64_BIAS;
}

// `rows` is eb_sum64_n(), or EB_SUM64_ROWS for a full sum64.
EB_INLINE eb_sums eb_sum64_sums(uint64_t sum64, int32_t rows) {
  return eb_sums_of(eb_sum64_g(sum64, rows), eb_sum64_h(sum64), rows);
}
