// Scores to gradients, for the losses that look at one row at a time. Segments are outputs and items are rows.
#pragma once

#include "math/losses.h"
#include "math/tree.h"

// Labels and scores on a device, in its units: see eb_objective.
typedef struct {
  int32_t loss, outputs;
  int64_t rows;
  int64_t first_row, all_rows; // among the rows of all ranks, by which random numbers are keyed
  float *scores;               // [outputs][rows]
  // NULL, or [outputs][rows]: each score's rounding error as a float, minus its label's under an identity link. Without
  // it, small leaf values would be lost on a large score, and later trees would add them again and again.
  float *remainders;
  const float *y;          // output k's labels begin at y + k * y_stride; a class counts from 0; 1 for a Cox event
  int64_t y_stride;        // 0 where the outputs share their labels
  const float *upper;      // y itself, but for "aft"
  const float *weights;    // NULL for equal weights; those above zero have a mean of 1
  const float *parameters; // [outputs]
} eb_scored;

EB_INLINE eb_point eb_point_at(const eb_scored *s, int64_t output, int64_t row, float score, float remainder) {
  const int64_t label = output * s->y_stride + row;
  const eb_point point = {score, s->y[label], s->upper[label], s->parameters[output], remainder};
  return point;
}

// Adds to a score and its remainder. Knuth's two-sum finds what each addition rounds away.
EB_INLINE void eb_add_exactly(float *score, float *remainder, float amount) {
  const float sum = *score + amount, added = sum - *score;
  const float lost = ((*score - (sum - added)) + (amount - added)) + *remainder;
  *score = sum + lost;
  *remainder = lost - (*score - sum);
}

EB_INLINE float eb_row_weight(const eb_scored *s, int64_t row) { return s->weights ? s->weights[row] : 1; }

// What every stage that writes gradients takes.
typedef struct {
  eb_scored scored;
  eb_grown pending;
  eb_gradient *gradients;
  float min_curvature; // times |g|: it bounds a Newton step where the true curvature vanishes
  bool flat;           // Huber's hessians are 1: see eb_huber_terms()
  uint32_t items;      // see EB_GRADIENT_RUN

  // On a GPU, `gradients` may be NULL. Each row is then packed at once: see eb_objective_pack().
  eb_packing packing;
  const eb_accum *guessed; // NULL, or what an earlier pass scaled by; trees that it got right are skipped
  eb_scales scales;        // the GPU's kernel sets these for its segment
} eb_gradient_job;

EB_INLINE float eb_advance_score(const eb_gradient_job *job, int64_t output, int64_t row) {
  const int64_t cell = output * job->scored.rows + row;
  float *score = job->scored.scores + cell;
  if (!job->pending.spans) return *score;
  const float value = eb_grown_value(&job->pending, output, row);
  if (!job->scored.remainders) return *score += value;
  eb_add_exactly(score, job->scored.remainders + cell, value);
  return *score;
}

EB_INLINE void eb_put_gradient(const eb_gradient_job *job, int64_t output, int64_t row, float g, float h, float weight,
                               eb_accum *peaks) {
  g *= weight;
  h *= weight;
  eb_accum_peak(peaks, 0, g);
  eb_accum_peak(peaks, 1, h);
  h -= (float)(weight == 0);
#ifdef __CUDA_ARCH__
  if (!job->gradients) return eb_pack_row(&job->packing, job->scales, output, row, {g, h}, peaks);
#endif
  eb_gradient *to = job->gradients + output * job->scored.rows + row;
  to->g = g;
  to->h = h;
}

EB_INLINE float eb_safe_curvature(const eb_gradient_job *job, float g, float h) {
  const float least = fabsf(g) * job->min_curvature;
  return EB_MAX(h, least);
}

// A GPU thread would wait for each row's loads in turn, so it takes up to this many rows, `items` apart.
enum { EB_GPU_GRADIENT_RUN = 4 };
#ifdef __CUDA_ARCH__
enum { EB_GRADIENT_RUN = EB_GPU_GRADIENT_RUN };
#else
enum { EB_GRADIENT_RUN = 1 };
#endif

