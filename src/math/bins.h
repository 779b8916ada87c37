// How binned data lies in a device's memory.
#ifndef EB_MATH_BINS_H
#define EB_MATH_BINS_H

#include "math/bisect.h"

enum {
  EB_BINS = 256,         // of a column: bin 0 is "missing", 1 to 255 are values
  EB_COLUMN_CUTS = 254,  // the thresholds between those 255 bins
  EB_GROUP = 32,         // columns that are summed together
  EB_DIRECT_LEVELS = 32, // a factor with more levels is replaced by statistics of the gradients
  EB_MAX_COLUMNS = 1 << 23
};

// One byte a row. A feature with more than 255 bins has several columns, each a clamped range of its bins.
typedef struct {
  const uint8_t *bins; // of every row or, if `rows` is set, of the stored ones
  const int32_t *rows; // ascending; NULL for a dense column
  int32_t stored;      // the length of `bins`
  int32_t feature;
  int32_t first_bin;    // bin b > 0 here is the feature's bin first_bin + b
  int32_t feature_bins; // the value bins of the whole feature
  uint8_t zero_bin;     // of the rows that a sparse column does not store
  bool is_factor;       // bin b is level b, in no order
} eb_column;

// Up to 32 columns, all dense or all sparse. A dense group has a second copy of their bins, row after row.
typedef struct {
  const uint8_t *tile;      // [row][width], zero in unused places; NULL for a sparse group
  int32_t width;            // 4, 8, 16 or 32
  int32_t column[EB_GROUP]; // ascending, then -1
} eb_group;

typedef struct {
  const eb_column *columns;
  const eb_group *groups;
  int32_t rows, column_count, group_count;
  bool paged; // all columns and tiles are in pinned host memory, which a card addresses too, but slowly
} eb_bins;

EB_INLINE int32_t eb_column_bins(const eb_column *column) {
  return EB_MIN(column->feature_bins - column->first_bin, EB_BINS - 1);
}

EB_INLINE uint32_t eb_bin_of(const eb_column *column, int32_t row) {
  if (!column->rows) return column->bins[row];
  const int32_t at = eb_find_row(column->rows, column->stored, row);
  return at < column->stored && column->rows[at] == row ? column->bins[at] : column->zero_bin;
}

// `rule` is the last bin that goes left or, for a factor, has bit b - 1 set where level b goes left.
EB_INLINE bool eb_goes_left(uint32_t bin, uint32_t rule, bool is_factor, bool missing_left) {
  const bool as_level = rule >> ((bin - 1) & 31) & 1, as_number = bin <= rule;
  const bool as_value = is_factor ? as_level : as_number;
  return bin ? as_value : missing_left;
}

#endif
