#include "objective/labels.h"

#include "comm/communicator.h"
#include "math/exp_log.h"
#include "math/random.h"

#include <stdlib.h>

enum { BLOCK = 1024 };

static double log_or_infinity(double x) {
  if (x == 0) return -INFINITY;
  return x == INFINITY ? x : eb_log(x);
}

void eb_series_read(const eb_series *series, int64_t first, int64_t count, double *out) {
  const eb_labels *labels = series->labels;
  const double shift = series->shift;
  if (series->column < 0) {
    memset(out, 0, (size_t)count * sizeof *out);
  } else if (labels->y) {
    memcpy(out, labels->y + (int64_t)series->column * labels->rows + first, (size_t)count * sizeof *out);
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = labels->classes[first + i] - labels->first_class;
  }
  if (series->logarithm) {
    for (int64_t i = 0; i < count; i++) out[i] = log_or_infinity(out[i]);
  }
  if (series->offset) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] -= series->offset[first + i];
  }
  if (shift != 0) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] -= shift;
  }
}

typedef struct {
  const eb_series *series;
  double factor;
  float least; // for a row whose weight is above zero
} scaled_series;

static void fill_floats(const void *source, int64_t first, int64_t count, void *out) {
  const scaled_series *scaled = source;
  const double *weights = scaled->series->labels->weights, factor = scaled->factor;
  const float least = scaled->least;
  double values[BLOCK];
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t size = EB_MIN(count - done, BLOCK);
    float *to = (float *)out + done;
    eb_series_read(scaled->series, first + done, size, values);
#pragma omp simd
    for (int64_t i = 0; i < size; i++) {
      const float value = (float)(values[i] * factor), above = EB_MAX(value, least);
      to[i] = EB_MIN(above, 1e30F);
    }
    if (!weights) continue;
    for (int64_t i = 0; i < size; i++) to[i] = weights[first + done + i] > 0 ? to[i] : 0;
  }
}

void eb_series_send(eb_device *device, float *to, const eb_series *series, double factor) {
  const scaled_series scaled = {series, factor, -1e30F};
  eb_send_filled(device, to, series->labels->rows, sizeof *to, fill_floats, &scaled, false);
}

static void fill_remainders(const void *source, int64_t first, int64_t count, void *out) {
  const scaled_series *scaled = source;
  const double *weights = scaled->series->labels->weights;
  double values[BLOCK];
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t size = EB_MIN(count - done, BLOCK);
    eb_series_read(scaled->series, first + done, size, values);
    for (int64_t i = 0; i < size; i++) {
      const double value = values[i] * scaled->factor;
      const bool held = fabs(value) < 1e30 && (!weights || weights[first + done + i] > 0);
      ((float *)out)[done + i] = held ? (float)(value - (float)value) : 0;
    }
  }
}

void eb_series_send_remainders(eb_device *device, float *to, const eb_series *series, double factor) {
  eb_send_filled(device, to, series->labels->rows, sizeof *to, fill_remainders, &(scaled_series){series, factor, 0},
                 false);
}

// The sum of up to 2^31 terms within 2^62, in two halves.
typedef struct {
  int64_t high, low;
} wide_sum;

static inline void add_wide(int64_t *high, int64_t *low, double term) {
  const int64_t whole = (int64_t)term;
  *high += whole >> 31;
  *low += whole & 0x7fffffff;
}

static double wide_value(wide_sum sum) { return (double)sum.high * 0x1p31 + (double)sum.low; }

typedef struct {
  double low, high, heaviest;
  int64_t rows; // this rank's with weight; the three above are over all ranks
} extent;

static extent find_extent(eb_device *device, const eb_series *series) {
  const int64_t rows = series->labels->rows;
  const double *weights = series->labels->weights;
  double low = INFINITY, high = -INFINITY, heaviest = weights ? 0 : 1;
  int64_t kept = weights ? 0 : rows;
#pragma omp parallel for num_threads(eb_threads(device, rows)) reduction(min : low) reduction(max : high, heaviest)    \
    reduction(+ : kept)
  for (int64_t first = 0; first < rows; first += BLOCK) {
    const int64_t size = EB_MIN(rows - first, BLOCK);
    double values[BLOCK];
    eb_series_read(series, first, size, values);
    for (int64_t i = 0; i < size; i++) {
      if (weights) {
        if (weights[first + i] == 0) continue;
        heaviest = EB_MAX(heaviest, weights[first + i]);
        kept++;
      }
      low = EB_MIN(low, values[i]);
      high = EB_MAX(high, values[i]);
    }
  }
  double largest[] = {-low, high, heaviest};
  eb_host_allreduce_max_doubles(device, largest, 3);
  return (extent){-largest[0], largest[1], largest[2], kept};
}

