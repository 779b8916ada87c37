// Queues one tree's planned tasks: has several blocks share the large ones, and hands out the pool's slots.
#pragma once

#include "cuda/sums.cuh"

namespace eb {

// The most rows of a whole task, chosen so that one block takes about as long over it as the GPU over the step.
__device__ inline int max_whole_rows(const Grower &g, float copies, int tasks, int listed) {
  const float per_block = (float(listed) + float(tasks) * SEARCH_ROWS) * copies / float(g.build_blocks);
  const int rows = max(int(fminf(per_block - SEARCH_ROWS, MAX_NARROW_ROWS)), MIN_CHUNK);
  // Every shared task needs a slot.
  return min(max(rows, tasks > g.slots ? (listed - 1) / g.slots + 1 : 1), g.max_chunk_rows);
}

// Puts a shared task at the end of the line.
__device__ inline void line_up(Task &task, uint32_t *line) { task.start = atomicAdd(line, task.rows + TASK_GAP); }

__device__ inline Task &whole_task(const Grower &g, bool large, int index) {
  return g.whole_tasks[large ? index : g.trees_at_once * g.job.params.max_leaves - 1 - index];
}

// Until a task is scheduled, its slots hold these flags. WIDE: it needs 64 bits. KEPT: the node's children will be
// searched, and are large enough that subtracting beats summing both.
enum SlotRequest { WIDE = 1, KEPT = 2 };

__device__ inline int slot_request(const Grower &g, const eb_node &node) {
  const bool kept = (g.staged || node.sums.n >= KEEP_ROWS) && node.depth + 1 < g.job.params.max_depth;
  return slot_for(0, node.sums.n) | kept * KEPT;
}

// Counts of the tree's slots and, for a launch of one tree, its queue. The block clears them before it plans.
struct Scheduled {
  Load load;
  int shared_slots, spare_slots;
};

// The whole block calls this. A staged grower has a slot for each new node, and lines tasks up for each page.
__device__ inline void schedule_tasks(const Grower &g, int turn, int first_new, const Task *planned, int tasks,
                                      int listed, Scheduled &own) {
  if (!tasks || !g.pooled_groups) return;
  Load *load = launch.trees == 1 ? &own.load : &step_queue(g, turn);
  const float copies = float(launch.trees) * float(g.dense_groups);
#pragma unroll 1
  for (int k = thread_id(); k < tasks; k += THREADS) {
    Task task = planned[k];
    const int chunk = max_whole_rows(g, copies, tasks, listed);
    // If most blocks would idle, the search kernel handles a pair of siblings, or large factors, sooner than one block.
    const float few = float(g.build_blocks) * (g.has_large_factors ? 0.5F : 0.25F);
    const bool idle = 2 * tasks <= g.slots && float(tasks) * copies <= few;
    const bool shared = g.staged || task.rows > chunk || (idle && (task.sibling != NO_NODE || g.has_large_factors));
    const int reserved = idle ? tasks : min(tasks, listed / chunk);
    const auto slot = [&](int node, int request, bool needed) {
      if (!needed && !(request & KEPT)) return NO_SLOT;
      const int pos = g.staged ? node - first_new
                      : needed ? atomicAdd(&own.shared_slots, 1)
                               : reserved + atomicAdd(&own.spare_slots, 1);
      const int given = pos < g.slots ? 2 * pos + (request & WIDE) : NO_SLOT;
      if (request & KEPT) g.slot_of[by_node(g, task.tree) + node] = given;
      return given;
    };
    task.slot = slot(task.node, task.slot, shared);
    task.sibling_slot = slot(task.sibling, task.sibling_slot, false);
    if (shared) {
      line_up(task, &load->line);
      g.shared_tasks[atomicAdd(&load->shared_tasks, 1)] = task;
    } else {
      const bool large = task.sibling != NO_NODE || task.rows > chunk / 4;
      atomicAdd(&load->whole_rows, task.rows);
      whole_task(g, large, atomicAdd(large ? &load->large_tasks : &load->small_tasks, 1)) = task;
    }
  }
  if (launch.trees > 1) return;
  __syncthreads();
  if (thread_id() == 0) static_cast<Load &>(step_queue(g, turn)) = *load;
}

} // namespace eb
