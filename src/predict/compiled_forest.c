// Turns a forest's thresholds into tests of one-byte codes.
#include "predict/compiled_forest.h"

#include "math/random.h"

#include <stdlib.h>

// One distinct threshold of a number, or one factor or table that is in use.
typedef struct {
  double threshold;
  int32_t input;
  uint32_t test; // as in eb_step, before missing values are considered; 0 in a free slot
} rule;

// Open addressing, at most a quarter full.
typedef struct {
  rule *slots;
  int64_t capacity, count;
} rule_set;

typedef struct {
  rule *slot;
  int32_t feature;
} sorted_rule;

static bool is_number(const eb_forest *forest, int32_t input) {
  return input < forest->features && !forest->levels[input];
}

// The rule's slot, or the free one where it belongs.
static rule *find_rule(const rule_set *set, int32_t input, double threshold) {
  const uint64_t bits = eb_double_bits(threshold);
  uint64_t at = eb_mix((uint32_t)(bits >> 32) + 0x9e3779b9U * ((uint32_t)bits + (uint32_t)input));
  for (;; at++) {
    rule *slot = &set->slots[at & (uint64_t)(set->capacity - 1)];
    if (!slot->test || (slot->input == input && slot->threshold == threshold)) return slot;
  }
}

// Adding zero makes one threshold of 0 and -0.
static double rule_threshold(const eb_forest *forest, int64_t node) {
  return is_number(forest, forest->input[node]) ? forest->threshold[node] + 0.0 : 0;
}

static rule *node_rule(const eb_forest *forest, const rule_set *set, int64_t node) {
  return find_rule(set, forest->input[node], rule_threshold(forest, node));
}

static bool grow_set(eb_device *host, rule_set *set) {
  rule_set larger = {.capacity = EB_MAX(set->capacity * 2, 1024), .count = set->count};
  larger.slots = eb_host_alloc(host, larger.capacity, sizeof(rule));
  if (!larger.slots) return false;
  for (const rule *slot = set->slots; slot && slot < set->slots + set->capacity; slot++) {
    if (slot->test) *find_rule(&larger, slot->input, slot->threshold) = *slot;
  }
  eb_release(host, set->slots);
  *set = larger;
  return true;
}

static bool add_rule(eb_compiled_forest *model, rule_set *set, int64_t node) {
  rule *slot = node_rule(&model->forest, set, node);
  if (slot->test) return true;
  *slot = (rule){rule_threshold(&model->forest, node), model->forest.input[node], UINT32_MAX};
  return ++set->count * 4 <= set->capacity || grow_set(&model->host, set);
}

// Most nodes repeat an earlier rule. All threads look a block of nodes up, and one adds the few that are new.
static bool collect_rules(const eb_device *device, eb_compiled_forest *model, rule_set *set) {
  enum { BLOCK = 1 << 15 };
  const eb_forest *forest = &model->forest;
  const int64_t nodes = forest->tree_start[forest->trees];
  if (!grow_set(&model->host, set)) return false;
  for (int64_t first = 0; first < nodes; first += BLOCK) {
    const int64_t count = EB_MIN(nodes - first, BLOCK);
    bool is_new[BLOCK];
#pragma omp parallel for num_threads(eb_threads(device, nodes))
    for (int64_t i = 0; i < count; i++) {
      is_new[i] = forest->input[first + i] >= 0 && !node_rule(forest, set, first + i)->test;
    }
    for (int64_t i = 0; i < count; i++) {
      if (is_new[i] && !add_rule(model, set, first + i)) return false;
    }
  }
  return true;
}

static int compare_rules(const void *first, const void *second) {
  const sorted_rule *a = first, *b = second;
  if (a->feature != b->feature) return a->feature < b->feature ? -1 : 1;
  if (a->slot->input != b->slot->input) return a->slot->input < b->slot->input ? -1 : 1;
  return (a->slot->threshold > b->slot->threshold) - (a->slot->threshold < b->slot->threshold);
}

static sorted_rule *sort_rules(eb_compiled_forest *model, const rule_set *set) {
  const eb_forest *forest = &model->forest;
  sorted_rule *sorted = eb_host_alloc(&model->host, set->count, sizeof *sorted), *next = sorted;
  if (!sorted) return NULL;
  for (rule *slot = set->slots; slot < set->slots + set->capacity; slot++) {
    if (!slot->test) continue;
    const int32_t table = slot->input - forest->features;
    *next++ = (sorted_rule){slot, table < 0 ? slot->input : forest->table_feature[table]};
  }
  qsort(sorted, (size_t)set->count, sizeof *sorted, compare_rules);
  return sorted;
}

// How many of the `count` rules from here on share a column.
static int32_t column_rules(const sorted_rule *sorted, int64_t count) {
  int32_t taken = 1;
  while (taken < EB_MIN(count, EB_COLUMN_CUTS) && sorted[taken].slot->input == sorted->slot->input) taken++;
  return taken;
}

