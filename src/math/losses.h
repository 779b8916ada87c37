// The table of losses, and their formulas. A pointwise loss NAME is a row of the table and a function eb_NAME_terms().
// Its gradients, base score, metric and refits all follow. The compiler drops the terms that a caller does not use.
#pragma once

#include "math/exp_log.h"

// How a score becomes a prediction. Losses with one of the first two links depend on (label - score) alone.
typedef enum { EB_IDENTITY, EB_LOG_TIME, EB_LOG, EB_LOGIT, EB_SOFTMAX, EB_RAW } eb_link;

typedef enum {
  EB_MEAN_BASE = 1 << 0,           // the base score is the mean label; other location losses start from a quantile
  EB_QUANTILE_LEAVES = 1 << 1,     // leaves and the base score are quantiles of the residuals, not Newton steps
  EB_UNROUNDED_LEAVES = 1 << 2,    // leaves are always computed again from unrounded gradients
  EB_GRADIENT_HAS_UNIT = 1 << 3,   // gradients are in the labels' unit, and so are `l1` and `min_gain`
  EB_PARAMETER_HAS_UNIT = 1 << 4,  // the parameter is in the labels' unit
  EB_COUNT_LABELS = 1 << 5,        // labels have a natural unit, and are rescaled only if they are far from it
  EB_UNBOUNDED_GRADIENT = 1 << 6,  // a few gradients can dwarf the rest: see train/gradient_caps.h
  EB_UNBOUNDED_HESSIAN = 1 << 7,   // likewise a few hessians, even without weights
  EB_PROBABILITY_HESSIAN = 1 << 8, // hessians are p (1 - p), and need fewer bits than gradients
} eb_loss_trait;

// A row is: name, link, scale, traits. The scale turns a mean of eb_terms.value into the loss that users see. It may
// use `unit`, by which the labels were divided, and `parameter`. The order of the pointwise rows does not matter.
// clang-format off
#define EB_POINTWISE_LOSSES_WITH(X, extra) \
  X(extra, squared,  EB_IDENTITY, 2 * unit * unit, EB_MEAN_BASE | EB_GRADIENT_HAS_UNIT | EB_UNBOUNDED_GRADIENT) \
  X(extra, absolute, EB_IDENTITY, unit,            EB_QUANTILE_LEAVES) \
  X(extra, huber,    EB_IDENTITY, unit * unit,     EB_UNROUNDED_LEAVES | EB_GRADIENT_HAS_UNIT | EB_PARAMETER_HAS_UNIT) \
  X(extra, quantile, EB_IDENTITY, unit,            EB_QUANTILE_LEAVES) \
  X(extra, aft,      EB_LOG_TIME, unit,            0) \
  X(extra, binary,   EB_LOGIT,    unit,            EB_PROBABILITY_HESSIAN) \
  X(extra, poisson,  EB_LOG,      2 * unit,        EB_UNBOUNDED_HESSIAN | EB_COUNT_LABELS) \
  X(extra, gamma,    EB_LOG,      2,               EB_UNBOUNDED_HESSIAN) \
  X(extra, tweedie,  EB_LOG,      2 * eb_exp((2 - parameter) * eb_log(unit)), EB_UNBOUNDED_HESSIAN)
#define EB_CALL(X, ...) X(__VA_ARGS__)
#define EB_POINTWISE_LOSSES(X) EB_POINTWISE_LOSSES_WITH(EB_CALL, X)
#define EB_LOSSES(X) \
  EB_POINTWISE_LOSSES(X) \
  X(multiclass, EB_SOFTMAX, unit, EB_PROBABILITY_HESSIAN) \
  X(cox,        EB_LOG,     unit, 0) \
  X(lambdarank, EB_RAW,     unit, 0) \
  X(custom,     EB_RAW,     unit, EB_UNBOUNDED_GRADIENT | EB_UNBOUNDED_HESSIAN)
// clang-format on

#define EB_LOSS_ID(name, ...) eb_##name##_loss,
typedef enum { EB_LOSSES(EB_LOSS_ID) EB_LOSS_COUNT } eb_loss;

