// Cuts around rare values that are likely to be sentinels, such as -99999 for "missing". Quantiles alone would put them
// in one bin with ordinary values. Segments are columns, sorted as in cut_ops.h.
#pragma once

#include "math/cut_ops.h"

// Each item fills its own stretch of a column's EB_SENTINEL_CUTS.
enum { EB_LOW_SENTINELS, EB_HIGH_SENTINELS, EB_ZERO_SENTINEL, EB_SENTINEL_SEARCHES };
enum { EB_CUTS_PER_END = (EB_SENTINEL_CUTS - 2) / 2 };

typedef eb_cutting eb_cut_sentinels_args;

// Whether the value at this position is several times as frequent as most, yet too rare to get cuts as a heavy one.
EB_INLINE bool eb_is_repeated(const eb_sorted *s, int64_t pos) {
  const int64_t first = eb_run_start(s->keys, pos), last = eb_first_above(s, eb_key_value(s->keys[pos])) - 1;
  const double weight = (double)(s->running[last] - (first ? s->running[first - 1] : s->start));
  return weight >= 4.0 * (double)s->total / (double)s->distinct && weight < 2.0 * (double)s->total / s->max_bins;
}

// Walks outwards from the bulk of the values, and cuts each gap that is wider than all that lies behind it.
EB_INLINE void eb_cut_end(const eb_sorted *s, bool high, double *cuts) {
  const int64_t tail = s->total / 20 + 1, end = high ? eb_position_of_weight(s, s->total) : 0;
  int64_t pos = eb_position_of_weight(s, high ? s->total - tail : tail);
  const double origin = eb_key_value(s->keys[eb_position_of_weight(s, high ? tail : s->total - tail)]);
  const double extreme = eb_key_value(s->keys[end]);
  int count = 0;
  while (count < EB_CUTS_PER_END - 1 && s->keys[pos] != s->keys[end]) {
    const double value = eb_key_value(s->keys[pos]), reach = value + (value - origin);
    if (!(high ? reach < extreme : reach > extreme)) break;
    const int64_t farthest = high ? eb_first_above(s, reach) - 1 : eb_first_from(s, reach);
    const bool at_gap = s->keys[farthest] == s->keys[pos];
    if (at_gap) cuts[count++] = eb_cut_after(s, high ? farthest : farthest - 1);
    pos = farthest + (at_gap ? 2 * high - 1 : 0);
  }
  if (eb_is_repeated(s, end)) {
    const double cut = eb_cut_after(s, (high ? eb_run_start(s->keys, end) : eb_first_above(s, extreme)) - 1);
    if (count == 0 || cut != cuts[count - 1]) cuts[count] = cut;
  }
}

// Cuts on both sides of a repeated zero. A zero at either end is left to eb_cut_end().
EB_INLINE void eb_cut_zero(const eb_sorted *s, double *cuts) {
  const int64_t first = eb_first_from(s, 0);
  if (first == 0 || first == s->items || s->keys[first] != eb_sort_key(0) || !eb_is_repeated(s, first)) return;
  const double after = eb_cut_after(s, eb_first_above(s, 0) - 1);
  if (after != after) return;
  cuts[0] = eb_cut_after(s, first - 1);
  cuts[1] = after;
}

EB_INLINE void eb_cut_sentinels_op(const eb_cutting *a, int64_t segment, int64_t search, eb_accum *acc) {
  (void)acc;
  const eb_sorted s = eb_sorted_column(a, segment);
  double *cuts = a->sentinel_cuts + segment * EB_SENTINEL_CUTS + search * EB_CUTS_PER_END;
  for (int k = 0; k < (search == EB_ZERO_SENTINEL ? 2 : EB_CUTS_PER_END); k++) cuts[k] = NAN;
  if (s.distinct <= s.max_bins || !eb_max_sentinel_cuts(s.max_bins)) return;
  if (search == EB_ZERO_SENTINEL) {
    eb_cut_zero(&s, cuts);
  } else {
    eb_cut_end(&s, search == EB_HIGH_SENTINELS, cuts);
  }
}

#define EB_SENTINEL_OPS(X) X(cut_sentinels)
