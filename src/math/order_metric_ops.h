// Metrics that depend on the order of the scores: AUC, concordance, average precision, NDCG and MAP.
//
// Each row has a tier, which its label alone decides. A segment is sorted by tier and then by score, so tier t always
// lies at positions starts[t] to starts[t + 1] - 1. Each row carries an amount, such as its weight, through the sort.
#pragma once

#include "math/row_metric_ops.h"

// Amounts have a mean of at most 1, so in these steps the sum of 2^31 of them fits in 64 bits.
#define EB_AMOUNT_STEPS 0x1p30

// One segment after another. With one against the rest for several classes, a segment is a round and a class.
typedef struct {
  uint64_t *keys;        // tier << 32 | the score's position among all floats
  uint32_t *amounts;     // the bits of a float; NULL where every amount is 1
  int64_t *running;      // the running sum of the amounts, through all segments; NULL likewise
  const int32_t *starts; // [class][tiers + 1]
  int64_t rows;
  int32_t classes, tiers;
} eb_tiered;

// Positions from here on count through all segments.
EB_INLINE int64_t eb_tier_start(const eb_tiered *o, int64_t segment, int64_t tier) {
  return segment * o->rows +
         o->starts[(int32_t)segment % o->classes * ((int64_t)o->tiers + 1) + EB_MIN(tier, o->tiers)];
}

EB_INLINE double eb_amount_between(const eb_tiered *o, int64_t from, int64_t to) {
  if (!o->running || from == to) return (double)(to - from);
  return (double)(o->running[to - 1] - (from ? o->running[from - 1] : 0)) / EB_AMOUNT_STEPS;
}

// The first position from `from` to `to`, which are in order of score, whose score's position is at least `score_bits`.
EB_INLINE int64_t eb_first_at_least(const eb_tiered *o, int64_t from, int64_t to, uint64_t score_bits) {
  const uint64_t *keys = o->keys + from;
  uint32_t low = 0, high = (uint32_t)(to - from);
  while (low < high) {
    const uint32_t middle = (low + high) / 2;
    const bool below = (uint32_t)keys[middle] < score_bits;
    low = below ? middle + 1 : low;
    high = below ? high : middle;
  }
  return from + low;
}

typedef struct {
  int64_t from, to;
} eb_run;

// Where, from `from` to `to`, the scores equal that of `key`, or would.
EB_INLINE eb_run eb_ties_of(const eb_tiered *o, int64_t from, int64_t to, uint64_t key) {
  const uint64_t score_bits = (uint32_t)key;
  eb_run run;
  run.from = run.to = eb_first_at_least(o, from, to, score_bits);
  if (run.to < to && (uint32_t)o->keys[run.to] == score_bits) run.to++;
  if (run.to < to && (uint32_t)o->keys[run.to] == score_bits) run.to = eb_first_at_least(o, run.to, to, score_bits + 1);
  return run;
}

// Items are the rows of all ranks. Another rank's row gets a key of 0, so that a sum across ranks completes the keys.
typedef struct {
  eb_tiered out;
  eb_scores scores;
  const int32_t *tier_of; // [class][row]
  const float *amounts;
  const float *offset; // what the scores of a location loss leave out, or NULL
  bool descending;
} eb_tier_keys_args;

EB_INLINE void eb_tier_keys_op(const eb_tier_keys_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  (void)acc;
  const int32_t classes = a->out.classes, round = (int32_t)segment / classes, k = (int32_t)segment % classes;
  const int64_t at = segment * a->out.rows + row, own = row - a->scores.scored.first_row;
  if (a->amounts) a->out.amounts[at] = eb_float_bits(a->amounts[row]);
  if (own < 0 || own >= a->scores.scored.rows) {
    a->out.keys[at] = 0;
    return;
  }
  float score = classes > 1 ? -eb_class_loss(&a->scores, round, k, own) : eb_score_at(&a->scores, round, 0, own);
  if (a->offset) score += a->offset[row];
  const uint32_t score_bits = eb_sortable_bits((a->descending ? -score : score) + 0.0F); // adding zero makes -0 into 0
  a->out.keys[at] = (uint64_t)a->tier_of[k * a->out.rows + row] << 32 | score_bits;
}

// One segment of all positions: readies `running` for its scan.
typedef struct {
  eb_tiered tiered;
} eb_tier_amounts_args;

