// New values for the nodes of grown trees: quantiles of the residuals, or Newton steps from unrounded gradients.
// Segments are trees.
#pragma once

#include "math/gradient_ops.h"
#include "math/order_ops.h"

enum { EB_DIGITS = 256, EB_DIGIT_BLOCK = 16, EB_DIGIT_BLOCKS = EB_DIGITS / EB_DIGIT_BLOCK };

// Rows whose loads are all started before the first is used, since a GPU thread would wait for each in turn.
enum { EB_ROWS_AT_ONCE = 4 };

// A leaf's search for its quantile, a byte of the residual's sortable bits at a time.
typedef struct {
  int64_t blocks[EB_DIGIT_BLOCKS]; // the weight of each block of digits
  int64_t digits[EB_DIGITS];
} eb_digit_weights;

typedef struct {
  int64_t wanted; // the weight still to pass among the rows that begin with `bits`
  uint32_t bits;
} eb_selection;

// A node's sums. For Newton steps: g and h, and for Huber's loss the curvatures in h and the hessians in `weight`. For
// quantiles: g sums its leaves' values times their rows, and h the rows.
typedef struct {
  int64_t g, h, weight;
} eb_node_sums;
enum { EB_NODE_SUMS = 3 };

// Rows add to one of several copies of a table, to spread the atomics. An item takes `run` rows: a few on a GPU, and on
// the CPU so many that it has a copy to itself and needs no atomics.
typedef struct {
  eb_scored scored;
  eb_grown grown;
  eb_tree_params params;
  const eb_column *columns;
  const eb_gradient *gradients;
  const uint32_t *packed; // says which rows the tree was grown on; NULL for all that have weight
  const eb_accum *peaks;

  int64_t capacity; // the most nodes in a tree
  double headroom;  // a power of two: how much finer than eb_fixed_scale() the sums of all rows can be
  int64_t run, copies;
  bool own_copies;
  bool rows_alike;           // every row is in the sample, with a weight of 1
  int64_t *table;            // [tree][copy][node][EB_DIGITS, or EB_NODE_SUMS]; zero between uses
  eb_node_sums *sums;        // [tree][node]
  eb_accum *largest;         // [tree]: of the leaves' quantiles
  eb_selection *selections;  // [tree][node]; NULL for Newton steps
  eb_digit_weights *weights; // [tree][node]
  int32_t shift;             // the bits below the current byte
  bool upper;                // where a range of values are all quantiles, take its upper end
} eb_leaf_update_job;
typedef eb_leaf_update_job eb_sum_leaves_args, eb_fold_sums_args, eb_count_digits_args, eb_fold_digits_args,
    eb_pick_digit_args, eb_lift_sums_args, eb_settle_nodes_args;

EB_INLINE eb_tree_node *eb_nodes_of(const eb_leaf_update_job *a, int64_t tree) {
  return a->grown.nodes + a->grown.spans[tree].first;
}

EB_INLINE bool eb_is_leaf(const eb_leaf_update_job *a, int64_t tree, int64_t node) {
  return node < a->grown.spans[tree].count && !eb_nodes_of(a, tree)[node].left;
}

EB_INLINE bool eb_in_sample(const eb_leaf_update_job *a, int64_t cell) {
  return a->packed ? a->packed[cell] != EB_LEFT_OUT : a->gradients[cell].h >= 0;
}

EB_INLINE int64_t *eb_table_copy(const eb_leaf_update_job *a, int64_t tree, int64_t copy, int64_t width) {
  return a->table + (tree * a->copies + copy) * a->capacity * width;
}

EB_INLINE void eb_table_add(const eb_leaf_update_job *a, int64_t *cell, int64_t amount) {
  if (a->own_copies) {
    *cell += amount;
  } else {
    eb_atomic_add(cell, amount);
  }
}

// Sums one cell of the table over the copies, and zeroes it.
EB_INLINE int64_t eb_table_take(const eb_leaf_update_job *a, int64_t tree, int64_t cell, int64_t width) {
  int64_t sum = 0;
  for (int64_t copy = 0; copy < a->copies; copy++) sum += eb_table_copy(a, tree, copy, width)[cell];
  for (int64_t copy = 0; sum && copy < a->copies; copy++) eb_table_copy(a, tree, copy, width)[cell] = 0;
  return sum;
}

EB_INLINE double eb_sum_scale(const eb_leaf_update_job *a, int64_t tree, int which) {
  return eb_fixed_scale(eb_peak(a->peaks + tree, which)) * a->headroom;
}

EB_INLINE eb_point eb_training_point(const eb_scored *s, int64_t tree, int64_t row) {
  return eb_point_at(s, tree, row, s->scores[tree * s->rows + row], s->remainders[tree * s->rows + row]);
}

