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

static void open_workspace(eb_device *device, eb_meter *meter) {
  int64_t keys[2] = {0}, amounts[2] = {0};
  for (int32_t m = 0; m < meter->count; m++) {
    const eb_metric_plan *plan = &meter->metrics[m].plan;
    const int64_t cells = plan->tier_of ? (int64_t)meter->lanes * plan->width * meter->objective->scored.all_rows : 0;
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
    if (keys[copy]) meter->keys[copy] = eb_alloc(device, keys[copy], sizeof(uint64_t));
    if (amounts[copy]) meter->amounts[copy] = eb_alloc(device, amounts[copy], sizeof(uint32_t));
  }
  if (amounts[0]) meter->running = eb_alloc(device, amounts[0], sizeof *meter->running);
}

static bool is_cox(const eb_objective *objective, const eb_metric_plan *plan) {
  return plan->kind == eb_loss_metric && objective->scored.loss == eb_cox_loss;
}

void eb_meter_open(eb_device *device, eb_meter *meter, const eb_objective *objective, const eb_metric_plan *plans,
                   int32_t count, int32_t slots, int32_t lanes) {
  *meter = (eb_meter){.objective = objective, .slots = slots, .lanes = lanes};
  meter->metrics = eb_host_alloc(device, count, sizeof *meter->metrics);
  if (!eb_ok(device)) return;
  meter->count = count;
  const double centred = objective->scored.loss == eb_custom_loss;
  meter->scores = (eb_scores){objective->scored, send_floats(device, objective->centre, objective->outputs, centred)};
  for (int32_t m = 0; m < count; m++) {
    eb_metric *metric = meter->metrics + m;
    *metric = (eb_metric){.plan = plans[m], .wide = eb_wide_for(objective->scored.all_rows)};
    metric->tallies = eb_alloc(device, (int64_t)slots * plans[m].width, sizeof *metric->tallies);
    if (plans[m].tier_of) open_ordering(device, objective, metric);
    if (is_cox(objective, plans + m) && !meter->risks.values) {
      meter->risks = objective->cox.risks.values ? objective->cox.risks : eb_cox_open(device, objective->rows).risks;
    }
    meter->width += plans[m].width;
  }
  open_workspace(device, meter);
}

static void scan_amounts(eb_device *device, const eb_tiered *tiered, int64_t lanes) {
  if (!tiered->running) return;
  EB_MAP(device, tier_amounts, 1, lanes * tiered->rows, NULL, *tiered);
  eb_scan(device, tiered->running, lanes * tiered->rows);
}

static eb_tiered sort_into_tiers(eb_device *device, const eb_meter *meter, const eb_metric *metric,
                                 const eb_scores *scores, int64_t lanes) {
  eb_tier_keys_args args = metric->keys;
  args.scores = *scores;
  args.out.keys = meter->keys[0];
  args.out.amounts = args.amounts ? meter->amounts[0] : NULL;
  args.out.running = args.amounts ? meter->running : NULL;
  eb_map(device, eb_tier_keys_id, &args, lanes, args.out.rows, NULL);
  eb_sum_across(device, (int64_t *)args.out.keys, lanes * args.out.rows);
  eb_sort(device, args.out.keys, args.out.amounts, lanes, args.out.rows, 32 + bits_for(args.out.tiers));
  scan_amounts(device, &args.out, lanes);
  return args.out;
}

static void count_pairs(eb_device *device, const eb_meter *meter, eb_tiered tiered, eb_wide wide, int64_t lanes,
                        eb_tally *tallies) {
  const int32_t levels = bits_for(tiered.tiers);
  for (int32_t level = 0; level < levels; level++) {
    const int spare = (level + 1) % 2;
    uint64_t *merged = level + 1 < levels ? meter->keys[spare] : NULL;
    EB_MAP(device, count_pairs, lanes, tiered.rows, tallies, tiered, merged, meter->amounts[spare], level, wide);
    if (!merged) break;
    tiered.keys = merged;
    if (tiered.amounts) tiered.amounts = meter->amounts[spare];
    scan_amounts(device, &tiered, lanes);
    eb_poll(device);
  }
}

