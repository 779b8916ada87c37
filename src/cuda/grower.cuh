// The grower's memory. A round's trees grow without the host, in steps of four kernels:
//
//   plan    a block a tree splits every leaf that may belong in it, and queues the new nodes as tasks
//   route   one pass in row order advances each row's node id, and lists the rows of the tasks
//   build   a block sums a task's rows over one group; if it had all of them, it searches the sums at once
//   search  the sums of tasks that several blocks shared are searched
#pragma once

#include "cuda/common.cuh"
#include "cuda/tuning.cuh"

// Graphs can loop from CUDA 12.4 on.
#define EB_GRAPHS_LOOP (CUDART_VERSION >= 12040)

namespace eb {

constexpr int WARPS = THREADS / WARP;
constexpr int CELLS = EB_BINS * EB_GROUP; // cell = bin * EB_GROUP + the column's place in its group
constexpr int PLAN_WORDS = 11264, PLAN_WORDS_A_NODE = 3;
constexpr int NO_SLOT = -1, NO_NODE = -1;

// A block's 32-bit cells hold this many rows of 16 bits: see math/quantize.h.
constexpr int MOST_CHUNK_ROWS = 65535;

// One node's sums over one group. Bin 0 holds its own rows; every other bin holds all value bins up to it.
struct alignas(16) Histogram {
  int64_t g[CELLS], h[CELLS];
  int32_t n[CELLS];
};

// The columns that a block sums together: a group or, where shared memory is too small for that, half of one.
struct Slice {
  const uint8_t *tile;  // NULL if they are sparse
  int32_t width, pitch; // the bytes of a row that are theirs, and that lead to the next row
};

// What the search needs of a group's column, in one load.
struct alignas(16) Place {
  int32_t column, feature;
  int32_t bins; // 0 for an unused place
  int16_t is_factor, zero_bin;
};

// A node to sum from its rows. Its sibling, if named, is its parent minus it. Slots are of histograms in the pool.
struct alignas(16) Task {
  int32_t tree, node, sibling;
  int32_t slot, sibling_slot, parent_slot;
  int32_t begin, rows; // in the tree's list; for the root, of the dataset
};

struct alignas(16) Part {
  int32_t shared_task, index, count;
};

struct alignas(16) Route {
  const void *source; // the column's bins or, if it is sparse, its eb_column; NULL if the node is not split now
  uint32_t rule;
  uint16_t left;
  uint16_t flags;
};
enum RouteFlag { LIST_LEFT = 1, LIST_RIGHT = 2, MISSING_LEFT = 4, FACTOR = 8, SPARSE = 16 };

struct alignas(8) ListedRow {
  uint32_t row, packed;
};

// Nodes first_new .. nodes - 1 were made in this step, from those in first_split .. first_new - 1.
struct alignas(16) TreeState {
  int32_t first_split, first_new, nodes, listed;
  bool finished;
  eb_limits limits;
};

// One step's work, over all trees. A task has either one block for each group, or its rows in several parts.
struct alignas(16) Queue {
  int32_t whole_tasks, shared_tasks, parts, unfinished_trees;
  int32_t next_work;
};

// What changes from launch to launch. `tree` counts from first_tree everywhere in the grower.
struct Launch {
  eb_grow_round round;
  int32_t first_tree, trees;
};

// No kernel changes a field that its own blocks read, so the step and the tasks to search each have a second copy.
struct Control {
  Launch launch;
  Queue queue;
  int32_t step, built_step, built_shared_tasks;
};

struct Grower {
  eb_grow_job job;
  bool restricted; // a node may not try every position of every column
  bool plain;      // as in eb_limits

  int32_t dense_groups, sparse_groups;
  bool packs_counts; // see Addend
  int32_t most_chunk_rows;
  int32_t min_chunk, keep_rows;
  int32_t places_a_block, trees_at_once, build_blocks, route_words;
  int32_t slots;           // histograms that a tree can store in one step
  const Slice *groups;     // the dense ones first
  const Place *places;     // [group][EB_GROUP]
  const int32_t *group_of; // [column]

  Control *control;
  Task *whole_tasks, *shared_tasks;
  Part *parts;
  Histogram *pool; // [step % 2][tree][slot][dense group]: a histogram is only ever used in the next step

  TreeState *states;
  eb_node *nodes;     // [tree][node_capacity], and likewise:
  Route *routes;      //
  int32_t *slot_of;   //
  uint64_t *sets;     // with set_words each
  uint32_t *planning; // with PLAN_WORDS_A_NODE each, where shared memory is too small
  uint64_t *best;     // [tree][max_leaves], by id - first_new, and likewise:
  eb_split *splits;   // with one for each group
  int32_t *cursors;   //
  Task *planned;      //
  ListedRow *list;    // [tree][rows]

  const int64_t *entry_starts; // [sparse group]: where its entries go in `entries`
  ListedRow *entries;          // a group's stored entries, by node; `row` holds the cell
  int32_t *entry_ends;         // [block][max_leaves]
  Histogram *spill;            // [block]; NULL unless a sparse column can overflow a 32-bit cell
};

struct Kernels {
  int places;
  void (*plant)(Grower, Launch);
  void (*build_dense[2])(Grower); // [root]
  void (*build_sparse)(Grower);
  void (*search)(Grower);
  void (*plan)(Grower);
  void (*route[2])(Grower, bool, uint64_t); // [any sparse groups]
};
Kernels full_group_kernels();
Kernels half_group_kernels();

// Fills in the rest of a grower that has its job, places_a_block and build_blocks.
void prepare_grower(eb_device *device, Grower &g, const eb_bins &host_bins);

} // namespace eb
