// What every CUDA stage shares.
#pragma once

#include "cuda/portability.cuh"
#include "runtime/device.h"

namespace eb {

constexpr int PAGE_BUFFERS = 12;

// Fails the device, naming what was being done, unless the call succeeded.
bool check(eb_device *device, cudaError_t error, const char *doing);
inline bool check_launch(eb_device *device, const char *doing) { return check(device, cudaGetLastError(), doing); }

struct Lane;
// Launches the calls that a lane has noted, without waiting for the other lanes.
void launch_noted(Lane &lane);

// Each eb_device has its own, so that several fits can share a GPU, each from its own thread.
struct WorkQueue {
  cudaStream_t stream;
  Lane *lane;            // NULL unless it is one: see lanes.cuh
  cudaStream_t ahead;    // for transfers that overlap the stream's work
  cudaEvent_t allocated; // after the last allocation was cleared
  cudaEvent_t arrived;   // after the transfers that were last joined
  bool sending;          // whether any are still to be joined
  bool chains;           // whether a kernel may start before the last has ended: see await_last_kernel()
  cudaEvent_t page_read, page_loaded[PAGE_BUFFERS]; // of its grower, if that pages
  cudaGraph_t graph;                                // of its grower, if it has one
  cudaGraphExec_t steps;                            // the same, ready to launch
  char *slab;                                       // NULL, or what its first small allocations are cut from
  size_t slab_used;
  char small[1 << 16]; // a transfer this small needs no pinned buffer
};
inline WorkQueue &queue_of(eb_device *device) { return *static_cast<WorkQueue *>(device->context); }
// For work that must follow all that was asked for so far.
inline cudaStream_t stream_of(eb_device *device) {
  if (Lane *lane = queue_of(device).lane) launch_noted(*lane);
  return queue_of(device).stream;
}

int attribute(eb_device *device, cudaDeviceAttr which);
bool can_chain_kernels();
bool under_sanitizer();
// NULL after a failure.
cudaStream_t stream_ahead(eb_device *device);

constexpr int STATIC_SHARED = 2048; // the most that any kernel with dynamic shared memory declares
// The dynamic shared memory that a block may have. EMBERBOOST_SHARED_KB lowers it, to test what a smaller GPU does.
int shared_limit(eb_device *device);

void map(eb_device *device, int op, const void *args, int64_t segments, int64_t items, eb_accum *accs);
void sort(eb_device *device, uint64_t *keys, uint32_t *values, int64_t segments, int64_t items, int bits);
void scan(eb_device *device, int64_t *values, int64_t count);
void *open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins);
void grow(eb_device *device, void *grower, const eb_grow_round *round);
void lose_gradients(eb_device *device, const eb_grow_job &job);
void walk(eb_device *device, const eb_walk_job *job);
void explain(eb_device *device, const eb_shap_job *job);

// Lets the kernel's blocks have as much dynamic shared memory as the card allows.
template <class Kernel> void allow_shared_memory(eb_device *device, Kernel kernel) {
  const int most = attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin) - STATIC_SHARED;
  check(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "preparing to grow trees");
}

template <class T> T *allocate(eb_device *device, int64_t count) {
  return static_cast<T *>(eb_alloc(device, count, sizeof(T)));
}

template <class T> T *send_new(eb_device *device, const T *host, int64_t count) {
  return static_cast<T *>(eb_send_new(device, host, count, sizeof(T)));
}

// Queues a kernel that calls await_last_kernel(). check_launch() reports a failure.
template <class... Parameters, class... Arguments>
void chain(eb_device *device, void (*kernel)(Parameters...), dim3 blocks, int threads, int shared_words,
           const Arguments &...arguments) {
  const WorkQueue &queue = queue_of(device);
  launch_kernel(kernel, blocks, threads, shared_words * sizeof(int32_t), queue.stream, queue.chains, arguments...);
}

__device__ inline int lane_id() { return thread_id() & (WARP - 1); }
__device__ inline int warp_id() { return unsigned(thread_id()) / WARP; }

__device__ inline uint64_t warp_max(uint64_t value) {
  const uint32_t high = warp_max(uint32_t(value >> 32));
  return uint64_t{high} << 32 | warp_max(value >> 32 == high ? uint32_t(value) : 0);
}

__device__ inline int32_t warp_sum(int32_t value) {
  for (int distance = WARP / 2; distance; distance /= 2) value += __shfl_xor_sync(ALL_LANES, value, distance);
  return value;
}

// The sum over the warp's lanes up to and including this one.
template <class T> __device__ T warp_prefix(T value) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    const T before = __shfl_up_sync(ALL_LANES, value, distance);
    if (lane_id() >= distance) value += before;
  }
  return value;
}

__device__ inline void atomic_max(uint64_t *to, uint64_t value) {
  atomicMax(reinterpret_cast<unsigned long long *>(to), static_cast<unsigned long long>(value));
}

} // namespace eb
