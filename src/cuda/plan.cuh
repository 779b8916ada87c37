// The plan phase: one block takes one tree a step further.
//
// It splits every leaf that is wanted so far, so a tree takes as many steps as it is deep. A later find can push a
// split node out, and it is then dropped when the tree is written.
#pragma once

#include "cuda/schedule.cuh"
#include "cuda/select.cuh"

namespace eb {

struct Planner {
  const Grower &g;
  const int tree;
  TreeState &state;
  eb_node *nodes;

  // The block's running totals for this step.
  struct Totals {
    int nodes, first_split, tasks, listed;
    int open, first_open;
  };

  __device__ Planner(const Grower &g, int tree)
      : g(g), tree(tree), state(g.states[tree]), nodes(g.nodes + by_node(g, tree)) {}

  __device__ uint64_t *sets(int id) const { return g.sets + (by_node(g, tree) + id) * g.job.rules.set_words; }
  __device__ int asks_for_slot(const eb_node &node) const { return worth_keeping(g, node) ? 0 : NO_SLOT; }

  __device__ void plant() {
    const eb_rules &rules = g.job.rules;
    const eb_node root = eb_root(&g.job, &launch.round, launch.first_tree + tree);
    const bool searched = eb_worth_searching(&rules, root.sums.n, 0);
    if (thread_id() == 0) {
      nodes[0] = root;
      state = {
          0,     0,
          1,     0,
          false, eb_limits_for(&rules, eb_scales_for(g.job.precision, launch.round.peaks + launch.first_tree + tree))};
      g.best[by_new_node(g, tree)] = 0;
      g.slot_of[by_node(g, tree)] = NO_SLOT;
      g.planned[by_new_node(g, tree)] = {tree, 0, NO_NODE, asks_for_slot(root), NO_SLOT, NO_SLOT, 0, g.job.bins.rows};
    }
    for (int word = thread_id(); word < rules.set_words; word += THREADS) sets(0)[word] = ~uint64_t{0};
    schedule_tasks(g, tree, searched, g.job.bins.rows);
  }

  // Gives the last step's nodes the splits that were found for them, and marks each node with its priority.
  __device__ void collect_splits(int first_new, int count, uint32_t *marks) {
    for (int id = thread_id(); id < count; id += THREADS) {
      const int64_t at = by_new_node(g, tree) + id - first_new;
      if (const uint64_t key = id >= first_new ? g.best[at] : 0) {
        eb_set_split(nodes, id, g.splits[at * g.job.bins.group_count + g.group_of[eb_key_column(key)]]);
      }
      marks[id] = eb_float_bits(nodes[id].priority);
    }
    __syncthreads();
  }

  // Returns NO_NODE if all wanted leaves can be split. Where that might leave too few ids to finish the tree, it
  // returns the first of them, which is sure to stay.
  __device__ int ration_ids(const uint32_t *marks, int count, Totals &totals) {
    const int leaves = g.job.rules.max_leaves, room = g.job.node_capacity - (2 * leaves - 1) - count;
    if (room >= leaves) return NO_NODE;
    for (int id = thread_id(); id < count; id += THREADS) {
      if (!marks[id] || nodes[id].left) continue;
      atomicAdd(&totals.open, 1);
      int seen = NO_NODE, expected;
      do {
        expected = seen;
        seen = atomicCAS(&totals.first_open, expected, id);
      } while (seen != expected && eb_node_precedes(nodes, id, seen));
    }
    __syncthreads();
    return 2 * totals.open <= room || totals.open == 1 ? NO_NODE : totals.first_open;
  }