EB_INLINE void eb_tier_amounts_op(const eb_tier_amounts_args *a, int64_t segment, int64_t at, eb_accum *acc) {
  (void)segment, (void)acc;
  a->tiered.running[at] = (int64_t)(eb_bits_float(a->tiered.amounts[at]) * (float)EB_AMOUNT_STEPS);
}

// Sums, over each row of an odd tier and each row of a lower tier, the product of their amounts if the first has the
// higher score, and half of it for a tie. This is one level of a merge sort: blocks of 2^level tiers, each in order of
// score, meet their neighbours, and finding a row's position in the other block is what counts its pairs.
typedef struct {
  eb_tiered tiered;
  uint64_t *merged_keys; // NULL at the last level
  uint32_t *merged_amounts;
  int32_t level;
  eb_wide wide;
} eb_count_pairs_args;

EB_INLINE void eb_count_pairs_op(const eb_count_pairs_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_tiered *o = &a->tiered;
  const int64_t at = segment * o->rows + item;
  const uint64_t key = o->keys[at];
  const int64_t tier = (int64_t)(key >> 32), block = tier >> a->level, other = block ^ 1;
  const bool counts = (tier & block & 1) != 0;
  if (!counts && !a->merged_keys) return;

  const int64_t from = eb_tier_start(o, segment, other << a->level),
                to = eb_tier_start(o, segment, (other + 1) << a->level);
  const eb_run ties = eb_ties_of(o, from, to, key);
  if (counts) {
    const double below = eb_amount_between(o, from, ties.from) + eb_amount_between(o, ties.from, ties.to) / 2;
    eb_wide_add(a->wide, acc, eb_amount_between(o, at, at + 1) * below);
  }
  if (a->merged_keys) {
    const int64_t merged = block & 1 ? at - (to - ties.to) : at + (ties.from - from);
    a->merged_keys[merged] = key;
    if (o->amounts) a->merged_amounts[merged] = o->amounts[at];
  }
}

// Tier 1 holds the positive rows. Sums their amounts, each times the precision among rows that score at least as high.
typedef struct {
  eb_tiered tiered;
  eb_wide wide;
} eb_sum_precisions_args;

EB_INLINE void eb_sum_precisions_op(const eb_sum_precisions_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_tiered *o = &a->tiered;
  const int64_t first = segment * o->rows, middle = eb_tier_start(o, segment, 1), end = first + o->rows,
                at = first + item;
  if (at < middle) return;
  const uint64_t score_bits = (uint32_t)o->keys[at];
  const double amount = eb_amount_between(o, at, at + 1);
  const double wrong = eb_amount_between(o, eb_first_at_least(o, first, middle, score_bits), middle);
  const double right = eb_amount_between(o, eb_first_at_least(o, middle, at, score_bits), end);
  if (amount > 0) eb_wide_add(a->wide, acc, amount * (right / (right + wrong)));
}

// Tiers are ranking groups, best score first. Sums what each of a group's first `depth` positions is worth on average
// over all orders of the tied rows. For NDCG amounts are gains; for MAP they are 1 for a relevant row and 0 for others.
typedef struct {
  eb_tiered tiered;
  const double *scales;    // [tier]: its weight, over its best possible sum
  const double *discounts; // [position] for NDCG; NULL for MAP
  int32_t depth;
  eb_wide wide;
} eb_sum_lists_args;

EB_INLINE void eb_sum_lists_op(const eb_sum_lists_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_tiered *o = &a->tiered;
  const int64_t at = segment * o->rows + item, tier = (int64_t)(o->keys[at] >> 32),
                first = eb_tier_start(o, segment, tier);
  if (at - first >= a->depth) return;
  const eb_run ties = eb_ties_of(o, first, eb_tier_start(o, segment, tier + 1), o->keys[at]);
  const double tied = (double)(ties.to - ties.from), sum = eb_amount_between(o, ties.from, ties.to);
  double worth;
  if (a->discounts) {
    worth = a->discounts[at - first];
  } else {
    // The precision here, given that this row is relevant.
    const double among_ties = at > ties.from ? (double)(at - ties.from) * (sum - 1) / (tied - 1) : 0;
    worth = (eb_amount_between(o, first, ties.from) + among_ties + 1) / (double)(at - first + 1);
  }
  eb_wide_add(a->wide, acc, a->scales[tier] * (sum / tied) * worth);
}

#define EB_ORDER_METRIC_OPS(X) X(tier_keys) X(tier_amounts) X(count_pairs) X(sum_precisions) X(sum_lists)
