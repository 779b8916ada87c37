#include "train/eval_sets.h"

#include "math/ops.h"

// With 7 bits for the lane, an AUC's keys have 40, which a radix sort covers in five passes.
enum { MOST_LANES = 128 };

static void measure_training(void *watcher, int32_t slot) {
  eb_watch *watch = watcher;
  eb_fit *fit = watch->fit;
  if (watch->milestones) {
    if (*watch->milestones != fit->rounds + slot + 1) return;
    watch->milestones++;
  }
  eb_objective_advance(&fit->device, &fit->objective, &fit->pending);
  eb_meter_measure(&fit->device, &watch->train, &watch->train.scores, slot, 1);
}

void eb_watch_training(eb_watch *watch, eb_fit *fit, const eb_metric_plan *plans, int32_t count,
                       const int32_t *milestones) {
  watch->fit = fit;
  watch->milestones = milestones;
  if (count == 0) return;
  eb_meter_open(&fit->device, &watch->train, &fit->objective, plans, count, fit->batch_capacity, 1);
  fit->after_round = measure_training;
  fit->watcher = watch;
}

void eb_watch_validation(eb_watch *watch, const eb_dataset *dataset, const int32_t *places, const eb_labels *labels,
                         const eb_metric_plan *plans, int32_t count) {
  eb_fit *fit = watch->fit;
  eb_device *device = &fit->device;
  if (!eb_objective_open(device, &watch->objective, &fit->settings.loss, labels, &fit->objective)) return;
  const int64_t outputs = watch->objective.outputs, cells = outputs * labels->rows;
  const int64_t all_cells = outputs * watch->objective.scored.all_rows; // since all ranks need the same lanes
  const int64_t fitting = EB_MIN(eb_traits(device)->metric_cells / all_cells, MOST_LANES);
  const int32_t lanes = (int32_t)EB_CLAMP(fitting, 1, fit->batch_capacity);
  watch->dataset = dataset;
  watch->places = eb_send_new(device, places, labels->rows, sizeof *places);
  watch->snapshots = eb_alloc(device, lanes * cells, sizeof *watch->snapshots);
  if (watch->objective.scored.remainders)
    watch->remainders = eb_alloc(device, lanes * cells, sizeof *watch->remainders);
  eb_meter_open(device, &watch->validation, &watch->objective, plans, count, fit->batch_capacity, lanes);
}

void eb_watch_batch(eb_watch *watch) {
  eb_fit *fit = watch->fit;
  eb_device *device = &fit->device;
  if (!watch->dataset || !eb_ok(device)) return;
  // The fit's columns are known only after its first round.
  if (!watch->columns)
    watch->columns = eb_level_tables_apply(device, &fit->level_tables, watch->dataset).device.columns;

  const int64_t rows = watch->objective.rows, outputs = watch->objective.outputs;
  eb_scores scores = watch->validation.scores;
  scores.scored.scores = watch->snapshots;
  scores.scored.remainders = watch->remainders;
  for (int32_t slot = 0; slot < fit->last_batch->rounds; slot += watch->validation.lanes) {
    const int32_t rounds = EB_MIN(watch->validation.lanes, fit->last_batch->rounds - slot);
    eb_range_begin(device, "validation");
    EB_MAP(device, walk_trees, rounds * outputs, rows, NULL, {fit->job.nodes, fit->job.level_sets, watch->columns},
           fit->spans + slot * outputs, watch->places, watch->snapshots, rows);
    EB_MAP(device, add_rounds, 1, outputs * rows, NULL, watch->snapshots, watch->objective.scores, watch->remainders,
           watch->objective.scored.remainders, outputs * rows, rounds);
    eb_range_end(device);
    eb_meter_measure(device, &watch->validation, &scores, slot, rounds);
    eb_poll(device);
  }
}
