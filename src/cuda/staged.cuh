// The two further phases of a staged grower.
#pragma once

#include "cuda/schedule.cuh"
#include "cuda/search.cuh"

namespace eb {

// One block gives each task its room in the list and on the line, from the rows that routing has counted in the page.
template <bool ROOT> __device__ void share_page(const Grower &g, const Step &step) {
  __shared__ uint32_t listed, line;
  Queue &queue = step_queue(g, step.turn);
  if (thread_id() == 0) listed = line = 0;
  __syncthreads();
  for (int k = thread_id(); k < queue.shared_tasks; k += THREADS) {
    Task &task = g.shared_tasks[k];
    const int64_t at = by_new_node(g, task.tree) + task.node - g.states[task.tree].first_new;
    task.rows = ROOT ? step.page.rows : g.counts[at];
    g.cursors[at] = task.begin = ROOT ? 0 : int32_t(atomicAdd(&listed, task.rows));
    g.counts[at] = 0;
    line_up(task, &line);
  }
  __syncthreads();
  if (thread_id() == 0) queue.line = line;
}

// A task's index in an order that all ranks agree on. Their queues differ, but trees and node ids do not.
__device__ inline int agreed_index(const Grower &g, const Task &task, int tasks) {
  int before = 0;
  for (int base = 0; base < tasks; base += THREADS) {
    const Task &other = g.shared_tasks[min(base + thread_id(), tasks - 1)];
    const bool earlier = other.tree != task.tree ? other.tree < task.tree : other.node < task.node;
    before += __syncthreads_count(base + thread_id() < tasks && earlier);
  }
  return before;
}

// Copies the bins that each column has from the tasks' histograms to g.exchange, or BACK. On the way back a sparse
// column gets the rows that it does not store.
template <bool BACK> __device__ void exchange_sums(const Grower &g, int turn) {
  const int tasks = step_queue(g, turn).shared_tasks, words = planes_of(g);
  for (int at = blockIdx.x; at < tasks * g.pooled_groups; at += gridDim.x) {
    const Task task = g.shared_tasks[at / g.pooled_groups];
    const GroupLane lane(g, at % g.pooled_groups);
    const Stored own = in_pool(g, turn, task.tree, task.slot, lane.group);
    int64_t *cells = g.exchange + (agreed_index(g, task, tasks) * g.column_cells + lane.info.first_cell) * words;
    if (!lane.info.bins) continue;
    const auto summed = [=](int bin) {
      return Sums{cells[bin * words], cells[bin * words + 1], int32_t(cells[bin * words + words - 1])};
    };
    const Sums total = Sums::of(g.nodes[by_node(g, task.tree) + task.node].sums);
    const Sums unstored = BACK ? total - summed(0) - summed(lane.info.bins) : Sums{};
    for (int bin = warp_id(); bin <= lane.info.bins; bin += WARPS) {
      if (BACK) {
        own.set(cell_at(bin, lane_id()), bin >= lane.info.zero_bin ? summed(bin) + unstored : summed(bin));
      } else {
        const Sums sums = own.whole(cell_at(bin, lane_id()));
        cells[bin * words] = sums.g, cells[bin * words + 1] = sums.h, cells[bin * words + words - 1] = sums.n;
      }
    }
  }
}

} // namespace eb
