// A checked forest, with the forms of it that prediction and SHAP read. Each form is built when it is first needed.
#pragma once

#include "data/table.h"
#include "math/walk.h"
#include "predict/forest.h"
#include "runtime/device.h"

// How one feature's values become one column of codes. A number with many thresholds has several columns.
typedef struct {
  int32_t feature;
  int32_t player;             // the feature's position among those that the forest uses
  const uint8_t *level_ranks; // of a table
  uint8_t zero_code;          // of the rows that a sparse input does not store

  // A number's code is 1 plus the count of cuts below it. An even grid says where to start the search.
  double *cuts;   // ascending, then infinite
  uint8_t *start; // [cells]: the cuts in earlier cells
  int32_t cells;
  int32_t jump; // the search's first: half of a power of two above the most cuts in a cell
  double low, scale;
} eb_code_column;

typedef struct {
  eb_forest forest; // the caller's vectors, which outlive the model and never change
  int64_t readers;  // predictions that began and did not return; an interrupt lets R code run during one
  eb_device host;   // owns all that follows

  eb_step *steps;   // [nodes]
  eb_bin_set *sets; // [nodes], or NULL
  eb_code_column *columns;
  int32_t column_count;
  int32_t *player_feature; // ascending
  int32_t players;

  struct eb_shap_plan *shap;
} eb_compiled_forest;

// Whether every index is in range, every tree is a tree and every number is usable. The vectors' lengths must already
// fit the counts, with `nodes` for each node vector and `level_ranks` for the ranks.
bool eb_forest_check(const eb_forest *forest, int64_t nodes, int64_t level_ranks, eb_status *status);

// A split's step, and its entry in model->sets. `test` is its column * EB_TILE + a number's last code that goes left.
eb_step eb_split_step(eb_compiled_forest *model, int64_t node, uint32_t test);
// `node` counts from its tree's root.
static inline eb_step eb_leaf_step(int32_t node) {
  return (eb_step){UINT8_MAX, (uint32_t)node << EB_STEP_FLAG_BITS | EB_STEP_LEAF};
}

// Builds the steps and columns, unless they are there. A failure is the device's, and leaves the model as new.
bool eb_compile_forest(eb_device *device, eb_compiled_forest *model);
// Ends a step that allocated from model->host, passing any failure on to the device.
bool eb_compiled_forest_settle(eb_device *device, eb_compiled_forest *model);
void eb_compiled_forest_free(eb_compiled_forest *model);

// Copies a number's cuts, and lays the grid over them.
void eb_set_cuts(eb_device *host, eb_code_column *column, const double *cuts, int32_t count);

// Sends the codes of `rows` rows from `first` on, in whole tiles. See eb_send_filled() for `ahead`.
void eb_send_codes(eb_device *device, const eb_compiled_forest *model, const eb_table *table, int32_t first,
                   int32_t rows, uint8_t *to, bool ahead);
