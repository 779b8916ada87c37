// Turns each factor with many levels into ordered columns: smoothed statistics of a fit's first gradients.
#ifndef EB_LEVEL_STATS_H
#define EB_LEVEL_STATS_H

#include "dataset.h"

// One column's bin for each level of its feature, from all training rows; 0, as if missing, for a level with none.
typedef struct {
  int32_t feature, bins;
  uint8_t *ranks; // host memory, [level - 1]
} eb_level_table;

typedef struct {
  eb_level_table *tables; // table t is column t after the dataset's own
  int32_t count;
} eb_level_stats;

// Fills `stats`, and returns the dataset's columns followed by a column for each table. A training row's bin comes
// from the other folds' rows, so that it does not give away the row's own label.
eb_layout eb_level_stats_learn(eb_device *device, eb_level_stats *stats, const eb_dataset *dataset,
                               const eb_gradient *gradients, const eb_tally *peaks, int32_t outputs, uint32_t seed);

// The same columns for other rows, such as validation rows, from the tables.
eb_layout eb_level_stats_apply(eb_device *device, const eb_level_stats *stats, const eb_dataset *dataset);

// The tables that a fit with so many outputs learns.
int64_t eb_level_table_count(const eb_dataset *dataset, int32_t outputs);

#endif
