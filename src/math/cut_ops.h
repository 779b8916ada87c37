// The steps that find weighted quantile cuts for several columns at once. Segments are columns. See data/cuts.c.
#pragma once

#include "math/bisect.h"
#include "math/accumulator.h"

#define EB_SIGN_BIT 0x8000000000000000U
#define EB_NO_KEY UINT64_MAX

// Keys sort as their values do. Both zeros get one key.
EB_INLINE uint64_t eb_sort_key(double value) {
  const uint64_t bits = value == 0 ? 0 : eb_double_bits(value);
  return bits & EB_SIGN_BIT ? ~bits : bits | EB_SIGN_BIT;
}

EB_INLINE double eb_key_value(uint64_t key) { return eb_bits_double(key & EB_SIGN_BIT ? key ^ EB_SIGN_BIT : ~key); }

// Columns of equal length, in device memory.
typedef struct {
  const double *values; // [segments][items]
  int64_t segments, items;
  const uint32_t *weights; // NULL for 1 each; else [segment * weight_stride + item]
  int64_t weight_stride;
  const int64_t *zero_weights; // NULL, or [segments]: where above 0, the true weight of one zero that is given as 1
} eb_chunk;

typedef struct {
  eb_chunk chunk;
  uint64_t *keys;
  uint32_t *weights;
} eb_cut_keys_args;

EB_INLINE void eb_cut_keys_op(const eb_cut_keys_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const int64_t cell = segment * a->chunk.items + item;
  const double value = a->chunk.values[cell];
  const uint32_t weight = a->chunk.weights ? a->chunk.weights[segment * a->chunk.weight_stride + item] : 1;
  a->keys[cell] = value == value && weight ? eb_sort_key(value) : EB_NO_KEY;
  if (a->chunk.weights) a->weights[cell] = weight;
  (void)acc;
}

typedef struct {
  const uint32_t *narrow;
  int64_t *wide;
} eb_cut_widen_args;

EB_INLINE void eb_cut_widen_op(const eb_cut_widen_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  a->wide[item] = a->narrow[item];
  (void)segment, (void)acc;
}

// The start of the run of equal keys that ends at `last`. Most runs are short, so the search gallops.
EB_INLINE int64_t eb_run_start(const uint64_t *keys, int64_t last) {
  int64_t start = last, step = 1;
  for (; step <= start && keys[start - step] == keys[last]; step *= 2) start -= step;
  for (step /= 2; step; step /= 2) start -= step <= start && keys[start - step] == keys[last] ? step : 0;
  return start;
}

// Puts each distinct value's whole weight at the end of its run, and zero elsewhere. Sums weights, and counts values.
typedef struct {
  eb_chunk chunk;
  const uint64_t *keys;
  const int64_t *running; // the weights, scanned over all segments; NULL for 1 each
  int64_t *runs;
} eb_cut_runs_args;

EB_INLINE void eb_cut_runs_op(const eb_cut_runs_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const int64_t first = segment * a->chunk.items;
  const uint64_t *keys = a->keys + first;
  int64_t weight = 0;
  if (keys[item] != EB_NO_KEY && (item + 1 == a->chunk.items || keys[item + 1] != keys[item])) {
    const int64_t before = first + eb_run_start(keys, item) - 1;
    weight = a->running ? a->running[first + item] - (before < 0 ? 0 : a->running[before]) : first + item - before;
    if (a->chunk.zero_weights && keys[item] == eb_sort_key(0)) weight += EB_MAX(a->chunk.zero_weights[segment] - 1, 0);
  }
  a->runs[first + item] = weight;
  acc->sum[0] += weight;
  acc->sum[1] += weight > 0;
}

// With enough bins, some of a column's cuts are reserved for sentinel values: see sentinel_ops.h.
enum { EB_SENTINEL_CUTS = 10 };
EB_INLINE int32_t eb_max_sentinel_cuts(int32_t max_bins) { return max_bins >= 60 ? EB_SENTINEL_CUTS : 0; }

// A value that outweighs two bins would swallow cuts that others could use, so its weight is capped at two bins'.
// That is just enough to get a cut on each side. With bins to spare, every value weighs the same.
typedef struct {
  int64_t *runs;
  const eb_accum *before;
  int64_t items;
  int32_t max_bins;
} eb_cut_cap_args;

EB_INLINE void eb_cut_cap_op(const eb_cut_cap_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const int64_t *before = a->before[segment].sum;
  const double two_bins = 2.0 / (a->max_bins - eb_max_sentinel_cuts(a->max_bins));
  const int64_t cap = 1 + (before[1] > a->max_bins) * (int64_t)((double)before[0] * two_bins);
  const int64_t weight = a->runs[segment * a->items + item];
  if (weight > cap) a->runs[segment * a->items + item] = cap;
  acc->sum[0] += EB_MIN(weight, cap);
  acc->sum[1] += weight > 0;
}

