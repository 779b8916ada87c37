// A tick holds g, h and the count of fewer than 1,024 rows in one word, so that adding a row to a bin is one addition
// and histograms fit the caches. From the top: 10 bits of count, 27 of h, and 27 of g + 32,768 a row. Each of the last
// two gains under 2^16 a row, so only the count can overflow: the 1,024th row carries out of the word.
#ifndef EB_CPU_PACKED_SUM_H
#define EB_CPU_PACKED_SUM_H

#include "math/split.h"

enum { EB_TICK_ROWS = 1024, EB_TICK_FIELD = 27, EB_TICK_BIAS = 32768 };

EB_INLINE uint64_t eb_tick_for(uint32_t packed) {
  return (uint64_t)1 << 2 * EB_TICK_FIELD | (uint64_t)eb_packed_h(packed) << EB_TICK_FIELD |
         (uint64_t)(eb_packed_g(packed) + EB_TICK_BIAS);
}

// True if the tick is now full, and must be spilled.
EB_INLINE bool eb_tick_add(uint64_t *tick, uint64_t amount) { // NOLINT(readability-non-const-parameter)
  return __builtin_expect(__builtin_add_overflow(*tick, amount, tick), 0);
}

EB_INLINE int32_t eb_tick_n(uint64_t tick) { return (int32_t)(tick >> 2 * EB_TICK_FIELD); }
EB_INLINE int32_t eb_tick_h(uint64_t tick) { return (int32_t)(tick >> EB_TICK_FIELD) & ((1 << EB_TICK_FIELD) - 1); }
EB_INLINE int32_t eb_tick_g(uint64_t tick, int32_t rows) {
  return ((int32_t)tick & ((1 << EB_TICK_FIELD) - 1)) - rows * EB_TICK_BIAS;
}

// `rows` is eb_tick_n(), or EB_TICK_ROWS for a full tick.
EB_INLINE eb_sums eb_tick_sums(uint64_t tick, int32_t rows) {
  return eb_sums_of(eb_tick_g(tick, rows), eb_tick_h(tick), rows);
}

#endif
