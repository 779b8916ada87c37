// Gradient sampling. A row is kept with probability min(1, size / bar), and then divided by that probability, so every
// sum is unbiased. A few Newton steps on a probe of the rows find the bar that keeps the wanted share. Lanes are trees.
#ifndef EB_MATH_SAMPLING_OPS_H
#define EB_MATH_SAMPLING_OPS_H

#include "math/gradient_ops.h"

typedef struct {
  eb_gradient *gradients;
  const eb_tally *peaks; // of the gradients before sampling
  const eb_tally *means; // the probe's sums of |g| and of h, by eb_fixed_float(), and its rows
  const eb_tally *step;  // the sum of the sizes below the last bar, and the rows above it; NULL before the first step
  int64_t rows, probes;
  float fraction;
  uint32_t seed;
  int32_t round;
} eb_probe_means_args, eb_probe_bar_args, eb_sample_rows_args;

// One row from each of equal stretches.
EB_INLINE eb_gradient eb_probe(const eb_sample_rows_args *a, int64_t tree, int64_t probe) {
  const int64_t first = probe * a->rows / a->probes, length = (probe + 1) * a->rows / a->probes - first;
  const uint32_t random = eb_random(eb_tree_key(a->seed, EB_FOR_OBJECTIVE, a->round, (int32_t)tree), (uint32_t)probe);
  return a->gradients[tree * a->rows + first + eb_below(random, (uint32_t)length)];
}

EB_INLINE float eb_fixed_float(float value, const eb_tally *peaks, int which) {
  return value * (0x1p30F / EB_MAX(eb_peak(peaks, which), 1e-28F));
}

EB_INLINE void eb_probe_means_op(const eb_probe_means_args *a, int64_t tree, int64_t probe, eb_tally *tally) {
  const eb_gradient gradient = eb_probe(a, tree, probe);
  if (!(gradient.h >= 0)) return;
  tally->sum[0] += (int64_t)eb_fixed_float(fabsf(gradient.g), a->peaks + tree, 0) + 1;
  tally->sum[1] += (int64_t)eb_fixed_float(gradient.h, a->peaks + tree, 1) + 1;
  tally->sum[2]++;
}

// Mostly |g|. The other terms bound the weight of a kept row, and keep the hessians' sums steady. Sizes average 1.
EB_INLINE float eb_row_size(const eb_sample_rows_args *a, int64_t tree, eb_gradient gradient) {
  const int64_t *sum = a->means[tree].sum;
  const float g = eb_fixed_float(fabsf(gradient.g), a->peaks + tree, 0) + 1;
  const float h = eb_fixed_float(gradient.h, a->peaks + tree, 1) + 1;
  return (g * (0.8F / (float)(sum[0] + 1)) + h * (0.15F / (float)(sum[1] + 1))) * (float)sum[2] + 0.05F;
}

#define EB_SIZE_STEPS 0x1p24F

EB_INLINE float eb_sampling_bar(const eb_sample_rows_args *a, int64_t tree) {
  const int64_t probed = a->means[tree].sum[2];
  if (!probed) return 0.05F / a->fraction;
  if (!a->step) return 1 / a->fraction;
  const float places = a->fraction * (float)probed - (float)a->step[tree].sum[1];
  return places > 0 ? (float)a->step[tree].sum[0] / EB_SIZE_STEPS / places : 0;
}

EB_INLINE void eb_probe_bar_op(const eb_probe_bar_args *a, int64_t tree, int64_t probe, eb_tally *tally) {
  const eb_gradient gradient = eb_probe(a, tree, probe);
  if (!(gradient.h >= 0)) return;
  const float size = eb_row_size(a, tree, gradient);
  const bool below = size < eb_sampling_bar(a, tree);
  tally->sum[0] += below ? (int64_t)(size * EB_SIZE_STEPS) : 0;
  tally->sum[1] += !below;
}

// A gradient that is not finite stays, so that the peaks report it.
EB_INLINE void eb_sample_rows_op(const eb_sample_rows_args *a, int64_t tree, int64_t row, eb_tally *peaks) {
  eb_gradient *gradient = a->gradients + tree * a->rows + row;
  const float odds = eb_sampling_bar(a, tree) / eb_row_size(a, tree, *gradient), boost = EB_MAX(odds, 1.0F);
  const uint32_t draw = eb_random(eb_tree_key(a->seed, EB_FOR_ROWS, a->round, (int32_t)tree), (uint32_t)row);
  const bool dropped = (gradient->h < 0) | ((float)(int32_t)(draw >> 8) * boost >= 0x1p24F);
  const float factor = boost * (float)!dropped, g = gradient->g * factor, h = gradient->h * factor;
  eb_tally_peak(peaks, 0, g);
  eb_tally_peak(peaks, 1, h);
  gradient->g = g;
  gradient->h = h - (float)dropped;
}

#define EB_SAMPLING_OPS(X) X(probe_means) X(probe_bar) X(sample_rows)

#endif
