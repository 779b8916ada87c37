// Target statistics: orders a factor's levels by the smoothed mean of a fit's first gradients.
#pragma once

#include "data/cuts.h"
#include "math/level_ops.h"

// Workspace for the factor with the most levels, and the sums of the current one.
typedef struct {
  int64_t levels;
  bool in_time_order; // see eb_folding
  eb_level_sums all;
  double prior_rows; // smoothing, in rows at the mean: from 1 where levels differ greatly, to 1,000
  eb_level_sums *sums, *host_sums;
  eb_accum *acc;
  double *values, *host_values;
  uint32_t *weights, *host_weights;
  uint16_t *host_bins;
  eb_cutter cutter;
} eb_target_encoder;

eb_target_encoder eb_target_encoder_open(eb_device *device, int64_t max_levels);
void eb_target_encoder_close(eb_device *device, const eb_target_encoder *stats);

// Sums one factor's gradients by level and fold, over all ranks. Returns eb_ok().
bool eb_target_encoder_sum(eb_device *device, eb_target_encoder *stats, const eb_level_source *source, int32_t rows,
                           int32_t levels);
int64_t eb_level_rows_summed(const eb_target_encoder *stats, int64_t level); // which counts from 0

// Bins the statistics of those sums, and returns how many bins there are. `level_ranks` gets each level's bin from all
// rows. `cutter.bins` gets it without each fold, for the fold's own rows, so that no row's bin gives away its label.
int32_t eb_target_encoder_bin(eb_device *device, eb_target_encoder *stats, uint8_t *level_ranks);
