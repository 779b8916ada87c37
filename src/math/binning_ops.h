// From values and cuts to byte columns, and from those to a group's tile.
#pragma once

#include "math/bins.h"
#include "math/accumulator.h"

// Each step of a search waits for the last, so a thread makes several searches at once.
enum { EB_SEARCHES = 8 };

// Finds the bins of at most EB_SEARCHES values.
EB_INLINE void eb_feature_bins(const double *cuts, int32_t count, int searches, const double *values, int32_t *bins) {
  int64_t below[EB_SEARCHES] = {0}, span = count;
  for (; span > 1; span -= span / 2) {
    for (int k = 0; k < searches; k++) below[k] += -(int64_t)(cuts[below[k] + span / 2 - 1] < values[k]) & span / 2;
  }
  for (int k = 0; k < searches; k++) {
    bins[k] = values[k] == values[k] ? (int32_t)(1 + below[k] + (span && cuts[below[k]] < values[k])) : 0;
  }
}

EB_INLINE int32_t eb_feature_bin(const double *cuts, int32_t count, double value) {
  int32_t bin;
  eb_feature_bins(cuts, count, 1, &value, &bin);
  return bin;
}

EB_INLINE uint8_t eb_column_bin(int32_t feature_bin, int32_t first_bin) {
  return (uint8_t)(feature_bin ? EB_CLAMP(feature_bin - first_bin, 1, EB_BINS - 1) : 0);
}

// Segments are features. An item is EB_SEARCHES values, far apart so that neighbouring items read neighbouring values.
typedef struct {
  const double *values;
  const double *cuts; // [segment][max_bins - 1]
  const int32_t *counts;
  uint16_t *bins;
  int64_t items;
  int32_t max_bins;
} eb_bin_values_args;

EB_INLINE void eb_bin_values_op(const eb_bin_values_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const int64_t stride = eb_divide_up(a->items, EB_SEARCHES), first = segment * a->items;
  double values[EB_SEARCHES];
  int32_t bins[EB_SEARCHES];
  for (int k = 0; k < EB_SEARCHES; k++) values[k] = a->values[first + EB_MIN(item + k * stride, a->items - 1)];
  eb_feature_bins(a->cuts + segment * (a->max_bins - 1), a->counts[segment], EB_SEARCHES, values, bins);
  for (int k = 0; k < EB_SEARCHES; k++) {
    if (item + k * stride < a->items) a->bins[first + item + k * stride] = (uint16_t)bins[k];
  }
  (void)acc;
}

// Where a range of one feature's bins goes.
typedef struct {
  uint8_t *bins;
  int32_t *rows; // NULL, but for the first column of a sparse feature
  int32_t segment, first_bin, count;
} eb_bin_range;

// Segments are byte columns. An item is `run` cells: one on a GPU, and enough for vectors on the CPU.
typedef struct {
  const uint16_t *bins;
  const int32_t *rows; // NULL, or [segment][items], counted from `first_row`
  const eb_bin_range *ranges;
  int64_t items;
  int32_t first_row, run;
} eb_bin_narrow_args;

EB_INLINE void eb_bin_narrow_op(const eb_bin_narrow_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_bin_range range = a->ranges[segment];
  const int64_t cell = range.segment * a->items, first = item * a->run,
                end = EB_MIN(first + a->run, (int64_t)range.count);
  for (int64_t k = first; k < end; k++) range.bins[k] = eb_column_bin(a->bins[cell + k], range.first_bin);
  for (int64_t k = first; range.rows && k < end; k++) range.rows[k] = a->first_row + a->rows[cell + k];
  (void)acc;
}

// Marks the codes that occur in rows that have weight. Segments are byte columns, and items are as above.
typedef struct {
  const uint8_t *codes;
  const uint32_t *weights; // can be NULL
  uint8_t *seen;           // [segment][EB_BINS]
  int64_t rows, run;
} eb_bin_seen_args;

EB_INLINE void eb_bin_seen_op(const eb_bin_seen_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const uint8_t *codes = a->codes + segment * a->rows;
  uint8_t *seen = a->seen + segment * EB_BINS;
  for (int64_t row = item * a->run, end = EB_MIN(row + a->run, a->rows); row < end; row++) {
    if (!seen[codes[row]] && (!a->weights || a->weights[row])) seen[codes[row]] = 1;
  }
  (void)acc;
}

// Replaces codes by their bins.
typedef struct {
  uint8_t *codes;
  const uint8_t *bins; // [segment][EB_BINS]
  int64_t rows, run;
} eb_bin_look_up_args;

EB_INLINE void eb_bin_look_up_op(const eb_bin_look_up_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  uint8_t *codes = a->codes + segment * a->rows;
  const uint8_t *bins = a->bins + segment * EB_BINS;
  for (int64_t row = item * a->run, end = EB_MIN(row + a->run, a->rows); row < end; row++)
    codes[row] = bins[codes[row]];
  (void)acc;
}

// Segments are sparse columns, which are written out in full: first every row as a zero, and then the stored ones.
typedef struct {
  const eb_column *columns;
  uint8_t *dense; // [segment][rows]
  int64_t rows;
} eb_bin_zeros_args, eb_bin_stored_args;

EB_INLINE void eb_bin_zeros_op(const eb_bin_zeros_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  a->dense[segment * a->rows + row] = a->columns[segment].zero_bin;
  (void)acc;
}

EB_INLINE void eb_bin_stored_op(const eb_bin_stored_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_column *column = a->columns + segment;
  if (item < column->stored) a->dense[segment * a->rows + column->rows[item]] = column->bins[item];
  (void)acc;
}

// Segments are dense groups and items are rows.
typedef struct {
  const eb_column *columns;
  const eb_group *groups;
} eb_bin_tile_args;

// `width` is a constant, so that all of its loads come before one store.
EB_INLINE void eb_tile_bins(const eb_column *columns, const int32_t *listed, int64_t row, int width, uint8_t *to) {
  uint8_t bytes[16];
  for (int k = 0; k < width; k++) bytes[k] = listed[k] < 0 ? 0 : columns[listed[k]].bins[row];
#ifdef __CUDA_ARCH__
  uint32_t words[4] = {};
  for (int k = 0; k < width; k++) words[k / 4] |= uint32_t{bytes[k]} << k % 4 * 8;
  if (width == 16) *(uint4 *)to = {words[0], words[1], words[2], words[3]};
  if (width == 4) *(uint32_t *)to = words[0];
#else
  memcpy(to, bytes, (size_t)width);
#endif
}

EB_INLINE void eb_bin_tile_op(const eb_bin_tile_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_group *group = a->groups + segment;
  const int32_t width = group->width;
  uint8_t *to = (uint8_t *)group->tile + row * width;
  for (int32_t at = 0; width >= 16 && at < width; at += 16)
    eb_tile_bins(a->columns, group->column + at, row, 16, to + at);
  for (int32_t at = 0; width < 16 && at < width; at += 4) eb_tile_bins(a->columns, group->column + at, row, 4, to + at);
  (void)acc;
}

#define EB_BINNING_OPS(X) X(bin_values) X(bin_narrow) X(bin_seen) X(bin_look_up) X(bin_zeros) X(bin_stored) X(bin_tile)
