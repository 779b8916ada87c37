// A hash of each row's bins, by which copies of a row are found. It is the sum of a hash for each feature's column, and
// a zero adds nothing, so it is the same however the columns are stored.
#pragma once

#include "math/bins.h"
#include "math/accumulator.h"

EB_INLINE uint64_t eb_cell_key(int64_t column, uint32_t bin) {
  uint64_t x = ((uint64_t)column << 32 | bin) * 0x9e3779b97f4a7c15U;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

EB_INLINE uint64_t eb_bin_key(const eb_column *columns, int64_t column, uint8_t bin) {
  return eb_cell_key(column, bin) & -(uint64_t)(bin != columns[column].zero_bin);
}

typedef struct {
  const eb_column *columns;
  uint64_t *keys;
  int64_t rows, run;
  int32_t column_count;
} eb_key_dense_args, eb_key_sparse_args;

// An item is `run` rows: one on a GPU, and on the CPU enough for vectors.
EB_INLINE void eb_key_dense_op(const eb_key_dense_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const int64_t first = item * a->run, end = EB_MIN(first + a->run, a->rows);
  for (int32_t column = 0; column < a->column_count; column++) {
    const uint8_t *bins = a->columns[column].bins;
    for (int64_t row = first; row < end && !a->columns[column].rows; row++)
      a->keys[row] += eb_bin_key(a->columns, column, bins[row]);
  }
  (void)segment, (void)acc;
}

// Segments are columns. An item takes every `run`th entry.
EB_INLINE void eb_key_sparse_op(const eb_key_sparse_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_column *column = a->columns + segment;
  for (int64_t at = item; column->rows && at < column->stored; at += a->run) {
    eb_atomic_add((int64_t *)a->keys + column->rows[at], (int64_t)eb_bin_key(a->columns, segment, column->bins[at]));
  }
  (void)acc;
}

// A large factor's codes, as one more column.
typedef struct {
  const int32_t *codes;
  uint64_t *keys;
  int64_t column;
} eb_key_codes_args;

EB_INLINE void eb_key_codes_op(const eb_key_codes_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  a->keys[row] += eb_cell_key(a->column, (uint32_t)a->codes[row]);
  (void)segment, (void)acc;
}

typedef struct {
  double key; // from 0 to under 1
  int64_t row;
} eb_keyed_row;

// Accumulates the rows whose key is under `share` or, given a `list`, appends them to it in any order.
typedef struct {
  const uint64_t *keys;
  double share;
  eb_keyed_row *list;
  int64_t *listed;
} eb_key_sample_args;

EB_INLINE void eb_key_sample_op(const eb_key_sample_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_keyed_row keyed = {(double)(int64_t)(a->keys[row] >> 11) * 0x1p-53, row};
  acc->sum[0] += keyed.key < a->share;
  if (a->list && keyed.key < a->share) a->list[eb_atomic_add(a->listed, 1)] = keyed;
  (void)segment;
}

#define EB_ROW_KEY_OPS(X) X(key_dense) X(key_sparse) X(key_codes) X(key_sample)
