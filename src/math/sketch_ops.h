// Summarizes sorted columns for a quantile sketch. Lanes are columns. See data/sketch.c.
#ifndef EB_MATH_SKETCH_OPS_H
#define EB_MATH_SKETCH_OPS_H

#include "math/cut_ops.h"

// A value that occurs. The values below it weigh at most `before`, and those up to and with it at least `through`.
typedef struct {
  double value, before, through;
} eb_mark;

// Items are marks, at even steps of the capped weight from the first value to the last. A value may be marked several
// times, and an empty lane's marks are NaN. The pointers are those that eb_rank_values() filled.
typedef struct {
  eb_piece piece;
  const uint64_t *keys;
  const int64_t *capped, *running;
  const eb_tally *totals;
  eb_mark *marks; // [lanes][count]
  int64_t count;
} eb_sketch_marks_args;

// The weight of a lane's first `end` sorted items.
EB_INLINE int64_t eb_weight_of_first(const eb_sketch_marks_args *a, int64_t lane, int64_t end) {
  if (end == 0) return 0;
  const int64_t first = lane * a->piece.items;
  const int64_t stored = a->running ? a->running[first + end - 1] - (lane ? a->running[first - 1] : 0) : end;
  const bool past_zero = a->piece.zero_weights && a->keys[first + end - 1] >= eb_sort_key(0);
  return stored + (past_zero ? EB_MAX(a->piece.zero_weights[lane] - 1, 0) : 0);
}

EB_INLINE void eb_sketch_marks_op(const eb_sketch_marks_args *a, int64_t lane, int64_t item, eb_tally *tally) {
  const int64_t *capped = a->capped + lane * a->piece.items;
  const uint64_t *keys = a->keys + lane * a->piece.items;
  const int64_t span = a->totals[lane].sum[0] - 1, steps = EB_MAX(a->count - 1, 1);
  eb_mark mark = {NAN, 0, 0};
  if (span >= 0) {
    const int64_t target = (lane ? capped[-1] : 0) + 1 + span / steps * item + span % steps * item / steps;
    const int64_t last = eb_first_reaching(capped, a->piece.items - 1, target);
    mark.value = eb_key_value(keys[last]);
    mark.before = (double)eb_weight_of_first(a, lane, eb_run_start(keys, last));
    mark.through = (double)eb_weight_of_first(a, lane, last + 1);
  }
  a->marks[lane * a->count + item] = mark;
  (void)tally;
}

#define EB_SKETCH_OPS(X) X(sketch_marks)

#endif
