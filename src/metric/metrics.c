#include "metric/metrics.h"

#include "comm/communicator.h"
#include "math/ops.h"

// The bits that hold 0 .. count - 1.
static int32_t bits_for(int64_t count) {
  int32_t bits = 0;
  while ((int64_t)1 << bits < count) bits++;
  return bits;
}

// Sends values times `factor`.
static const float *send_floats(eb_device *device, const double *values, int32_t count, double factor) {
  if (!values) return NULL;
  float *floats = eb_alloc(device, count, sizeof *floats);
  const eb_labels column = {.rows = count, .y = values};
  eb_series_send(device, floats, &(eb_series){.labels = &column}, factor);
  return floats;
}

static void open_ordering(eb_device *device, const eb_objective *objective, eb_metric *metric) {
  const eb_metric_plan *plan = &metric->plan;
  const int32_t rows = (int32_t)objective->scored.all_rows;
  const int32_t *starts = eb_send_new(device, plan->starts, plan->width * (plan->tiers + INT64_C(1)), sizeof *starts);
  metric->keys = (eb_tier_keys_args){
      .out = {.starts = starts, .rows = rows, .classes = plan->width, .tiers = plan->tiers},
      .tier_of = eb_send_new(device, plan->tier_of, (int64_t)plan->width * rows, sizeof *plan->tier_of),
      .amounts = send_floats(device, plan->amounts, rows, 1),
      .offset =
          eb_is_location(objective->scored.loss) ? send_floats(device, plan->offset, rows, 1 / objective->unit) : NULL,
      .descending = plan->descending};
  metric->scales = eb_send_new(device, plan->scales, plan->tiers, sizeof *plan->scales);
  metric->discounts = eb_send_new(device, plan->discounts, plan->depth, sizeof *plan->discounts);
  metric->wide = eb_wide_for((int64_t)rows * EB_MAX(bits_for(plan->tiers), 1));
}

static void open_workspace(eb_device *device, eb_evaluator *evaluator) {
  int64_t keys[2] = {0}, amounts[2] = {0};
  for (int32_t m = 0; m < evaluator->count; m++) {
    const eb_metric_plan *plan = &evaluator->metrics[m].plan;
    const int64_t cells =
        plan->tier_of ? (int64_t)evaluator->rounds_at_once * plan->width * evaluator->objective->scored.all_rows : 0;
    if (cells > INT32_MAX) {
      eb_fail(&device->status, EB_ERROR_INPUT, "A `metric` that sorts takes fewer than 2^31 rows times classes.");
    }
    const int copies = plan->kind == eb_pairs_metric && plan->tiers > 2 ? 2 : 1;
    for (int copy = 0; copy < copies; copy++) {
      keys[copy] = EB_MAX(keys[copy], cells);
      if (plan->amounts) amounts[copy] = EB_MAX(amounts[copy], cells);
    }
  }
  for (int copy = 0; copy < 2; copy++) {
    if (keys[copy]) evaluator->keys[copy] = eb_alloc(device, keys[copy], sizeof(uint64_t));
    if (amounts[copy]) evaluator->amounts[copy] = eb_alloc(device, amounts[copy], sizeof(uint32_t));
  }
  if (amounts[0]) evaluator->running = eb_alloc(device, amounts[0], sizeof *evaluator->running);
}

static bool is_cox(const eb_objective *objective, const eb_metric_plan *plan) {
  return plan->kind == eb_loss_metric && objective->scored.loss == eb_cox_loss;
}

