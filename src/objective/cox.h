// The gradients of Cox's partial likelihood.
#pragma once

#include "math/cox_ops.h"
#include "runtime/device.h"

typedef struct {
  eb_running_sums risks, hazards;
} eb_cox;

eb_cox eb_cox_open(eb_device *device, const eb_order *order, int64_t rows);
// Readies `sums` for eb_running_sum(), once its values and their largest are written.
void eb_scan_running_sums(eb_device *device, const eb_running_sums *sums);
void eb_cox_gradients(eb_device *device, const eb_cox *cox, const eb_order *order, const eb_gradient_job *job,
                      eb_accum *peaks);
