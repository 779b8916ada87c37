// Weighted quantile cuts of all rows, and the bins that they give, for a piece of columns at a time.
#ifndef EB_DATA_CUTS_H
#define EB_DATA_CUTS_H

#include "math/cut_ops.h"
#include "runtime/device.h"

// Device memory for pieces up to a given size.
typedef struct {
  int32_t max_bins;
  double *cuts;    // [lanes][max_bins - 1]
  int32_t *counts; // [lanes]
  uint16_t *bins;  // [lanes][items]

  int64_t cells;
  uint64_t *keys;
  int64_t *runs, *running;
  uint32_t *weights;
  eb_tally *tallies;
  double *code_cuts;
} eb_cutter;

eb_cutter eb_cutter_open(eb_device *device, int64_t lanes, int64_t cells, int32_t max_bins);
void eb_cutter_close(eb_device *device, const eb_cutter *cutter);

// Sorts each lane into `keys`, scans any weights into `running`, and scans into `runs` each distinct value's weight as
// eb_cut_cap_op() caps it for `max_bins`. Returns each lane's capped weight and distinct values, in device memory.
const eb_tally *eb_rank_values(eb_device *device, eb_cutter *cutter, const eb_piece *piece, int32_t max_bins);
// Sets `cuts` and `counts`. Missing values and values of no weight have no effect.
void eb_find_cuts(eb_device *device, eb_cutter *cutter, const eb_piece *piece);
// Sets `bins` from `cuts` and `counts`.
void eb_find_bins(eb_device *device, const eb_cutter *cutter, const eb_piece *piece);

#endif
