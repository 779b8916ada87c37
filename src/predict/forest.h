// A finished model, as plain host vectors that R owns. All indices count from 0.
#pragma once

#include "math/bins.h"

enum { EB_SET_BYTES = EB_BINS / 8 };

// Tree t adds to output t % outputs. Its nodes are tree_start[t] .. tree_start[t + 1] - 1, breadth first.
//
// A node's input i is feature i or, from `features` on, table i - features. A missing value goes by missing_left.
//   - A number goes left if it is at most the threshold, which may be infinite.
//   - A factor's level (from 1, at most EB_DIRECT_LEVELS) goes left if bit level - 1 of the threshold is set.
//   - A table gives each level of its feature a rank. Rank 0 is missing; others go left if at most the threshold or,
//     where that is -k, if their bit is set in the kth of `sets`.
typedef struct {
  int32_t features, outputs, trees, tables;
  int32_t *levels;     // [features]: 0 for a number
  double *base;        // [outputs]: the score before any tree
  int32_t *tree_start; // [trees + 1]

  int32_t *input; // -1 for a leaf
  int32_t *left;  // within the tree, and the right child is next; 0 for a leaf
  double *threshold;
  uint8_t *missing_left;
  double *value; // what a leaf adds to the score; for a split, what it would add as a leaf
  double *gain, *cover;
  int32_t *rows;

  int32_t *table_feature; // [tables]
  uint8_t *ranks;         // the tables one after another, each as long as its feature has levels
  uint8_t *sets;          // EB_SET_BYTES each, in which rank r has bit r % 8 of byte r / 8
  int64_t set_bytes;
} eb_forest;

static inline int32_t eb_split_feature(const eb_forest *forest, int64_t node) {
  const int32_t input = forest->input[node];
  return input < forest->features ? input : forest->table_feature[input - forest->features];
}

static inline bool eb_splits_by_set(const eb_forest *forest, int64_t node) {
  const int32_t input = forest->input[node];
  return input < forest->features ? forest->levels[input] > 0 : forest->threshold[node] < 0;
}

// The levels that go left at any split of a factor, or the ranks at one of a table.
static inline eb_bin_set eb_left_codes(const eb_forest *forest, int64_t node) {
  const double threshold = forest->threshold[node];
  eb_bin_set set = {{0}};
  if (forest->input[node] < forest->features) {
    set.word[0] = (uint32_t)threshold << 1;
    set.word[1] = (uint32_t)threshold >> 31;
  } else if (threshold < 0) {
    const uint8_t *bytes = forest->sets + ((int64_t)-threshold - 1) * EB_SET_BYTES;
    for (int k = 0; k < EB_SET_BYTES; k++) set.word[k / 4] |= (uint32_t)bytes[k] << k % 4 * 8;
  } else {
    const int32_t count = (int32_t)EB_MIN(threshold, EB_BINS - 1) + 1;
    for (int32_t k = 0; 32 * k < count; k++) set.word[k] = UINT32_MAX >> EB_MAX(32 * (k + 1) - count, 0);
  }
  eb_set_put(&set, 0, forest->missing_left[node]);
  return set;
}
