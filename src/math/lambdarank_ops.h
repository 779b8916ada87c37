// LambdaRank: a logistic loss on pairs of a group's rows, each weighted by what swapping the two would do to NDCG.
// Items are positions: a group keeps its run of them, and each round sorts the run by descending score.
#pragma once

#include "math/gradient_ops.h"
#include "math/order_ops.h"

enum {
  EB_RANKING_LEADERS = 30, // a pair counts if either row is among a group's first so many
  EB_RANKING_NEAR = 1024,  // a leader meets this many rows, and a sample of at most as many from those beyond
  EB_RANKING_SCORE_BITS = 24
};

#ifdef __CUDA_ARCH__
enum { EB_PAIRS_AT_ONCE = 1 };
#else
enum { EB_PAIRS_AT_ONCE = 16 };
#endif

typedef struct __attribute__((aligned(16))) {
  float score, gain, discount, weight;
} eb_ranked;

// What a group's rows share, kept at its number among the groups.
typedef struct {
  int64_t pull;     // the sum over its pairs, times 2^32
  float best_worth; // 1 / the best DCG that its leaders could have
} eb_ranking_group;

typedef struct {
  eb_gradient_job job;
  eb_order order;
  const int64_t *group; // [position], from 1
  eb_ranking_group *groups;
  uint64_t *keys;
  uint32_t *row;      // [position], once sorted
  eb_ranked *ranked;  // [position], and EB_PAIRS_AT_ONCE spare
  eb_gradient *pulls; // [position], before the group's factor
  uint32_t random_key;
  bool by_label; // for the best order
} eb_ranking_keys_args, eb_ranking_gather_args, eb_ranking_best_args, eb_ranking_pairs_args, eb_ranking_gradient_args;

// Marks each group's first position, so that a scan numbers the groups.
typedef struct {
  const int32_t *first;
  int64_t *group;
} eb_mark_groups_args;

EB_INLINE void eb_mark_groups_op(const eb_mark_groups_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  (void)segment, (void)acc;
  a->group[position] = a->first[position] == position;
}

EB_INLINE void eb_ranking_keys_op(const eb_ranking_keys_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  (void)acc;
  const uint32_t row = a->order.row[position];
  const float value = a->by_label ? a->job.scored.y[row] : eb_advance_score(&a->job, segment, row);
  const uint32_t descending = ~eb_sortable_bits(value + 0.0F) >> (32 - EB_RANKING_SCORE_BITS);
  a->keys[position] = (uint64_t)a->group[position] << EB_RANKING_SCORE_BITS | descending;
  a->row[position] = row;
}

EB_INLINE void eb_ranking_gather_op(const eb_ranking_gather_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  (void)segment, (void)acc;
  const eb_scored *s = &a->job.scored;
  const int64_t row = a->row[position], standing = position - a->order.first[position];
  const float log_two = 0.693147181F;
  const eb_ranked ranked = {s->scores[row], eb_expf(s->y[row] * log_two) - 1, log_two / eb_logf((float)(standing + 2)),
                            eb_row_weight(s, row)};
  a->ranked[position] = ranked;
  if (standing == 0) a->groups[a->group[position]].pull = 0;
}

EB_INLINE void eb_ranking_best_op(const eb_ranking_best_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  (void)segment, (void)acc;
  if (position != a->order.first[position]) return;
  const int64_t end = EB_MIN((int64_t)a->order.end[position], position + EB_RANKING_LEADERS);
  float best = 0;
  for (int64_t at = position; at < end; at++) best += a->ranked[at].gain * a->ranked[at].discount;
  a->groups[a->group[position]].best_worth = best > 0 ? 1 / best : 0;
}

// A row's sums over its pairs. `pull` is that of |g| without weights, over the pairs in which it ranks first.
typedef struct {
  float g, h, pull;
} eb_pair_sums;

// Once scores differ, pairs that are already far apart count less.
EB_INLINE eb_pair_sums eb_pair_terms(eb_ranked own, const eb_ranked *other, float pairs, bool scored) {
  const float lead = own.score - other->score, sign = own.gain > other->gain ? 1.0F : -1.0F;
  const float swap = fabsf((own.gain - other->gain) * (own.discount - other->discount)) * pairs;
  const float worth = swap / (scored ? 0.01F + fabsf(lead) : 1.0F);
  const float odds = eb_expf(sign * lead), wrong = 1 / (1 + odds), pull = worth * wrong;
  const float weighted = pull * ((own.weight + other->weight) / 2);
  const eb_pair_sums terms = {-sign * weighted, weighted * (odds * wrong), other->discount < own.discount ? pull : 0};
  return terms;
}

