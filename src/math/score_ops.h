// The scores that metrics read, for several rounds at once.
#ifndef EB_MATH_SCORE_OPS_H
#define EB_MATH_SCORE_OPS_H

#include "math/gradient_ops.h"

// Validation rows have a copy of their scores for each round. Training rows have the last round's alone.
typedef struct {
  eb_scored scored;    // whose scores are [round][output][row]
  const float *centre; // [output]: what the scores of an R function's objective leave out; otherwise zero
} eb_scores;

EB_INLINE float eb_score_at(const eb_scores *s, int64_t round, int64_t output, int64_t row) {
  return s->scored.scores[(round * s->scored.outputs + output) * s->scored.rows + row] + s->centre[output];
}

EB_INLINE int32_t eb_leaf_of_row(const eb_tree_node *tree, const eb_column *columns, int32_t row) {
  const eb_tree_node *node = tree;
  while (node->left) {
    const eb_column *column = columns + node->column;
    node = tree + node->left + !eb_goes_left(eb_bin_of(column, row), node->rule, column->is_factor, node->missing_left);
  }
  return (int32_t)(node - tree);
}

// Lanes are trees and items are rows: writes what each tree adds to each row.
typedef struct {
  const eb_tree_node *nodes;
  const eb_tree_span *spans;
  const eb_column *columns;
  const int32_t *places; // each row's place in the columns, from 1; NULL where the rows are all of theirs
  float *values;         // [tree][row]
  int64_t rows;
} eb_walk_trees_args;

EB_INLINE void eb_walk_trees_op(const eb_walk_trees_args *a, int64_t tree, int64_t row, eb_tally *tally) {
  (void)tally;
  const eb_tree_node *nodes = a->nodes + a->spans[tree].first;
  const int32_t place = a->places ? a->places[row] - 1 : (int32_t)row;
  a->values[tree * a->rows + row] = nodes[eb_leaf_of_row(nodes, a->columns, place)].value;
}

// Items are the cells of [output][row]: adds the rounds' values to the scores in turn, and leaves in each value's
// place the score after it.
typedef struct {
  float *values, *scores;
  int64_t cells;
  int32_t rounds;
} eb_add_rounds_args;

EB_INLINE void eb_add_rounds_op(const eb_add_rounds_args *a, int64_t lane, int64_t cell, eb_tally *tally) {
  (void)lane, (void)tally;
  float score = a->scores[cell];
  for (int64_t round = 0; round < a->rounds; round++) {
    score += a->values[round * a->cells + cell];
    a->values[round * a->cells + cell] = score;
  }
  a->scores[cell] = score;
}

// Lanes are outputs and items are rows: adds some rounds of a finished forest to scores in the user's units.
typedef struct {
  const eb_tree_node *nodes;
  const double *values;
  const int32_t *tree_start; // from the first of those rounds
  const eb_column *columns;
  const int32_t *places; // NULL, or each item's row, from 1
  double *scores;        // [output][row]
  int64_t rows;
  int32_t outputs, rounds;
} eb_add_forest_args;

EB_INLINE void eb_add_forest_op(const eb_add_forest_args *a, int64_t output, int64_t row, eb_tally *tally) {
  (void)tally;
  const int32_t place = a->places ? a->places[row] - 1 : (int32_t)row;
  double score = a->scores[output * a->rows + row];
  for (int64_t round = 0; round < a->rounds; round++) {
    const int32_t root = a->tree_start[round * a->outputs + output];
    score += a->values[root + eb_leaf_of_row(a->nodes + root, a->columns, place)];
  }
  a->scores[output * a->rows + row] = score;
}

// Lanes are a finished forest's trees and items are rows: writes each row's leaf, counting a tree's nodes from 1.
typedef struct {
  const eb_tree_node *nodes;
  const int32_t *tree_start;
  const eb_column *columns;
  int32_t *leaves; // [tree][row]
  int64_t rows;
} eb_find_leaves_args;

EB_INLINE void eb_find_leaves_op(const eb_find_leaves_args *a, int64_t tree, int64_t row, eb_tally *tally) {
  (void)tally;
  a->leaves[tree * a->rows + row] = eb_leaf_of_row(a->nodes + a->tree_start[tree], a->columns, (int32_t)row) + 1;
}

#define EB_SCORE_OPS(X) X(walk_trees) X(add_rounds) X(add_forest) X(find_leaves)

#endif
