// The build and search phases, for dense groups.
#pragma once

#include "cuda/search.cuh"
#include "cuda/work.cuh"

namespace eb {

// A node that one block summed is searched in shared memory, and stored only if its children will subtract from it.
template <bool ROOT, class Scratch>
__device__ void search_whole_task(const Grower &g, int turn, const Task &task, const GroupLane &lane, Scratch scratch) {
  const Positions all{0, EB_BINS - 1};
  const bool subtracts = !ROOT && task.sibling != NO_NODE;
  if (subtracts) in_pool(g, !turn, task.tree, task.parent_slot, lane.group).prefetch();
  search_node(g, searched_nodes[0], lane, all, in_pool(g, turn, task.tree, task.slot, lane.group), scratch,
              SharedSums{planes_of(g)});
  if (!subtracts) return;
  const Stored parent = in_pool(g, !turn, task.tree, task.parent_slot, lane.group);
  const Stored keep = in_pool(g, turn, task.tree, task.sibling_slot, lane.group);
  if (searched_nodes[1].total.n > MAX_NARROW_ROWS) {
    search_node(g, searched_nodes[1], lane, all, keep, scratch, ParentMinusShared<true>{parent});
  } else {
    search_node(g, searched_nodes[1], lane, all, keep, scratch, ParentMinusShared<false>{parent});
  }
}

// The last warp fetches the next work while the first records a split, and loads the nodes while the others sum rows.
template <bool ROOT, class Scratch>
__device__ void build_dense(const Grower &g, const Step &step, const Load &load, BlockRank block, Scratch scratch) {
  __shared__ WorkDistributor distributor;
  __shared__ Work works[2];
  if (warp_id() == WARPS - 1) distributor.open(g, load, block);
  for (int side = 0;; side = !side) {
    if (warp_id() == WARPS - 1) distributor.assign(g, step, load, works[side]);
    __syncthreads();
    const Work &work = works[side];
    const Task &task = work.task;
    if (!work.exists) return;
    sum_task<ROOT>(g, work.summing, [&] {
      const int node = THREADS - 1 - thread_id();
      if (!work.shared && node <= (task.sibling != NO_NODE))
        searched_nodes[node].look_up(g, task.tree, node ? task.sibling : task.node);
    });
    if (work.shared) {
      add_cells_to(in_pool(g, step.turn, task.tree, task.slot, work.group), work.bins[lane_id()]);
    } else {
      search_whole_task<ROOT>(g, step.turn, task, GroupLane(g, work.group), scratch);
    }
  }
}

// Zeroes the histograms of shared tasks. The last blocks do it, since the first have other work in the same kernel. A
// root has no task yet, and always gets slot 0.
template <int BLOCK, bool ROOT> __device__ void clear_shared_tasks(const Grower &g, int turn, int tasks) {
  constexpr int PLANES = sizeof(Histogram) / sizeof(int32_t) / CELLS;
  const int work = tasks * g.pooled_groups * PLANES;
  for (int at = gridDim.x - 1 - blockIdx.x; at < work; at += gridDim.x) {
    const int task = at / PLANES / g.pooled_groups;
    const int tree = ROOT ? task : g.shared_tasks[task].tree;
    const int slot = ROOT ? slot_for(0, int32_t(g.job.all_rows)) : g.shared_tasks[task].slot;
    clear_plane<BLOCK>(in_pool(g, turn, tree, slot, at / PLANES % g.pooled_groups), at % PLANES);
  }
}

// A node and its sibling go to different blocks, and so do their bands while there are blocks to spare.
template <class Scratch>
__device__ void search_shared_tasks(const Grower &g, int turn, int tasks, BlockRank block, Scratch scratch) {
  const int searches = 2 * tasks * g.pooled_groups;
  int parts = g.pooled_groups > g.dense_groups ? 1 : BANDS;
  while (parts > 1 && searches * parts > block.count) parts /= 2;
  for (int at = block.index; at < searches * parts; at += block.count) {
    const int search = at % searches, first_bin = at / searches * (EB_BINS / parts);
    const Task task = g.shared_tasks[search / 2 / g.pooled_groups];
    const GroupLane lane(g, search / 2 % g.pooled_groups);
    const bool sibling = search % 2;
    const Positions band{first_bin, first_bin + EB_BINS / parts - 1};
    const bool has_work = first_bin <= lane.top_bin || __any_sync(ALL_LANES, has_factor_in(lane.info, band));
    if ((sibling && task.sibling == NO_NODE) || !has_work) continue;
    __syncthreads();
    if (thread_id() == 0) searched_nodes[0].look_up(g, task.tree, sibling ? task.sibling : task.node);
    __syncthreads();
    const Stored own = in_pool(g, turn, task.tree, task.slot, lane.group), none{};
    const Stored parent = in_pool(g, !turn, task.tree, task.parent_slot, lane.group);
    const Stored keep = in_pool(g, turn, task.tree, sibling ? task.sibling_slot : NO_SLOT, lane.group);
    const Stored from = sibling ? parent : own, less = sibling ? own : none;
    if (sibling && first_bin == 0) parent.prefetch();
    await_last_kernel();
    if (searched_nodes[0].total.n > MAX_NARROW_ROWS) {
      search_node(g, searched_nodes[0], lane, band, keep, scratch, StoredDifference<true>{from, less});
    } else {
      search_node(g, searched_nodes[0], lane, band, keep, scratch, StoredDifference<false>{from, less});
    }
  }
}

} // namespace eb
