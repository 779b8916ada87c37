// Hashes a dataset's rows, for R/copies.R.
#ifndef EB_ROW_KEYS_H
#define EB_ROW_KEYS_H

#include "dataset.h"

// A key for each row, in new host memory of `device`; NULL after a failure. Rows with the same bins have the same key.
const uint64_t *eb_row_keys(eb_device *device, const eb_dataset *dataset);

#endif
