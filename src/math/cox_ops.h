// Cox's partial likelihood, with Breslow's rule for ties. Items are positions in the order of descending time.
//
// A row's risk is exp(score). An event's hazard is its weight over the weighted risk of all rows that last as long.
// A row expects its risk times the hazards up to its time, and its gradient is that less its own event.
// With strata, both sums keep to the row's stratum. With start times, they leave out what lies before a row's start.
#pragma once

#include "math/gradient_ops.h"
#include "math/order_ops.h"

enum { EB_LIMBS = 3 };

// Running sums of positive floats. Risks can differ by more than 64 bits hold, so each is cut into three limbs of
// `bits` bits below the largest, and one scan runs through all three arrays.
typedef struct {
  float *values;
  eb_accum *largest;
  int64_t *limbs; // [EB_LIMBS][count]
  int64_t count;
  int32_t bits;
} eb_running_sums;

EB_INLINE int32_t eb_first_limb_exponent(const eb_running_sums *sums) {
  return eb_exponent(EB_MAX(eb_peak(sums->largest, 0), 1e-30F)) + 1 - sums->bits;
}

typedef eb_running_sums eb_cut_limbs_args;

EB_INLINE void eb_cut_limbs_op(const eb_running_sums *sums, int64_t segment, int64_t position, eb_accum *acc) {
  (void)segment, (void)acc;
  double rest = sums->values[position] * eb_power_of_two(-eb_first_limb_exponent(sums));
  for (int limb = 0; limb < EB_LIMBS; limb++) {
    const int64_t whole = (int64_t)rest;
    sums->limbs[limb * sums->count + position] = whole;
    rest = (rest - (double)whole) * eb_power_of_two(sums->bits);
  }
}

EB_INLINE int64_t eb_limb_sum(const eb_running_sums *sums, int limb, int64_t first, int64_t end) {
  const int64_t start = limb * sums->count;
  return end > first ? sums->limbs[start + end - 1] - (start + first > 0 ? sums->limbs[start + first - 1] : 0) : 0;
}

// The sum of values first .. end - 1, less that of less_first .. less_end - 1, after the scan. Limbs cancel exactly.
EB_INLINE double eb_running_sum(const eb_running_sums *sums, int64_t first, int64_t end, int64_t less_first,
                                int64_t less_end) {
  const int32_t exponent = eb_first_limb_exponent(sums);
  double sum = 0;
  for (int limb = 0; limb < EB_LIMBS; limb++) {
    const int64_t whole = eb_limb_sum(sums, limb, first, end) - eb_limb_sum(sums, limb, less_first, less_end);
    sum += (double)whole * eb_power_of_two(exponent - limb * sums->bits);
  }
  return sum;
}

typedef struct {
  eb_gradient_job job;
  eb_order order;
  eb_running_sums risks, hazards; // their limbs are the same memory
} eb_cox_risk_args, eb_cox_hazard_args, eb_cox_gradient_args;

// Scores are clamped so that neither a sum of risks nor a hazard can leave a float's range.
EB_INLINE float eb_cox_score(float score) { return EB_CLAMP(score, -50.0F, 50.0F); }

// With start times, the second half of the risks has them again, in the order of the starts.
EB_INLINE void eb_put_risk(const eb_running_sums *risks, const eb_order *order, int64_t position, float score,
                           float weight, eb_accum *largest) {
  const float risk = eb_expf(eb_cox_score(score)) * weight;
  risks->values[position] = risk;
  if (order->entry) risks->values[risks->count / 2 + order->entry[position]] = risk;
  eb_accum_peak(largest, 0, risk);
}

EB_INLINE void eb_cox_risk_op(const eb_cox_risk_args *a, int64_t segment, int64_t position, eb_accum *largest) {
  const int64_t row = a->order.row[position];
  eb_put_risk(&a->risks, &a->order, position, eb_advance_score(&a->job, segment, row),
              eb_row_weight(&a->job.scored, row), largest);
}

// The most that the limbs lose of one risk. Adding it back keeps every row's share of a risk set at most 1.
EB_INLINE double eb_least_risk(const eb_running_sums *risks) {
  return eb_power_of_two(eb_first_limb_exponent(risks) - (EB_LIMBS - 1) * risks->bits);
}

// The weighted risk of the rows that are at risk at this position's time.
EB_INLINE double eb_at_risk(const eb_running_sums *risks, const eb_order *order, int64_t position) {
  const int64_t first = order->stratum_first ? order->stratum_first[position] : 0, end = order->end[position];
  const int64_t late_end = order->entry ? order->late_end[position] : first, half = risks->count / 2;
  return eb_running_sum(risks, first, end, half + first, half + late_end) +
         (double)(end - late_end) * eb_least_risk(risks);
}

EB_INLINE void eb_cox_hazard_op(const eb_cox_hazard_args *a, int64_t segment, int64_t position, eb_accum *largest) {
  (void)segment;
  const int64_t row = a->order.row[position];
  const float events = a->job.scored.y[row] * eb_row_weight(&a->job.scored, row);
  const double hazard = events / eb_at_risk(&a->risks, &a->order, position);
  a->hazards.values[position] = (float)EB_MIN(hazard, 1e37);
  eb_accum_peak(largest, 0, a->hazards.values[position]);
}

// The curvature is that of the Poisson model with the same hazards, which is never below the true one.
EB_INLINE void eb_cox_gradient_op(const eb_cox_gradient_args *a, int64_t segment, int64_t position, eb_accum *peaks) {
  const int64_t row = a->order.row[position];
  const float weight = eb_row_weight(&a->job.scored, row), risk = weight > 0 ? a->risks.values[position] / weight : 0;
  const int64_t until = a->order.until ? a->order.until[position] : a->hazards.count;
  const float expected = (float)(risk * eb_running_sum(&a->hazards, a->order.first[position], until, 0, 0));
  const float g = expected - a->job.scored.y[row];
  eb_put_gradient(&a->job, segment, row, g, eb_safe_curvature(&a->job, g, expected), weight, peaks);
}

#define EB_COX_OPS(X) X(cut_limbs) X(cox_risk) X(cox_hazard) X(cox_gradient)