EB_INLINE void eb_sum_leaves_op(const eb_leaf_update_job *a, int64_t tree, int64_t item, eb_accum *acc) {
  (void)acc;
  const int64_t rows = a->scored.rows, end = EB_MIN(rows, (item + 1) * a->run);
  const double g_scale = eb_sum_scale(a, tree, 0), h_scale = eb_sum_scale(a, tree, 1);
  const bool huber = a->scored.loss == eb_huber_loss;
  int64_t *table = eb_table_copy(a, tree, item & (a->copies - 1), EB_NODE_SUMS);
  for (int64_t row = item * a->run; row < end; row++) {
    const eb_gradient gradient = a->gradients[tree * rows + row];
    int64_t *cell = table + EB_NODE_SUMS * (int64_t)eb_grown_leaf(&a->grown, tree, row);
    if (!a->rows_alike && !eb_in_sample(a, tree * rows + row)) continue;
    const double curvature = huber ? eb_huber_terms(eb_training_point(&a->scored, tree, row)).h : 1;
    eb_table_add(a, cell, eb_nearest(gradient.g * g_scale));
    eb_table_add(a, cell + 1, eb_nearest(gradient.h * h_scale * curvature));
    if (huber) eb_table_add(a, cell + 2, eb_nearest(gradient.h * h_scale));
  }
}

EB_INLINE void eb_add_node_sums(eb_node_sums *to, eb_node_sums sums) {
  eb_atomic_add(&to->g, sums.g);
  eb_atomic_add(&to->h, sums.h);
  if (sums.weight) eb_atomic_add(&to->weight, sums.weight);
}

// Items are nodes of each copy.
EB_INLINE void eb_fold_sums_op(const eb_leaf_update_job *a, int64_t tree, int64_t item, eb_accum *acc) {
  (void)acc;
  int64_t *cell = eb_table_copy(a, tree, 0, EB_NODE_SUMS) + EB_NODE_SUMS * item;
  const eb_node_sums sums = {cell[0], cell[1], cell[2]};
  if (!sums.g && !sums.h && !sums.weight) return;
  eb_add_node_sums(a->sums + tree * a->capacity + item % a->capacity, sums);
  cell[0] = cell[1] = cell[2] = 0;
}

// A row's weight is its hessian, which holds any factor from gradient sampling too.
EB_INLINE void eb_count_digits_op(const eb_leaf_update_job *a, int64_t tree, int64_t item, eb_accum *acc) {
  (void)acc;
  const int64_t rows = a->scored.rows, end = EB_MIN(rows, (item + 1) * a->run);
  const uint32_t known = 0xffffff00U << a->shift;
  int64_t *table = eb_table_copy(a, tree, item & (a->copies - 1), EB_DIGITS);
  const double scale = eb_fixed_scale(eb_peak(a->peaks + tree, 1));
  for (int64_t first = item * a->run; first < end; first += EB_ROWS_AT_ONCE) {
    int32_t cell[EB_ROWS_AT_ONCE];
    for (int k = 0; k < EB_ROWS_AT_ONCE; k++) {
      const int64_t row = EB_MIN(first + k, end - 1);
      const int32_t leaf = eb_grown_leaf(&a->grown, tree, row);
      const uint32_t bits = eb_sortable_bits(0 - eb_excess(eb_training_point(&a->scored, tree, row)));
      const bool outside = (bits ^ a->selections[tree * a->capacity + leaf].bits) & known;
      cell[k] = (outside | (first + k >= end)) ? -1 : leaf * EB_DIGITS + (int32_t)(bits >> a->shift & 255);
    }
    for (int k = 0; k < EB_ROWS_AT_ONCE; k++) {
      if (cell[k] < 0 || (!a->rows_alike && !eb_in_sample(a, tree * rows + first + k))) continue;
      const double weight = (a->rows_alike ? 1 : a->gradients[tree * rows + first + k].h) * scale;
      eb_table_add(a, table + cell[k], (int64_t)EB_MAX(weight, 1.0));
    }
  }
}

// Items are digits of each node.
EB_INLINE void eb_fold_digits_op(const eb_leaf_update_job *a, int64_t tree, int64_t item, eb_accum *acc) {
  (void)acc;
  const int64_t node = item / EB_DIGITS, digit = item % EB_DIGITS;
  if (!eb_is_leaf(a, tree, node)) return;
  eb_digit_weights *weights = a->weights + tree * a->capacity + node;
  weights->digits[digit] = eb_table_take(a, tree, item, EB_DIGITS);
  if (weights->digits[digit]) eb_atomic_add(weights->blocks + digit / EB_DIGIT_BLOCK, weights->digits[digit]);
}

// Returns the first of 16 weights at which their running sum reaches `wanted`, and subtracts the earlier ones from it.
EB_INLINE uint32_t eb_pass_weights(const int64_t *weights, int64_t *wanted) {
  int64_t sum = 0, passed = 0;
  uint32_t pos = 0;
  for (int i = 0; i < EB_DIGIT_BLOCK - 1; i++) {
    sum += weights[i];
    pos += sum < *wanted;
    passed = sum < *wanted ? sum : passed;
  }
  *wanted -= passed;
  return pos;
}

