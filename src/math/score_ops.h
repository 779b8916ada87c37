// The scores that metrics read, for several rounds at once.
#pragma once

#include "math/gradient_ops.h"
#include "math/walk.h"

// Validation rows have a copy of their scores for each round. Training rows have the last round's alone.
typedef struct {
  eb_scored scored;    // whose scores and remainders are [round][output][row]
  const float *centre; // [output]: what the scores of an R function's objective leave out; otherwise zero
} eb_scores;

EB_INLINE float eb_score_at(const eb_scores *s, int64_t round, int64_t output, int64_t row) {
  return s->scored.scores[(round * s->scored.outputs + output) * s->scored.rows + row] + s->centre[output];
}

// Trees that split columns of bins.
typedef struct {
  const eb_tree_node *nodes;
  const eb_bin_set *level_sets; // as in eb_grow_job
  const eb_column *columns;
} eb_binned_trees;

// The row's leaf, as a position in `nodes`.
EB_INLINE int64_t eb_leaf_of_row(const eb_binned_trees *trees, int64_t root, int32_t row) {
  int64_t at = root;
  for (const eb_tree_node *node = trees->nodes + at; node->left; node = trees->nodes + at) {
    const eb_column *column = trees->columns + node->column;
    const uint32_t bin = eb_bin_of(column, row);
    const bool left = column->is_factor ? eb_set_has(trees->level_sets + at, bin)
                                        : eb_number_goes_left(bin, node->last_left, node->missing_left);
    at = root + node->left + !left;
  }
  return at;
}

// Segments are trees and items are rows: writes what each tree adds to each row.
typedef struct {
  eb_binned_trees trees;
  const eb_tree_span *spans;
  const int32_t *row_ids; // NULL for all of the columns' rows, or the chosen ones, from 1
  float *values;          // [tree][row]
  int64_t rows;
} eb_walk_trees_args;

EB_INLINE void eb_walk_trees_op(const eb_walk_trees_args *a, int64_t tree, int64_t row, eb_accum *acc) {
  (void)acc;
  const int32_t row_id = a->row_ids ? a->row_ids[row] - 1 : (int32_t)row;
  a->values[tree * a->rows + row] = a->trees.nodes[eb_leaf_of_row(&a->trees, a->spans[tree].first, row_id)].value;
}

// Items are the cells of [output][row]: adds the rounds' values to the scores in turn, and leaves in each value's
// position the score after it.
typedef struct {
  float *values, *scores;
  float *round_remainders, *remainders; // likewise, or NULL
  int64_t cells;
  int32_t rounds;
} eb_add_rounds_args;

EB_INLINE void eb_add_rounds_op(const eb_add_rounds_args *a, int64_t segment, int64_t cell, eb_accum *acc) {
  (void)segment, (void)acc;
  float score = a->scores[cell], remainder = a->remainders ? a->remainders[cell] : 0;
  for (int64_t at = cell; at < a->rounds * a->cells; at += a->cells) {
    if (a->remainders) {
      eb_add_exactly(&score, &remainder, a->values[at]);
      a->round_remainders[at] = remainder;
    } else {
      score += a->values[at];
    }
    a->values[at] = score;
  }
  a->scores[cell] = score;
  if (a->remainders) a->remainders[cell] = remainder;
}

// Segments are the columns that a forest reads, and items are runs of rows: lays their bins out as codes for a walk.
typedef struct {
  const eb_column *columns;
  const int32_t *row_ids; // NULL for all of the columns' rows, or the chosen ones, from 1
  int32_t column_count;
  int32_t first, rows, run;
  uint8_t *codes; // of the `rows` from `first` on
} eb_gather_codes_args;

EB_INLINE void eb_gather_codes_op(const eb_gather_codes_args *a, int64_t index, int64_t item, eb_accum *acc) {
  (void)acc;
  enum { NEAR_ROWS = 64 }; // within which stepping through a sparse column beats a search
  const eb_column column = a->columns[index];
  const int64_t end = EB_MIN((item + 1) * a->run, (int64_t)a->rows);
  int32_t entry = 0, previous = INT32_MAX;
  for (int64_t i = item * a->run; i < end; i++) {
    const int32_t row = a->row_ids ? a->row_ids[a->first + i] - 1 : (int32_t)(a->first + i);
    uint8_t *code = a->codes + (i / EB_TILE * a->column_count + index) * EB_TILE + i % EB_TILE;
    if (!column.rows) {
      *code = column.bins[row];
      continue;
    }
    if (row < previous || row - previous > NEAR_ROWS) entry = eb_find_row(column.rows, column.stored, row);
    while (entry < column.stored && column.rows[entry] < row) entry++;
    *code = entry < column.stored && column.rows[entry] == row ? column.bins[entry] : column.zero_bin;
    previous = row;
  }
}

#define EB_SCORE_OPS(X) X(walk_trees) X(add_rounds) X(gather_codes)
