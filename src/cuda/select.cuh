// Marks the nodes that a tree would split if it found no more: the first max_leaves - 1 by eb_node_precedes().
#pragma once

#include <cub/block/block_scan.cuh>

#include "cuda/context.cuh"

namespace eb {

using PlanScan = cub::BlockScan<int, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

struct Bar {
  uint32_t priority; // the bits of the last wanted node's
  int room, ties;    // how many nodes of just that priority are wanted, and how many there are
};

// A radix select, a byte at a time. At least `wanted` of the marks are above zero.
__device__ inline Bar find_bar(const uint32_t *marks, int count, int wanted) {
  constexpr int DIGITS = 256;
  static_assert(THREADS >= DIGITS);
  __shared__ PlanScan::TempStorage storage;
  __shared__ int tally[DIGITS];
  __shared__ Bar found;
  Bar bar{0, wanted, 0};
  const int digit = DIGITS - 1 - int(thread_id());

#pragma unroll 1
  for (int shift = 24; shift >= 0; shift -= 8) {
    if (digit >= 0) tally[digit] = 0;
    __syncthreads();
    for (int id = thread_id(); id < count; id += THREADS) {
      if (marks[id] && (marks[id] ^ bar.priority) >> shift < DIGITS) atomicAdd(tally + (marks[id] >> shift & 255), 1);
    }
    __syncthreads();
    const int here = digit >= 0 ? tally[digit] : 0;
    int above;
    PlanScan(storage).ExclusiveSum(here, above);
    if (above < bar.room && above + here >= bar.room)
      found = {bar.priority | uint32_t(digit) << shift, bar.room - above, here};
    __syncthreads();
    bar = found;
  }
  return bar;
}

// On entry marks[id] has the bits of each node's priority; on return it is above zero for wanted nodes alone.
// The marks begin PLAN_WORDS_A_NODE words for each node, and one more.
__device__ inline void mark_wanted(const eb_node *nodes, uint32_t *marks, int count, int wanted) {
  __shared__ int listed;
  int splittable = 0;
  for (int base = 0; base < count; base += THREADS) {
    splittable += __syncthreads_count(base + thread_id() < count && marks[base + thread_id()]);
  }
  if (splittable <= wanted) return;

  if (thread_id() == 0) listed = 0;
  const Bar bar = find_bar(marks, count, wanted);
  const int ties = bar.ties;
  uint64_t *keys = reinterpret_cast<uint64_t *>(marks + (count + 1) / 2 * 2);
  uint32_t *tied = reinterpret_cast<uint32_t *>(keys + ties);
  for (int id = thread_id(); id < count; id += THREADS) {
    if (marks[id] < bar.priority) marks[id] = 0;
    if (marks[id] != bar.priority) continue;
    const int at = atomicAdd(&listed, 1);
    tied[at] = id;
    keys[at] = eb_tie_key(nodes + id);
  }
  __syncthreads();
  if (ties == bar.room) return;
  for (int a = warp_id(); a < ties; a += WARPS) {
    const uint32_t id = tied[a];
    int ahead = 0;
    for (int base = 0; base < ties; base += WARP) {
      const int b = min(base + lane_id(), ties - 1);
      const bool same = keys[b] == keys[a] && b != a;
      const bool first = same ? eb_node_precedes(nodes, tied[b], id) : keys[b] > keys[a];
      ahead += __popc(__ballot_sync(ALL_LANES, first && base + lane_id() < ties));
    }
    if (ahead >= bar.room && lane_id() == 0) marks[id] = 0;
  }
  __syncthreads();
}

} // namespace eb
