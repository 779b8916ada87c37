// Measures one set of rows, for many rounds at once. A metric leaves exact sums, which R divides and combines.
#pragma once

#include "math/order_metric_ops.h"
#include "objective/objective.h"

// Each is X(name). "loss" is the objective's own.
// clang-format off
#define EB_METRIC_KINDS(X) \
  X(loss) X(other_loss) X(logloss) X(squares) X(distances) X(relative_distances) X(errors) X(brier) X(hits) \
  X(pairs) X(precisions) X(lists)
// clang-format on
#define EB_METRIC_KIND(name) eb_##name##_metric,
typedef enum { EB_METRIC_KINDS(EB_METRIC_KIND) EB_METRIC_KIND_COUNT } eb_metric_kind;

// What a metric needs beyond the objective's labels, in host memory and for the rows of all ranks: see
// math/order_metric_ops.h.
typedef struct {
  int32_t kind;
  int32_t width; // sums a round: one, or one for each output or class
  int32_t tiers, depth;
  bool descending;
  const int32_t *tier_of, *starts;
  const double *amounts, *offset, *scales, *discounts;

  int32_t loss; // for "other_loss", with its parameter
  double parameter;
  const double *labels; // NULL, or [width][this rank's rows], for a metric that needs more than differences
} eb_metric_plan;

typedef struct {
  eb_metric_plan plan; // whose pointers are stale once the evaluator is open
  eb_tier_keys_args keys;
  const double *scales, *discounts;
  const float *labels;
  eb_wide wide;
  eb_accum *accs; // [slot][width]
} eb_metric;

typedef struct {
  const eb_objective *objective;
  eb_scores scores; // the objective's
  eb_metric *metrics;
  int32_t count, width;   // the width of all metrics together
  int32_t slots;          // the rounds whose sums it holds
  int32_t rounds_at_once; // the rounds that it measures at once
  uint64_t *keys[2];      // workspace that the metrics share
  uint32_t *amounts[2];
  int64_t *running;
  eb_running_sums risks;
} eb_evaluator;

void eb_evaluator_open(eb_device *device, eb_evaluator *evaluator, const eb_objective *objective,
                       const eb_metric_plan *plans, int32_t count, int32_t slots, int32_t rounds_at_once);

// Queues the measuring of `rounds` rounds of scores, at most evaluator->rounds_at_once, into the slots from `slot` on.
void eb_evaluator_measure(eb_device *device, eb_evaluator *evaluator, const eb_scores *scores, int32_t slot,
                          int32_t rounds);

// Writes the sums of the first `rounds` slots, in the user's units, to sums[width][rounds], and empties those slots.
void eb_evaluator_read(eb_device *device, eb_evaluator *evaluator, int32_t rounds, double *sums);
