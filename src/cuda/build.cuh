// The build and search phases, for dense groups.
#pragma once

#include "cuda/search.cuh"

namespace eb {

// A node that one block summed is searched in shared memory, and stored only if its children will subtract from it.
template <bool ROOT>
__device__ void search_whole_task(const Grower &g, int step, const Task &task, const GroupLane &lane) {
  search_node(g, task.tree, task.node, lane, in_pool(g, step, task.tree, task.slot, lane.group), SharedSums{});
  if (ROOT || task.sibling == NO_NODE) return;
  search_node(g, task.tree, task.sibling, lane, in_pool(g, step, task.tree, task.sibling_slot, lane.group),
              ParentMinusShared{in_pool(g, step - 1, task.tree, task.parent_slot, lane.group)});
}

__device__ inline Task rows_of(const Grower &g, Part part) {
  Task task = g.shared_tasks[part.shared_task];
  const int even = task.rows / part.count, longer = task.rows % part.count;
  task.begin += part.index * even + min(part.index, longer);
  task.rows = even + (part.index < longer);
  return task;
}

// Blocks take the work a group at a time, so that those running together read the same tile.
template <bool ROOT> __device__ void build_dense(const Grower &g, int step, int parts, int whole_tasks) {
  __shared__ int next;
  const int tasks = parts + whole_tasks;
  const int64_t work = int64_t{tasks} * g.dense_groups;
  for (int at = blockIdx.x; at < work; at = next) {
    const int group = at / tasks, index = at % tasks;
    const bool part = index < parts;
    const Task task = part ? rows_of(g, g.parts[index]) : g.whole_tasks[index - parts];
    const Slice slice = g.groups[group];
    const GroupLane lane(g, group);
    __syncthreads();
    if (thread_id() == THREADS - 1)
      next = work > gridDim.x ? gridDim.x + atomicAdd(&g.control->queue.next_work, 1) : work;
    sum_task<ROOT>(g, task, slice, lane.top_bin);
    if (part) {
      add_cells_to(in_pool(g, step, task.tree, task.slot, group), lane.place.bins);
    } else {
      search_whole_task<ROOT>(g, step, task, lane);
    }
  }
}

// From the last block down, since the first ones have other work in the same phase. In step 0 the tasks are the roots.
template <int BLOCK> __device__ void clear_shared_tasks(const Grower &g, int step, int tasks) {
  constexpr int PARTS = 10;
  static_assert(sizeof(Histogram) % (PARTS * sizeof(int4)) == 0);
  const int work = tasks * g.dense_groups * PARTS;
  for (int at = gridDim.x - 1 - blockIdx.x; at < work; at += gridDim.x) {
    const int task = at / PARTS / g.dense_groups;
    const int tree = step ? g.shared_tasks[task].tree : task, slot = step ? g.shared_tasks[task].slot : 0;
    clear_histogram<BLOCK>(in_pool(g, step, tree, slot, at / PARTS % g.dense_groups), at % PARTS, PARTS);
  }
}

// A node and its sibling go to different blocks.
__device__ inline void search_shared_tasks(const Grower &g, int step, int tasks) {
  for (int at = blockIdx.x; at < 2 * tasks * g.dense_groups; at += gridDim.x) {
    const Task task = g.shared_tasks[at / 2 / g.dense_groups];
    const GroupLane lane(g, at / 2 % g.dense_groups);
    const bool sibling = at % 2;
    if (sibling && task.sibling == NO_NODE) continue;
    const Histogram *own = in_pool(g, step, task.tree, task.slot, lane.group);
    if (sibling) {
      search_node(g, task.tree, task.sibling, lane, in_pool(g, step, task.tree, task.sibling_slot, lane.group),
                  ParentMinusStored{in_pool(g, step - 1, task.tree, task.parent_slot, lane.group), own});
    } else {
      search_node(g, task.tree, task.node, lane, nullptr, StoredSums{own});
    }
  }
}

} // namespace eb
