// Computes derived features on a device, so that only their operands travel.
#pragma once

#include "data/table.h"
#include "runtime/device.h"

// Fills `to`, in device memory, with all rows of `count` derived inputs of one table.
void eb_derive_inputs(eb_device *device, const eb_input *const *inputs, int32_t count, int32_t rows,
                      eb_derived_output to);