// Adds the pairs of `own` with positions from, from + stride, ... below `end`, each standing for `stride` pairs. The
// CPU finds the terms of many at once, and adds them in the same order as a GPU.
EB_INLINE void eb_add_pairs(const eb_ranked *ranked, eb_ranked own, int64_t from, int64_t end, int64_t stride,
                            bool scored, eb_pair_sums *sums) {
  for (int64_t at = from; at < end; at += EB_PAIRS_AT_ONCE * stride) {
    float g[EB_PAIRS_AT_ONCE], h[EB_PAIRS_AT_ONCE], pull[EB_PAIRS_AT_ONCE];
    const bool whole = at + (EB_PAIRS_AT_ONCE - 1) * stride < end;
    const int64_t count = whole ? (int64_t)EB_PAIRS_AT_ONCE : eb_divide_up(end - at, stride);
    // With a stride of 1 the padding makes reads past the end safe, and a loop of fixed length is faster.
    for (int64_t i = 0; i < (stride == 1 ? (int64_t)EB_PAIRS_AT_ONCE : count); i++) {
      const eb_pair_sums terms = eb_pair_terms(own, ranked + at + i * stride, (float)stride, scored);
      g[i] = terms.g;
      h[i] = terms.h;
      pull[i] = terms.pull;
    }
    for (int64_t i = 0; i < count; i++) {
      sums->g += g[i];
      sums->h += h[i];
      sums->pull += pull[i];
    }
  }
}

EB_INLINE void eb_ranking_pairs_op(const eb_ranking_pairs_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  (void)segment, (void)acc;
  const int64_t first = a->order.first[position], end = a->order.end[position];
  const bool leads = position - first < EB_RANKING_LEADERS, scored = a->ranked[first].score != a->ranked[end - 1].score;
  const int64_t near_end = EB_MIN(end, first + (leads ? (int64_t)EB_RANKING_NEAR : (int64_t)EB_RANKING_LEADERS));
  eb_pair_sums sums = {0, 0, 0};
  eb_add_pairs(a->ranked, a->ranked[position], first, near_end, 1, scored, &sums);
  if (leads && near_end < end) {
    const int64_t stride = eb_divide_up(end - near_end, EB_RANKING_NEAR);
    const uint32_t row = (uint32_t)a->job.scored.first_row + a->row[position];
    const int64_t start = eb_below(eb_random(a->random_key, row), (uint32_t)stride);
    eb_add_pairs(a->ranked, a->ranked[position], near_end + start, end, stride, scored, &sums);
  }
  eb_ranking_group *group = a->groups + a->group[position];
  a->pulls[position].g = sums.g * group->best_worth;
  a->pulls[position].h = sums.h * group->best_worth;
  const float pull = sums.pull * group->best_worth;
  if (pull > 0) eb_atomic_add(&group->pull, (int64_t)(EB_MIN(pull, 0x1p25F) * 0x1p32F));
}

// A group's gradients are scaled to a total of log2(1 + their total), so that large groups do not drown small ones.
EB_INLINE void eb_ranking_gradient_op(const eb_ranking_gradient_args *a, int64_t segment, int64_t position,
                                      eb_accum *peaks) {
  if (position >= a->order.count) {
    eb_put_gradient(&a->job, segment, a->row[position], 0, 0, 0, peaks);
    return;
  }
  const float total = (float)(a->groups[a->group[position]].pull + 1) * 0x1p-31F;
  const float factor = eb_log1pf(total) * 1.44269504F / total;
  const float g = a->pulls[position].g * factor, h = a->pulls[position].h * factor;
  eb_put_gradient(&a->job, segment, a->row[position], g, eb_safe_curvature(&a->job, g, h), 1, peaks);
}

#define EB_RANKING_OPS(X) \
  X(mark_groups) X(ranking_keys) X(ranking_gather) X(ranking_best) X(ranking_pairs) X(ranking_gradient)
