// The walk that math/shap.h describes. `current` holds, for each point and lane, the chance of arriving on the way
// down, and the expected score of the subtree just finished on the way up.
#pragma once

#include "math/shap.h"

// On the CPU, cpu/cpu.h comes first.
#ifdef __CUDACC__
#define EB_OWN_LANES 1
#define EB_EACH_LANE(w) for (int32_t lane = 0; lane < 1; lane++)
#else
#define EB_OWN_LANES EB_SHAP_LANES
#define EB_EACH_LANE(w) EB_INDEPENDENT for (int32_t lane = 0; lane < (w).lanes; lane++)
#endif

#ifdef __CUDA_ARCH__
#define EB_EACH_POINT(w) _Pragma("unroll") for (int32_t q = 0; q < (w).count; q++)
#else
#define EB_EACH_POINT(w) for (int32_t q = 0; q < (w).count; q++)
#endif

typedef double eb_lane_row[EB_OWN_LANES] __attribute__((aligned(EB_OWN_LANES > 1 ? 64 : 8)));

// 1 / (reach * (1 - t) + t) at each point. On a GPU, each lane of the warp divides for one point.
EB_INLINE void eb_invert_reach(const eb_shap_walk w, double reach, double *inverse) {
#ifdef __CUDA_ARCH__
  const double t = w.points[EB_MIN((int32_t)threadIdx.x % EB_SHAP_LANES, w.count - 1)].t,
               own = 1 / (reach * (1 - t) + t);
  EB_EACH_POINT(w) inverse[q] = __shfl_sync(~0U, own, q);
#else
  EB_EACH_POINT(w) inverse[q] = 1 / (reach * (1 - w.points[q].t) + w.points[q].t);
#endif
}

EB_INLINE void eb_add_terms(const eb_shap_walk w, int64_t cell, const double *terms) {
  int64_t *sums = w.sums + cell * EB_SHAP_LANES;
#ifdef __CUDA_ARCH__
  if (terms[0] != 0) eb_atomic_add(sums, (int64_t)terms[0]);
#else
  EB_EACH_LANE(w) sums[lane] += (int64_t)terms[lane];
#endif
}

EB_INLINE double *eb_kept_surprise(const eb_shap_walk w, int32_t level) {
  return w.stack + (int64_t)level * eb_level_rows(w.count, w.pairs) * EB_SHAP_LANES;
}

EB_INLINE double *eb_kept_row(const eb_shap_walk w, int32_t level, eb_kept what, int32_t q) {
  return eb_kept_surprise(w, level) + (int64_t)(1 + (int32_t)what * w.count + q) * EB_SHAP_LANES;
}

EB_INLINE void eb_meet_split(const eb_shap_walk w, const eb_shap_split *split, double *surprise) {
  const eb_step step = split->step;
  const uint8_t *codes = w.codes + eb_step_offset(step);
  const uint8_t on_right = split->right_is_first ? EB_FIRST : EB_SECOND, on_left = EB_FIRST + EB_SECOND - on_right;
  uint8_t sides[EB_OWN_LANES];
  if (step.link & EB_STEP_FACTOR) {
    const eb_bin_set *set = w.sets + split->node;
    EB_EACH_LANE(w) sides[lane] = eb_set_has(set, codes[lane]) ? on_left : on_right;
  } else {
    EB_EACH_LANE(w) sides[lane] = eb_number_goes_right(step, codes[lane]) ? on_right : on_left;
  }
  if (split->earlier_level >= 0) {
    const uint8_t *earlier = w.sides + (int64_t)split->earlier_level * EB_SHAP_LANES, here = split->earlier_side;
    EB_EACH_LANE(w) sides[lane] = earlier[lane] == here ? sides[lane] : (uint8_t)EB_OFF_PATH;
  }
  const double if_first = 1 - split->share, if_second = -split->share;
  EB_EACH_LANE(w) surprise[lane] = sides[lane] == EB_FIRST ? if_first : sides[lane] == EB_SECOND ? if_second : 0;
  if (split->leaves == 2) return;
  uint8_t *kept = w.sides + (int64_t)split->level * EB_SHAP_LANES;
  EB_EACH_LANE(w) kept[lane] = sides[lane];
}

// Sets `current` to the chance of arriving at one child of a split whose level is on the stack.
EB_INLINE void eb_take_branch(const eb_shap_walk w, const eb_shap_split *split, bool first, eb_lane_row *current) {
  double inverse[EB_PASS_POINTS];
  eb_invert_reach(w, split->reach, inverse);
  const double *surprise = eb_kept_surprise(w, split->level);
  const double share = first ? split->share : 1 - split->share, sign = first ? 1 : -1;
  EB_EACH_POINT(w) {
    const double lean = sign * w.points[q].t * inverse[q];
    const double *arriving = eb_kept_row(w, split->level, EB_ARRIVING, q);
    EB_EACH_LANE(w) current[q][lane] = arriving[lane] * (share + lean * surprise[lane]);
    if (!w.pairs) continue;
    // Where the chance is 0, so is every term below, and any finite slope will do.
    const double slope = sign * split->reach * inverse[q] * inverse[q];
    double *log_slope = eb_kept_row(w, split->level, EB_LOG_SLOPE, q);
    EB_EACH_LANE(w) {
      const double chance = share + lean * surprise[lane];
      log_slope[lane] = slope * surprise[lane] / (chance != 0 ? chance : 1);
    }
  }
}

