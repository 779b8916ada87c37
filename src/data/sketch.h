// Cuts for data that comes in batches or lies on several ranks. A device sorts and summarizes each batch, and the host
// merges the quantile summaries. The result is the same on every device.
#pragma once

#include "data/dataset.h"
#include "data/quantile_summary.h"

typedef struct {
  eb_device device;
  eb_device host; // chooses the cuts, and sorts what the GPU has no room for
  int32_t features, max_bins;
  eb_quantile_summary *summaries;
  double unit; // of the summaries' weights: the largest so far, or 0
  bool uneven; // whether rows that have weight differ in it
} eb_sketch;

// The caller opens sketch->device first. Closing accepts a sketch at any stage, or a zeroed one.
bool eb_sketch_open(eb_sketch *sketch, int32_t features, int32_t max_bins);
void eb_sketch_close(eb_sketch *sketch);

// `weights` is NULL, or finite, not negative and not all zero.
bool eb_sketch_add(eb_sketch *sketch, const eb_table *table, const double *weights);

// Each feature's cuts, over the rows of all ranks of sketch->device.comm, in the sketch's memory; NULL after a failure.
const eb_cuts *eb_sketch_cuts(eb_sketch *sketch);