EB_INLINE eb_link eb_link_of(int32_t loss) {
#define EB_LOSS_LINK(name, link, ...) \
  if (loss == eb_##name##_loss) return link;
  EB_LOSSES(EB_LOSS_LINK)
  return EB_RAW;
}

EB_INLINE bool eb_loss_has(int32_t loss, eb_loss_trait trait) {
#define EB_LOSS_HAS(name, link, scale, traits) \
  if (loss == eb_##name##_loss) return (traits)&trait;
  EB_LOSSES(EB_LOSS_HAS)
  return false;
}

EB_INLINE bool eb_is_pointwise(int32_t loss) { return loss < eb_multiclass_loss; }
EB_INLINE bool eb_is_location(int32_t loss) { return eb_link_of(loss) <= EB_LOG_TIME; }

// Whether scores have remainders (see eb_scored). Those of classes and of rankings stay small, and a float is enough.
EB_INLINE bool eb_keeps_remainders(int32_t loss) {
  return eb_link_of(loss) != EB_LOGIT && (eb_is_pointwise(loss) || loss == eb_custom_loss);
}

// One row and output. `upper` ends a censored label's interval, and otherwise equals y.
typedef struct {
  float score, y, upper, parameter;
  float remainder; // see eb_scored
} eb_point;

EB_INLINE float eb_excess(eb_point p) { return (p.score - p.y) + p.remainder; }

// The loss, its derivative by the score, and the curvature that Newton steps use.
typedef struct {
  float value, g, h;
} eb_terms;

EB_INLINE eb_terms eb_terms_of(float value, float g, float h) {
  const eb_terms terms = {value, g, h};
  return terms;
}

EB_INLINE eb_terms eb_squared_terms(eb_point p) {
  const float excess = eb_excess(p);
  return eb_terms_of(excess * excess / 2, excess, 1);
}

// The parameter is the quantile. The gradient only shapes the tree: leaf values then come from the residuals.
EB_INLINE eb_terms eb_quantile_terms(eb_point p) {
  const float excess = eb_excess(p);
  const float slope = (float)(excess > 0) - (float)(excess != 0) * p.parameter;
  return eb_terms_of(slope * excess, slope, 1);
}

EB_INLINE eb_terms eb_absolute_terms(eb_point p) {
  const float excess = eb_excess(p);
  return eb_terms_of(fabsf(excess), (float)((excess > 0) - (excess < 0)), 1);
}

// The parameter is delta. The curvature is that of the parabola which touches the loss from above, so that far rows
// are reached in few rounds and no step overshoots. It sets the leaves' values, but not the tree's shape.
EB_INLINE eb_terms eb_huber_terms(eb_point p) {
  const float excess = eb_excess(p), size = fabsf(excess);
  const float share = p.parameter / EB_MAX(size, p.parameter), slope = share * excess;
  return eb_terms_of(slope * (excess - slope / 2), slope, share);
}

// y is from 0 to 1. Working from the smaller probability keeps its digits.
EB_INLINE eb_terms eb_binary_terms(eb_point p) {
  const float odds = eb_expf(-fabsf(p.score)), larger = 1 / (1 + odds), smaller = odds * larger;
  const float positive = (float)(eb_float_bits(p.score) >> 31 ^ 1), miss = positive - p.y;
  return eb_terms_of(eb_log1pf(odds) + miss * p.score, miss + (1 - 2 * positive) * smaller, smaller * larger);
}

// (exp(k x) - 1 - k x) / k, without the cancellation where k x is small.
EB_INLINE float eb_exp_excess(float k, float x) {
  const float z = k * x;
  const float series = z * z * (0.5F + z * (1.0F / 6 + z * (1.0F / 24 + z * (1.0F / 120 + z * (1.0F / 720)))));
  return (fabsf(z) < 0.25F ? series : eb_expf(z) - 1 - z) / k;
}

// Under a log link each gradient is up - down, and the best step for some rows is the log of the ratio of their sums.
// Newton's step can overshoot that, and one with the mean of the two as its curvature cannot. It is at most 2, so that
// curvature is eased for a row that misses by far. `miss` is log(mean / y).
EB_INLINE eb_terms eb_log_link_terms(float value, float up, float down, float second_derivative, float miss) {
  const float damping = (up + down) * (2 / EB_MAX(fabsf(miss), 4.0F));
  return eb_terms_of(value, up - down, EB_MAX(second_derivative, damping));
}

// The values of the next three are half the unit deviance, from `miss` so that a close fit keeps its digits.
EB_INLINE eb_terms eb_poisson_terms(eb_point p) {
  const float mean = eb_expf(p.score), miss = p.score - eb_logf(p.y);
  return eb_log_link_terms(p.y > 0 && miss < 30 ? p.y * eb_exp_excess(1, miss) : mean, mean, p.y, mean, miss);
}

EB_INLINE eb_terms eb_gamma_terms(eb_point p) {
  const float ratio = p.y * eb_expf(-p.score), miss = p.score - eb_logf(p.y);
  return eb_log_link_terms(eb_exp_excess(1, -miss), 1, ratio, ratio, miss);
}

// The parameter is the variance's power, between 1 and 2.
EB_INLINE eb_terms eb_tweedie_terms(eb_point p) {
  const float rise = 2 - p.parameter, fall = p.parameter - 1, log_y = eb_logf(p.y), miss = p.score - log_y;
  const float up = eb_expf(rise * p.score), down = p.y * eb_expf(-fall * p.score);
  const float value = eb_expf(rise * log_y) * (eb_exp_excess(rise, miss) + eb_exp_excess(fall, -miss));
  return eb_log_link_terms(p.y > 0 ? value : up / rise, up, down, rise * up + fall * down, miss);
}

// The normal's upper tail over its density, for z of at least zero: a least-squares fit, right to a float's precision.
EB_INLINE float eb_mills_ratio(float z) {
  const float t = 3 / (3 + z), u = 2 * t - 1, u2 = u * u;
  const float even = -8.734867366e-3F + u2 * (8.316270157e-4F + u2 * (-1.674952755e-4F + u2 * 2.495774326e-5F));
  const float odd = 3.948792302e-2F + u2 * (-5.811829660e-3F + u2 * (8.400855460e-4F + u2 * -9.454880655e-5F));
  return t * (0.6091806099F + u * (0.4255687560F + u * (0.1921888971F + u * (odd + u * even))));
}

#define EB_LOG_ROOT_TWO_PI 0.918938533F

// -log of the probability that a standard normal lies in [a, b], where b >= |a|, and its derivatives by the mean.
// Tails are taken relative to the density at a, so that nothing underflows.
EB_INLINE eb_terms eb_normal_interval_terms(float a, float b) {
  const float fall = eb_expf((a - b) * (a + b) / 2), near_tail = eb_mills_ratio(fabsf(a));
  const float far_tail = fall * eb_mills_ratio(b), density = eb_expf(-a * a / 2 - EB_LOG_ROOT_TWO_PI);
  const bool straddles = a < 0;
  const float mass = straddles ? 1 - density * (near_tail + far_tail) : near_tail - far_tail;
  const float hazard = (straddles ? density : 1) / mass, mean = hazard * (1 - fall);
  const float curvature = mean * mean - hazard * (a - b * fall);
  const float value = (straddles ? 0 : a * a / 2 + EB_LOG_ROOT_TWO_PI) - eb_logf(mass);
  return eb_terms_of(value, -mean, EB_CLAMP(curvature, 0.0F, 1.0F));
}

// Log time is normal about the score, and lies in [y, upper]; the parameter is its standard deviation. The loss is
// the negative log-likelihood of the standardized log time.
EB_INLINE eb_terms eb_aft_terms(eb_point p) {
  const float precision = 1 / p.parameter, from = (p.y - p.score) * precision, to = (p.upper - p.score) * precision;
  const float a = EB_CLAMP(from, -300.0F, 300.0F), b = EB_CLAMP(to, -300.0F, 300.0F), width = b - a;
  const float middle = (a + b) / 2;
  const bool mirrored = middle < 0;
  const eb_terms wide = eb_normal_interval_terms(mirrored ? -b : a, mirrored ? -a : b);
  // The tails of a narrow interval would cancel, so it counts as its width times the density at its middle.
  const bool narrow = width < 0.03F;
  const float narrow_value = middle * middle / 2 + EB_LOG_ROOT_TWO_PI - eb_logf(width > 0 ? width : 1);
  const float g = narrow ? -middle : (mirrored ? -wide.g : wide.g);
  return eb_terms_of(narrow ? narrow_value : wide.value, g * precision, (narrow ? 1 : wide.h) * precision * precision);
}

// Any pointwise loss. Where `loss` is a constant, only its formula is compiled.
EB_INLINE eb_terms eb_pointwise_terms(int32_t loss, eb_point p) {
#define EB_LOSS_TERMS(name, ...) \
  if (loss == eb_##name##_loss) return eb_##name##_terms(p);
  EB_POINTWISE_LOSSES(EB_LOSS_TERMS)
  return eb_terms_of(0, 0, 0);
}
