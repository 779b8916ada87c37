#include "train/refit.h"

// The leaf update asks a node's column only for its feature, so each of the forest's inputs stands as a column.
static const eb_column *send_inputs(eb_device *device, const eb_forest *forest) {
  const int32_t count = forest->features + forest->tables;
  eb_column *columns = eb_host_alloc(device, count, sizeof *columns);
  for (int32_t i = 0; columns && i < count; i++) {
    columns[i].feature = i < forest->features ? i : forest->table_feature[i - forest->features];
  }
  return eb_send_new(device, columns, count, sizeof *columns);
}

// A row's node is already its leaf.
static const uint16_t *send_identity(eb_device *device, int64_t trees, int64_t capacity) {
  uint16_t *leaf_of = eb_host_alloc(device, trees * capacity, sizeof *leaf_of);
  for (int64_t i = 0; leaf_of && i < trees * capacity; i++) leaf_of[i] = (uint16_t)(i % capacity);
  return eb_send_new(device, leaf_of, trees * capacity, sizeof *leaf_of);
}

bool eb_refit_open(eb_refit *refit, const eb_forest *forest, const eb_labels *labels, const eb_loss_settings *loss,
                   const eb_tree_params *params) {
  eb_device *device = &refit->device;
  int32_t capacity = 1;
  for (int32_t t = 0; t < forest->trees; t++)
    capacity = EB_MAX(capacity, forest->tree_start[t + 1] - forest->tree_start[t]);
  if (capacity > UINT16_MAX) return eb_fail(&device->status, EB_ERROR_MODEL, "A tree is too large to refit.");
  if (!eb_objective_open(device, &refit->objective, loss, labels, NULL)) return false;

  const int64_t trees = forest->outputs, cells = trees * labels->rows;
  eb_tree_params own = eb_params_in_units(device, &refit->objective, params);
  own.max_leaves = capacity / 2 + 1;
  refit->forest = forest;
  refit->parts = eb_threads(device, labels->rows / 2);
  refit->counts_apart = capacity + 16; // no shared cache line
  refit->counts = eb_host_alloc(device, refit->parts * refit->counts_apart, sizeof *refit->counts);
  refit->weights = labels->weights;
  refit->gradients = eb_alloc(device, cells, sizeof *refit->gradients);
  refit->peaks = eb_alloc(device, trees, sizeof *refit->peaks);
  refit->node_of = eb_alloc(device, cells, sizeof *refit->node_of);
  refit->spans = eb_alloc(device, trees, sizeof *refit->spans);
  refit->nodes = eb_alloc(device, trees * capacity, sizeof *refit->nodes);
  refit->host_nodes = eb_host_alloc(device, trees * capacity, sizeof *refit->host_nodes);
  refit->leaf_update = eb_leaf_update_open(device, &refit->objective, &own);
  refit->leaf_update.columns = send_inputs(device, forest);
  refit->leaf_update.gradients = refit->gradients;
  refit->pending = (eb_grown){.node_of = refit->node_of,
                              .leaf_of = send_identity(device, trees, capacity),
                              .nodes = refit->nodes,
                              .rows = labels->rows,
                              .node_capacity = capacity};
  return eb_ok(device);
}

static void count_rows(const eb_refit *refit, const int32_t *leaves, eb_tree_node *nodes, int32_t count) {
  const int64_t rows = refit->objective.rows, parts = refit->parts;
#pragma omp parallel for num_threads((int)parts)
  for (int64_t part = 0; part < parts; part++) {
    int32_t *counts = refit->counts + part * refit->counts_apart;
    memset(counts, 0, (size_t)count * sizeof *counts);
    for (int64_t row = rows * part / parts, end = rows * (part + 1) / parts; row < end; row++)
      counts[leaves[row] - 1] += !refit->weights || refit->weights[row] > 0;
  }
  for (int64_t part = 0; part < parts; part++) {
    for (int32_t i = 0; i < count; i++) nodes[i].rows += refit->counts[part * refit->counts_apart + i];
  }
}

// One tree's shape, with the number of new rows in each node.
static void describe_tree(const eb_refit *refit, int32_t tree, const int32_t *leaves, eb_tree_node *nodes) {
  const eb_forest *forest = refit->forest;
  const int32_t first = forest->tree_start[tree], count = forest->tree_start[tree + 1] - first;
  for (int32_t i = 0; i < count; i++) {
    nodes[i] = (eb_tree_node){.parent = -1, .left = forest->left[first + i], .column = forest->input[first + i]};
  }
  count_rows(refit, leaves, nodes, count);
  for (int32_t i = count - 1; i >= 0; i--) {
    if (!nodes[i].left) continue;
    eb_tree_node *children = nodes + nodes[i].left;
    children[0].parent = children[1].parent = i;
    nodes[i].rows = children[0].rows + children[1].rows;
  }
}

static void fill_nodes(const void *source, int64_t first, int64_t count, void *out) {
  const int32_t *leaves = source;
  uint16_t *node_of = out;
  for (int64_t i = 0; i < count; i++) node_of[i] = (uint16_t)(leaves[first + i] - 1);
}

bool eb_refit_round(eb_refit *refit, int32_t round, const int32_t *leaves, double *values) {
  eb_device *device = &refit->device;
  const int64_t trees = refit->objective.outputs, rows = refit->objective.rows;
  const int32_t *start = refit->forest->tree_start + round * trees, count = start[trees] - start[0];
  eb_clear(device, refit->peaks, trees, sizeof *refit->peaks);
  eb_objective_gradients(device, &refit->objective, &refit->pending, round, refit->gradients, refit->peaks);

  for (int64_t t = 0; t < trees; t++) {
    const eb_tree_span span = {start[t] - start[0], start[t + 1] - start[t]};
    describe_tree(refit, (int32_t)(round * trees + t), leaves + t * rows, refit->host_nodes + span.first);
    eb_send(device, refit->spans + t, &span, 1, sizeof span);
  }
  eb_send(device, refit->nodes, refit->host_nodes, count, sizeof *refit->nodes);
  eb_send_filled(device, refit->node_of, trees * rows, sizeof *refit->node_of, fill_nodes, leaves, false);
  refit->pending.spans = refit->spans;
  eb_update_leaves(device, &refit->leaf_update, &refit->pending, refit->peaks, round);

  if (!eb_fetch(device, refit->host_nodes, refit->nodes, count, sizeof *refit->nodes)) return false;
  for (int32_t i = 0; i < count; i++) {
    values[start[0] + i] = refit->host_nodes[i].value * refit->objective.unit;
    if (!isfinite(values[start[0] + i])) {
      return eb_fail(&device->status, EB_ERROR_INPUT, "The refit diverged in round %d. Set `l2` or `max_step`.",
                     round + 1);
    }
  }
  return true;
}
