// Cuts a table's numeric features into rectangular pieces, and moves each to the device without a copy on the host.
#ifndef EB_DATA_CHUNKS_H
#define EB_DATA_CHUNKS_H

#include "data/table.h"
#include "runtime/device.h"

// How a numeric feature travels: with every row, with its stored values alone, or not at all.
typedef enum { EB_DENSE, EB_SPARSE, EB_SKIPPED } eb_way;

typedef struct {
  const eb_input *input;
  int32_t feature;
} eb_lane;

// A dense piece has every row of each lane. A sparse one has a lane's stored values, then one zero that stands for
// the other rows, then NaN.
typedef struct {
  const eb_lane *lane;
  int32_t lanes, items;
  bool sparse;
  const uint32_t *row_weights; // NULL for equal weights
  int64_t *unstored_weights;   // [lanes], for a sparse piece
} eb_host_piece;

typedef struct {
  eb_host_piece *piece;
  int32_t count;
  int64_t most_lanes, most_cells;
  const uint32_t *row_weights; // in fixed point, and zero only where the weight is
  double largest_weight;       // as it was given, or 1
  uint32_t fixed_largest;      // the same in `row_weights`, or 1
} eb_pieces;

// Whether a column that stores so many of its rows is quicker to sum as it is than as a dense one.
static inline bool eb_stays_sparse(const eb_backend *backend, int64_t stored, int64_t rows) {
  return stored <= rows / backend->traits.sparse_ratio;
}

// A piece of several lanes has at most `most_cells`.
eb_pieces eb_plan_pieces(eb_device *device, const eb_table *table, const eb_way *ways, const double *weights,
                         int32_t max_bins, int64_t most_cells);
void eb_release_pieces(eb_device *device, const eb_pieces *pieces);

// The caller's own values, if they lie as [lanes][items] doubles already, and otherwise NULL.
const double *eb_values_in_place(const eb_host_piece *piece);

// Each fills [lanes][items] on the device.
void eb_send_values(eb_device *device, const eb_host_piece *piece, double *to, bool ahead);
void eb_send_stored_weights(eb_device *device, const eb_host_piece *piece, uint32_t *to);
void eb_send_stored_rows(eb_device *device, const eb_host_piece *piece, int32_t *to);

#endif
