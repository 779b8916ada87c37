// Metrics that are a weighted mean over rows. Items are rows, and each segment's accumulator gets a wide sum.
#pragma once

#include "math/cox_ops.h"
#include "math/score_ops.h"
#include "math/wide_sum.h"

typedef struct {
  eb_scores scores;
  eb_wide wide;
} eb_row_metric;

EB_INLINE void eb_add_row(const eb_row_metric *m, int64_t row, float value, eb_accum *acc) {
  const float weight = eb_row_weight(&m->scores.scored, row);
  const float counted = eb_bits_float(eb_float_bits(value) & (0U - (weight > 0))); // even if it is not finite
  eb_wide_add(m->wide, acc, (double)counted * weight);
}

EB_INLINE eb_point eb_point_of(const eb_scores *s, int32_t round, int32_t output, int64_t row) {
  const eb_scored *scored = &s->scored;
  const int64_t cell = ((int64_t)round * scored->outputs + output) * scored->rows + row;
  return eb_point_at(scored, output, row, eb_score_at(s, round, output, row),
                     scored->remainders ? scored->remainders[cell] : 0);
}

// Predictions of several quantiles are sorted, so the kth smallest output stands for the kth quantile. Outputs are
// compared by their excess over the label, since each has its own centre and offset taken out of both.
EB_INLINE int32_t eb_outputs_below(const eb_scores *s, int32_t round, int32_t output, int64_t row, float excess) {
  int32_t below = 0;
  for (int32_t other = 0; other < s->scored.outputs; other++) {
    const float rival = eb_excess(eb_point_of(s, round, other, row));
    below += rival < excess || (rival == excess && other < output);
  }
  return below;
}

// A segment is a round and an output.
EB_INLINE void eb_sum_loss(const eb_row_metric *m, int32_t loss, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_scores *s = &m->scores;
  const int32_t outputs = s->scored.outputs, round = (int32_t)segment / outputs, output = (int32_t)segment % outputs;
  eb_point point = eb_point_of(s, round, output, row);
  if (loss == eb_quantile_loss && outputs > 1) {
    point.parameter = s->scored.parameters[eb_outputs_below(s, round, output, row, eb_excess(point))];
  }
  eb_add_row(m, row, eb_pointwise_terms(loss, point).value, acc);
}

#define EB_DEFINE_LOSS_SUM(name, ...)                                                                      \
  typedef eb_row_metric eb_sum_##name##_args;                                                              \
  EB_INLINE void eb_sum_##name##_op(const eb_row_metric *m, int64_t segment, int64_t row, eb_accum *acc) { \
    eb_sum_loss(m, eb_##name##_loss, segment, row, acc);                                                   \
  }
EB_POINTWISE_LOSSES(EB_DEFINE_LOSS_SUM)

// The prediction less the label.
EB_INLINE float eb_miss(eb_link link, eb_point point) {
  if (link == EB_LOG) return eb_poisson_terms(point).g;
  return link == EB_LOGIT ? eb_binary_terms(point).g : eb_excess(point);
}

// The squared or absolute distance from prediction to label. A segment is a round and an output.
typedef struct {
  eb_row_metric metric;
  eb_link link;
  bool squared;
  const float *labels; // NULL, or [output][row], to divide the distances by
} eb_sum_distances_args;

EB_INLINE void eb_sum_distances_op(const eb_sum_distances_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_scores *s = &a->metric.scores;
  const int32_t round = (int32_t)segment / s->scored.outputs, output = (int32_t)segment % s->scored.outputs;
  float miss = eb_miss(a->link, eb_point_of(s, round, output, row));
  if (a->labels) miss /= a->labels[output * s->scored.rows + row];
  eb_add_row(&a->metric, row, a->squared ? miss * miss : fabsf(miss), acc);
}

// The pointwise `loss` of predictions that another loss made under `link`. Segments are as above.
typedef struct {
  eb_row_metric metric;
  eb_link link;
  int32_t loss;
  float parameter;
  const float *labels; // [output][row], if `loss` has a log link: a location loss keeps only differences
} eb_sum_other_loss_args;

EB_INLINE void eb_sum_other_loss_op(const eb_sum_other_loss_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_scores *s = &a->metric.scores;
  const int32_t round = (int32_t)segment / s->scored.outputs, output = (int32_t)segment % s->scored.outputs;
  const eb_point own = eb_point_of(s, round, output, row);
  eb_point point = {eb_miss(a->link, own), 0, 0, a->parameter, 0};
  if (a->labels) {
    point.y = a->labels[output * s->scored.rows + row];
    // A deviance has no value for a prediction of zero or less, which is taken as very small.
    point.score = a->link == EB_LOG ? own.score : eb_logf(EB_MAX(point.y + point.score, 1e-10F));
  }
  eb_add_row(&a->metric, row, eb_pointwise_terms(a->loss, point).value, acc);
}