// Sums weight * (value - low), the weights, and the weights of values above zero, each term scaled to below 2^62.
static eb_label_stats summarize_within(eb_device *device, const eb_series *series, const double *weights,
                                       extent range) {
  const int64_t rows = series->labels->rows;
  const double width = range.high - range.low, to_share = width > 0 ? eb_power_of_two(-1 - eb_exponent(width)) : 0;
  const double to_fixed = eb_power_of_two(61 - eb_exponent(weights ? range.heaviest : 1));
  int64_t sums[6] = {0};
#pragma omp parallel for num_threads(eb_threads(device, rows)) reduction(+ : sums[:6])
  for (int64_t first = 0; first < rows; first += BLOCK) {
    const int64_t size = EB_MIN(rows - first, BLOCK);
    double values[BLOCK];
    int64_t own[6] = {0};
    eb_series_read(series, first, size, values);
    for (int64_t i = 0; i < size; i++) {
      if (series->labels->weights && series->labels->weights[first + i] == 0) continue;
      const double weight = weights ? weights[first + i] * to_fixed : to_fixed;
      const int64_t whole = (int64_t)weight, positive = -(int64_t)(values[i] > 0) & whole;
      add_wide(own, own + 1, (values[i] - range.low) * to_share * weight);
      own[2] += whole >> 31;
      own[3] += whole & 0x7fffffff;
      own[4] += positive >> 31;
      own[5] += positive & 0x7fffffff;
    }
    for (int i = 0; i < 6; i++) sums[i] += own[i];
  }
  eb_host_allreduce_sum(device, sums, 6);
  const double total = wide_value((wide_sum){sums[2], sums[3]});
  const double rise = width > 0 ? wide_value((wide_sum){sums[0], sums[1]}) / total / to_share : 0;
  return (eb_label_stats){range.low, range.high, range.low + rise, wide_value((wide_sum){sums[4], sums[5]}) / total};
}

eb_label_stats eb_summarize(eb_device *device, const eb_series *series) {
  return summarize_within(device, series, series->labels->weights, find_extent(device, series));
}

eb_weights eb_send_weights(eb_device *device, const eb_labels *labels) {
  if (!labels->weights) return (eb_weights){NULL, true, labels->rows};
  const eb_labels as_labels = {.rows = labels->rows, .y = labels->weights, .weights = labels->weights};
  const eb_series series = {.labels = &as_labels};
  const extent range = find_extent(device, &series);
  const bool uniform = range.low == range.high;
  if (uniform && eb_rank_range_of(device, labels->rows - range.rows).all == 0)
    return (eb_weights){NULL, true, labels->rows};
  const double mean = uniform ? range.low : summarize_within(device, &series, NULL, range).mean;
  const scaled_series scaled = {&series, 1 / mean, 1e-30F};
  float *values = eb_alloc(device, labels->rows, sizeof *values);
  eb_send_filled(device, values, labels->rows, sizeof *values, fill_floats, &scaled, false);
  return (eb_weights){values, uniform, (int32_t)range.rows};
}

void eb_class_shares(eb_device *device, const eb_labels *labels, int32_t classes, double *shares) {
  const double *weights = labels->weights;
  const double heaviest = weights ? find_extent(device, &(eb_series){.labels = labels, .column = -1}).heaviest : 1;
  const double to_fixed = eb_power_of_two(61 - eb_exponent(heaviest));
  const int64_t rows = labels->rows, parts = eb_threads(device, rows), stride = classes + 8; // no shared cache line
  wide_sum *sums = eb_host_alloc(device, parts * stride, sizeof *sums);
  if (!sums) return;
#pragma omp parallel for num_threads((int)parts)
  for (int64_t part = 0; part < parts; part++) {
    for (int64_t row = rows * part / parts; row < rows * (part + 1) / parts; row++) {
      wide_sum *sum = sums + part * stride + (labels->classes[row] - labels->first_class);
      add_wide(&sum->high, &sum->low, weights ? weights[row] * to_fixed : to_fixed);
    }
  }
  for (int32_t k = 0; k < classes; k++) {
    for (int64_t part = 1; part < parts; part++) {
      sums[k].high += sums[part * stride + k].high;
      sums[k].low += sums[part * stride + k].low;
    }
  }
  eb_host_allreduce_sum(device, (int64_t *)sums, 2 * (int64_t)classes);
  double total = 0;
  for (int32_t k = 0; k < classes; k++) total += shares[k] = wide_value(sums[k]);
  for (int32_t k = 0; k < classes; k++) shares[k] /= total;
  eb_release(device, sums);
}

