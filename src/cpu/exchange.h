// Carries histograms between ranks. Each rank adds its rows' sums to the cells, all ranks' cells are summed, and every
// rank then searches the same histograms, so that they grow the same tree without a leader.
#pragma once

#include "cpu/grower.h"
#include "comm/communicator.h"

typedef struct {
  int64_t *words;
  int64_t count, capacity;
} eb_exchange;

// Makes `count` words of zero. False once the device has failed.
static inline bool eb_exchange_begin(eb_device *device, eb_exchange *exchange, int64_t count) {
  if (count > exchange->capacity) {
    eb_release(device, exchange->words);
    exchange->words = eb_alloc(device, count, sizeof *exchange->words);
    exchange->capacity = exchange->words ? count : 0;
  } else {
    eb_clear(device, exchange->words, count, sizeof *exchange->words);
  }
  exchange->count = count;
  return eb_ok(device);
}

// In a node of under 2^23 rows, a sum of hessians is under 2^39, and the count shares its word.
enum { EB_COUNT_SHIFT = 40 };
static inline int64_t eb_cell_words(const eb_tree *tree, int32_t id) {
  return tree->nodes[id].sums.n < 1 << (63 - EB_COUNT_SHIFT) ? 2 : 3;
}

// Several threads may add to one cell.
static inline void eb_add_to_cell(int64_t *cell, int64_t words, eb_sums sums) {
  if (!sums.n) return;
  eb_atomic_add(cell, sums.g);
  eb_atomic_add(cell + 1, words == 2 ? sums.h + ((int64_t)sums.n << EB_COUNT_SHIFT) : sums.h);
  if (words == 3) eb_atomic_add(cell + 2, sums.n);
}

static inline eb_sums eb_cell_sums(const int64_t *cell, int64_t words) {
  if (words == 3) return eb_sums_of(cell[0], cell[1], (int32_t)cell[2]);
  return eb_sums_of(cell[0], cell[1] & (((int64_t)1 << EB_COUNT_SHIFT) - 1), (int32_t)(cell[1] >> EB_COUNT_SHIFT));
}
