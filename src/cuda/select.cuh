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
// Room for two more words a node follows the marks.
__device__ inline void mark_wanted(const eb_node *nodes, uint32_t *marks, int count, int wanted) {
  __shared__ int listed;
  int splittable = 0;
  for (int base = 0; base < count; base += THREADS) {
    splittable += __syncthreads_count(base + thread_id() < count && marks[base + thread_id()]);
  }
  if (splittable <= wanted) return;

  if (thread_id() == 0) listed = 0;
  const Bar bar = find_bar(marks, count, wanted);
  uint32_t *tied = marks + count, *ranks = tied + count;
  for (int id = thread_id(); id < count; id += THREADS) {
    if (marks[id] < bar.priority) marks[id] = 0;
    if (marks[id] != bar.priority) continue;
    const int at = atomicAdd(&listed, 1);
    tied[at] = id;
    ranks[at] = 0;
  }
  __syncthreads();
  if (bar.ties == bar.room) return;
  for (uint32_t pair = thread_id(); pair < uint32_t(bar.ties) * bar.ties; pair += THREADS) {
    const uint32_t a = pair % bar.ties, b = pair / bar.ties;
    if (eb_node_precedes(nodes, tied[b], tied[a])) atomicAdd(ranks + a, 1);
  }
  __syncthreads();
  for (int k = thread_id(); k < bar.ties; k += THREADS) {
    if (ranks[k] >= uint32_t(bar.room)) marks[tied[k]] = 0;
  }
  __syncthreads();
}

} // namespace eb
