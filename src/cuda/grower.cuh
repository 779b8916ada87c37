// The grower's memory. A round's trees grow without the host, in steps of four kernels:
//
//   plan    a block a tree splits every leaf that may belong in it, and queues the new nodes as tasks
//   route   one pass in row order advances each row's node id, and lists the rows of the tasks
//   build   a block sums a task's rows over one group; if it had all of them, it searches the sums at once
//   search  the sums of tasks that several blocks shared are searched
//
// A *staged* grower does not have all rows at once, because its bins come in pages or other ranks hold the rest. Every
// task is then shared, and the host leads each step: see staged.cu.
#pragma once

#include "cuda/common.cuh"
#include "cuda/tuning.cuh"

namespace eb {

constexpr int WARPS = THREADS / WARP;
constexpr int CELLS = EB_BINS * EB_GROUP; // cell = bin * EB_GROUP + the column's position in its group
constexpr int PLAN_WORDS = 11264, PLAN_WORDS_PER_NODE = 3;
constexpr int NO_SLOT = -1, NO_NODE = -1;
constexpr int BANDS = 8; // the runs of a group's bins that different blocks may search

// 32-bit cells hold this many rows of 16 bits: see math/quantize.h.
constexpr int MAX_NARROW_ROWS = 65535;

// One node's histogram of one group: a plane of counts, then those of g and h, in 32 bits if the node has few enough
// rows and otherwise in 64. Bin 0 is for missing values; the other bins are cumulative.
struct alignas(16) Histogram {
  int32_t words[5 * CELLS];
};

// The columns that a block sums together: a group, or part of one where shared memory is small or sparse groups are
// few.
struct Slice {
  const uint8_t *tile;  // NULL if they are sparse; for paged bins, in the first buffer
  int32_t width, pitch; // the bytes of a row that belong to the slice, and the row's stride
};

// What the search needs of a group's column, in one load.
struct alignas(16) ColumnInfo {
  int32_t column, feature;
  uint32_t first_cell; // among those that ranks exchange for a node
  int16_t bins;        // 0 for an unused position
  uint8_t is_factor, zero_bin;
};

EB_INLINE ColumnInfo column_info_for(const eb_column *columns, int32_t column, uint32_t first_cell) {
  if (column < 0) return {-1, 0, 0, 0, 0, 0};
  const eb_column *own = columns + column;
  return {column, own->feature, first_cell, int16_t(eb_column_bins(own)), own->is_factor, own->zero_bin};
}

// A node whose histogram is built from its rows. Its sibling's, if named, is the parent's minus it. A slot is twice a
// histogram's index in the pool, plus one if it has 64 bits.
struct alignas(16) Task {
  int32_t tree, node, sibling;
  int32_t slot, sibling_slot, parent_slot;
  int32_t begin, rows; // in the list; for the root, in the page
  uint32_t start;      // of a shared task, on the line: see work.cuh
};

// For a node that is not split now, the source is `nowhere` and the rest is zero. Routing reads it as four words.
struct alignas(16) Route {
  const void *source; // the column's bins or, if it is sparse, its eb_column
  uint32_t rule;      // a number's last bin that goes left; for a factor, the node that has the set
  uint16_t left;
  uint8_t flags, pitch; // the bytes from one row's bin to the next's
};
enum RouteFlag { LIST_LEFT = 1, LIST_RIGHT = 2, MISSING_LEFT = 4, FACTOR = 8, SPARSE = 16 };

// The kinds of column that a routing kernel handles. Each handles more than the one before, and is slower.
enum Routing { NUMBERS, DENSE, GENERAL };

// What a block's threads share while they search factors. Sums of any width go in `sums` and `totals`.
struct alignas(16) FactorScratch {
  uint32_t keys[THREADS];
  eb_sums sums[THREADS], totals[WARPS];
  uint64_t best[WARPS];
  int32_t seen[WARPS];
};

struct alignas(8) ListedRow {
  uint32_t row, packed;
};

// Nodes first_new .. nodes - 1 were made in this step, from those in first_split .. first_new - 1.
struct alignas(16) TreeState {
  int32_t first_split, first_new, nodes;
  bool from_root, lists, finished;
  float defer_below; // leaves of a lower priority wait until there are no others
  eb_limits limits;
};

// A task is *whole* if one block sums all of its rows for a group, and *shared* if several do: see work.cuh.
struct Load {
  int32_t large_tasks, small_tasks; // the whole ones, from either end of their array
  int32_t shared_tasks;
  uint32_t whole_rows, line;
};

// One step's work, over all trees.
struct alignas(16) Queue : Load {
  int32_t unfinished_trees, next_work;
};

// What changes from round to round. `tree` counts from first_tree everywhere in the grower.
struct Launch {
  eb_grow_round round;
  int32_t first_tree, trees;
};

// The rows that routing and building work on: all of this process's, unless the bins are paged.
struct Page {
  int32_t first, rows;
  int64_t buffer; // the bytes from the first buffer to the one that holds it
};

// What changes from kernel to kernel.
struct Step {
  int32_t turn; // 0 for the root, then 1 and 0 by turns: which queue and which half of the pool are the step's
  Page page;
  bool only_counts; // routing changes no row, and counts those that it would list
  bool keeps_sums;  // routing does not clear the shared tasks' histograms
  bool ends_loop;   // routing stops the graph's `loop` once all trees are done
  uint64_t loop;
};

// Both queues are empty between trees.
struct Control {
  Launch launch;
  Queue queues[2];
  int32_t unfinished_steps; // those of the launch that left a tree unfinished
};

// A block's place among those that work for its grower in one kernel.
struct BlockRank {
  int index, count;
};

struct Grower {
  eb_grow_job job;
  bool restricted; // a node may not try every position of every column
  bool plain;      // as in eb_limits
  bool staged, distributed;
  bool has_large_factors; // which take a block several turns to search

