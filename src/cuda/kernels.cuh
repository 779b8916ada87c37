// The grower's kernels, for blocks that hold EB_PLACES columns. See grower.cuh.
#pragma once

#include "cuda/plan.cuh"
#include "cuda/route.cuh"
#include "cuda/sparse.cuh"

namespace eb {
namespace {

__device__ inline void start_block(const Launch &from) {
  if (threadIdx.x == 0) launch = from;
  __syncthreads();
}

__global__ __launch_bounds__(THREADS) void plant_trees(const __grid_constant__ Grower g,
                                                       const __grid_constant__ Launch next) {
  start_block(next);
  if (blockIdx.x == 0 && threadIdx.x == 0) g.control->launch = next, g.control->step = 0;
  if (blockIdx.x < next.trees) Planner(g, blockIdx.x).plant();
  // A root has slot 0, which can be cleared before its plan is known.
  clear_shared_tasks<THREADS>(g, 0, next.trees);
}

template <bool ROOT>
__global__ __launch_bounds__(THREADS, 1024 / THREADS) void build_dense_groups(const __grid_constant__ Grower g) {
  const int step = g.control->step;
  const Queue queue = g.control->queue;
  start_block(g.control->launch);
  if (blockIdx.x == 0 && threadIdx.x == 0)
    g.control->built_step = step, g.control->built_shared_tasks = queue.shared_tasks;
  build_dense<ROOT>(g, step, queue.parts, queue.whole_tasks);
}

__global__ __launch_bounds__(THREADS, 1024 / THREADS) void build_sparse_groups(const __grid_constant__ Grower g) {
  start_block(g.control->launch);
  build_sparse(g, g.control->step);
}

__global__ __launch_bounds__(THREADS, 1) void search_shared(const __grid_constant__ Grower g) {
  const int step = g.control->built_step, tasks = g.control->built_shared_tasks;
  start_block(g.control->launch);
  if (blockIdx.x == 0 && threadIdx.x == 0) g.control->queue = {}, g.control->step = step + 1;
  search_shared_tasks(g, step, tasks);
}

__global__ __launch_bounds__(THREADS, 1) void plan_trees(const __grid_constant__ Grower g) {
  start_block(g.control->launch);
  if (blockIdx.x < launch.trees) Planner(g, blockIdx.x).advance();
}

// `loop` is the graph's condition.
template <bool ANY_SPARSE>
__global__ __launch_bounds__(ROUTE_THREADS, ROUTE_BLOCKS) void route_trees(const __grid_constant__ Grower g,
                                                                           bool in_graph, uint64_t loop) {
  const int step = g.control->step;
  const Queue queue = g.control->queue;
  start_block(g.control->launch);
#if EB_GRAPHS_LOOP
  if (in_graph && blockIdx.x == 0 && threadIdx.x == 0 && !queue.unfinished_trees) cudaGraphSetConditional(loop, 0);
#endif
  clear_shared_tasks<ROUTE_THREADS>(g, step, queue.shared_tasks);
  route_rows<ANY_SPARSE>(g, step);
}

Kernels these_kernels() {
  return {PLACES,
          plant_trees,
          {build_dense_groups<false>, build_dense_groups<true>},
          build_sparse_groups,
          search_shared,
          plan_trees,
          {route_trees<false>, route_trees<true>}};
}

} // namespace
} // namespace eb
