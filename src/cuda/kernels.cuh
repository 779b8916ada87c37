// The grower's kernels, for blocks that hold EB_BLOCK_COLUMNS columns. See grower.cuh.
#pragma once

#include "cuda/plan.cuh"
#include "cuda/route.cuh"
#include "cuda/sparse.cuh"
#include "cuda/staged.cuh"

#define EB_KERNEL(name, ...)                                                            \
  __global__ __launch_bounds__(__VA_ARGS__) void name(const __grid_constant__ Grower g, \
                                                      const __grid_constant__ Step step)

namespace eb {
namespace {

__device__ inline void start_block(const Launch &from) {
  if (threadIdx.x == 0) launch = from;
  __syncthreads();
}

__global__ __launch_bounds__(THREADS) void start_trees(const __grid_constant__ Grower g,
                                                       const __grid_constant__ Launch next) {
  start_block(next);
  await_last_kernel();
  if (blockIdx.x == 0 && threadIdx.x == 0) g.control->launch = next;
  if (blockIdx.x < next.trees) Planner(g, 0, blockIdx.x).start_tree();
  clear_shared_tasks<THREADS, true>(g, 0, next.trees);
}

// With over 1 KB of static shared memory, two blocks would take half of Hopper's remaining cache, and gather rows 30%
// more slowly. Below the root, the tasks were planned before the routing that is still under way.
template <bool ROOT, bool FACTORS> EB_KERNEL(build_dense_groups, THREADS, 1024 / THREADS) {
  if (ROOT) await_last_kernel();
  __shared__ Queue queue;
  if (threadIdx.x == WARP) queue = step_queue(g, step.turn);
  start_block(g.control->launch);
  if constexpr (FACTORS) {
    build_dense<ROOT>(g, step, queue, g.factor_scratch + blockIdx.x);
  } else {
    build_dense<ROOT>(g, step, queue, nullptr);
  }
  await_last_kernel();
}

EB_KERNEL(build_sparse_groups, THREADS, 1024 / THREADS) {
  await_last_kernel();
  start_block(g.control->launch);
  build_sparse(g, step.turn);
}

template <bool FACTORS> EB_KERNEL(search_shared, THREADS, SEARCH_BLOCKS) {
  const int tasks = step_queue(g, step.turn).shared_tasks;
  start_block(g.control->launch);
  if constexpr (FACTORS) {
    __shared__ FactorScratch scratch;
    search_shared_tasks(g, step.turn, tasks, &scratch);
  } else {
    search_shared_tasks(g, step.turn, tasks, nullptr);
  }
  await_last_kernel();
}

EB_KERNEL(plan_trees, THREADS, 1) {
  start_block(g.control->launch);
  if (blockIdx.x < launch.trees) {
    Planner(g, step.turn, blockIdx.x).advance();
  } else {
    await_last_kernel();
  }
}

template <Routing KIND> EB_KERNEL(route_trees, ROUTE_THREADS, ROUTE_BLOCKS) {
  start_block(g.control->launch);
  route_rows<KIND>(g, step);
  await_last_kernel();
  const Queue queue = step_queue(g, step.turn);
  if (!step.keeps_sums) clear_shared_tasks<ROUTE_THREADS, false>(g, step.turn, queue.shared_tasks);
  if (blockIdx.x != gridDim.x - 1 || threadIdx.x) return;
  step_queue(g, !step.turn) = {};
#if EB_GRAPHS_LOOP
  if (step.ends_loop && !queue.unfinished_trees) cudaGraphSetConditional(step.loop, 0);
#endif
}

template <bool ROOT> EB_KERNEL(share_a_page, THREADS, 1) {
  await_last_kernel();
  start_block(g.control->launch);
  share_page<ROOT>(g, step);
}

template <bool BACK> EB_KERNEL(exchange_tasks, THREADS, 1) {
  await_last_kernel();
  exchange_sums<BACK>(g, step.turn);
}

template <bool FACTORS> Kernels these_kernels() {
  return {BLOCK_COLUMNS,
          start_trees,
          {build_dense_groups<false, FACTORS>, build_dense_groups<true, FACTORS>},
          build_sparse_groups,
          search_shared<FACTORS>,
          plan_trees,
          {route_trees < FACTORS ? DENSE : NUMBERS >, route_trees<GENERAL>},
          {share_a_page<false>, share_a_page<true>},
          {exchange_tasks<false>, exchange_tasks<true>}};
}

} // namespace
} // namespace eb