// The first class with the highest score. One output stands for two classes.
EB_INLINE int32_t eb_likeliest_class(const eb_scores *s, int64_t round, int64_t row) {
  float top = eb_score_at(s, round, 0, row);
  int32_t likeliest = s->scored.outputs == 1 && top > 0;
  for (int32_t k = 1; k < s->scored.outputs; k++) {
    const float score = eb_score_at(s, round, k, row);
    likeliest = score > top ? k : likeliest;
    top = EB_MAX(top, score);
  }
  return likeliest;
}

// Minus the log of class k's probability.
EB_INLINE float eb_class_loss(const eb_scores *s, int64_t round, int32_t k, int64_t row) {
  const int32_t likeliest = eb_likeliest_class(s, round, row);
  const float top = eb_score_at(s, round, likeliest, row);
  float others = 0;
  for (int32_t other = 0; other < s->scored.outputs; other++) {
    others += other == likeliest ? 0 : eb_expf(eb_score_at(s, round, other, row) - top);
  }
  return eb_log1pf(others) + (top - eb_score_at(s, round, k, row));
}

// For these three, a segment is a round.
typedef eb_row_metric eb_sum_class_losses_args, eb_sum_errors_args, eb_sum_brier_args;

EB_INLINE void eb_sum_class_losses_op(const eb_row_metric *m, int64_t round, int64_t row, eb_accum *acc) {
  eb_add_row(m, row, eb_class_loss(&m->scores, round, (int32_t)m->scores.scored.y[row], row), acc);
}

EB_INLINE void eb_sum_errors_op(const eb_row_metric *m, int64_t round, int64_t row, eb_accum *acc) {
  eb_add_row(m, row, (float)(eb_likeliest_class(&m->scores, round, row) != (int32_t)m->scores.scored.y[row]), acc);
}

// Half the squared distance from the classes' probabilities to the truth. For two classes, that is one's square.
EB_INLINE void eb_sum_brier_op(const eb_row_metric *m, int64_t round, int64_t row, eb_accum *acc) {
  const eb_scores *s = &m->scores;
  if (s->scored.outputs == 1) {
    const float miss = eb_miss(EB_LOGIT, eb_point_of(s, (int32_t)round, 0, row));
    eb_add_row(m, row, miss * miss, acc);
    return;
  }
  const float top = eb_score_at(s, round, eb_likeliest_class(s, round, row), row);
  float total = 0, squares = 0;
  for (int32_t k = 0; k < s->scored.outputs; k++) total += eb_expf(eb_score_at(s, round, k, row) - top);
  for (int32_t k = 0; k < s->scored.outputs; k++) {
    const float miss = eb_expf(eb_score_at(s, round, k, row) - top) / total - (float)(k == (int32_t)s->scored.y[row]);
    squares += miss * miss;
  }
  eb_add_row(m, row, squares / 2, acc);
}

// Two segments for each round and output: the rows that are rightly given its class, and those that are given it or
// have it, where one that does both counts twice. One output stands for the second of two classes.
typedef eb_row_metric eb_sum_hits_args;

EB_INLINE void eb_sum_hits_op(const eb_row_metric *m, int64_t segment, int64_t row, eb_accum *acc) {
  const int32_t outputs = m->scores.scored.outputs, k = outputs == 1 ? 1 : (int32_t)(segment / 2) % outputs;
  const int given = eb_likeliest_class(&m->scores, segment / 2 / outputs, row) == k;
  const int has = (int32_t)m->scores.scored.y[row] == k;
  eb_add_row(m, row, (float)(segment % 2 ? given + has : given & has), acc);
}

// Minus the log of Cox's partial likelihood, for one round. Items are positions in the order of descending time.
typedef struct {
  eb_row_metric metric;
  eb_order order;
  eb_running_sums risks;
  int32_t round;
} eb_round_risks_args, eb_sum_cox_args;

EB_INLINE void eb_round_risks_op(const eb_round_risks_args *a, int64_t segment, int64_t position, eb_accum *largest) {
  const eb_scores *s = &a->metric.scores;
  const int64_t row = a->order.row[position];
  eb_put_risk(&a->risks, &a->order, position, eb_score_at(s, a->round, segment, row), eb_row_weight(&s->scored, row),
              largest);
}

EB_INLINE void eb_sum_cox_op(const eb_sum_cox_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  const eb_scores *s = &a->metric.scores;
  const int64_t row = a->order.row[position];
  if (s->scored.y[row] == 0) return;
  const float at_risk = (float)eb_at_risk(&a->risks, &a->order, position);
  eb_add_row(&a->metric, row, eb_logf(at_risk) - eb_cox_score(eb_score_at(s, a->round, segment, row)), acc);
}

// clang-format off
#define EB_LOSS_SUM_OP(X, name, ...) X(sum_##name)
#define EB_ROW_METRIC_OPS(X) \
  EB_POINTWISE_LOSSES_WITH(EB_LOSS_SUM_OP, X) \
  X(sum_distances) X(sum_other_loss) X(sum_class_losses) X(sum_errors) X(sum_brier) X(sum_hits) \
  X(round_risks) X(sum_cox)
// clang-format on
