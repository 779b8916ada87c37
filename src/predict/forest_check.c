// Checks a forest that may come from a file or an edited list, so that nothing after this has to.
#include "predict/compiled_forest.h"

enum { MAX_TREE_NODES = 1 << 29 }; // a step keeps a child's index in 29 bits

static bool damaged(eb_status *status, const char *problem) {
  return eb_fail(status, EB_ERROR_MODEL, "The model is damaged: %s.", problem);
}

static const char *split_problem(const eb_forest *forest, int64_t node) {
  const int32_t input = forest->input[node];
  const double threshold = forest->threshold[node];
  if (input >= (int64_t)forest->features + forest->tables) return "splits on an input that the model lacks";
  if (isnan(threshold)) return "has no threshold";
  if (input >= forest->features && threshold < 0) {
    return threshold == floor(threshold) && -threshold * EB_SET_BYTES <= (double)forest->set_bytes
               ? NULL
               : "names a set that the model lacks";
  }
  if (input >= forest->features) return threshold >= !forest->missing_left[node] ? NULL : "sends no level left";
  if (!forest->levels[input]) return NULL;
  const bool is_set = threshold >= 0 && threshold <= UINT32_MAX && threshold == (uint32_t)threshold;
  return is_set && forest->levels[input] <= EB_DIRECT_LEVELS ? NULL : "has no valid set of levels";
}

static const char *node_problem(const eb_forest *forest, int64_t node) {
  if (!isfinite(forest->value[node])) return "has a value that is not finite";
  if (isnan(forest->gain[node]) || isnan(forest->cover[node])) return "has no gain or no cover";
  if (forest->rows[node] < 0) return "has a missing or negative count of rows";
  if (forest->missing_left[node] > 1) return "has no side for missing values";
  if (forest->input[node] >= 0) return split_problem(forest, node);
  return forest->input[node] == -1 && forest->left[node] == 0 ? NULL : "is neither a leaf nor a split";
}

// Breadth first, each split's children are the next two nodes that have no parent yet. That rules out cycles, shared
// children and orphans.
static bool check_tree(const eb_forest *forest, int32_t tree, eb_status *status) {
  const int64_t first = forest->tree_start[tree], count = forest->tree_start[tree + 1] - first;
  int64_t reached = 1;
  for (int64_t i = 0; i < count; i++) {
    const char *problem = i < reached ? node_problem(forest, first + i) : "has no parent";
    if (!problem && forest->input[first + i] >= 0) {
      if (forest->left[first + i] != reached || reached + 2 > count) problem = "has its children out of place";
      reached += 2;
    }
    if (problem) {
      return eb_fail(status, EB_ERROR_MODEL, "The model is damaged: node %d of tree %d %s.", (int)i + 1, tree + 1,
                     problem);
    }
  }
  return true;
}

static bool check_inputs(const eb_forest *forest, int64_t level_ranks, eb_status *status) {
  for (int32_t f = 0; f < forest->features; f++) {
    if (forest->levels[f] < 0) return damaged(status, "a count of levels is missing or negative");
  }
  for (int32_t t = 0; t < forest->tables; t++) {
    const int32_t feature = forest->table_feature[t];
    if (feature < 0 || feature >= forest->features || !forest->levels[feature]) {
      return damaged(status, "a table of ranks belongs to no factor");
    }
    level_ranks -= forest->levels[feature];
  }
  if (forest->set_bytes % EB_SET_BYTES) return damaged(status, "a set of ranks is cut short");
  return level_ranks == 0 || damaged(status, "its ranks do not fit its factors' levels");
}

bool eb_forest_check(const eb_forest *forest, int64_t nodes, int64_t level_ranks, eb_status *status) {
  if (forest->features < 1 || forest->outputs < 1) return damaged(status, "it has no features or no outputs");
  if (forest->trees < 0 || forest->trees % forest->outputs) return damaged(status, "a round lacks some of its trees");
  for (int32_t k = 0; k < forest->outputs; k++) {
    if (!isfinite(forest->base[k])) return damaged(status, "a base score is not finite");
  }
  bool in_order = forest->tree_start[0] == 0 && forest->tree_start[forest->trees] == nodes;
  for (int32_t t = 0; t < forest->trees; t++) {
    const int64_t count = (int64_t)forest->tree_start[t + 1] - forest->tree_start[t];
    in_order &= count >= 1 && count <= MAX_TREE_NODES;
  }
  if (!in_order) return damaged(status, "its trees' starts do not fit its nodes");
  if (!check_inputs(forest, level_ranks, status)) return false;
  for (int32_t t = 0; t < forest->trees; t++) {
    if (!check_tree(forest, t, status)) return false;
  }
  return true;
}