// Pairs a split's `slopes` with each split above it on another feature.
EB_INLINE void eb_credit_pairs(const eb_shap_walk w, const eb_shap_split *split, const double *surprise,
                               eb_lane_row *slopes) {
  for (int32_t above = split->parent; above >= 0; above = w.splits[above].parent) {
    const int32_t player = w.splits[above].player, level = w.splits[above].level;
    if (player == split->player) continue;
    eb_lane_row terms = {0};
    EB_EACH_POINT(w) {
      const double *log_slope = eb_kept_row(w, level, EB_LOG_SLOPE, q);
      EB_EACH_LANE(w) terms[lane] += slopes[q][lane] * log_slope[lane];
    }
    EB_EACH_LANE(w) terms[lane] *= surprise[lane];
    eb_add_terms(w, eb_pair_cell(player, split->player), terms);
  }
}

// Credits a split's feature, and sets `current` to the split's expected score. A split of two leaves, at the `bottom`,
// never goes on the stack.
EB_INLINE void eb_finish_split(const eb_shap_walk w, const eb_shap_split *split, bool bottom, const double *surprise,
                               eb_lane_row *current) {
  double inverse[EB_PASS_POINTS];
  eb_invert_reach(w, split->reach, inverse);
  const double share = split->share, first_leaf = split->value[0], second_leaf = split->value[1];
  eb_lane_row terms = {0}, slopes[EB_PASS_POINTS];
  EB_EACH_POINT(w) {
    const double lean = w.points[q].t * inverse[q];
    const double weight = w.points[q].weight * split->reach * inverse[q] * inverse[q];
    const double *arriving = bottom ? current[q] : eb_kept_row(w, split->level, EB_ARRIVING, q);
    const double *first = bottom ? current[q] : eb_kept_row(w, split->level, EB_FIRST_SCORE, q);
    EB_EACH_LANE(w) {
      const double second = bottom ? second_leaf : current[q][lane];
      const double gap = (bottom ? first_leaf : first[lane]) - second, slope = weight * gap * arriving[lane];
      terms[lane] += slope;
      if (w.pairs) slopes[q][lane] = slope;
      current[q][lane] = second + (share + lean * surprise[lane]) * gap;
    }
  }
  EB_EACH_LANE(w) terms[lane] *= surprise[lane];
  eb_add_terms(w, w.pairs ? eb_pair_cell(split->player, split->player) : split->player, terms);
  if (w.pairs) eb_credit_pairs(w, split, surprise, slopes);
}

EB_INLINE void eb_keep(const eb_shap_walk w, int32_t level, eb_kept what, eb_lane_row *current) {
  EB_EACH_POINT(w) {
    double *kept = eb_kept_row(w, level, what, q);
    EB_EACH_LANE(w) kept[lane] = current[q][lane];
  }
}

EB_INLINE void eb_fill_lanes(const eb_shap_walk w, double value, eb_lane_row *current) {
  EB_EACH_POINT(w) EB_EACH_LANE(w) current[q][lane] = value;
}

EB_INLINE void eb_walk_shap(const eb_shap_walk w, int32_t splits) {
  eb_lane_row current[EB_PASS_POINTS], surprise;
  eb_fill_lanes(w, 1, current);
  for (int32_t at = 0; at < splits; at++) {
    const eb_shap_split *split = &w.splits[at];
    eb_meet_split(w, split, surprise);
    if (split->leaves == 2) {
      eb_finish_split(w, split, true, surprise, current);
      while (split->side == EB_SECOND) {
        split = &w.splits[split->parent];
        eb_finish_split(w, split, false, eb_kept_surprise(w, split->level), current);
      }
      if (split->parent < 0) return;
      split = &w.splits[split->parent];
    } else {
      double *kept = eb_kept_surprise(w, split->level);
      EB_EACH_LANE(w) kept[lane] = surprise[lane];
      eb_keep(w, split->level, EB_ARRIVING, current);
      if (split->leaves) eb_fill_lanes(w, split->value[0], current);
    }
    // Coming back up, or past a leaf, `current` is the first child's expected score.
    const bool first = split == &w.splits[at] && !split->leaves;
    if (!first) eb_keep(w, split->level, EB_FIRST_SCORE, current);
    eb_take_branch(w, split, first, current);
  }
}
