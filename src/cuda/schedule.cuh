// Queues one tree's planned tasks: cuts the large ones into parts, and hands out the pool's slots.
#pragma once

#include "cuda/context.cuh"

namespace eb {

// The rows of a part, such that all trees' parts fill the card in whole waves.
__device__ inline int chunk_rows(const Grower &g, int tasks, int listed) {
  const float copies = float(launch.trees) * float(g.dense_groups), work = float(listed) * copies;
  const float blocks = ceilf(work / (float(g.most_chunk_rows) * float(g.build_blocks))) * float(g.build_blocks);
  // Each task's last part is short, so it takes a block beyond its share of the rows.
  const float even = work / (blocks - fminf(float(tasks) * copies, blocks / 2)) + 1;
  // Every task in parts needs a slot.
  const int fitting = tasks > g.slots ? (listed - 1) / g.slots + 1 : 1;
  return min(max(max(int(even), g.min_chunk), fitting), g.most_chunk_rows);
}

// Whether a node's children will be searched, and are large enough that subtracting beats summing both.
__device__ inline bool worth_keeping(const Grower &g, const eb_node &node) {
  return node.sums.n >= g.keep_rows && node.depth + 1 < g.job.rules.max_depth;
}

// The whole block calls this. In g.planned, a slot of 0 asks for one and NO_SLOT does not.
__device__ inline void schedule_tasks(const Grower &g, int tree, int tasks, int listed) {
  __shared__ Queue own, first;
  __shared__ int slots;
  if (!tasks || !g.dense_groups) return;
  Task *planned = g.planned + by_new_node(g, tree);
  const int chunk = chunk_rows(g, tasks, listed);
  const auto parts_of = [=](const Task &task) { return (task.rows - 1) / chunk + 1; };
  if (thread_id() == 0) own = {};
  __syncthreads();
  for (int k = thread_id(); k < tasks; k += THREADS) {
    const int parts = parts_of(planned[k]);
    if (parts > 1) atomicAdd(&own.shared_tasks, 1), atomicAdd(&own.parts, parts);
  }
  __syncthreads();
  if (thread_id() == 0) {
    Queue *queue = &g.control->queue;
    const int shared = own.shared_tasks, parts = own.parts;
    first = launch.trees == 1 ? Queue{}
                              : Queue{atomicAdd(&queue->whole_tasks, tasks - shared),
                                      atomicAdd(&queue->shared_tasks, shared), atomicAdd(&queue->parts, parts), 0, 0};
    if (launch.trees == 1) queue->whole_tasks = tasks - shared, queue->shared_tasks = shared, queue->parts = parts;
    slots = shared;
    own = {};
  }
  __syncthreads();

  int32_t *slot_of = g.slot_of + by_node(g, tree);
  const auto spare_slot = [&](int asked) {
    const int slot = asked == NO_SLOT ? g.slots : atomicAdd(&slots, 1);
    return slot < g.slots ? slot : NO_SLOT;
  };
  for (int k = thread_id(); k < tasks; k += THREADS) {
    Task task = planned[k];
    const int parts = parts_of(task);
    const bool kept = task.slot != NO_SLOT;
    task.slot = parts > 1 ? atomicAdd(&own.shared_tasks, 1) : spare_slot(task.slot);
    task.sibling_slot = spare_slot(task.sibling_slot);
    slot_of[task.node] = kept ? task.slot : NO_SLOT;
    if (task.sibling != NO_NODE) slot_of[task.sibling] = task.sibling_slot;
    if (parts > 1) {
      g.shared_tasks[first.shared_tasks + task.slot] = task;
      Part *out = g.parts + first.parts + atomicAdd(&own.parts, parts);
      for (int part = 0; part < parts; part++) out[part] = {first.shared_tasks + task.slot, part, parts};
    } else {
      g.whole_tasks[first.whole_tasks + atomicAdd(&own.whole_tasks, 1)] = task;
    }
  }
}

} // namespace eb