static void measure_order(eb_device *device, const eb_meter *meter, const eb_metric *metric, const eb_scores *scores,
                          int64_t lanes, eb_tally *tallies) {
  const eb_tiered tiered = sort_into_tiers(device, meter, metric, scores, lanes);
  switch (metric->plan.kind) {
  case eb_pairs_metric: count_pairs(device, meter, tiered, metric->wide, lanes, tallies); break;
  case eb_precisions_metric: EB_MAP(device, sum_precisions, lanes, tiered.rows, tallies, tiered, metric->wide); break;
  default:
    EB_MAP(device, sum_lists, lanes, tiered.rows, tallies, tiered, metric->scales, metric->discounts,
           metric->plan.depth, metric->wide);
  }
}

static void measure_cox(eb_device *device, const eb_meter *meter, const eb_metric *metric, const eb_scores *scores,
                        int32_t rounds, eb_tally *tallies) {
  eb_sum_cox_args args = {{*scores, metric->wide}, meter->objective->order, meter->risks, 0};
  for (; args.round < rounds; args.round++) {
    eb_clear(device, args.risks.largest, 1, sizeof *args.risks.largest);
    eb_map(device, eb_round_risks_id, &args, 1, args.risks.count, args.risks.largest);
    eb_accumulate(device, &args.risks);
    eb_map(device, eb_sum_cox_id, &args, 1, args.risks.count, tallies + args.round);
  }
}

static void measure_rows(eb_device *device, const eb_metric *metric, const eb_scores *scores, int64_t lanes,
                         eb_tally *tallies) {
  const eb_scored *scored = &scores->scored;
  const eb_row_metric args = {*scores, metric->wide};
  const int32_t kind = metric->plan.kind;
  if (kind == eb_squares_metric || kind == eb_distances_metric) {
    EB_MAP(device, sum_distances, lanes, scored->rows, tallies, args, eb_link_of(scored->loss),
           kind == eb_squares_metric);
    return;
  }
#define SUM_OP(name, ...) eb_sum_##name##_id,
  static const eb_op loss_sums[EB_LOSS_COUNT] = {EB_POINTWISE_LOSSES(SUM_OP)};
  eb_op op = loss_sums[scored->loss];
  if (kind == eb_logloss_metric) op = scored->outputs > 1 ? eb_sum_class_losses_id : eb_sum_binary_id;
  if (kind == eb_errors_metric) op = eb_sum_errors_id;
  eb_map(device, op, &args, lanes, scored->rows, tallies);
}

void eb_meter_measure(eb_device *device, eb_meter *meter, const eb_scores *scores, int32_t slot, int32_t rounds) {
  if (!eb_ok(device)) return;
  eb_range_begin(device, "metrics");
  for (const eb_metric *metric = meter->metrics; metric < meter->metrics + meter->count; metric++) {
    const int64_t lanes = (int64_t)rounds * metric->plan.width;
    eb_tally *tallies = metric->tallies + (int64_t)slot * metric->plan.width;
    if (metric->keys.tier_of) {
      measure_order(device, meter, metric, scores, lanes, tallies);
    } else if (is_cox(meter->objective, &metric->plan)) {
      measure_cox(device, meter, metric, scores, rounds, tallies);
    } else {
      measure_rows(device, metric, scores, lanes, tallies);
    }
  }
  eb_range_end(device);
}

static double unit_of(const eb_objective *objective, int32_t kind) {
  switch (kind) {
  case eb_loss_metric: return objective->loss_unit;
  case eb_squares_metric: return objective->label_unit * objective->label_unit;
  case eb_distances_metric: return objective->label_unit;
  default: return 1;
  }
}

void eb_meter_read(eb_device *device, eb_meter *meter, int32_t rounds, double *sums) {
  eb_tally *tallies = eb_host_alloc(device, (int64_t)rounds * meter->width, sizeof *tallies);
  for (int32_t m = 0; m < meter->count; m++) {
    const eb_metric *metric = meter->metrics + m;
    const int64_t width = metric->plan.width;
    const double unit = unit_of(meter->objective, metric->plan.kind);
    if (!metric->keys.tier_of) { // one that sorts has seen the rows of all ranks
      eb_totals_across(device, metric->tallies, rounds * width);
      eb_peaks_across(device, metric->tallies, rounds * width);
    }
    if (!eb_fetch(device, tallies, metric->tallies, rounds * width, sizeof *tallies)) break;
    eb_clear(device, metric->tallies, rounds * width, sizeof *tallies);
    for (int64_t column = 0; column < width; column++) {
      for (int64_t round = 0; round < rounds; round++) {
        *sums++ = unit * eb_wide_total(metric->wide, tallies + round * width + column);
      }
    }
  }
  eb_release(device, tallies);
}