  int32_t dense_groups, sparse_groups;
  bool ends_narrow;                    // the last of several dense groups is at most half as wide as the others
  int32_t pooled_groups;               // the dense ones, and among ranks the sparse ones too
  int32_t packing_factor, packed_rows; // see Addend; 0 where counts need a plane of their own
  int32_t max_chunk_rows, page_rows;
  int32_t sparse_block_columns; // the columns of a sparse slice
  int32_t block_columns, trees_at_once, build_blocks, route_words;
  int32_t slots;       // histograms that a tree can store in one step
  int32_t max_splits;  // of a tree in one step
  const Slice *groups; // the dense ones first
  ColumnInfo *infos;   // [group][EB_GROUP]
  int32_t *info_of;    // [column]: in `infos`

  const uint8_t *nowhere; // a byte for each row that a block routes at once

  Control *control;
  Task *whole_tasks, *shared_tasks;
  Histogram *pool; // [turn][tree][slot][pooled group]: a histogram is only ever used in the next step
  float *cutoffs;  // [output]: the least gain that its last tree kept; NULL if none is deferred

  TreeState *states;
  eb_node *nodes;     // [tree][node_capacity], and likewise:
  Route *routes;      //
  int32_t *slot_of;   //
  uint64_t *sets;     // with set_words each
  uint32_t *planning; // with PLAN_WORDS_PER_NODE each, where shared memory is too small
  uint64_t *best;     // [tree][max_leaves], by id - first_new, and likewise:
  eb_split *splits;   // with splits_per_node() each
  int32_t *cursors;   //
  int32_t *counts;    // zero between pages; only if staged
  Task *planned;      // where shared memory is too small
  ListedRow *list;    // [trees][page_rows]

  FactorScratch *factor_scratch; // [block] of the build kernel, whose histograms leave it no shared memory

  const int64_t *entry_starts; // [sparse group]: where its entries go in `entries`
  ListedRow *entries;          // a group's stored entries, by node; `row` holds the cell
  int32_t *entry_ends;         // [block][max_leaves]
  Histogram *spill;            // [block]; NULL unless a sparse column can overflow a 32-bit cell

  int64_t *exchange;    // [task][cell][words]: the sums that ranks add up
  int64_t column_cells; // the bins of all columns
};

// A dense group has one for each band.
EB_INLINE int64_t splits_per_node(const Grower &g) { return int64_t{g.dense_groups} * BANDS + g.sparse_groups; }
EB_INLINE int planes_of(const Grower &g) { return g.job.precision.unit_hessian ? 2 : 3; }

using Kernel = void (*)(Grower, Step);

struct Kernels {
  int block_columns;
  void (*start_tree)(Grower, Launch);
  Kernel build_dense[2]; // [root]
  Kernel build_sparse, search, plan;
  Kernel route[2];      // [it is staged, or any columns are sparse]
  Kernel share_page[2]; // [root]
  Kernel exchange[2];   // [back]
};
Kernels full_group_kernels(bool factors);
Kernels half_group_kernels(bool factors);

} // namespace eb
