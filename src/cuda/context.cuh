// How the grower's kernels reach its memory.
#pragma once

#include "cuda/grower.cuh"

namespace eb {

// The columns whose cells a block holds. kernels.cuh is compiled for each value.
constexpr int PLACES = EB_PLACES;
constexpr int PLANE = EB_BINS * PLACES; // a block has three: of g, h and n

// The block's copy, which each kernel makes first.
static __shared__ Launch launch;

// Each kernel uses these in its own way.
extern __shared__ __align__(16) int32_t shared_words[];

__device__ inline int64_t by_node(const Grower &g, int tree) { return int64_t{tree} * g.job.node_capacity; }
__device__ inline int64_t by_new_node(const Grower &g, int tree) { return int64_t{tree} * g.job.rules.max_leaves; }
__device__ inline int64_t by_row(const Grower &g, int tree) {
  return int64_t{launch.first_tree + tree} * g.job.bins.rows;
}

__device__ inline Histogram *in_pool(const Grower &g, int step, int tree, int slot, int group) {
  if (slot == NO_SLOT) return nullptr;
  return g.pool + ((int64_t{step & 1} * g.trees_at_once + tree) * g.slots + slot) * g.dense_groups + group;
}

} // namespace eb
