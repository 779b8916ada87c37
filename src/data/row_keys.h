// Hashes a dataset's rows, so that R can find duplicates.
#pragma once

#include "data/dataset.h"
#include "math/row_key_ops.h"

// Rows with the same bins have the same key, so those with keys under `share` are a sample that has all of a row's
// copies. Gives them in any order, in new host memory of `device`, or NULL after a failure.
const eb_keyed_row *eb_sample_row_keys(eb_device *device, const eb_dataset *dataset, double share, int64_t *count);
