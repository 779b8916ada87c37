// Sorts the rows of a "cox" or "lambdarank" objective, once.
#pragma once

#include "math/order_ops.h"
#include "objective/labels.h"

// `count` is the number of rows whose weight is above zero.
eb_order eb_order_by_time(eb_device *device, const eb_labels *labels, int32_t count);
// Within a group the order is scrambled, so that tied scores do not inherit a sort by relevance.
eb_order eb_order_by_group(eb_device *device, const eb_labels *labels, int32_t count, int64_t first_row);
