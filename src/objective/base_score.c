#include "objective/base_score.h"

#include "comm/communicator.h"
#include "math/ops.h"

// The least mean or probability that a base score stands for.
static const double min_mean = 1e-12;

eb_series eb_label_series(const eb_objective *objective, const eb_labels *labels, int32_t output) {
  const int32_t loss = objective->scored.loss;
  const bool offset = labels->offset && eb_is_location(loss);
  return (eb_series){.labels = labels,
                     .column = loss == eb_cox_loss ? 1 : (labels->y_columns == objective->outputs ? output : 0),
                     .logarithm = eb_link_of(loss) == EB_LOG_TIME,
                     .offset = offset ? labels->offset + (int64_t)output * labels->rows : NULL};
}

// Sets one output's base, and returns how far its labels lie from it.
static double locate(eb_device *device, eb_objective *objective, const eb_loss_settings *settings,
                     const eb_labels *labels, int32_t output) {
  const eb_series series = eb_label_series(objective, labels, output);
  double *base = objective->base + output;
  if (eb_loss_has(settings->loss, EB_MEAN_BASE)) {
    const eb_label_stats summary = eb_summarize(device, &series);
    *base = settings->continued ? 0 : summary.mean;
    return EB_MAX(summary.high - *base, *base - summary.low);
  }
  const double level = settings->loss == eb_quantile_loss ? settings->parameters[output] : 0.5;
  const double spread = eb_sample_quantiles(device, &series, &level, 1, base);
  if (settings->continued) *base = 0;
  return series.logarithm ? 1 : spread; // log time has no unit
}

// The outputs share a unit, midway between the largest and the smallest, since a float's range holds them all.
static void choose_location(eb_device *device, eb_objective *objective, const eb_loss_settings *settings,
                            const eb_labels *labels) {
  int32_t least = INT32_MAX, most = INT32_MIN;
  for (int32_t output = 0; output < objective->outputs; output++) {
    const double spread = locate(device, objective, settings, labels, output);
    objective->centre[output] = objective->base[output];
    if (spread == 0) continue;
    least = EB_MIN(least, eb_exponent(spread));
    most = EB_MAX(most, eb_exponent(spread));
  }
  if (least > most) return;
  if (most - least > 90) {
    eb_fail(&device->status, EB_ERROR_INPUT, "The columns of `y` differ in scale by more than 1e27. Rescale them.");
  }
  objective->unit = objective->label_unit = eb_power_of_two(least + (most - least) / 2);
}

// Labels are divided by the mean of those above zero, so that l2 means the same in any currency. Counts are left as
// they are, unless that mean is under 1 or over 2^20.
static void choose_log_mean(eb_device *device, eb_objective *objective, const eb_labels *labels) {
  const eb_label_stats summary = eb_summarize(device, &(eb_series){.labels = labels});
  const double typical = summary.mean > 0 ? summary.mean / summary.positive_share : 1;
  const bool counts = eb_loss_has(objective->scored.loss, EB_COUNT_LABELS);
  objective->label_unit = counts ? typical / EB_CLAMP(typical, 1.0, 0x1p20) : typical;
  objective->centre[0] = eb_log(objective->label_unit);
  objective->base[0] = eb_log(summary.mean > 0 ? summary.mean : min_mean);
}

// eb_summarize() would add a fifth to a fit of 50 rounds on a GPU. Negative if some labels are proportions.
static double count_share_of_ones(eb_device *device, const eb_labels *labels) {
  int64_t ones = 0, proportions = 0;
#pragma omp parallel for num_threads(eb_threads(device, labels->rows / 4)) reduction(+ : ones, proportions)
  for (int32_t i = 0; i < labels->rows; i++) {
    ones += labels->y ? labels->y[i] == 1 : labels->classes[i] > labels->first_class;
    proportions += labels->y && labels->y[i] > 0 && labels->y[i] < 1;
  }
  int64_t counts[] = {ones, proportions, labels->rows};
  eb_host_allreduce_sum(device, counts, 3);
  return counts[1] ? -1 : (double)counts[0] / (double)counts[2];
}

static void choose_log_odds(eb_device *device, eb_objective *objective, const eb_labels *labels) {
  double share = labels->weights ? -1 : count_share_of_ones(device, labels);
  if (share < 0) share = eb_summarize(device, &(eb_series){.labels = labels}).mean;
  objective->base[0] = eb_log(EB_MAX(share, min_mean) / EB_MAX(1 - share, min_mean));
}