void eb_evaluator_open(eb_device *device, eb_evaluator *evaluator, const eb_objective *objective,
                       const eb_metric_plan *plans, int32_t count, int32_t slots, int32_t rounds_at_once) {
  *evaluator = (eb_evaluator){.objective = objective, .slots = slots, .rounds_at_once = rounds_at_once};
  evaluator->metrics = eb_host_alloc(device, count, sizeof *evaluator->metrics);
  if (!eb_ok(device)) return;
  evaluator->count = count;
  const double centred = objective->scored.loss == eb_custom_loss;
  evaluator->scores =
      (eb_scores){objective->scored, send_floats(device, objective->centre, objective->outputs, centred)};
  for (int32_t m = 0; m < count; m++) {
    eb_metric *metric = evaluator->metrics + m;
    *metric = (eb_metric){.plan = plans[m], .wide = eb_wide_for(objective->scored.all_rows)};
    metric->accs = eb_alloc(device, (int64_t)slots * plans[m].width, sizeof *metric->accs);
    metric->labels = send_floats(device, plans[m].labels, plans[m].width * objective->rows, 1 / objective->label_unit);
    if (plans[m].tier_of) open_ordering(device, objective, metric);
    if (is_cox(objective, plans + m) && !evaluator->risks.values) {
      evaluator->risks = objective->cox.risks.values ? objective->cox.risks
                                                     : eb_cox_open(device, &objective->order, objective->rows).risks;
    }
    evaluator->width += plans[m].width;
  }
  open_workspace(device, evaluator);
}

static void scan_amounts(eb_device *device, const eb_tiered *tiered, int64_t segments) {
  if (!tiered->running) return;
  EB_MAP(device, tier_amounts, 1, segments * tiered->rows, NULL, *tiered);
  eb_scan(device, tiered->running, segments * tiered->rows);
}

static eb_tiered sort_into_tiers(eb_device *device, const eb_evaluator *evaluator, const eb_metric *metric,
                                 const eb_scores *scores, int64_t segments) {
  eb_tier_keys_args args = metric->keys;
  args.scores = *scores;
  args.out.keys = evaluator->keys[0];
  args.out.amounts = args.amounts ? evaluator->amounts[0] : NULL;
  args.out.running = args.amounts ? evaluator->running : NULL;
  eb_map(device, eb_tier_keys_id, &args, segments, args.out.rows, NULL);
  eb_allreduce_sum(device, (int64_t *)args.out.keys, segments * args.out.rows);
  eb_sort(device, args.out.keys, args.out.amounts, segments, args.out.rows, 32 + bits_for(args.out.tiers));
  scan_amounts(device, &args.out, segments);
  return args.out;
}

static void count_pairs(eb_device *device, const eb_evaluator *evaluator, eb_tiered tiered, eb_wide wide,
                        int64_t segments, eb_accum *accs) {
  const int32_t levels = bits_for(tiered.tiers);
  for (int32_t level = 0; level < levels; level++) {
    const int spare = (level + 1) % 2;
    uint64_t *merged = level + 1 < levels ? evaluator->keys[spare] : NULL;
    EB_MAP(device, count_pairs, segments, tiered.rows, accs, tiered, merged, evaluator->amounts[spare], level, wide);
    if (!merged) break;
    tiered.keys = merged;
    if (tiered.amounts) tiered.amounts = evaluator->amounts[spare];
    scan_amounts(device, &tiered, segments);
    eb_poll(device);
  }
}

static void measure_order(eb_device *device, const eb_evaluator *evaluator, const eb_metric *metric,
                          const eb_scores *scores, int64_t segments, eb_accum *accs) {
  const eb_tiered tiered = sort_into_tiers(device, evaluator, metric, scores, segments);
  switch (metric->plan.kind) {
  case eb_pairs_metric: count_pairs(device, evaluator, tiered, metric->wide, segments, accs); break;
  case eb_precisions_metric: EB_MAP(device, sum_precisions, segments, tiered.rows, accs, tiered, metric->wide); break;
  default:
    EB_MAP(device, sum_lists, segments, tiered.rows, accs, tiered, metric->scales, metric->discounts,
           metric->plan.depth, metric->wide);
  }
}

static void measure_cox(eb_device *device, const eb_evaluator *evaluator, const eb_metric *metric,
                        const eb_scores *scores, int32_t rounds, eb_accum *accs) {
  eb_sum_cox_args args = {{*scores, metric->wide}, evaluator->objective->order, evaluator->risks, 0};
  for (; args.round < rounds; args.round++) {
    eb_clear(device, args.risks.largest, 1, sizeof *args.risks.largest);
    eb_map(device, eb_round_risks_id, &args, 1, scores->scored.rows, args.risks.largest);
    eb_scan_running_sums(device, &args.risks);
    eb_map(device, eb_sum_cox_id, &args, 1, scores->scored.rows, accs + args.round);
  }
}

