// The CPU's tree grower. A step splits a batch of leaves: it moves their rows (rows.c), then sums and searches their
// children, for dense columns (dense.c) and for sparse ones (sparse.c). grower.c chooses the batches.
#pragma once

#include "cpu/cpu.h"

enum {
  EB_BLOCK = 2048, // rows that are summed at a time, and stay in the second-level cache meanwhile
  EB_AHEAD = 64,   // rows between a prefetch and its use
  EB_BATCH = 128   // the most leaves that a step splits
};

typedef struct {
  int32_t row;
  uint32_t packed;
} eb_entry;

typedef struct {
  int32_t begin, end;
} eb_range;

// The ranges of the row list that hold one node's rows of one shard.
typedef struct {
  eb_range drawn, left_out;
} eb_stretch;

// Two siblings to search; `small` has no more rows than `large`. The root is a `small` with no parent or sibling.
typedef struct {
  int32_t parent, small, large;
} eb_family;

// bundles.c: runs of dense columns that are summed as one. All zero where there are none.
typedef struct {
  eb_bins bins;         // a column for each, whose bin 0 stands for all their zero bins; only the tiles hold bins
  const uint32_t *keys; // [bundle][bin]: column << 8 | bin
  const bool *bundled;  // [column]
} eb_bundles;
eb_bundles eb_find_bundles(eb_device *device, const eb_bins *bins);

// One tree while it grows, and the threads that work on it.
typedef struct {
  const eb_grow_job *job;
  const eb_bundles *bundles;
  eb_device *device;
  int threads;
  int batch; // the most leaves that a step splits; the same on all ranks
  eb_isa isa;

  int32_t index; // of the tree in its round
  uint32_t feature_key;
  eb_limits limits;
  int32_t node_count, node_capacity;
  eb_node *nodes;
  uint64_t *sets; // [node][set_words]
  bool *moved;    // [node]: its children have stretches of their own

  int32_t shards;
  eb_entry *list, *spare;
  eb_stretch *stretches; // [shard][node]
} eb_tree;

static inline int eb_tree_threads(const eb_tree *tree, int64_t work) {
  return tree->threads > 1 && eb_cpu_worth_threads(work) ? tree->threads : 1;
}

static inline bool eb_needs_search(const eb_tree *tree, int32_t id) {
  return id >= 0 && eb_worth_searching(&tree->job->params, tree->nodes[id].sums.n, tree->nodes[id].depth);
}

static inline bool eb_children_need_search(const eb_tree *tree, int32_t id) {
  return eb_worth_searching(&tree->job->params, tree->nodes[id].sums.n, tree->nodes[id].depth + 1);
}

static inline uint32_t eb_column_position(const eb_tree *tree, int32_t column) {
  return eb_draw_position(&tree->job->params, tree->feature_key, tree->job->bins.columns[column].feature);
}

// Whether the tree drew the column's feature, and whether one of its nodes may split on it.
static inline bool eb_tree_may_use(const eb_tree *tree, int32_t column) {
  return eb_column_position(tree, column) < (uint32_t)tree->job->params.tree_features;
}
static inline bool eb_node_may_use(const eb_tree *tree, int32_t id, int32_t column) {
  const eb_tree_params *params = &tree->job->params;
  return eb_may_use(params, tree->feature_key, tree->nodes[id].path, tree->sets + (int64_t)id * params->set_words,
                    tree->job->bins.columns[column].feature);
}

static inline eb_search eb_node_search(const eb_tree *tree, int32_t id) {
  return eb_search_for(&tree->limits, tree->nodes[id].sums, tree->nodes[id].low, tree->nodes[id].high);
}

static inline float eb_direction(const eb_tree *tree, int32_t column) {
  const int8_t *monotone = tree->job->params.monotone;
  return monotone ? (float)monotone[tree->job->bins.columns[column].feature] : 0;
}

// rows.c
typedef struct {
  const eb_tree *tree;
  int32_t node, skip, wanted; // reads `wanted` of the node's drawn rows, after the first `skip`
  int32_t shard;              // 0 at first
} eb_row_reader;
// Fills `block` with up to EB_BLOCK rows, and EB_AHEAD more that are safe to prefetch. Returns 0 at the end.
int32_t eb_read_rows(eb_row_reader *reader, eb_entry *block);
// The node's drawn rows on this rank. Its `sums` are those of all ranks.
int32_t eb_own_rows(const eb_tree *tree, int32_t id);
void eb_open_rows(eb_device *device, eb_tree *tree, int64_t workspace); // of which there are at most job->trees
void eb_list_rows(eb_tree *tree);
void eb_move_rows(eb_tree *tree, const eb_family *families, int count);
// Writes to job->node_of the position that each row's node has in `leaves`.
void eb_label_rows(const eb_tree *tree, const int32_t *leaves);

// search.c
typedef struct {
  int64_t g, h;
  int32_t n;
  uint32_t key; // column << 8 | bin
} eb_bin_sums;
EB_INLINE eb_sums eb_sums_of_bin(const eb_bin_sums *bin) { return eb_sums_of(bin->g, bin->h, bin->n); }

// The first of these ascending bins whose key is at least `key`, which is seldom far.
EB_INLINE const eb_bin_sums *eb_first_bin_from(const eb_bin_sums *bin, const eb_bin_sums *end, uint32_t key) {
  enum { LEAP = 8 };
  while (end - bin > LEAP && bin[LEAP].key <= key) bin += LEAP;
  while (bin < end && bin->key < key) bin++;
  return bin;
}

// Replaces `best` if a numeric column has a better split. `bins` are those that have rows in the node, ascending.
void eb_search_column(const eb_tree *tree, int32_t id, const eb_search *search, const eb_bin_sums *bins, int count,
                      eb_split *best);

// sparse_search.c. A list is ascending, has no zero bins, and may have empty ones. To be searched, it must have only
// columns that the tree drew. `above_zero` promises that no bin is below zero, or for missing values.
eb_split eb_search_list(const eb_tree *tree, int32_t id, const eb_bin_sums *list, int64_t count, bool above_zero);
// Drops the bins that neither the node nor its descendants can use, and returns how many are left.
int64_t eb_prune_list(const eb_tree *tree, int32_t id, eb_bin_sums *list, int64_t count);

// dense.c and sparse.c. A search improves on the `split` of the nodes that need one.
typedef struct eb_dense eb_dense;
eb_dense *eb_dense_open(eb_device *device, const eb_tree *tree);
void eb_dense_begin(eb_dense *dense);
void eb_dense_search(eb_dense *dense, const eb_family *families, int count);
void eb_dense_forget(eb_dense *dense, int32_t id); // the node will not be split

typedef struct eb_sparse eb_sparse;
eb_sparse *eb_sparse_open(eb_device *device, const eb_tree *tree);
void eb_sparse_search(eb_sparse *sparse, const eb_family *families, int count);
void eb_sparse_forget(eb_sparse *sparse, int32_t id);
void eb_sparse_end(eb_sparse *sparse);
