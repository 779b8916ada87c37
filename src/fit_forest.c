// Turns a fit's trees, which speak of columns and bins, into a forest, which speaks of the user's features.
#include "fit.h"

void eb_fit_measure_forest(const eb_fit *fit, int32_t rounds, eb_forest *forest, int64_t *nodes, int64_t *ranks) {
  forest->features = fit->dataset->feature_count;
  forest->outputs = fit->objective.outputs;
  forest->trees = rounds * forest->outputs;
  forest->tables = fit->level_stats.count;
  *nodes = *ranks = 0;
  int64_t left = forest->trees;
  for (const eb_batch *batch = fit->first_batch; batch; batch = batch->next) {
    for (int64_t t = 0; t < (int64_t)batch->rounds * forest->outputs && left > 0; t++, left--) {
      *nodes += batch->spans[t].count;
    }
  }
  for (int32_t t = 0; t < forest->tables; t++) {
    *ranks += fit->dataset->features[fit->level_stats.tables[t].feature].levels;
  }
}

static void write_rule(const eb_fit *fit, const eb_tree_node *node, int32_t *input, double *threshold) {
  const eb_column *column = &fit->layout.host.columns[node->column];
  const int32_t table = node->column - fit->dataset->layout.host.column_count;
  *input = table < 0 ? column->feature : fit->dataset->feature_count + table;
  *threshold = node->rule;
  if (table >= 0 || column->is_factor) return;
  const eb_cuts *cuts = &fit->dataset->features[column->feature].cuts;
  const int32_t cut = column->first_bin + (int32_t)node->rule - 1;
  *threshold = node->rule <= EB_COLUMN_CUTS && cut < cuts->count ? cuts->values[cut] : INFINITY;
}

// Growers number nodes differently, and breadth first is the same for all. Until a node's turn comes, its `left`
// holds its place in `nodes`.
static void write_tree(const eb_fit *fit, const eb_tree_node *nodes, eb_forest *forest, int64_t first) {
  const eb_objective *objective = &fit->objective;
  int32_t count = 1;
  forest->left[first] = 0;
  for (int64_t at = first; at < first + count; at++) {
    const eb_tree_node *node = &nodes[forest->left[at]];
    forest->input[at] = -1;
    forest->left[at] = node->left ? count : 0;
    forest->threshold[at] = 0;
    forest->missing_left[at] = node->missing_left;
    forest->value[at] = node->value * objective->unit;
    forest->gain[at] = node->gain * objective->unit * objective->slope_unit;
    forest->cover[at] = node->cover;
    forest->rows[at] = node->rows;
    if (!node->left) continue;
    write_rule(fit, node, &forest->input[at], &forest->threshold[at]);
    forest->left[first + count++] = node->left;
    forest->left[first + count++] = node->left + 1;
  }
}

void eb_fit_write_forest(const eb_fit *fit, eb_forest *forest) {
  for (int32_t f = 0; f < forest->features; f++) forest->levels[f] = fit->dataset->features[f].levels;
  for (int32_t k = 0; k < forest->outputs; k++) forest->base[k] = fit->objective.base[k];
  uint8_t *ranks = forest->ranks;
  for (int32_t t = 0; t < forest->tables; t++) {
    const eb_level_table *table = &fit->level_stats.tables[t];
    forest->table_feature[t] = table->feature;
    memcpy(ranks, table->ranks, (size_t)forest->levels[table->feature]);
    ranks += forest->levels[table->feature];
  }

  int32_t *start = forest->tree_start;
  *start = 0;
  for (const eb_batch *batch = fit->first_batch; batch; batch = batch->next) {
    const int64_t count = EB_MIN((int64_t)batch->rounds * forest->outputs, forest->tree_start + forest->trees - start);
    for (int64_t t = 0; t < count; t++) start[t + 1] = start[t] + (int32_t)batch->spans[t].count;
#pragma omp parallel for num_threads(eb_threads(&fit->device, start[count] - start[0]))
    for (int64_t t = 0; t < count; t++) write_tree(fit, batch->nodes + batch->spans[t].first, forest, start[t]);
    start += count;
  }
}