EB_INLINE void eb_pick_digit_op(const eb_leaf_update_job *a, int64_t tree, int64_t node, eb_accum *largest) {
  if (!eb_is_leaf(a, tree, node)) return;
  eb_digit_weights *weights = a->weights + tree * a->capacity + node;
  eb_selection selection = a->selections[tree * a->capacity + node];
  if (a->shift == 24) {
    int64_t total = 0;
    for (int block = 0; block < EB_DIGIT_BLOCKS; block++) total += weights->blocks[block];
    // The margin covers the rounding of a quantile such as 0.1 to a float.
    const double level = a->scored.loss == eb_quantile_loss ? a->scored.parameters[tree] : 0.5;
    selection.wanted = EB_MIN((int64_t)((double)total * level * (a->upper ? 1 + 1e-7 : 1 - 1e-7)) + 1, total);
    selection.bits = 0;
  }
  const uint32_t first = eb_pass_weights(weights->blocks, &selection.wanted) * EB_DIGIT_BLOCK;
  selection.bits |= (first + eb_pass_weights(weights->digits + first, &selection.wanted)) << a->shift;
  if (!selection.wanted) selection.bits = eb_sortable_bits(0); // a leaf with no rows
  for (int block = 0; block < EB_DIGIT_BLOCKS; block++) weights->blocks[block] = 0;
  a->selections[tree * a->capacity + node] = selection;
  if (a->shift == 0) eb_accum_peak(largest, 0, eb_sortable_float(selection.bits));
}

EB_INLINE double eb_leaf_quantile(const eb_leaf_update_job *a, int64_t tree, int64_t leaf) {
  return eb_sortable_float(a->selections[tree * a->capacity + leaf].bits);
}

// Each leaf adds its sums to those of its ancestors.
EB_INLINE void eb_lift_sums_op(const eb_leaf_update_job *a, int64_t tree, int64_t leaf, eb_accum *acc) {
  (void)acc;
  if (!eb_is_leaf(a, tree, leaf)) return;
  const eb_tree_node *nodes = eb_nodes_of(a, tree);
  eb_node_sums *sums = a->sums + tree * a->capacity, own = sums[leaf];
  if (a->selections) {
    own.h = nodes[leaf].rows;
    own.g = eb_nearest(eb_leaf_quantile(a, tree, leaf) * eb_fixed_scale(eb_peak(a->largest + tree, 0))) * own.h;
  }
  for (int32_t node = nodes[leaf].parent; node >= 0; node = nodes[node].parent) eb_add_node_sums(sums + node, own);
}

// A node's value before monotone constraints. A node with no rows has that of its nearest ancestor with some.
EB_INLINE double eb_free_value(const eb_leaf_update_job *a, int64_t tree, int32_t node) {
  const eb_tree_node *nodes = eb_nodes_of(a, tree);
  while (node > 0 && !nodes[node].rows) node = nodes[node].parent;
  if (!nodes[node].rows) return 0;
  const eb_node_sums sums = a->sums[tree * a->capacity + node];
  const double step = a->params.max_step;
  if (!a->selections) {
    // Far rows have almost no curvature under Huber's loss, and the full l2 would swamp it. So l2 is scaled down with
    // it.
    eb_tree_params params = a->params;
    if (sums.weight) params.l2 *= (double)sums.h / (double)sums.weight;
    return eb_leaf_value(&params, (double)sums.g / eb_sum_scale(a, tree, 0), (double)sums.h / eb_sum_scale(a, tree, 1),
                         -step, step);
  }
  const double value = nodes[node].left
                           ? (double)sums.g / (double)sums.h / eb_fixed_scale(eb_peak(a->largest + tree, 0))
                           : eb_leaf_quantile(a, tree, node);
  return EB_CLAMP(value, -step, step);
}

// Each monotone ancestor holds its two sides apart at the middle of their values, as in eb_child(). The ancestors
// above it then clamp both sides alike, which keeps their order, so each node can work upwards on its own.
EB_INLINE void eb_settle_nodes_op(const eb_leaf_update_job *a, int64_t tree, int64_t node, eb_accum *acc) {
  (void)acc;
  if (node >= a->grown.spans[tree].count) return;
  eb_tree_node *nodes = eb_nodes_of(a, tree);
  double value = eb_free_value(a, tree, (int32_t)node);
  for (int32_t child = (int32_t)node; a->params.monotone && child > 0; child = nodes[child].parent) {
    const int32_t parent = nodes[child].parent, left = nodes[parent].left;
    const int direction = a->params.monotone[a->columns[nodes[parent].column].feature];
    if (!direction) continue;
    const double middle = (eb_free_value(a, tree, left) + eb_free_value(a, tree, left + 1)) / 2;
    value = (child != left) == (direction > 0) ? EB_MAX(value, middle) : EB_MIN(value, middle);
  }
  nodes[node].value = (float)(a->params.learning_rate * value);
}

#define EB_LEAF_UPDATE_OPS(X) \
  X(sum_leaves) X(fold_sums) X(count_digits) X(fold_digits) X(pick_digit) X(lift_sums) X(settle_nodes)
