// Measures a fit's training and validation rows as it grows, on the fit's device.
//
// Training rows are measured after each round, from the leaves that the grower left. Validation rows wait for the end
// of the batch: they then walk many rounds' trees at once, so that a launch or a sort serves all of those rounds.
#pragma once

#include "metric/metrics.h"
#include "train/fit.h"

typedef struct {
  eb_fit *fit;
  eb_evaluator train, validation;
  const int32_t *milestones; // NULL, or the only rounds at which to measure the training rows: ascending, then 0

  const eb_dataset *dataset; // NULL without validation
  eb_objective objective;
  const int32_t *row_ids;
  const eb_column *columns;
  float *snapshots, *remainders; // [validation.rounds_at_once][output][row]; the second as in eb_scored
} eb_eval_sets;

// `milestones` count this fit's rounds from 1. They and `dataset` outlive `evals`.
void eb_evaluate_training(eb_eval_sets *evals, eb_fit *fit, const eb_metric_plan *plans, int32_t count,
                          const int32_t *milestones);
// `row_ids` is NULL, or the dataset's rows, from 1, that `labels` speaks of.
void eb_evaluate_validation(eb_eval_sets *evals, const eb_dataset *dataset, const int32_t *row_ids,
                            const eb_labels *labels, const eb_metric_plan *plans, int32_t count);

// Queues the measuring of the validation rows through the batch that the fit grew last.
void eb_evaluate_batch(eb_eval_sets *evals);
