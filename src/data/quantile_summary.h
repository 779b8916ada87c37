// One column's weighted quantile summary, in host memory: ascending marks, from its least value to its greatest.
//
// The gap between two neighbours, the second's `before` less the first's `through`, bounds the weight of the values
// that lie between them, and so the error in the rank of any cut there. Merging adds gaps, and pruning widens none past
// a set share of the weight. That share therefore bounds every gap after any merges in any order.
#ifndef EB_DATA_QUANTILE_SUMMARY_H
#define EB_DATA_QUANTILE_SUMMARY_H

#include "math/sketch_ops.h"

enum {
  EB_GAPS_A_BIN = 10,  // no gap is wider than the weight over this many times max_bins
  EB_EXACT_A_BIN = 16, // with up to this many values for each of max_bins, all are marked and there are no gaps
  EB_MARKS_A_BIN = 20  // of one batch, whose narrower gaps leave pruning room to work in
};

typedef struct {
  eb_mark *marks; // from eb_heap_alloc()
  int64_t count;
} eb_digest;

// Merges `count` marks, whose weights are multiplied by `scale`, and prunes. False if there is no memory for it.
bool eb_digest_merge(eb_digest *digest, const eb_mark *marks, int64_t count, double scale, int32_t max_bins);
void eb_digest_scale(eb_digest *digest, double scale);

// Writes the marked values, each with its own weight and half of that in the gaps beside it. With `counts`, weights
// are numbers of rows, which are kept as they are.
void eb_digest_write(const eb_digest *digest, bool counts, double *values, uint32_t *weights);

#endif
