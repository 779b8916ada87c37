#include "predict/binned_forest.h"

#include "data/level_tables.h"
#include "math/binning_ops.h"
#include "predict/predict.h"

// Every table's column is taken as a factor, since a set can stand for a threshold too.
static eb_layout columns_with_tables(eb_device *device, const eb_dataset *dataset, const eb_forest *forest) {
  eb_level_tables tables = {eb_host_alloc(device, forest->tables, sizeof *tables.table), forest->tables};
  if (!tables.table) return dataset->layout;
  uint8_t *level_ranks = forest->ranks;
  for (int32_t t = 0; t < forest->tables; t++) {
    const int32_t feature = forest->table_feature[t];
    if (!dataset->features[feature].codes) eb_fail(&device->status, EB_ERROR_MODEL, "`init` has a damaged table.");
    tables.table[t] =
        (eb_level_table){.feature = feature, .bins = EB_BINS - 1, .is_factor = true, .level_ranks = level_ranks};
    level_ranks += forest->levels[feature];
  }
  return eb_ok(device) ? eb_level_tables_apply(device, &tables, dataset) : dataset->layout;
}

// Each feature's first column, or -1.
static const int32_t *first_columns(eb_device *device, const eb_dataset *dataset) {
  const eb_bins *bins = &dataset->layout.host;
  int32_t *first = eb_host_alloc(device, dataset->feature_count, sizeof *first);
  if (!first) return NULL;
  memset(first, 0xff, (size_t)dataset->feature_count * sizeof *first);
  for (int32_t column = bins->column_count - 1; column >= 0; column--) first[bins->columns[column].feature] = column;
  return first;
}

// The position of `value` among the cuts, or -1.
static int32_t find_cut(const eb_cuts *cuts, double value) {
  const int32_t below = eb_feature_bin(cuts->values, cuts->count, value) - 1;
  return below >= 0 && below < cuts->count && cuts->values[below] == value ? below : -1;
}

// A forest whose codes are a dataset's bins.
typedef struct {
  const eb_dataset *dataset;
  const eb_column *all_columns; // with those of the forest's tables
  const int32_t *first_columns;
  int32_t *places;          // [column]: 0, or its position from 1 among `used`
  eb_column *used;          // the model's column_count
  eb_compiled_forest model; // owns nothing
} binned_forest;

// The reverse of write_rule() in train/fit_forest.c. False if the dataset has no such split.
static bool read_split(binned_forest *b, int32_t node) {
  const eb_forest *forest = &b->model.forest;
  const int32_t input = forest->input[node], table = input - forest->features;
  int32_t column = table < 0 ? b->first_columns[input] : b->dataset->layout.host.column_count + table;
  uint32_t last_left = EB_BINS - 1;
  if (column < 0) return false;
  if (table < 0 && !forest->levels[input] && forest->threshold[node] < INFINITY) {
    const int32_t cut = find_cut(&b->dataset->features[input].cuts, forest->threshold[node]);
    if (cut < 0) return false;
    column += cut / EB_COLUMN_CUTS;
    last_left = (uint32_t)(cut % EB_COLUMN_CUTS + 1);
  }
  if (!b->places[column]) {
    b->used[b->model.column_count] = b->all_columns[column];
    b->places[column] = ++b->model.column_count;
  }
  b->model.steps[node] = eb_split_step(&b->model, node, (uint32_t)(b->places[column] - 1) * EB_TILE + last_left);
  return true;
}

static bool needs_sets(const eb_forest *forest) {
  for (int32_t node = 0; node < forest->tree_start[forest->trees]; node++) {
    if (forest->input[node] >= 0 && eb_splits_by_set(forest, node)) return true;
  }
  return false;
}

static bool compile(eb_device *device, const eb_dataset *dataset, const eb_forest *forest, binned_forest *b) {
  const eb_bins bins = columns_with_tables(device, dataset, forest).host;
  const int32_t nodes = forest->tree_start[forest->trees];
  *b = (binned_forest){dataset, bins.columns, first_columns(device, dataset), .model.forest = *forest};
  b->places = eb_host_alloc(device, bins.column_count, sizeof *b->places);
  b->used = eb_host_alloc(device, EB_MIN(bins.column_count, nodes), sizeof *b->used);
  b->model.steps = eb_host_alloc(device, nodes, sizeof *b->model.steps);
  if (needs_sets(forest)) b->model.sets = eb_host_alloc(device, nodes, sizeof *b->model.sets);
  for (int32_t tree = 0, node = 0; node < nodes && eb_ok(device); node++) {
    tree += node == forest->tree_start[tree + 1];
    if (forest->input[node] < 0) {
      b->model.steps[node] = eb_leaf_step(node - forest->tree_start[tree]);
    } else if (!read_split(b, node)) {
      eb_fail(&device->status, EB_ERROR_MODEL, "`init` has a threshold that is not among its own cuts.");
    }
  }
  return eb_ok(device);
}

static eb_request request_for(eb_device *device, binned_forest *b, const int32_t *row_ids, int32_t rows) {
  return (eb_request){.model = &b->model,
                      .table.rows = rows,
                      .bins = eb_send_new(device, b->used, b->model.column_count, sizeof *b->used),
                      .row_ids = eb_send_new(device, row_ids, rows, sizeof *row_ids),
                      .rounds = b->model.forest.trees / b->model.forest.outputs};
}

void eb_score_binned(eb_device *device, const eb_dataset *dataset, const eb_forest *forest, const int32_t *row_ids,
                     int32_t rows, double *scores) {
  binned_forest binned;
  if (!compile(device, dataset, forest, &binned)) return;
  const eb_request request = request_for(device, &binned, row_ids, rows);
  eb_predict_scores(device, &request, EB_NO_LOSS, scores);
}

void eb_binned_leaves(eb_device *device, const eb_dataset *dataset, const eb_forest *forest, int32_t *leaves) {
  binned_forest binned;
  if (!compile(device, dataset, forest, &binned)) return;
  const eb_request request = request_for(device, &binned, NULL, dataset->rows);
  eb_predict_leaves(device, &request, leaves);
}