static void choose_log_shares(eb_device *device, eb_objective *objective, const eb_labels *labels) {
  double *base = objective->base;
  eb_class_shares(device, labels, objective->outputs, base);
  for (int32_t k = 0; k < objective->outputs; k++) base[k] = eb_log(EB_MAX(base[k], min_mean));
}

static double mean_offset(eb_device *device, const eb_labels *labels, int32_t output) {
  const eb_series negated = {.labels = labels, .column = -1, .offset = labels->offset + (int64_t)output * labels->rows};
  return -eb_summarize(device, &negated).mean;
}

bool eb_choose_base(eb_device *device, eb_objective *objective, const eb_loss_settings *settings,
                    const eb_labels *labels) {
  const int32_t loss = settings->loss, outputs = objective->outputs;
  const eb_link link = eb_link_of(loss);
  if (eb_is_location(loss)) {
    choose_location(device, objective, settings, labels);
    return settings->continued || eb_loss_has(loss, EB_MEAN_BASE) || eb_loss_has(loss, EB_QUANTILE_LEAVES);
  }
  if (settings->base && !settings->continued) {
    memcpy(objective->base, settings->base, (size_t)outputs * sizeof(double));
    memcpy(objective->centre, settings->base, (size_t)outputs * sizeof(double));
  }
  if (loss == eb_cox_loss && labels->offset) objective->centre[0] = mean_offset(device, labels, 0);
  if (link == EB_RAW || loss == eb_cox_loss) return true;

  if (link == EB_LOG) choose_log_mean(device, objective, labels);
  if (link == EB_LOGIT) choose_log_odds(device, objective, labels);
  if (link == EB_SOFTMAX) choose_log_shares(device, objective, labels);
  if (settings->continued) memset(objective->base, 0, (size_t)outputs * sizeof(double));
  if (settings->continued || !labels->offset) return true;
  for (int32_t output = 0; output < outputs; output++) objective->base[output] -= mean_offset(device, labels, output);
  return false;
}

// `accs` holds an output's peaks, and its sums after those of all outputs.
static float newton_step(const eb_accum *accs, int32_t outputs) {
  const double g = (double)accs[outputs].sum[0] / eb_fixed_scale(eb_peak(accs, 0));
  const double h = (double)accs[outputs].sum[1] / eb_fixed_scale(eb_peak(accs, 1));
  return h > 0 ? (float)(-g / h) : 0;
}

void eb_polish_base(eb_device *device, eb_objective *objective) {
  const int32_t outputs = objective->outputs;
  const int64_t rows = objective->rows;
  eb_gradient *gradients = eb_alloc(device, outputs * rows, sizeof *gradients);
  eb_accum *accs = eb_alloc(device, 2 * (int64_t)outputs, sizeof *accs);
  eb_accum *fetched = eb_host_alloc(device, 2 * (int64_t)outputs, sizeof *fetched);
  // These steps have no learning rate, so they are limited to 2, within which Newton's method cannot cycle on a logit.
  eb_objective careful = *objective;
  careful.min_curvature = 0.5F;
  careful.flat = false;
  float largest = INFINITY;
  for (int pass = 0; pass < 60 && largest > 2e-6F && eb_ok(device); pass++) {
    eb_clear(device, accs, 2 * (int64_t)outputs, sizeof *accs);
    eb_objective_gradients(device, &careful, NULL, 0, gradients, accs);
    EB_MAP(device, sum_gradients, outputs, rows, accs + outputs, gradients, accs, rows);
    eb_allreduce_totals(device, accs + outputs, outputs);
    if (!eb_fetch(device, fetched, accs, 2 * (int64_t)outputs, sizeof *accs)) break;
    largest = 0;
    for (int32_t output = 0; output < outputs; output++) {
      const float step = newton_step(fetched + output, outputs);
      objective->base[output] += step * objective->unit;
      largest = EB_MAX(largest, fabsf(step));
      EB_MAP(device, shift_scores, 1, rows, NULL, objective->scored, output, step);
    }
    eb_poll(device);
  }
  EB_RELEASE(device, gradients, accs, fetched);
}
