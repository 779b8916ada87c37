// Turns a fit's trees, which refer to columns and bins, into a forest, which refers to features and thresholds.
#include "train/fit.h"

// Whether the node's set goes into the forest's `sets`. Those of small factors fit in a threshold.
static bool needs_set(const eb_fit *fit, const eb_tree_node *node) {
  return node->column >= fit->dataset->layout.host.column_count && fit->layout.host.columns[node->column].is_factor;
}

void eb_fit_measure_forest(const eb_fit *fit, int32_t rounds, eb_forest *forest, int64_t *nodes, int64_t *level_ranks) {
  forest->features = fit->dataset->feature_count;
  forest->outputs = fit->objective.outputs;
  forest->trees = rounds * forest->outputs;
  forest->tables = fit->level_tables.count;
  *nodes = *level_ranks = forest->set_bytes = 0;
  int64_t left = forest->trees;
  for (const eb_batch *batch = fit->first_batch; batch; batch = batch->next) {
    for (int64_t t = 0; t < (int64_t)batch->rounds * forest->outputs && left > 0; t++, left--) {
      const eb_tree_span span = batch->spans[t];
      *nodes += span.count;
      for (int64_t k = 0; forest->tables && k < span.count; k++) {
        forest->set_bytes += needs_set(fit, batch->nodes + span.first + k) ? EB_SET_BYTES : 0;
      }
    }
  }
  for (int32_t t = 0; t < forest->tables; t++) {
    *level_ranks += fit->dataset->features[fit->level_tables.table[t].feature].levels;
  }
}

// Until number_sets() has run, a set's negative threshold gives its position in the batch.
static void write_rule(const eb_fit *fit, const eb_batch *batch, int64_t at, int32_t *input, double *threshold) {
  const eb_tree_node *node = batch->nodes + at;
  const eb_column *column = &fit->layout.host.columns[node->column];
  const int32_t table = node->column - fit->dataset->layout.host.column_count;
  *input = table < 0 ? column->feature : fit->dataset->feature_count + table;
  if (table >= 0) {
    *threshold = column->is_factor ? (double)(-1 - at) : node->last_left;
    return;
  }
  if (column->is_factor) {
    const uint32_t *word = batch->level_sets[at].word;
    *threshold = word[0] >> 1 | word[1] << 31;
    return;
  }
  const eb_cuts *cuts = &fit->dataset->features[column->feature].cuts;
  const int32_t cut = column->first_bin + (int32_t)node->last_left - 1;
  *threshold = node->last_left <= EB_COLUMN_CUTS && cut < cuts->count ? cuts->values[cut] : INFINITY;
}

// Growers number nodes differently, and breadth first is the same for all. Until a node's turn comes, its `left`
// holds its position in the grower's tree.
static void write_tree(const eb_fit *fit, const eb_batch *batch, int64_t root, eb_forest *forest, int64_t first) {
  const eb_objective *objective = &fit->objective;
  int32_t count = 1;
  forest->left[first] = 0;
  for (int64_t at = first; at < first + count; at++) {
    const int64_t source = root + forest->left[at];
    const eb_tree_node *node = batch->nodes + source;
    forest->input[at] = -1;
    forest->left[at] = node->left ? count : 0;
    forest->threshold[at] = 0;
    forest->missing_left[at] = node->missing_left;
    forest->value[at] = node->value * objective->unit;
    forest->gain[at] = node->gain * objective->unit * objective->slope_unit;
    forest->cover[at] = node->cover;
    forest->rows[at] = node->rows;
    if (!node->left) continue;
    write_rule(fit, batch, source, &forest->input[at], &forest->threshold[at]);
    forest->left[first + count++] = node->left;
    forest->left[first + count++] = node->left + 1;
  }
}

// Copies the sets of the forest's nodes from `first` to before `end`. Returns `count`, the sets so far, with these.
static int64_t number_sets(const eb_batch *batch, eb_forest *forest, int64_t first, int64_t end, int64_t count) {
  for (int64_t at = first; at < end; at++) {
    if (forest->input[at] < forest->features || forest->threshold[at] >= 0) continue;
    const eb_bin_set *set = batch->level_sets + (int64_t)(-1 - forest->threshold[at]);
    for (int k = 0; k < EB_SET_BYTES; k++)
      forest->sets[count * EB_SET_BYTES + k] = (uint8_t)(set->word[k / 4] >> k % 4 * 8);
    forest->threshold[at] = (double)-++count;
  }
  return count;
}

void eb_fit_write_forest(const eb_fit *fit, eb_forest *forest) {
  for (int32_t f = 0; f < forest->features; f++) forest->levels[f] = fit->dataset->features[f].levels;
  for (int32_t k = 0; k < forest->outputs; k++) forest->base[k] = fit->objective.base[k];
  uint8_t *level_ranks = forest->ranks;
  for (int32_t t = 0; t < forest->tables; t++) {
    const eb_level_table *table = &fit->level_tables.table[t];
    forest->table_feature[t] = table->feature;
    memcpy(level_ranks, table->level_ranks, (size_t)forest->levels[table->feature]);
    level_ranks += forest->levels[table->feature];
  }

  int32_t *start = forest->tree_start;
  int64_t sets = 0;
  *start = 0;
  for (const eb_batch *batch = fit->first_batch; batch; batch = batch->next) {
    const int64_t count = EB_MIN((int64_t)batch->rounds * forest->outputs, forest->tree_start + forest->trees - start);
    for (int64_t t = 0; t < count; t++) start[t + 1] = start[t] + (int32_t)batch->spans[t].count;
#pragma omp parallel for num_threads(eb_threads(&fit->device, start[count] - start[0]))
    for (int64_t t = 0; t < count; t++) write_tree(fit, batch, batch->spans[t].first, forest, start[t]);
    if (forest->set_bytes) sets = number_sets(batch, forest, start[0], start[count], sets);
    start += count;
  }
}
