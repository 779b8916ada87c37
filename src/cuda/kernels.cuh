// The kernels of a step, for blocks that hold EB_BLOCK_COLUMNS columns. See grower.cuh.
#pragma once

#include "cuda/plan.cuh"
#include "cuda/route.cuh"
#include "cuda/build.cuh"

// How a kernel finds its grower `g`, and one that builds or searches its `block` too. Those for lanes have other ways.
#ifndef EB_KERNEL_FIRST
#define EB_KERNEL_FIRST Grower g
#define EB_KERNEL_ENTRY
#define EB_RANKED_ENTRY(cost) \
  const BlockRank block { int(blockIdx.x), int(gridDim.x) }
#endif
#define EB_KERNEL(name, ...)                                                                   \
  __global__ __launch_bounds__(__VA_ARGS__) void name(const __grid_constant__ EB_KERNEL_FIRST, \
                                                      const __grid_constant__ Step step)

namespace eb {
namespace {

__device__ inline void start_block(const Launch &from) {
  if (threadIdx.x == 0) launch = from;
  __syncthreads();
}

__device__ inline void start_launch(const Grower &g, const Launch &next) {
  start_block(next);
  await_last_kernel();
  if (blockIdx.x == 0 && threadIdx.x == 0) g.control->launch = next, g.control->unfinished_steps = 0;
  if (blockIdx.x < next.trees) Planner(g, 0, blockIdx.x).start_tree();
  clear_shared_tasks<THREADS, true>(g, 0, next.trees);
}

// With over 1 KB of static shared memory, two blocks would take half of Hopper's remaining cache, and gather rows 30%
// more slowly. Below the root, the tasks were planned before the routing that is still under way.
template <bool ROOT, bool FACTORS> EB_KERNEL(build_dense_groups, THREADS, 1024 / THREADS) {
  if (ROOT) await_last_kernel();
  EB_RANKED_ENTRY(build_cost);
  __shared__ Queue queue;
  if (threadIdx.x == WARP) queue = step_queue(g, step.turn);
  start_block(g.control->launch);
  if constexpr (FACTORS) {
    build_dense<ROOT>(g, step, queue, block, g.factor_scratch + block.index);
  } else {
    build_dense<ROOT>(g, step, queue, block, nullptr);
  }
  await_last_kernel();
}

template <bool FACTORS> EB_KERNEL(search_shared, THREADS, SEARCH_BLOCKS) {
  EB_RANKED_ENTRY(search_cost);
  const int tasks = step_queue(g, step.turn).shared_tasks;
  start_block(g.control->launch);
  if constexpr (FACTORS) {
    __shared__ FactorScratch scratch;
    search_shared_tasks(g, step.turn, tasks, block, &scratch);
  } else {
    search_shared_tasks(g, step.turn, tasks, block, nullptr);
  }
  await_last_kernel();
}

EB_KERNEL(plan_trees, THREADS, 1) {
  EB_KERNEL_ENTRY;
  start_block(g.control->launch);
  if (blockIdx.x < launch.trees) {
    Planner(g, step.turn, blockIdx.x).advance();
  } else {
    await_last_kernel();
  }
}

template <Routing KIND> EB_KERNEL(route_trees, ROUTE_THREADS, ROUTE_BLOCKS) {
  EB_KERNEL_ENTRY;
  start_block(g.control->launch);
  route_rows<KIND>(g, step);
  await_last_kernel();
  const Queue queue = step_queue(g, step.turn);
  if (!step.keeps_sums) clear_shared_tasks<ROUTE_THREADS, false>(g, step.turn, queue.shared_tasks);
  if (blockIdx.x != gridDim.x - 1 || threadIdx.x) return;
  step_queue(g, !step.turn) = {};
  if (queue.unfinished_trees) atomicAdd(&g.control->unfinished_steps, 1);
#if EB_GRAPHS_LOOP
  if (step.ends_loop && !queue.unfinished_trees) cudaGraphSetConditional(step.loop, 0);
#endif
}

} // namespace
} // namespace eb