static void measure_rows(eb_device *device, const eb_objective *objective, const eb_metric *metric,
                         const eb_scores *scores, int64_t segments, eb_accum *accs) {
  const eb_scored *scored = &scores->scored;
  const eb_row_metric args = {*scores, metric->wide};
  const eb_metric_plan *plan = &metric->plan;
  const int32_t kind = plan->kind;
  if (kind == eb_squares_metric || kind == eb_distances_metric || kind == eb_relative_distances_metric) {
    EB_MAP(device, sum_distances, segments, scored->rows, accs, args, eb_link_of(scored->loss),
           kind == eb_squares_metric, metric->labels);
    return;
  }
  if (kind == eb_other_loss_metric) {
    const double unit = eb_loss_has(plan->loss, EB_PARAMETER_HAS_UNIT) ? objective->label_unit : 1;
    EB_MAP(device, sum_other_loss, segments, scored->rows, accs, args, eb_link_of(scored->loss), plan->loss,
           (float)(plan->parameter / unit), metric->labels);
    return;
  }
#define SUM_OP(name, ...) eb_sum_##name##_id,
  static const eb_op loss_sums[EB_LOSS_COUNT] = {EB_POINTWISE_LOSSES(SUM_OP)};
  eb_op op = loss_sums[scored->loss];
  if (kind == eb_logloss_metric) op = scored->outputs > 1 ? eb_sum_class_losses_id : eb_sum_binary_id;
  if (kind == eb_errors_metric) op = eb_sum_errors_id;
  if (kind == eb_brier_metric) op = eb_sum_brier_id;
  if (kind == eb_hits_metric) op = eb_sum_hits_id;
  eb_map(device, op, &args, segments, scored->rows, accs);
}

void eb_evaluator_measure(eb_device *device, eb_evaluator *evaluator, const eb_scores *scores, int32_t slot,
                          int32_t rounds) {
  if (!eb_ok(device)) return;
  eb_range_begin(device, "metrics");
  for (const eb_metric *metric = evaluator->metrics; metric < evaluator->metrics + evaluator->count; metric++) {
    const int64_t segments = (int64_t)rounds * metric->plan.width;
    eb_accum *accs = metric->accs + (int64_t)slot * metric->plan.width;
    if (metric->keys.tier_of) {
      measure_order(device, evaluator, metric, scores, segments, accs);
    } else if (is_cox(evaluator->objective, &metric->plan)) {
      measure_cox(device, evaluator, metric, scores, rounds, accs);
    } else {
      measure_rows(device, evaluator->objective, metric, scores, segments, accs);
    }
  }
  eb_range_end(device);
}

static double unit_of(const eb_objective *objective, const eb_metric_plan *plan) {
  switch (plan->kind) {
  case eb_other_loss_metric: return eb_loss_unit(plan->loss, objective->label_unit, plan->parameter);
  case eb_loss_metric: return objective->loss_unit;
  case eb_squares_metric: return objective->label_unit * objective->label_unit;
  case eb_distances_metric: return objective->label_unit;
  default: return 1;
  }
}

void eb_evaluator_read(eb_device *device, eb_evaluator *evaluator, int32_t rounds, double *sums) {
  eb_accum *accs = eb_host_alloc(device, (int64_t)rounds * evaluator->width, sizeof *accs);
  for (int32_t m = 0; m < evaluator->count; m++) {
    const eb_metric *metric = evaluator->metrics + m;
    const int64_t width = metric->plan.width;
    const double unit = unit_of(evaluator->objective, &metric->plan);
    if (!metric->keys.tier_of) { // one that sorts has seen the rows of all ranks
      eb_allreduce_totals(device, metric->accs, rounds * width);
      eb_allreduce_peaks(device, metric->accs, rounds * width);
    }
    if (!eb_fetch(device, accs, metric->accs, rounds * width, sizeof *accs)) break;
    eb_clear(device, metric->accs, rounds * width, sizeof *accs);
    for (int64_t column = 0; column < width; column++) {
      for (int64_t round = 0; round < rounds; round++) {
        *sums++ = unit * eb_wide_total(metric->wide, accs + round * width + column);
      }
    }
  }
  eb_release(device, accs);
}
