// Gradient sampling. A row is kept with probability min(1, size / threshold), and then divided by that probability, so
// every sum is unbiased. A few Newton steps on a probe of the rows find the threshold that keeps the wanted share.
// Segments are trees.
#pragma once

#include "math/gradient_ops.h"

// The coefficients of a row's size:
// gradient
//  * g + hessian * h + least.
typedef struct {
  float g, h, least;
} eb_sizing;

typedef struct {
  eb_gradient *gradients;
  eb_sizing *chances;    // [tree]: the sizing over the final threshold
  const eb_accum *peaks; // of the gradients before sampling
  const eb_accum *means; // the probe's sums of |g| and of h, times eb_probe_scale(), and its rows
  const eb_accum
      *step; // the sum of the sizes below the last threshold, and the rows above it; NULL before the first step
  int64_t rows, first_row, all_rows, probes;
  float fraction;
  uint32_t seed;
  int32_t round;
} eb_probe_means_args, eb_probe_threshold_args, eb_fix_chances_args, eb_sample_rows_args;

// One row from each of equal stretches of all ranks' rows. Another rank's row counts as left out.
EB_INLINE eb_gradient eb_probe(const eb_sample_rows_args *a, int64_t tree, int64_t probe) {
  const int64_t first = probe * a->all_rows / a->probes, length = (probe + 1) * a->all_rows / a->probes - first;
  const uint32_t random = eb_random(eb_tree_key(a->seed, EB_FOR_OBJECTIVE, a->round, (int32_t)tree), (uint32_t)probe);
  const int64_t row = first + eb_below(random, (uint32_t)length) - a->first_row;
  const eb_gradient left_out = {0, -1};
  return row >= 0 && row < a->rows ? a->gradients[tree * a->rows + row] : left_out;
}

EB_INLINE float eb_probe_scale(const eb_accum *peaks, int which) {
  return 0x1p30F / EB_MAX(eb_peak(peaks, which), 1e-28F);
}

EB_INLINE void eb_probe_means_op(const eb_probe_means_args *a, int64_t tree, int64_t probe, eb_accum *acc) {
  const eb_gradient gradient = eb_probe(a, tree, probe);
  if (!(gradient.h >= 0)) return;
  acc->sum[0] += (int64_t)(fabsf(gradient.g) * eb_probe_scale(a->peaks + tree, 0)) + 1;
  acc->sum[1] += (int64_t)(gradient.h * eb_probe_scale(a->peaks + tree, 1)) + 1;
  acc->sum[2]++;
}

#define EB_MIN_SIZE 0.05F

// Mostly |g|. The other terms bound the weight of a kept row, and keep the hessians' sums steady. Sizes average 1.
EB_INLINE eb_sizing eb_sizing_for(const eb_sample_rows_args *a, int64_t tree) {
  const int64_t *sum = a->means[tree].sum;
  const eb_sizing sizing = {0.8F * (float)sum[2] / (float)(sum[0] + 1) * eb_probe_scale(a->peaks + tree, 0),
                            0.15F * (float)sum[2] / (float)(sum[1] + 1) * eb_probe_scale(a->peaks + tree, 1),
                            EB_MIN_SIZE};
  return sizing;
}

EB_INLINE float eb_row_size(eb_sizing sizing, eb_gradient gradient) {
  return fabsf(gradient.g) * sizing.g + fabsf(gradient.h) * sizing.h + sizing.least;
}

#define EB_SIZE_STEPS 0x1p24F

EB_INLINE float eb_sampling_threshold(const eb_sample_rows_args *a, int64_t tree) {
  const int64_t probed = a->means[tree].sum[2];
  if (!probed) return EB_MIN_SIZE / a->fraction;
  if (!a->step) return 1 / a->fraction;
  const float room = a->fraction * (float)probed - (float)a->step[tree].sum[1];
  return room > 0 ? (float)a->step[tree].sum[0] / EB_SIZE_STEPS / room : EB_MIN_SIZE;
}

EB_INLINE void eb_probe_threshold_op(const eb_probe_threshold_args *a, int64_t tree, int64_t probe, eb_accum *acc) {
  const eb_gradient gradient = eb_probe(a, tree, probe);
  if (!(gradient.h >= 0)) return;
  const float size = eb_row_size(eb_sizing_for(a, tree), gradient);
  const bool below = size < eb_sampling_threshold(a, tree);
  acc->sum[0] += below ? (int64_t)(size * EB_SIZE_STEPS) : 0;
  acc->sum[1] += !below;
}

// One item.
EB_INLINE void eb_fix_chances_op(const eb_fix_chances_args *a, int64_t tree, int64_t item, eb_accum *acc) {
  (void)item, (void)acc;
  const eb_sizing sizing = eb_sizing_for(a, tree);
  const float found = eb_sampling_threshold(a, tree), threshold = EB_MAX(found, EB_MIN_SIZE);
  const eb_sizing chances = {EB_MIN(sizing.g / threshold, 1e38F), EB_MIN(sizing.h / threshold, 1e38F),
                             sizing.least / threshold};
  a->chances[tree] = chances;
}

// A gradient that is not finite stays, so that the peaks report it.
EB_INLINE void eb_sample_rows_op(const eb_sample_rows_args *a, int64_t tree, int64_t row, eb_accum *peaks) {
  eb_gradient *gradient = a->gradients + tree * a->rows + row;
  const float odds = 1 / eb_row_size(a->chances[tree], *gradient), boost = EB_MAX(odds, 1.0F);
  const uint32_t draw =
      eb_random(eb_tree_key(a->seed, EB_FOR_ROWS, a->round, (int32_t)tree), (uint32_t)a->first_row + (uint32_t)row);
  const bool dropped = (gradient->h < 0) | ((float)(int32_t)(draw >> 8) * boost >= 0x1p24F);
  const float factor = boost * (float)!dropped, g = gradient->g * factor, h = gradient->h * factor;
  eb_accum_peak(peaks, 0, g);
  eb_accum_peak(peaks, 1, h);
  gradient->g = g;
  gradient->h = h - (float)dropped;
}

#define EB_SAMPLING_OPS(X) X(probe_means) X(probe_threshold) X(fix_chances) X(sample_rows)