EB_INLINE void eb_pointwise_gradient(const eb_gradient_job *job, int32_t loss, bool weighted, int64_t output,
                                     int64_t item, eb_accum *peaks) {
  const eb_scored *s = &job->scored;
  float *scores = s->scores + output * s->rows, weight[EB_GRADIENT_RUN];
  const bool exact = eb_keeps_remainders(loss);
  int64_t rows[EB_GRADIENT_RUN];
  eb_point point[EB_GRADIENT_RUN];
  for (uint32_t k = 0; k < EB_GRADIENT_RUN; k++) {
    const int64_t row = rows[k] = k ? EB_MIN((uint32_t)item + k * job->items, (uint32_t)s->rows - 1) : item;
    point[k] = eb_point_at(s, output, row, scores[row], exact ? s->remainders[output * s->rows + row] : 0);
    weight[k] = weighted ? s->weights[row] : 1;
  }
  if (job->pending.spans) {
    for (int k = 0; k < EB_GRADIENT_RUN; k++) {
      const float value = eb_grown_value(&job->pending, output, rows[k]);
      if (exact) {
        eb_add_exactly(&point[k].score, &point[k].remainder, value);
      } else {
        point[k].score += value;
      }
    }
  }
  for (uint32_t k = 0; k < EB_GRADIENT_RUN; k++) {
    if (k && (uint32_t)item + k * job->items >= (uint32_t)s->rows) return;
    if (job->pending.spans) scores[rows[k]] = point[k].score;
    if (job->pending.spans && exact) s->remainders[output * s->rows + rows[k]] = point[k].remainder;
    const eb_terms terms = eb_pointwise_terms(loss, point[k]);
    const float curvature = loss == eb_huber_loss && job->flat ? 1 : terms.h;
    const float h = eb_is_location(loss) ? curvature : eb_safe_curvature(job, terms.g, terms.h);
    eb_put_gradient(job, output, rows[k], terms.g, h, weight[k], peaks);
  }
}

// Each loss has one operation for equal weights and one for others, so that neither loop has a branch.
#define EB_DEFINE_POINTWISE_OPS(name, ...)                                                                            \
  typedef eb_gradient_job eb_##name##_gradient_args, eb_##name##_weighted_args;                                       \
  EB_INLINE void eb_##name##_gradient_op(const eb_gradient_job *job, int64_t output, int64_t item, eb_accum *peaks) { \
    eb_pointwise_gradient(job, eb_##name##_loss, false, output, item, peaks);                                         \
  }                                                                                                                   \
  EB_INLINE void eb_##name##_weighted_op(const eb_gradient_job *job, int64_t output, int64_t item, eb_accum *peaks) { \
    eb_pointwise_gradient(job, eb_##name##_loss, true, output, item, peaks);                                          \
  }
EB_POINTWISE_LOSSES(EB_DEFINE_POINTWISE_OPS)

// Adds the pending trees, for a loss that needs all scores before any gradient.
typedef eb_gradient_job eb_advance_scores_args;
EB_INLINE void eb_advance_scores_op(const eb_gradient_job *job, int64_t output, int64_t row, eb_accum *acc) {
  (void)acc;
  eb_advance_score(job, output, row);
}

// A row's probability of class k is exp(score k - top) * share.
typedef struct __attribute__((aligned(8))) {
  float top, share;
} eb_softmax_row;

typedef struct {
  eb_gradient_job job;
  eb_softmax_row *softmax;
} eb_softmax_rows_args, eb_softmax_gradient_args;

// The rows of one item: on the CPU, enough that the loops over them vectorize.
#ifdef __CUDA_ARCH__
enum { EB_SOFTMAX_RUN = 1 };
#else
enum { EB_SOFTMAX_RUN = 64 };
#endif

