// Exact SHAP values as integrals, for both devices.
//
// Let each feature be known with chance t. A split then sends a row to its first child with chance
//
//   p(t) = share + surprise * t / (reach * (1 - t) + t),
//
// where `share` is that child's part of the rows, `reach` is the product of the shares of earlier splits on the same
// feature, and `surprise` is 1 - share or -share by the way that the row goes, or 0 if it left the path at one of those
// earlier splits. The expected score is a polynomial in t, and a feature's Shapley value is the integral over t of the
// slope that its own splits give it. Each split adds
//
//   (chance of arriving) * p'(t) * (first child's expected score - second child's).
//
// With d features on a path the slope has degree d - 1, so ceil(d / 2) Gauss-Legendre points integrate it exactly.
// A pair's interaction is the integral of the mixed derivative, which comes from the splits that lie on one path.
//
// Terms are summed in fixed point, so neither the device nor the order of the trees changes a result.
#pragma once

#include "math/walk.h"

enum {
  EB_SHAP_LANES = 32, // rows that walk a tree together: a warp, or a few vector registers
  EB_PASS_POINTS = 6  // the most points in one walk; a tree with more is walked again
};

typedef enum { EB_OFF_PATH, EB_FIRST, EB_SECOND } eb_side;

// A tree's splits lie in depth-first order. Where only one child is a leaf, that one is the first.
typedef struct __attribute__((aligned(16))) {
  eb_step step;
  int32_t node; // in the forest
  int32_t player;
  int32_t parent; // within the tree, or -1
  int32_t level;
  int32_t earlier_level; // of the nearest split above on the same feature, or -1
  uint8_t earlier_side;  // the child of that split which leads here
  uint8_t side;          // of its own parent
  uint8_t leaves;        // among its children
  bool right_is_first;
  double share, reach;
  double value[2]; // of those leaves, in fixed-point units
} eb_shap_split;

typedef struct {
  double t, weight;
} eb_abscissa;

typedef struct {
  int32_t first_split, splits;
  int32_t first_point, points;
} eb_shap_tree;

// Every pointer is to the device's memory.
typedef struct {
  const eb_shap_tree *trees;
  const eb_shap_split *splits;
  const eb_bin_set *sets;
  const eb_abscissa *points;
  int32_t tree_count, outputs, columns;
  int32_t levels, pass_points; // the most that a walk keeps
  bool pairs;
  int64_t cells; // of one output: one for each player or, with pairs, as eb_pair_cell() lays them out

  const uint8_t *codes;
  int32_t rows;
  int64_t *sums; // [group of EB_SHAP_LANES rows][output][cell][row of the group], added to
} eb_shap_job;

// A player is a feature that the forest uses. The cell of a player with itself holds its SHAP value.
EB_INLINE int64_t eb_pair_cell(int32_t i, int32_t j) {
  const int64_t high = EB_MAX(i, j);
  return high * (high + 1) / 2 + EB_MIN(i, j);
}

// A walk keeps rows of EB_SHAP_LANES doubles for each level above it: the surprise and, for each point, the chance of
// arriving, the first child's expected score and, for pairs, the slope of the log of the chance of the branch taken.
typedef enum { EB_ARRIVING, EB_FIRST_SCORE, EB_LOG_SLOPE } eb_kept;
EB_INLINE int32_t eb_level_rows(int32_t points, bool pairs) { return 1 + (pairs ? 3 : 2) * points; }
EB_INLINE int64_t eb_stack_doubles(const eb_shap_job *job) {
  return (int64_t)job->levels * eb_level_rows(job->pass_points, job->pairs) * EB_SHAP_LANES;
}
// The doubles, then an eb_side for each level and lane.
EB_INLINE int64_t eb_stack_bytes(const eb_shap_job *job) {
  return eb_stack_doubles(job) * (int64_t)sizeof(double) + eb_divide_up(job->levels, 2) * 2 * EB_SHAP_LANES;
}

// The points of the next pass, when `left` remain: as even a share as the fewest passes allow.
EB_INLINE int32_t eb_pass_points(int32_t left) {
  return (int32_t)eb_divide_up(left, eb_divide_up(left, EB_PASS_POINTS));
}

// One pass over one tree. Pointers to rows of lanes start at the caller's first lane. A GPU's thread has one lane, and
// its caller makes `lanes`, `count` and `pairs` constants, so that the loops unroll into registers.
typedef struct {
  const eb_shap_split *splits;
  const eb_bin_set *sets;
  const eb_abscissa *points;
  const uint8_t *codes;
  double *stack;
  uint8_t *sides;
  int64_t *sums;
  int32_t lanes, count;
  bool pairs;
} eb_shap_walk;

EB_INLINE eb_shap_walk eb_start_walk(const eb_shap_job *job, int32_t tree, int64_t row, void *stack) {
  const int64_t lane = row % EB_SHAP_LANES, output = row / EB_SHAP_LANES * job->outputs + tree % job->outputs;
  eb_shap_walk walk = {.splits = job->splits + job->trees[tree].first_split,
                       .sets = job->sets,
                       .points = job->points + job->trees[tree].first_point,
                       .codes = job->codes + row / EB_TILE * EB_TILE * job->columns + row % EB_TILE,
                       .stack = (double *)stack + lane,
                       .sides = (uint8_t *)((double *)stack + eb_stack_doubles(job)) + lane,
                       .sums = job->sums + output * job->cells * EB_SHAP_LANES + lane,
                       .lanes = 1,
                       .count = 0,
                       .pairs = job->pairs};
  return walk;
}
