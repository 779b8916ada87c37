// The grower for many fits at once: see lanes.cuh. It has only the full-size kernels, which ROCm builds leave out.
#include "cuda/lanes.cuh"

#ifdef __HIP__
eb::LaneKernels eb::lane_kernels(bool) { return {}; }
#else
#include "cuda/lane_shares.cuh"

namespace eb {
namespace {

// A block's reads of its grower are uniform, and so about as cheap as those of a kernel's arguments.
__constant__ Grower growers[EB_MAX_LANES];

} // namespace
} // namespace eb

#define EB_BLOCK_COLUMNS 32
#define EB_KERNEL_FIRST LaneSet lanes
#define EB_KERNEL_ENTRY                                   \
  if (!lanes.has(blockIdx.y)) return await_last_kernel(); \
  const Grower &g = growers[blockIdx.y]
#define EB_RANKED_ENTRY(cost)                                 \
  const LaneShare share = lane_share<cost>(lanes, step.turn); \
  if (share.lane < 0) return await_last_kernel();             \
  const Grower &g = growers[share.lane];                      \
  const BlockRank block = share.block
#include "cuda/kernels.cuh"

namespace eb {
namespace {

// The calls are in the order of the lanes that take part.
__global__ __launch_bounds__(THREADS) void start_lanes(const __grid_constant__ LaneSet lanes, Calls calls) {
  EB_KERNEL_ENTRY;
  const int before = __syncthreads_count(threadIdx.x < blockIdx.y && lanes.has(threadIdx.x));
  start_launch(g, *reinterpret_cast<const Launch *>(calls.at(before) + 1));
}

cudaError_t send_growers(const Grower *host, int count, cudaStream_t stream) {
  return cudaMemcpyToSymbolAsync(growers, host, count * sizeof(Grower), 0, cudaMemcpyHostToDevice, stream);
}

template <bool FACTORS> LaneKernels kernels_for_lanes() {
  return {start_lanes,
          {build_dense_groups<false, FACTORS>, build_dense_groups<true, FACTORS>},
          search_shared<FACTORS>,
          plan_trees,
          route_trees<(FACTORS ? DENSE : NUMBERS)>,
          send_growers};
}

} // namespace

LaneKernels lane_kernels(bool factors) { return factors ? kernels_for_lanes<true>() : kernels_for_lanes<false>(); }

} // namespace eb
#endif
