// How the grower's kernels reach its memory.
#pragma once

#include "cuda/grower.cuh"

namespace eb {

// The columns whose cells a block holds. kernels.cuh is compiled for each value.
constexpr int BLOCK_COLUMNS = EB_BLOCK_COLUMNS;
constexpr int PLANE = EB_BINS * BLOCK_COLUMNS; // a block has three: of g, h and n. With unit hessians, h is n

// The block's copy of Control::launch, which each kernel loads first.
static __shared__ Launch launch;

// Each kernel uses these in its own way.
extern __shared__ __align__(16) int32_t shared_words[];

__device__ inline int64_t by_node(const Grower &g, int tree) { return int64_t{tree} * g.job.node_capacity; }
__device__ inline int64_t by_new_node(const Grower &g, int tree) { return int64_t{tree} * g.job.params.max_leaves; }
__device__ inline int64_t by_row(const Grower &g, int tree) {
  return int64_t{launch.first_tree + tree} * g.job.bins.rows;
}

__device__ inline Queue &step_queue(const Grower &g, int turn) { return g.control->queues[turn]; }

// Factors are spread over the bands, so that the blocks which share a node's search share its factors too.
__device__ inline int factor_band(int pos) { return pos % BANDS; }

// Where the search of one group and band stores a node's best split. `pos` is the column's index in g.infos.
__device__ inline eb_split *split_at(const Grower &g, int64_t new_node, int pos, bool is_factor, uint64_t key) {
  const int group = pos / EB_GROUP, band = is_factor ? factor_band(pos) : eb_key_position(key) / (EB_BINS / BANDS);
  const int own = group < g.dense_groups ? group * BANDS + band : g.dense_groups * (BANDS - 1) + group;
  return g.splits + new_node * splits_per_node(g) + own;
}

} // namespace eb
