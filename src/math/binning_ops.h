// From values and cuts to byte columns, and from those to a group's tile.
#ifndef EB_MATH_BINNING_OPS_H
#define EB_MATH_BINNING_OPS_H

#include "math/bins.h"
#include "math/tally.h"

EB_INLINE int32_t eb_feature_bin(const double *cuts, int32_t count, double value) {
  int32_t below = 0, span = count;
  for (; span > 1; span -= span / 2) below += cuts[below + span / 2 - 1] < value ? span / 2 : 0;
  return value == value ? 1 + below + (span && cuts[below] < value) : 0;
}

EB_INLINE uint8_t eb_column_bin(int32_t feature_bin, int32_t first_bin) {
  return (uint8_t)(feature_bin ? EB_CLAMP(feature_bin - first_bin, 1, EB_BINS - 1) : 0);
}

// Lanes are features.
typedef struct {
  const double *values;
  const double *cuts; // [lane][max_bins - 1]
  const int32_t *counts;
  uint16_t *bins;
  int64_t items;
  int32_t max_bins;
} eb_bin_values_args;

EB_INLINE void eb_bin_values_op(const eb_bin_values_args *a, int64_t lane, int64_t item, eb_tally *tally) {
  const int64_t cell = lane * a->items + item;
  a->bins[cell] = (uint16_t)eb_feature_bin(a->cuts + lane * (a->max_bins - 1), a->counts[lane], a->values[cell]);
  (void)tally;
}

typedef struct {
  int32_t lane, first_bin;
} eb_bin_range;

// Lanes are byte columns, each a range of one feature's bins.
typedef struct {
  const uint16_t *bins;
  const eb_bin_range *ranges;
  uint8_t *columns;
  int64_t items;
} eb_bin_narrow_args;

EB_INLINE void eb_bin_narrow_op(const eb_bin_narrow_args *a, int64_t lane, int64_t item, eb_tally *tally) {
  const eb_bin_range range = a->ranges[lane];
  a->columns[lane * a->items + item] = eb_column_bin(a->bins[range.lane * a->items + item], range.first_bin);
  (void)tally;
}

// Lanes are dense groups and items are rows.
typedef struct {
  const eb_column *columns;
  const eb_group *groups;
} eb_bin_tile_args;

EB_INLINE void eb_bin_tile_op(const eb_bin_tile_args *a, int64_t lane, int64_t row, eb_tally *tally) {
  const eb_group *group = a->groups + lane;
  uint32_t *words = (uint32_t *)(group->tile + row * group->width);
  for (int32_t word = 0; word < group->width / 4; word++) {
    uint8_t bytes[4];
    for (int32_t k = 0; k < 4; k++) {
      const int32_t column = group->column[4 * word + k];
      bytes[k] = column < 0 ? 0 : a->columns[column].bins[row];
    }
    uint32_t packed;
    memcpy(&packed, bytes, sizeof packed);
    words[word] = packed;
  }
  (void)tally;
}

#define EB_BINNING_OPS(X) X(bin_values) X(bin_narrow) X(bin_tile)

#endif
