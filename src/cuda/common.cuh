// What every CUDA stage shares.
#pragma once

#include <cuda_runtime.h>

#include "device.h"

namespace eb {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;

// Fails the device, naming what was being done, unless the call succeeded.
bool check(eb_device *device, cudaError_t error, const char *doing);
inline bool check_launch(eb_device *device, const char *doing) { return check(device, cudaGetLastError(), doing); }

// Each eb_device has its own, so that several fits can share a card, each from its own thread.
struct WorkQueue {
  cudaStream_t stream;
  cudaStream_t ahead;    // for transfers that overlap the stream's work
  cudaEvent_t allocated; // after the last allocation was cleared
  cudaGraph_t graph;     // of its grower, if it has one
  cudaGraphExec_t steps; // the same, ready to launch
  char small[1 << 16];   // a transfer this small needs no pinned buffer
};
inline WorkQueue &queue_of(eb_device *device) { return *static_cast<WorkQueue *>(device->context); }
inline cudaStream_t stream_of(eb_device *device) { return queue_of(device).stream; }

int attribute(eb_device *device, cudaDeviceAttr which);

constexpr int STATIC_SHARED = 2048; // the most that any kernel declares
// The dynamic shared memory that a block may have. EMBERBOOST_SHARED_KB lowers it, to test what a smaller card does.
int shared_limit(eb_device *device);

void map(eb_device *device, int op, const void *args, int64_t lanes, int64_t items, eb_tally *tallies);
void sort(eb_device *device, uint64_t *keys, uint32_t *values, int64_t lanes, int64_t items, int bits);
void scan(eb_device *device, int64_t *values, int64_t count);
void *open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins);
void grow(eb_device *device, void *grower, const eb_grow_round *round);
void walk(eb_device *device, const eb_walk_job *job);
void explain(eb_device *device, const eb_shap_job *job);

template <class T> T *allocate(eb_device *device, int64_t count) {
  return static_cast<T *>(eb_alloc(device, count, sizeof(T)));
}

template <class T> T *send_new(eb_device *device, const T *host, int64_t count) {
  return static_cast<T *>(eb_send_new(device, host, count, sizeof(T)));
}

// Volatile, or the compiler works out every phase's addresses ahead of a kernel's outer loop and then spills them.
__device__ inline int thread_id() {
  int id;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(id));
  return id;
}
__device__ inline int lane_id() { return thread_id() & (WARP - 1); }
__device__ inline int warp_id() { return unsigned(thread_id()) / WARP; }

__device__ inline uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(ALL_LANES, value);
#else
  for (int distance = WARP / 2; distance; distance /= 2)
    value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
  return value;
#endif
}

__device__ inline uint64_t warp_max(uint64_t value) {
  const uint32_t high = warp_max(uint32_t(value >> 32));
  return uint64_t{high} << 32 | warp_max(value >> 32 == high ? uint32_t(value) : 0);
}

__device__ inline void atomic_max(uint64_t *to, uint64_t value) {
  atomicMax(reinterpret_cast<unsigned long long *>(to), static_cast<unsigned long long>(value));
}

} // namespace eb
