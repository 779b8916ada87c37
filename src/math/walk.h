// How a row finds its leaf in a finished forest.
//
// Values become one-byte codes first: 0 for a missing value, and otherwise a position among the thresholds that the
// forest uses, a factor's level, or a level's rank. Codes lie in tiles, as codes[tile][column][row of the tile].
#pragma once

#include "math/bins.h"

enum { EB_TILE = 256, EB_STEP_MISSING_RIGHT = 1, EB_STEP_FACTOR = 2, EB_STEP_LEAF = 4, EB_STEP_FLAG_BITS = 3 };

// A node. Where missing values go right, 1 is subtracted from codes, which wraps 0 round to 255. A leaf sends every
// code to itself, so that rows can step together.
typedef struct __attribute__((aligned(8))) {
  uint32_t test; // column * EB_TILE + the last code that goes left or, for a set, the column's largest
  uint32_t link; // the left child within the tree, above the flags
} eb_step;

EB_INLINE uint32_t eb_step_offset(eb_step step) { return step.test & ~(uint32_t)(EB_TILE - 1); }
EB_INLINE uint32_t eb_step_left(eb_step step) { return step.link >> EB_STEP_FLAG_BITS; }
EB_INLINE bool eb_step_splits(eb_step step) { return !(step.link & EB_STEP_LEAF); }

EB_INLINE bool eb_number_goes_right(eb_step step, uint8_t code) {
  return (uint8_t)(code - (step.link & EB_STEP_MISSING_RIGHT)) > (uint8_t)step.test;
}

// The child that a row takes. `codes` is the row's first code; `sets` is NULL where no node splits a factor.
EB_INLINE uint32_t eb_next_node(eb_step step, uint32_t node, const eb_bin_set *sets, const uint8_t *codes) {
  const uint8_t code = codes[eb_step_offset(step)];
  bool right = eb_number_goes_right(step, code);
  if (sets) { // selects, since a branch on the kind of node would often be mispredicted
    const bool by_level = step.link & EB_STEP_FACTOR;
    right ^= by_level & (right == eb_set_has(sets + (node & -(uint32_t)by_level), code));
  }
  return eb_step_left(step) + right;
}

EB_INLINE uint32_t eb_find_leaf(const eb_step *steps, const eb_bin_set *sets, const uint8_t *codes) {
  uint32_t node = 0;
  for (eb_step step = steps[0]; eb_step_splits(step); step = steps[node]) node = eb_next_node(step, node, sets, codes);
  return node;
}

// Scores or leaves for some rows. Every pointer is to the device's memory. A score is the base plus the leaves' values
// in the order of the trees, on any device.
typedef struct {
  const eb_step *steps;
  const eb_bin_set *sets;
  const double *values, *base;
  const int32_t *tree_start;
  int32_t trees, outputs, columns;

  const uint8_t *codes;
  int32_t rows;
  int64_t stride;
  double *scores;  // [outputs][stride], or NULL
  int32_t *leaves; // [trees][stride], counting from 1, or NULL
} eb_walk_job;
