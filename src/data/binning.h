// Fills a dataset's bins: from one table, or from a run of rows at a time. Its device is open beforehand.
#pragma once

#include "data/dataset.h"

// `weights` is NULL, or finite, not negative and not all zero. `reference` is NULL, or each feature's cuts, to use
// instead of new ones.
bool eb_dataset_build(eb_dataset *dataset, const eb_table *table, const double *weights, int32_t max_bins,
                      const eb_cuts *reference);

// What must be known of all rows before the first is binned. Each pointer has an element for each feature.
typedef struct {
  int32_t rows, features;
  const eb_cuts *cuts;
  const int32_t *levels;
  const int32_t *stored; // the entries of a feature that stays sparse, and otherwise negative
} eb_dataset_shape;

bool eb_dataset_open(eb_dataset *dataset, const eb_dataset_shape *shape);
// Bins the next rows; eb_dataset_finish() follows the last. Rows that do not fit the shape fail the device.
bool eb_dataset_add(eb_dataset *dataset, const eb_table *table);