static void add_column(eb_compiled_forest *model, const sorted_rule *sorted, int32_t count,
                       const int64_t *table_start) {
  const eb_forest *forest = &model->forest;
  const int32_t input = sorted->slot->input;
  if (!model->players || model->player_feature[model->players - 1] != sorted->feature) {
    model->player_feature[model->players++] = sorted->feature;
  }
  eb_code_column *column = &model->columns[model->column_count];
  *column = (eb_code_column){.feature = sorted->feature, .player = model->players - 1};
  double cuts[EB_COLUMN_CUTS];
  for (int32_t k = 0; k < count; k++) {
    cuts[k] = sorted[k].slot->threshold;
    sorted[k].slot->test = (uint32_t)model->column_count * EB_TILE + (uint32_t)k + 1;
  }
  model->column_count++;
  if (input >= forest->features) {
    column->level_ranks = forest->ranks + table_start[input - forest->features];
  } else if (is_number(forest, input)) {
    eb_set_cuts(&model->host, column, cuts, count);
  }
  if (!model->sets && !is_number(forest, input) && (input < forest->features || forest->set_bytes)) {
    model->sets = eb_host_alloc(&model->host, forest->tree_start[forest->trees], sizeof *model->sets);
  }
}

static bool make_columns(eb_compiled_forest *model, const rule_set *set) {
  const eb_forest *forest = &model->forest;
  const sorted_rule *sorted = sort_rules(model, set);
  if (!sorted) return false;
  int64_t columns = 0;
  for (int64_t at = 0; at < set->count; at += column_rules(sorted + at, set->count - at)) columns++;
  if (columns > EB_MAX_COLUMNS) return eb_fail(&model->host.status, EB_ERROR_MODEL, "The model has too many inputs.");
  model->columns = eb_host_alloc(&model->host, columns, sizeof *model->columns);
  model->player_feature = eb_host_alloc(&model->host, columns, sizeof *model->player_feature);
  int64_t *table_start = eb_host_alloc(&model->host, forest->tables, sizeof *table_start);
  if (!eb_ok(&model->host)) return false;
  for (int32_t t = 1; t < forest->tables; t++) {
    table_start[t] = table_start[t - 1] + forest->levels[forest->table_feature[t - 1]];
  }
  for (int64_t at = 0; at < set->count;) {
    const int32_t count = column_rules(sorted + at, set->count - at);
    add_column(model, sorted + at, count, table_start);
    at += count;
  }
  EB_RELEASE(&model->host, table_start, sorted);
  return eb_ok(&model->host);
}

eb_step eb_split_step(eb_compiled_forest *model, int64_t node, uint32_t test) {
  const eb_forest *forest = &model->forest;
  const int32_t input = forest->input[node];
  const uint32_t missing_right = forest->missing_left[node] ? 0 : EB_STEP_MISSING_RIGHT;
  eb_step step = {test, (uint32_t)forest->left[node] << EB_STEP_FLAG_BITS | missing_right};
  if (eb_splits_by_set(forest, node)) {
    step.test = eb_step_offset(step) + (input < forest->features ? (uint32_t)forest->levels[input] : UINT8_MAX);
    step.link |= EB_STEP_FACTOR;
    model->sets[node] = eb_left_codes(forest, node);
    return step;
  }
  if (input >= forest->features)
    step.test = eb_step_offset(step) + (uint32_t)EB_MIN(forest->threshold[node], UINT8_MAX);
  step.test -= missing_right;
  return step;
}

static void write_steps(eb_compiled_forest *model, const rule_set *set, int32_t tree) {
  const int32_t root = model->forest.tree_start[tree];
  for (int32_t node = root; node < model->forest.tree_start[tree + 1]; node++) {
    model->steps[node] = model->forest.input[node] < 0
                             ? eb_leaf_step(node - root)
                             : eb_split_step(model, node, node_rule(&model->forest, set, node)->test);
  }
}

bool eb_compile_forest(eb_device *device, eb_compiled_forest *model) {
  if (model->steps) return true;
  const int64_t nodes = model->forest.tree_start[model->forest.trees];
  eb_host_open(&model->host, 0, NULL);
  model->steps = eb_alloc(&model->host, nodes, sizeof *model->steps);
  rule_set set = {0};
  if (collect_rules(device, model, &set) && make_columns(model, &set)) {
#pragma omp parallel for num_threads(eb_threads(device, nodes))
    for (int32_t tree = 0; tree < model->forest.trees; tree++) write_steps(model, &set, tree);
  }
  eb_release(&model->host, set.slots);
  return eb_compiled_forest_settle(device, model);
}

bool eb_compiled_forest_settle(eb_device *device, eb_compiled_forest *model) {
  if (eb_ok(&model->host)) return true;
  eb_fail(&device->status, model->host.status.code, "%s", model->host.status.message);
  eb_compiled_forest_free(model);
  return false;
}

void eb_compiled_forest_free(eb_compiled_forest *model) {
  eb_device_close(&model->host);
  *model = (eb_compiled_forest){.forest = model->forest, .readers = model->readers};
}