  __device__ Route split(int id, int parent_slot, int first_new, Totals &totals) {
    const eb_node node = nodes[id];
    const eb_column *column = g.job.bins.columns + eb_key_column(node.split.key);
    const int left = atomicAdd(&totals.nodes, 2), words = g.job.rules.set_words;
    Route route{
        column->rows ? static_cast<const void *>(column) : column->bins, node.split.rule, uint16_t(left),
        uint16_t(node.split.missing_left * MISSING_LEFT | column->is_factor * FACTOR | (column->rows ? SPARSE : 0))};
    nodes[id].left = left;
    atomicMin(&totals.first_split, id);

    int rows[2], slot[2];
    bool searched[2];
#pragma unroll
    for (int side = 0; side < 2; side++) {
      const eb_node child = eb_child(&g.job, state.limits.scales, &node, id, side);
      nodes[left + side] = child;
      rows[side] = child.sums.n;
      slot[side] = asks_for_slot(child);
      searched[side] = eb_worth_searching(&g.job.rules, child.sums.n, child.depth);
      g.best[by_new_node(g, tree) + left + side - first_new] = 0;
      g.slot_of[by_node(g, tree) + left + side] = NO_SLOT;
      for (int word = 0; word < words; word++) {
        sets(left + side)[word] = sets(id)[word] & g.job.rules.feature_sets[int64_t{column->feature} * words + word];
      }
    }
    const bool subtracts = parent_slot != NO_SLOT && (searched[0] || searched[1]);
#pragma unroll
    for (int side = 0; side < 2; side++) {
      if (subtracts ? side != (rows[1] < rows[0]) : !searched[side]) continue;
      const int begin = atomicAdd(&totals.listed, rows[side]);
      g.cursors[by_new_node(g, tree) + left + side - first_new] = begin;
      g.planned[by_new_node(g, tree) + atomicAdd(&totals.tasks, 1)] = {tree,
                                                                       left + side,
                                                                       subtracts ? left + !side : NO_NODE,
                                                                       slot[side],
                                                                       subtracts ? slot[!side] : NO_SLOT,
                                                                       parent_slot,
                                                                       begin,
                                                                       rows[side]};
      if (g.dense_groups) route.flags |= LIST_LEFT << side;
    }
    return route;
  }

  // Writes out the wanted nodes and their children. Nodes from `marked` on are new leaves.
  __device__ void write_tree(uint32_t *marks, int marked, int count) {
    __shared__ PlanScan::TempStorage storage;
    __shared__ int64_t first;
    int used = 1;
    for (int base = 0; base < marked; base += THREADS) {
      const int id = base + thread_id(), children = id < marked && marks[id] ? 2 : 0;
      int before, all;
      PlanScan(storage).ExclusiveSum(children, before, all);
      if (children) marks[id] = used + before; // now the place of its left child
      used += all;
      __syncthreads();
    }
    if (thread_id() == 0) {
      first = eb_atomic_add(g.job.nodes_used, used);
      launch.round.spans[launch.first_tree + tree] = {first, used};
    }
    __syncthreads();
    const auto place = [&](int id) {
      return id ? int(marks[nodes[id].parent]) + id - nodes[nodes[id].parent].left : 0;
    };
    for (int id = thread_id(); id < count; id += THREADS) {
      int kept = id;
      while (kept && !marks[nodes[kept].parent]) kept = nodes[kept].parent;
      const int at = place(kept);
      g.job.leaf_of[by_node(g, launch.first_tree + tree) + id] = uint16_t(at);
      if (kept != id) continue;
      g.job.nodes[first + at] = eb_finish_node(&g.job.rules, state.limits.scales, nodes + id,
                                               id ? place(nodes[id].parent) : -1, id < marked ? marks[id] : 0);
    }
  }

  __device__ void advance() {
    __shared__ Totals totals;
    const int first_new = state.first_new, count = state.nodes;
    const bool finished = state.finished;
    if (thread_id() == 0) totals = {count, count, 0, 0, 0, NO_NODE};
    if (finished) {
      __syncthreads();
      if (thread_id() == 0) state.first_new = count;
      return;
    }
    uint32_t *marks = PLAN_WORDS_A_NODE * count <= PLAN_WORDS ? reinterpret_cast<uint32_t *>(shared_words)
                                                              : g.planning + PLAN_WORDS_A_NODE * by_node(g, tree);
    collect_splits(first_new, count, marks);
    mark_wanted(nodes, marks, count, g.job.rules.max_leaves - 1);
    const int only = ration_ids(marks, count, totals);
    for (int id = thread_id(); id < count; id += THREADS) {
      const bool splits = marks[id] && !nodes[id].left && (only == NO_NODE || id == only);
      const int slot = id >= first_new ? g.slot_of[by_node(g, tree) + id] : NO_SLOT;
      g.routes[by_node(g, tree) + id] = splits ? split(id, slot, count, totals) : Route{};
    }
    __syncthreads();
    const bool last = totals.tasks == 0 && only == NO_NODE;
    if (thread_id() == 0) {
      g.routes[by_node(g, tree) + count] = {};
      state.first_split = totals.first_split;
      state.first_new = count;
      state.nodes = totals.nodes;
      state.listed = totals.listed;
      state.finished = last;
      if (!last) atomicAdd(&g.control->queue.unfinished_trees, 1);
    }
    if (last) {
      write_tree(marks, count, totals.nodes);
    } else {
      schedule_tasks(g, tree, totals.tasks, totals.listed);
    }
  }
};

} // namespace eb
