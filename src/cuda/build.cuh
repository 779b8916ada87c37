// The build and search phases, for dense groups.
#pragma once

#include "cuda/search.cuh"

namespace eb {

__device__ inline int cell_at(int bin, int place) { return bin * EB_GROUP + place; }

// A node that one block summed is searched in shared memory, and stored only if its children will subtract from it.
__device__ inline void search_whole_task(const Grower &g, int step, const Task &task, const GroupLane &lane) {
  search_node<NarrowSums>(g, task.tree, task.node, lane, g.stored(step, task.tree, task.slot, lane.group),
                          [](int bin, int place) { return shared_cell(cell_at(bin, place)); });
  if (task.sibling == NO_NODE) return;
  const Histogram *parent = g.stored(step - 1, task.tree, task.parent_slot, lane.group);
  search_node<Sums>(g, task.tree, task.sibling, lane, g.stored(step, task.tree, task.sibling_slot, lane.group),
                    [=](int bin, int place) {
                      return stored_cell(parent, cell_at(bin, place)) - Sums::of(shared_cell(cell_at(bin, place)));
                    });
}

__device__ inline Task rows_of(const Grower &g, Part part) {
  Task task = g.shared_tasks[part.shared_task];
  const int even = task.rows / part.count, longer = task.rows % part.count;
  task.begin += part.index * even + min(part.index, longer);
  task.rows = even + (part.index < longer);
  return task;
}

// Blocks take the work a group at a time, so that those running together read the same tile.
__device__ inline void build_dense(const Grower &g, int step, const Queue &queue) {
  __shared__ int next;
  const int tasks = queue.parts + queue.whole_tasks;
  const int64_t work = int64_t{tasks} * g.dense_groups;
  for (int at = blockIdx.x; at < work; at = next) {
    const int group = at / tasks, index = at % tasks;
    const bool part = index < queue.parts;
    const Task task = part ? rows_of(g, g.parts[index]) : g.whole_tasks[index - queue.parts];
    const uint8_t *tile = g.groups[group].tile;
    const int width = g.groups[group].width;
    const GroupLane lane(g, group);
    __syncthreads();
    if (threadIdx.x == THREADS - 1)
      next = work > gridDim.x ? gridDim.x + atomicAdd(&g.queue_for(step)->next_work, 1) : work;
    if (step == 0) {
      sum_task<true>(g, task, tile, width, lane.top_bin);
    } else {
      sum_task<false>(g, task, tile, width, lane.top_bin);
    }
    if (part) {
      add_cells_to(g.stored(step, task.tree, task.slot, group), lane.place.bins);
    } else {
      search_whole_task(g, step, task, lane);
    }
  }
}

// From the last block down, since the first ones have other work in the same phase. In step 0 the tasks are the roots.
__device__ inline void clear_shared_tasks(const Grower &g, int step, int tasks) {
  constexpr int PARTS = 10;
  static_assert(sizeof(Histogram) % (PARTS * sizeof(int4)) == 0);
  const int work = tasks * g.dense_groups * PARTS;
  for (int at = gridDim.x - 1 - blockIdx.x; at < work; at += gridDim.x) {
    const int task = at / PARTS / g.dense_groups;
    const int tree = step ? g.shared_tasks[task].tree : task, slot = step ? g.shared_tasks[task].slot : 0;
    clear_histogram(g.stored(step, tree, slot, at / PARTS % g.dense_groups), at % PARTS, PARTS);
  }
}

// A node and its sibling go to different blocks.
__device__ inline void search_shared_tasks(const Grower &g, int step, const Queue &queue) {
  for (int at = blockIdx.x; at < 2 * queue.shared_tasks * g.dense_groups; at += gridDim.x) {
    const Task task = g.shared_tasks[at / 2 / g.dense_groups];
    const GroupLane lane(g, at / 2 % g.dense_groups);
    const bool sibling = at % 2;
    if (sibling && task.sibling == NO_NODE) continue;
    const Histogram *own = g.stored(step, task.tree, task.slot, lane.group);
    const Histogram *parent = g.stored(step - 1, task.tree, task.parent_slot, lane.group);
    Histogram *keep = sibling ? g.stored(step, task.tree, task.sibling_slot, lane.group) : nullptr;
    search_node<Sums>(g, task.tree, sibling ? task.sibling : task.node, lane, keep, [=](int bin, int place) {
      const Sums whole = sibling ? stored_cell(parent, cell_at(bin, place)) : Sums{};
      const Sums sums = stored_cell(own, cell_at(bin, place));
      return sibling ? whole - sums : sums;
    });
  }
}

} // namespace eb
