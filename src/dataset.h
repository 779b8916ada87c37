// Features, binned once on a device. Labels stay with the caller and reach the core with each fit.
#ifndef EB_DATASET_H
#define EB_DATASET_H

#include "layout.h"
#include "table.h"

enum { EB_MAX_BINS = 4096 };

// Ascending cut points. A value is in bin 1 + (the number of cuts below it), so it goes left of a cut that it equals.
typedef struct {
  const double *values;
  int32_t count;
} eb_cuts;

typedef struct {
  eb_cuts cuts;         // host memory; none for a factor
  int32_t levels;       // as in eb_input
  const int32_t *codes; // device memory, 0 for missing; only for a factor with more than EB_DIRECT_LEVELS levels
} eb_feature;

typedef struct {
  eb_device device;
  int32_t rows, feature_count;
  eb_feature *features;
  eb_layout layout; // the columns of every feature that has no `codes`
} eb_dataset;

// Bins `table` on dataset->device, which the caller opens first and closes to free the dataset. `weights` is NULL,
// or finite, not negative and not all zero. `reference` is NULL, or each feature's cuts, to use instead of new ones.
bool eb_dataset_build(eb_dataset *dataset, const eb_table *table, const double *weights, int32_t max_bins,
                      const eb_cuts *reference);

#endif