typedef struct {
  double value, weight;
} sampled;

static int by_value_then_weight(const void *a, const void *b) {
  const sampled *x = a, *y = b;
  if (x->value != y->value) return x->value < y->value ? -1 : 1;
  return (x->weight > y->weight) - (x->weight < y->weight);
}

// All ranks' rows are cut into equal stretches. This searches one, cyclically from a random start, for this rank's
// first row with weight and a finite value. It returns the rows left to try, so the largest result wins, or 0.
static int64_t draw_row(const eb_series *series, eb_rank_range range, int64_t stretch, int64_t stretches,
                        sampled *drawn) {
  const eb_labels *labels = series->labels;
  const int64_t begin = range.all * stretch / stretches, length = range.all * (stretch + 1) / stretches - begin;
  const int64_t first = begin - range.first;
  if (first >= labels->rows || first + length <= 0) return 0;
  const int64_t start = eb_below(eb_random(EB_FOR_OBJECTIVE, (uint32_t)stretch), (uint32_t)length);
  for (int64_t tried = 0; tried < length; tried++) {
    const int64_t row = first + (start + tried) % length;
    if (row < 0 || row >= labels->rows) continue;
    drawn->weight = labels->weights ? labels->weights[row] : 1;
    if (drawn->weight == 0) continue;
    eb_series_read(series, row, 1, &drawn->value);
    if (isfinite(drawn->value)) return length - tried;
  }
  return 0;
}

// A row from each stretch that has one, in new host memory.
static sampled *draw_sample(eb_device *device, const eb_series *series, int32_t *size) {
  const eb_rank_range range = eb_rank_range_of(device, series->labels->rows);
  const int64_t stretches = EB_MIN(range.all, EB_SAMPLE_ROWS);
  sampled *own = eb_host_alloc(device, stretches, sizeof *own);
  int64_t *left = eb_host_alloc(device, 2 * stretches, sizeof *left), kept = 0;
  if (!left) return NULL;
  int64_t *max_left = left + stretches;
  for (int64_t k = 0; k < stretches; k++) max_left[k] = left[k] = draw_row(series, range, k, stretches, own + k);
  eb_host_allreduce_max(device, max_left, stretches);
  for (int64_t k = 0; k < stretches; k++) {
    if (left[k] && left[k] == max_left[k]) own[kept++] = own[k];
  }
  eb_rank_range bytes;
  sampled *sample = eb_allgather(device, own, kept * (int64_t)sizeof *own, &bytes, NULL);
  *size = (int32_t)(bytes.all / (int64_t)sizeof *own);
  EB_RELEASE(device, own, left);
  return sample;
}

// The least value of a sorted sample that has `level` of the weight at or below it.
static double quantile_of(const sampled *sample, int32_t size, double level) {
  double total = 0, below = 0;
  for (int32_t i = 0; i < size; i++) total += sample[i].weight / EB_SAMPLE_ROWS;
  for (int32_t i = 0; i < size; i++) {
    below += sample[i].weight / EB_SAMPLE_ROWS;
    if (below >= level * total * (1 - 1e-11)) return sample[i].value;
  }
  return 0;
}

double eb_sample_quantiles(eb_device *device, const eb_series *series, const double *levels, int32_t count,
                           double *quantiles) {
  int32_t size = 0;
  sampled *sample = draw_sample(device, series, &size);
  if (!sample) return 0;
  qsort(sample, (size_t)size, sizeof *sample, by_value_then_weight);
  for (int32_t k = 0; k < count; k++) quantiles[k] = quantile_of(sample, size, levels[k]);

  // Values at the median itself are left out, since they may be most of them.
  const double median = quantile_of(sample, size, 0.5);
  int32_t others = 0;
  for (int32_t i = 0; i < size; i++) {
    if (sample[i].value != median) sample[others++] = (sampled){fabs(sample[i].value - median), sample[i].weight};
  }
  qsort(sample, (size_t)others, sizeof *sample, by_value_then_weight);
  const double spread = quantile_of(sample, others, 0.5);
  eb_release(device, sample);
  return spread;
}
