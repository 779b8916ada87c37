// Divides a kernel's blocks among the lanes, by the work that each has in this step.
#pragma once

#include "cuda/lanes.cuh"

namespace eb {

struct LaneShare {
  int lane; // -1 for a block that has nothing to do
  BlockRank block;
};

// The time that a step takes for one group, in any unit of which the least work has one.
__device__ inline float build_cost(const Load &load) {
  const float searching = float(load.large_tasks + load.small_tasks) * SEARCH_ROWS;
  return (float(load.line) + float(load.whole_rows) + searching) / MIN_CHUNK;
}
__device__ inline float search_cost(const Load &load) { return float(load.shared_tasks); }

// A lane with work gets one block, and its share of the rest. Every warp works this out for itself, and gets the result
// from a reduction, so that the compiler knows it to be uniform.
template <float COST(const Load &)> __device__ inline LaneShare lane_share(const LaneSet &lanes, int turn) {
  constexpr int EACH = 4, BITS = 12, MASK = (1 << BITS) - 1;
  static_assert(EB_MAX_LANES % EACH == 0 && EB_MAX_LANES < EACH * WARP);
  const int first = lane_id() * EACH;
  const uint32_t groups = first < EB_MAX_LANES ? *reinterpret_cast<const uint32_t *>(lanes.groups + first) : 0;
  int costs[EACH], own_cost = 0, own_busy = 0;
  for (int k = 0; k < EACH; k++) {
    const uint32_t own_groups = groups >> 8 * k & 255;
    const Load load = lanes.controls[own_groups ? first + k : 0].queues[turn];
    own_cost += costs[k] = int(fminf(COST(load) * float(own_groups), 1 << 23));
    own_busy += costs[k] > 0;
  }
  const int cost_through = warp_prefix(own_cost), busy_through = warp_prefix(own_busy);
  const int all_cost = __shfl_sync(ALL_LANES, cost_through, WARP - 1);
  const int spare = int(gridDim.x) - __shfl_sync(ALL_LANES, busy_through, WARP - 1);
  const float scale = float(spare) / float(max(all_cost, 1));
  int cost = cost_through - own_cost, busy = busy_through - own_busy;
  uint32_t found = 0;
  for (int k = 0; k < EACH; k++) {
    const int begin = busy + int(float(cost) * scale);
    cost += costs[k], busy += costs[k] > 0;
    const int count = min(busy + int(float(cost) * scale) - begin, lanes.most_blocks), index = int(blockIdx.x) - begin;
    if (index >= 0 && index < count) found = uint32_t(first + k + 1) << 2 * BITS | index << BITS | count;
  }
  found = warp_max(found);
  return {int(found >> 2 * BITS) - 1, {int(found >> BITS & MASK), int(found & MASK)}};
}

} // namespace eb
