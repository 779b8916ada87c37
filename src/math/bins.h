// How binned data lies in a device's memory.
#pragma once

#include "math/bisect.h"

enum {
  EB_BINS = 256,         // of a column: bin 0 is "missing", 1 to 255 are values
  EB_COLUMN_CUTS = 254,  // the thresholds between those 255 bins
  EB_GROUP = 32,         // columns that are summed together
  EB_DIRECT_LEVELS = 32, // a factor with more levels gets its columns from each fit: see data/level_tables.h
  EB_SET_WORDS = EB_BINS / 32,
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
  const uint8_t *tile;      // [row][width], zero in unused positions; NULL for a sparse group
  int32_t width;            // 4, 8, 16 or 32
  int32_t column[EB_GROUP]; // ascending, then -1
} eb_group;

typedef struct {
  const eb_column *columns;
  const eb_group *groups;
  int32_t rows, column_count, group_count;
  bool paged; // all columns and tiles are in pinned host memory, which a GPU addresses too, but slowly
} eb_bins;

EB_INLINE int32_t eb_column_bins(const eb_column *column) {
  return EB_MIN(column->feature_bins - column->first_bin, EB_BINS - 1);
}

EB_INLINE uint32_t eb_bin_of(const eb_column *column, int32_t row) {
  if (!column->rows) return column->bins[row];
  const int32_t at = eb_find_row(column->rows, column->stored, row);
  return at < column->stored && column->rows[at] == row ? column->bins[at] : column->zero_bin;
}

// The bins of a factor's column that go left. Bit 0 stands for missing values.
typedef struct {
  uint32_t word[EB_SET_WORDS];
} eb_bin_set;

EB_INLINE bool eb_set_has(const eb_bin_set *set, uint32_t bin) { return set->word[bin >> 5] >> (bin & 31) & 1; }

EB_INLINE void eb_set_put(eb_bin_set *set, uint32_t bin, bool has) {
  set->word[bin >> 5] = (set->word[bin >> 5] & ~(1U << (bin & 31))) | (uint32_t)has << (bin & 31);
}

EB_INLINE bool eb_number_goes_left(uint32_t bin, uint32_t last_left, bool missing_left) {
  return bin ? bin <= last_left : missing_left;
}