// At least `low` and less than `high`, even where they are neighbours or infinite.
EB_INLINE double eb_cut_between(double low, double high) {
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

// What the last steps share.
typedef struct {
  const uint64_t *keys;
  const int64_t *running; // the capped runs, scanned over all segments
  const eb_accum *totals;
  double *sentinel_cuts; // [segment][EB_SENTINEL_CUTS], NaN where there is none
  double *cuts;
  int32_t *counts;
  int64_t items;
  int32_t max_bins;
} eb_cutting;
typedef eb_cutting eb_cut_choose_args, eb_cut_finish_args;

// One column of those. Its running weights begin at `start`.
typedef struct {
  const uint64_t *keys;
  const int64_t *running;
  int64_t items, start, total, distinct;
  int32_t max_bins;
} eb_sorted;

EB_INLINE eb_sorted eb_sorted_column(const eb_cutting *a, int64_t segment) {
  const int64_t *running = a->running + segment * a->items, *totals = a->totals[segment].sum;
  const eb_sorted sorted = {.keys = a->keys + segment * a->items,
                            .running = running,
                            .items = a->items,
                            .start = segment ? running[-1] : 0,
                            .total = totals[0],
                            .distinct = totals[1],
                            .max_bins = a->max_bins};
  return sorted;
}

// The end of the run that brings the weight up to so much.
EB_INLINE int64_t eb_position_of_weight(const eb_sorted *s, int64_t weight) {
  return eb_first_reaching(s->running, s->items - 1, s->start + weight);
}

EB_INLINE int64_t eb_keys_below(const eb_sorted *s, uint64_t key) {
  return (int64_t)eb_first_key_from(s->keys, (uint64_t)s->items, key);
}
EB_INLINE int64_t eb_first_from(const eb_sorted *s, double value) { return eb_keys_below(s, eb_sort_key(value)); }
EB_INLINE int64_t eb_first_above(const eb_sorted *s, double value) { return eb_keys_below(s, eb_sort_key(value) + 1); }

// The cut after the end of a run, or NaN after the last.
EB_INLINE double eb_cut_after(const eb_sorted *s, int64_t last) {
  if (last + 1 >= s->items || s->keys[last + 1] == EB_NO_KEY) return NAN;
  return eb_cut_between(eb_key_value(s->keys[last]), eb_key_value(s->keys[last + 1]));
}

// Items are cuts. Each takes the gap between values that is nearest to its quantile, or NaN if there is none.
EB_INLINE void eb_cut_choose_op(const eb_cutting *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_sorted s = eb_sorted_column(a, segment);
  int64_t bins = EB_MIN(s.distinct, (int64_t)a->max_bins);
  for (int k = 0; k < EB_SENTINEL_CUTS; k++) bins -= !isnan(a->sentinel_cuts[segment * EB_SENTINEL_CUTS + k]);
  double cut = NAN;
  if (item + 1 < bins) {
    const int64_t target = s.total / bins * (item + 1) + s.total % bins * (item + 1) / bins;
    int64_t last = eb_position_of_weight(&s, target);
    const int64_t before = last ? s.running[last - 1] - s.start : 0, after = s.running[last] - s.start;
    if (before > 0 && (target - before < after - target || after == s.total)) last = eb_position_of_weight(&s, before);
    cut = eb_cut_after(&s, last);
  }
  a->cuts[segment * (a->max_bins - 1) + item] = cut;
  (void)acc;
}

// Returns the new count of the ascending cuts.
EB_INLINE int32_t eb_insert_cut(double *cuts, int32_t count, double cut) {
  int32_t pos = count;
  while (pos > 0 && cuts[pos - 1] > cut) pos--;
  if (isnan(cut) || (pos > 0 && cuts[pos - 1] == cut)) return count;
  for (int32_t k = count; k > pos; k--) cuts[k] = cuts[k - 1];
  cuts[pos] = cut;
  return count + 1;
}

// Items are columns. A repeated cut moves to the next gap, so that no bin goes unused. Then the sentinel cuts are
// added.
EB_INLINE void eb_cut_finish_op(const eb_cutting *a, int64_t segment, int64_t item, eb_accum *acc) {
  const eb_sorted s = eb_sorted_column(a, item);
  double *cuts = a->cuts + item * (a->max_bins - 1), last = NAN;
  int32_t count = 0;
  int64_t moved_to = -1; // the last cut's position, if it moved
  for (; count < a->max_bins - 1; count++) {
    double cut = cuts[count];
    if (cut <= last) {
      if (moved_to < 0) moved_to = eb_first_above(&s, last) - 1;
      moved_to = eb_position_of_weight(&s, s.running[moved_to] - s.start + 1);
      cut = cuts[count] = eb_cut_after(&s, moved_to);
    } else {
      moved_to = -1;
    }
    if (isnan(cut)) break;
    last = cut;
  }
  for (int k = 0; k < EB_SENTINEL_CUTS; k++)
    count = eb_insert_cut(cuts, count, a->sentinel_cuts[item * EB_SENTINEL_CUTS + k]);
  a->counts[item] = count;
  (void)segment, (void)acc;
}

#define EB_CUT_OPS(X) X(cut_keys) X(cut_widen) X(cut_runs) X(cut_cap) X(cut_choose) X(cut_finish)
