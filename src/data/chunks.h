// Cuts a table's numeric features into rectangular chunks, and moves each to the device without a copy on the host.
#pragma once

#include "data/table.h"
#include "runtime/device.h"

// What is sent of a numeric feature: every row, its stored values alone, or nothing.
typedef enum { EB_DENSE, EB_SPARSE, EB_SKIPPED } eb_transfer;

typedef struct {
  const eb_input *input;
  int32_t feature;
} eb_chunk_column;

// A segment is one column. A dense chunk has every row of each. A sparse chunk has a column's stored values, then one
// zero that stands for the other rows, then NaN as padding.
typedef struct {
  const eb_chunk_column *segment;
  int32_t segments, items;
  bool sparse;
  const uint32_t *row_weights; // NULL for equal weights
  int64_t *unstored_weights;   // [segments], for a sparse chunk
} eb_host_chunk;

typedef struct {
  eb_host_chunk *chunk;
  int32_t count;
  int64_t max_segments, max_cells;
  const uint32_t *row_weights; // in fixed point, and zero only where the weight is
  double largest_weight;       // as it was given, or 1
  uint32_t fixed_largest;      // the same in `row_weights`, or 1
} eb_chunks;

// Whether a column that stores so many of its rows is quicker to sum as it is than as a dense one.
static inline bool eb_stays_sparse(const eb_backend *backend, int64_t stored, int64_t rows) {
  return stored <= rows / backend->traits.sparse_ratio;
}

// A chunk of several segments has at most `max_cells`.
eb_chunks eb_plan_chunks(eb_device *device, const eb_table *table, const eb_transfer *transfers, const double *weights,
                         int32_t max_bins, int64_t max_cells);
void eb_release_chunks(eb_device *device, const eb_chunks *chunks);

// The caller's own values, if they lie as [segments][items] doubles already, and otherwise NULL.
const double *eb_values_in_place(const eb_host_chunk *chunk);

// Each fills [segments][items] on the device.
void eb_send_values(eb_device *device, const eb_host_chunk *chunk, double *to, bool ahead);
void eb_send_stored_weights(eb_device *device, const eb_host_chunk *chunk, uint32_t *to);
void eb_send_stored_rows(eb_device *device, const eb_host_chunk *chunk, int32_t *to);
