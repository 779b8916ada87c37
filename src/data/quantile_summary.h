// One column's weighted quantile summary, in host memory: ascending entries, from its least value to its greatest.
//
// The gap between two neighbours, the second's `before` less the first's `through`, bounds the weight of the values
// that lie between them, and so the error in the rank of any cut there. Merging adds gaps, and pruning widens none past
// a set share of the weight. That share therefore bounds every gap after any merges in any order.
#pragma once

#include "math/sketch_ops.h"

enum {
  EB_GAPS_PER_BIN = 10,   // no gap is wider than the weight over this many times max_bins
  EB_EXACT_PER_BIN = 16,  // with up to this many values a bin, all are kept and there are no gaps
  EB_ENTRIES_PER_BIN = 20 // of one batch, whose narrower gaps leave pruning room to work in
};

typedef struct {
  eb_summary_entry *entries; // from eb_heap_alloc()
  int64_t count;
} eb_quantile_summary;

// Merges `count` entries, whose weights are multiplied by `scale`, and prunes. False if there is no memory for it.
bool eb_summary_merge(eb_quantile_summary *summary, const eb_summary_entry *entries, int64_t count, double scale,
                      int32_t max_bins);
void eb_summary_scale(eb_quantile_summary *summary, double scale);

// Writes the entries' values, each with its own weight and half of that in the gaps beside it. With `counts`, weights
// are numbers of rows, which are kept as they are.
void eb_summary_write(const eb_quantile_summary *summary, bool counts, double *values, uint32_t *weights);