// One segment. The scores hold the pending trees by now.
EB_INLINE void eb_softmax_rows_op(const eb_softmax_rows_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  (void)segment, (void)acc;
  const eb_scored *s = &a->job.scored;
  const int64_t first = item * EB_SOFTMAX_RUN, count = EB_CLAMP(s->rows - first, 1, (int64_t)EB_SOFTMAX_RUN);
  float top[EB_SOFTMAX_RUN], sum[EB_SOFTMAX_RUN] = {0};
  for (int64_t i = 0; i < EB_SOFTMAX_RUN; i++) top[i] = -INFINITY;
  for (int32_t k = 0; k < s->outputs; k++) {
    for (int64_t i = 0; i < count; i++) {
      const float score = s->scores[k * s->rows + first + i];
      top[i] = EB_MAX(top[i], score);
    }
  }
  for (int32_t k = 0; k < s->outputs; k++) {
    for (int64_t i = 0; i < count; i++) sum[i] += eb_expf(s->scores[k * s->rows + first + i] - top[i]);
  }
  for (int64_t i = 0; i < count; i++) {
    a->softmax[first + i].top = top[i];
    a->softmax[first + i].share = 1 / sum[i];
  }
}

// All K classes step at once, and the factor K / (K - 1) keeps their joint step a Newton step.
EB_INLINE void eb_softmax_gradient_op(const eb_softmax_gradient_args *a, int64_t k, int64_t row, eb_accum *peaks) {
  const eb_scored *s = &a->job.scored;
  const float p = eb_expf(s->scores[k * s->rows + row] - a->softmax[row].top) * a->softmax[row].share;
  const float g = p - (float)(s->y[row] == (float)(int32_t)k);
  const float h = (float)s->outputs / (float)(s->outputs - 1) * p * (1 - p);
  eb_put_gradient(&a->job, k, row, g, eb_safe_curvature(&a->job, g, h), eb_row_weight(s, row), peaks);
}

// Gradients that the user's function gave.
typedef struct {
  eb_gradient_job job;
  const eb_gradient *given;
} eb_given_gradient_args;

EB_INLINE void eb_given_gradient_op(const eb_given_gradient_args *a, int64_t output, int64_t row, eb_accum *peaks) {
  const eb_gradient given = a->given[output * a->job.scored.rows + row];
  eb_advance_score(&a->job, output, row);
  eb_put_gradient(&a->job, output, row, given.g, given.h, eb_row_weight(&a->job.scored, row), peaks);
}

// What to multiply floats of magnitude up to `peak` by, so that they lie within 2^31 and their sums fit 64 bits.
EB_INLINE double eb_fixed_scale(float peak) { return eb_power_of_two(30 - eb_exponent(peak)); }

EB_INLINE int64_t eb_nearest(double value) { return (int64_t)(value + copysign(0.5, value)); }

// Sums g and h, each times the eb_fixed_scale() of its peak.
typedef struct {
  const eb_gradient *gradients;
  const eb_accum *peaks;
  int64_t rows;
} eb_sum_gradients_args;

EB_INLINE void eb_sum_gradients_op(const eb_sum_gradients_args *a, int64_t output, int64_t row, eb_accum *acc) {
  const eb_gradient gradient = a->gradients[output * a->rows + row];
  const double g = gradient.g * eb_fixed_scale(eb_peak(a->peaks + output, 0));
  const double h = EB_MAX(gradient.h, 0.0F) * eb_fixed_scale(eb_peak(a->peaks + output, 1));
  acc->sum[0] += eb_nearest(g);
  acc->sum[1] += eb_nearest(h);
}

// One segment.
typedef struct {
  eb_scored scored;
  int64_t output;
  double step;
} eb_shift_scores_args;

EB_INLINE void eb_shift_scores_op(const eb_shift_scores_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  (void)segment, (void)acc;
  const int64_t cell = a->output * a->scored.rows + row;
  const float step = (float)a->step;
  if (!a->scored.remainders) {
    a->scored.scores[cell] += step;
    return;
  }
  a->scored.remainders[cell] += (float)(a->step - step);
  eb_add_exactly(a->scored.scores + cell, a->scored.remainders + cell, step);
}

// The list of operations is made from the list of losses, by passing X through it.
// clang-format off
#define EB_POINTWISE_OP_PAIR(X, name, ...) X(name##_gradient) X(name##_weighted)
#define EB_GRADIENT_OPS(X) \
  EB_POINTWISE_LOSSES_WITH(EB_POINTWISE_OP_PAIR, X) \
  X(advance_scores) X(softmax_rows) X(softmax_gradient) X(given_gradient) X(sum_gradients) X(shift_scores)
// clang-format on
