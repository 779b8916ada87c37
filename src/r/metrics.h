// Reads the plans of metrics that R makes.
#pragma once

#include "metric/metrics.h"
#include "r/glue.h"

// One for each element of the list. They last until the .Call returns.
const eb_metric_plan *r_metric_plans(SEXP plans);

// The evaluator's sums, with a row for each of `rounds`.
SEXP r_read_evaluator(eb_device *device, eb_evaluator *evaluator, int32_t rounds);
