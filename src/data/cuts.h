// Weighted quantile cuts of all rows, and the bins that they give, for a chunk of columns at a time.
#pragma once

#include "math/cut_ops.h"
#include "runtime/device.h"

// Device memory for chunks up to a given size.
typedef struct {
  int32_t max_bins;
  double *cuts;    // [segments][max_bins - 1]
  int32_t *counts; // [segments]
  uint16_t *bins;  // [segments][items]

  int64_t cells;
  uint64_t *keys;
  int64_t *runs, *running;
  uint32_t *weights;
  eb_accum *accs;
  double *sentinel_cuts;
} eb_cutter;

eb_cutter eb_cutter_open(eb_device *device, int64_t segments, int64_t cells, int32_t max_bins);
void eb_cutter_close(eb_device *device, const eb_cutter *cutter);

// Sorts each segment into `keys`, scans any weights into `running`, and scans into `runs` each distinct value's weight
// as eb_cut_cap_op() caps it for `max_bins`. Returns each segment's capped weight and distinct values, in device
// memory.
const eb_accum *eb_sort_and_weigh(eb_device *device, eb_cutter *cutter, const eb_chunk *chunk, int32_t max_bins);
// Sets `cuts` and `counts`. Missing values and values of no weight have no effect.
void eb_find_cuts(eb_device *device, eb_cutter *cutter, const eb_chunk *chunk);
// Sets `bins` from `cuts` and `counts`.
void eb_find_bins(eb_device *device, const eb_cutter *cutter, const eb_chunk *chunk);
