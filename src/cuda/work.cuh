// Divides a step's dense work among the blocks, so that all of them finish together.
//
// The rows of the shared tasks are laid end to end, which is called the line, and the line is repeated for each group.
// The first blocks each take an equal stretch of that. Whole tasks go to the other blocks and then to any that is free,
// the large ones first.
#pragma once

#include "cuda/histogram.cuh"
#include "cuda/schedule.cuh"

namespace eb {

// Rows of one task, to sum over one group.
struct Work {
  Task task;
  Summing summing;
  int32_t group;
  bool exists, shared;
  int16_t bins[EB_GROUP];
};

// It lives in shared memory, and one warp of the block calls its methods.
struct WorkDistributor {
  int64_t end;         // of the block's stretch, counted over all groups' lines
  uint32_t offset;     // where the rest of the stretch starts, on the line of
  int32_t group;       // this group
  int32_t own_item;    // the whole task and group that the block starts on, if it has no stretch
  int32_t free_blocks; // how many have none
  bool done;           // no work is left, so a short step need not wait for the atomic counter

  __device__ static int whole_items(const Grower &g, const Load &load) {
    return (load.large_tasks + load.small_tasks) * g.dense_groups;
  }

  // A narrow group costs half as much a row, so its rows count half when blocks are balanced.
  __device__ static int cost_shift(const Grower &g, int group) { return g.ends_narrow && group == g.dense_groups - 1; }

  __device__ void open(const Grower &g, const Load &load, BlockRank block) {
    const int last = g.dense_groups - 1, items = whole_items(g, load);
    const int64_t length = int64_t{load.line} * last + ((load.line + cost_shift(g, last)) >> cost_shift(g, last));
    const float whole = float(load.whole_rows) * float(g.dense_groups) + float(items) * SEARCH_ROWS;
    const int spared =
        min(min(int(__fdividef(whole, whole + float(length) + 1) * float(block.count)), items), block.count - 1);
    const int64_t stretch = EB_MAX(eb_divide_up(length, block.count - spared), MIN_CHUNK),
                  first = stretch * block.index;
    const int takers = int(eb_divide_up(length, stretch));
    const int first_group = first < length ? int(first / load.line) : g.dense_groups;
    if (lane_id() == 0) {
      *this = {.end = first + stretch,
               .offset = uint32_t(first - int64_t{load.line} * first_group) << cost_shift(g, first_group),
               .group = first_group,
               .own_item = block.index - takers,
               .free_blocks = block.count - takers,
               .done = false};
    }
    __syncwarp();
  }

  __device__ static int task_at(const Grower &g, const Load &load, uint32_t offset) {
    uint32_t found = 0;
#pragma unroll 2
    for (int k = lane_id(); k < load.shared_tasks; k += WARP)
      found = offset - g.shared_tasks[k].start < uint32_t(g.shared_tasks[k].rows) + TASK_GAP ? k : found;
    return int(warp_max(found));
  }

  // Each returns the group, or -1 if there is no more.
  __device__ int next_shared(const Grower &g, const Load &load, Task &task) {
    int at = group;
    uint32_t from = offset;
    int64_t rows = 0;
    bool over = false;
    while (rows <= 0 && at < g.dense_groups) {
      const int64_t stop = (end - int64_t{load.line} * at) * (1 + cost_shift(g, at));
      if (from >= stop) return -1;
      if (from >= load.line) {
        at++, from = 0;
        continue;
      }
      const Task &next = g.shared_tasks[task_at(g, load, from)];
      const int64_t done = from - next.start, left = next.rows - done;
      rows = EB_MIN(EB_MIN(left, stop - from), g.max_chunk_rows);
      from += uint32_t(rows < left ? rows : left + TASK_GAP);
      if (lane_id() == 0) task = next, task.begin = int32_t(uint32_t(next.begin) + done), task.rows = int32_t(rows);
      over = from >= stop;
    }
    __syncwarp();
    if (lane_id() == 0) group = over ? g.dense_groups : at, offset = from;
    return rows > 0 ? at : -1;
  }

  __device__ int next_whole(const Grower &g, int turn, const Load &load, Task &task) {
    const int items = whole_items(g, load);
    int item = items;
    if (lane_id() == 0) {
      if (own_item >= 0) {
        item = own_item;
      } else if (items > free_blocks) {
        item = free_blocks + atomicAdd(&step_queue(g, turn).next_work, 1);
      }
      own_item = -1;
      group = g.dense_groups;
    }
    item = __shfl_sync(ALL_LANES, item, 0);
    if (item >= items) return -1;
    const int index = item / g.dense_groups;
    if (lane_id() == 0)
      task = whole_task(g, index < load.large_tasks, index < load.large_tasks ? index : index - load.large_tasks);
    return item % g.dense_groups;
  }

  __device__ void assign(const Grower &g, const Step &step, const Load &load, Work &work) {
    if (done) {
      if (lane_id() == 0) work.exists = false;
      return;
    }
    const int shared_group = next_shared(g, load, work.task);
    __syncwarp();
    const int assigned = shared_group >= 0 ? shared_group : next_whole(g, step.turn, load, work.task);
    if (lane_id() == 0) work.exists = assigned >= 0;
    if (assigned < 0) return;
    const Slice slice = g.groups[assigned];
    const int bins = work.bins[lane_id()] = g.infos[int64_t{assigned} * EB_GROUP + lane_id()].bins;
    if (lane_id() == 0) {
      work.group = assigned, work.shared = shared_group >= 0;
      done = group == g.dense_groups && whole_items(g, load) <= free_blocks;
    }
    __syncwarp();
    work.summing.prepare(g, step.page, work.task, slice, bins);
  }
};

} // namespace eb
