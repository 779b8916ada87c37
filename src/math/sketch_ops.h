// Summarizes sorted columns for a quantile sketch. Segments are columns. See data/sketch.c.
#pragma once

#include "math/cut_ops.h"

// A value that occurs. The values below it weigh at most `before`, and those up to and with it at least `through`.
typedef struct {
  double value, before, through;
} eb_summary_entry;

// Items are entries, at even steps of the capped weight from the first value to the last. A value may be repeated, and
// an empty segment's entries are NaN. The pointers are those that eb_sort_and_weigh() filled.
typedef struct {
  eb_chunk chunk;
  const uint64_t *keys;
  const int64_t *capped, *running;
  const eb_accum *totals;
  eb_summary_entry *entries; // [segments][count]
  int64_t count;
} eb_sketch_entries_args;

// The weight of a segment's first `end` sorted items.
EB_INLINE int64_t eb_weight_of_first(const eb_sketch_entries_args *a, int64_t segment, int64_t end) {
  if (end == 0) return 0;
  const int64_t first = segment * a->chunk.items;
  const int64_t stored = a->running ? a->running[first + end - 1] - (segment ? a->running[first - 1] : 0) : end;
  const bool past_zero = a->chunk.zero_weights && a->keys[first + end - 1] >= eb_sort_key(0);
  return stored + (past_zero ? EB_MAX(a->chunk.zero_weights[segment] - 1, 0) : 0);
}

EB_INLINE void eb_sketch_entries_op(const eb_sketch_entries_args *a, int64_t segment, int64_t item, eb_accum *acc) {
  const int64_t *capped = a->capped + segment * a->chunk.items;
  const uint64_t *keys = a->keys + segment * a->chunk.items;
  const int64_t span = a->totals[segment].sum[0] - 1, steps = EB_MAX(a->count - 1, 1);
  eb_summary_entry entry = {NAN, 0, 0};
  if (span >= 0) {
    const int64_t target = (segment ? capped[-1] : 0) + 1 + span / steps * item + span % steps * item / steps;
    const int64_t last = eb_first_reaching(capped, a->chunk.items - 1, target);
    entry.value = eb_key_value(keys[last]);
    entry.before = (double)eb_weight_of_first(a, segment, eb_run_start(keys, last));
    entry.through = (double)eb_weight_of_first(a, segment, last + 1);
  }
  a->entries[segment * a->count + item] = entry;
  (void)acc;
}

#define EB_SKETCH_OPS(X) X(sketch_entries)
