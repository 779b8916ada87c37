// What every CUDA stage shares. All work goes to the default stream of the current card.
#pragma once

#include <cuda_runtime.h>

#include "device.h"

namespace eb {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;

// Fails the device, naming what was being done, unless the call succeeded.
bool check(eb_device *device, cudaError_t error, const char *doing);
inline bool check_launch(eb_device *device, const char *doing) { return check(device, cudaGetLastError(), doing); }

int attribute(eb_device *device, cudaDeviceAttr which);

void map(eb_device *device, int op, const void *args, int64_t lanes, int64_t items, eb_tally *tallies);
void sort(eb_device *device, uint64_t *keys, uint32_t *values, int64_t lanes, int64_t items, int bits);
void scan(eb_device *device, int64_t *values, int64_t count);
void *open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins);
void grow(eb_device *device, void *grower, const eb_grow_round *round);
void walk(eb_device *device, const eb_walk_job *job);
void explain(eb_device *device, const eb_shap_job *job);
size_t grower_shared_bytes(); // what a block of the grower needs from the card

template <class T> T *allocate(eb_device *device, int64_t count) {
  return static_cast<T *>(eb_alloc(device, count, sizeof(T)));
}

template <class T> T *send_new(eb_device *device, const T *host, int64_t count) {
  return static_cast<T *>(eb_send_new(device, host, count, sizeof(T)));
}

__device__ inline int lane_id() { return threadIdx.x % WARP; }
__device__ inline int warp_id() { return threadIdx.x / WARP; }

template <class T> __device__ T warp_max(T value) {
  for (int distance = WARP / 2; distance; distance /= 2) {
    const T other = __shfl_xor_sync(ALL_LANES, value, distance);
    value = EB_MAX(value, other);
  }
  return value;
}

__device__ inline void atomic_max(uint64_t *to, uint64_t value) {
  atomicMax(reinterpret_cast<unsigned long long *>(to), static_cast<unsigned long long>(value));
}

} // namespace eb
