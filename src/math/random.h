// Stateless random numbers. Each is a hash of what it is for, so no device, thread count or order can change it.
#pragma once

#include "math/portable.h"

typedef enum {
  EB_FOR_ROUNDING = 1,
  EB_FOR_ROWS,
  EB_FOR_TREE_FEATURES,
  EB_FOR_NODE_FEATURES,
  EB_FOR_THRESHOLD,
  EB_FOR_FOLDS,
  EB_FOR_PATH,
  EB_FOR_OBJECTIVE
} eb_purpose;

EB_INLINE uint32_t eb_mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x7feb352dU;
  x = (x ^ x >> 15) * 0x846ca68bU;
  return x ^ x >> 16;
}

// 32 random bits for an index under a key. The result is itself a key.
EB_INLINE uint32_t eb_random(uint32_t key, uint32_t index) { return eb_mix(key ^ (index * 0x9e3779b1U + 0x7f4a7c15U)); }

EB_INLINE uint32_t eb_tree_key(uint32_t seed, eb_purpose purpose, int32_t round, int32_t output) {
  return eb_random(eb_random(eb_random(seed, purpose), (uint32_t)round), (uint32_t)output);
}

EB_INLINE uint32_t eb_below(uint32_t random, uint32_t count) { return (uint32_t)((uint64_t)random * count >> 32); }

// The bits in each half of an index under the next power of four.
EB_INLINE int eb_half_bits(uint32_t count) {
  int half = 2;
  while (half < 16 && count > 1U << 2 * half) half++;
  return half;
}

// A Feistel network, which permutes the indices of twice `half` bits.
EB_INLINE uint32_t eb_permuted(uint32_t key, uint32_t index, int half) {
  const uint32_t mask = (1U << half) - 1;
  for (uint32_t pass = 0; pass < 4; pass++) {
    const uint32_t low = index & mask;
    index = low << half | ((index >> half ^ eb_random(key, low << 2 | pass)) & mask);
  }
  return index;
}

// Where `index` lands in a random order of 0 .. count - 1, so that "the first k" draws exactly k without a list.
// Results past the count are permuted again.
EB_INLINE uint32_t eb_shuffled(uint32_t key, uint32_t index, uint32_t count) {
  const int half = eb_half_bits(count);
  do {
    index = eb_permuted(key, index, half);
  } while (index >= count);
  return index;
}
