// Columns of whole numbers that lie within 255 of each other, such as flags, counts and grades. Each of their values
// gets a bin, so they need no sort, and they travel as the bytes that become their bins.
#pragma once

#include "data/chunks.h"
#include "data/dataset.h"

typedef struct {
  const eb_table *table;
  int32_t count, max_bins;
  int32_t *features;
  int32_t *lowest; // of each one's window
} eb_integer_columns;

// Finds the dense features that look like such columns in a sample, and sets their `transfers` to EB_SKIPPED.
eb_integer_columns eb_find_integer_columns(eb_device *device, const eb_table *table, int32_t max_bins,
                                           eb_transfer *transfers);

// Allocates and fills their bins and cuts, on `worker`. If the sample misled about a feature, its bins stay empty, its
// transfer is EB_DENSE again, and the result is false. `weights` is NULL, or zero for rows that do not count.
bool eb_bin_integer_columns(eb_dataset *dataset, eb_device *worker, const eb_integer_columns *integers,
                            const uint32_t *weights, eb_transfer *transfers);
