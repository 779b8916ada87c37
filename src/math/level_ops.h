// The passes over rows that turn a factor with many levels into columns. See data/level_tables.h.
#pragma once

#include "math/quantize.h"

enum { EB_LEVEL_FOLDS = 8 };

typedef struct {
  int64_t g, h, n;
} eb_level_sums;

// Rows are counted among those of all ranks. Copies of a row take its fold.
typedef struct {
  uint32_t key, first_row;
  const int32_t *originals; // NULL, or the first row, from 1, that each is a copy of
  const int32_t *periods;   // NULL, or each row's fold in order of time. A row then learns from earlier folds alone
} eb_folding;

EB_INLINE uint32_t eb_original_row(eb_folding folding, int64_t row) {
  return folding.originals ? (uint32_t)folding.originals[row] - 1 : folding.first_row + (uint32_t)row;
}

EB_INLINE int64_t eb_level_fold(eb_folding folding, int64_t row) {
  if (folding.periods) return folding.periods[row];
  return eb_below(eb_random(folding.key, eb_original_row(folding, row)), EB_LEVEL_FOLDS);
}

typedef struct {
  const int32_t *codes;
  const eb_gradient *gradients;
  const eb_accum *peaks;
  eb_folding folding;
} eb_level_source;

// Sums gradients by level and fold, in steps of 2^-30 of the largest. Accumulates g^2, in steps of 2^-30 of its
// largest. Copies bring no evidence, and are left out.
typedef struct {
  eb_level_source source;
  eb_level_sums *sums; // [level - 1][fold]
} eb_level_sum_args;

EB_INLINE void eb_level_sum_op(const eb_level_sum_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_level_source *s = &a->source;
  const eb_gradient gradient = s->gradients[row];
  const bool is_copy = eb_original_row(s->folding, row) != s->folding.first_row + (uint32_t)row;
  if (!s->codes[row] || !(gradient.h >= 0) || is_copy) return;
  const float g = gradient.g / EB_MAX(eb_peak(s->peaks, 0), 1e-30F),
              h = gradient.h / EB_MAX(eb_peak(s->peaks, 1), 1e-30F);
  if (!(fabsf(g) <= 1 && h <= 1)) return; // not finite, which the fit reports
  eb_level_sums *sums = a->sums + (int64_t)(s->codes[row] - 1) * EB_LEVEL_FOLDS + eb_level_fold(s->folding, row);
  eb_atomic_add(&sums->g, (int64_t)(g * 0x1p30F));
  eb_atomic_add(&sums->h, (int64_t)(h * 0x1p30F));
  eb_atomic_add(&sums->n, 1);
  acc->sum[0] += (int64_t)(g * g * 0x1p30F);
  (void)segment;
}

// Looks up each row's bin: by level in `level_ranks`, or else by level and fold in `fold_bins`.
typedef struct {
  const int32_t *codes;
  const uint8_t *level_ranks;
  const uint16_t *fold_bins; // [level - 1][fold, then one for all rows]
  uint8_t *bins;
  eb_folding folding;
} eb_level_bin_args;

EB_INLINE void eb_level_bin_op(const eb_level_bin_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const int64_t level = a->codes[row] - 1;
  if (level < 0) {
    a->bins[row] = 0;
  } else if (a->level_ranks) {
    a->bins[row] = a->level_ranks[level];
  } else {
    a->bins[row] = (uint8_t)a->fold_bins[level * (EB_LEVEL_FOLDS + 1) + eb_level_fold(a->folding, row)];
  }
  (void)segment, (void)acc;
}

#define EB_LEVEL_OPS(X) X(level_sum) X(level_bin)
