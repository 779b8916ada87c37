// CUDA's names for what HIP and rocPRIM provide. Only portability.cuh includes this.
#pragma once

#include <hip/hip_runtime.h>

#include <rocprim/block/block_reduce.hpp>
#include <rocprim/block/block_scan.hpp>
#include <type_traits>

#define EB_PLATFORM "ROCm"
#define EB_PORTABLE 1
#define CUDART_VERSION 0

// The formulas ask these two whether they run on a GPU. split.h comes first, since its GPU form is PTX.
#include "math/split.h"
#define __CUDACC__ 1
#ifdef __HIP_DEVICE_COMPILE__
#define __CUDA_ARCH__ 1
#endif

#define __grid_constant__
// HIP's second bound counts waves on a SIMD unit, where CUDA's counts blocks on a multiprocessor.
#undef __launch_bounds__
#define EB_FIRST_OF(first, ...) first
#define __launch_bounds__(...) __attribute__((amdgpu_flat_work_group_size(1, EB_FIRST_OF(__VA_ARGS__, 0))))

// A warp is 32 lanes, even in a wave of 64. The other half may be elsewhere in the code, so its lanes are never read.
#define __shfl_sync(lanes, value, lane) __shfl(value, (lane) % 32U, 32)
#define __shfl_up_sync(lanes, value, distance) __shfl_up(value, distance, 32)
#define __shfl_xor_sync(lanes, value, distance) __shfl_xor(value, distance, 32)
#define __ballot_sync(lanes, vote) uint32_t(__ballot(bool(vote)) >> (__lane_id() & 32))
#define __any_sync(lanes, vote) (__ballot_sync(lanes, vote) != 0)
// Lanes run in step, so this only keeps memory in order.
#define __syncwarp()                                                                       \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"), __builtin_amdgcn_wave_barrier(), \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"))

namespace cuda {
namespace std = ::std;
}

namespace cub {

constexpr auto BLOCK_SCAN_WARP_SCANS = rocprim::block_scan_algorithm::using_warp_scan;

template <class T, int THREADS, rocprim::block_scan_algorithm METHOD> struct BlockScan {
  using Scan = rocprim::block_scan<T, THREADS, METHOD>;
  using TempStorage = typename Scan::storage_type;
  TempStorage &storage;
  __device__ explicit BlockScan(TempStorage &storage) : storage(storage) {}
  __device__ void ExclusiveSum(T value, T &before) { Scan().exclusive_scan(value, before, T{}, storage); }
  __device__ void ExclusiveSum(T value, T &before, T &all) { Scan().exclusive_scan(value, before, T{}, all, storage); }
};

template <class T, int THREADS> struct BlockReduce {
  using Reduction = rocprim::block_reduce<T, THREADS>;
  using TempStorage = typename Reduction::storage_type;
  TempStorage &storage;
  __device__ explicit BlockReduce(TempStorage &storage) : storage(storage) {}
  template <class Merge> __device__ T Reduce(T value, Merge merge) {
    T all;
    Reduction().reduce(value, all, storage, merge);
    return all;
  }
};

} // namespace cub

// The runtime, where more than the prefix differs.
#define cudaDevAttrMaxSharedMemoryPerBlockOptin hipDeviceAttributeMaxSharedMemoryPerBlock
#define cudaDevAttrMaxSharedMemoryPerMultiprocessor hipDeviceAttributeMaxSharedMemoryPerMultiprocessor
#define cudaDevAttrMemoryPoolsSupported hipDeviceAttributeMemoryPoolsSupported
#define cudaDevAttrMultiProcessorCount hipDeviceAttributeMultiprocessorCount
#define cudaDeviceAttr hipDeviceAttribute_t
#define cudaDeviceProp hipDeviceProp_t
#define cudaErrorMemoryAllocation hipErrorOutOfMemory
#define cudaFreeHost hipHostFree
#define cudaFuncGetAttributes(out, kernel) hipFuncGetAttributes(out, reinterpret_cast<const void *>(kernel))
#define cudaFuncSetAttribute(kernel, which, value) ((void)(value), hipSuccess) // no block has to ask for shared memory
#define cudaGraphInstantiate hipGraphInstantiateWithFlags
#define cudaHostAlloc hipHostMalloc
#define cudaHostAllocMapped hipHostMallocMapped
#define cudaHostAllocPortable hipHostMallocPortable
#define cudaMallocHost(memory, bytes) hipHostMalloc(memory, bytes, hipHostMallocDefault)
#define cudaStreamWaitEvent(stream, event) hipStreamWaitEvent(stream, event, 0)

#define cudaDeviceGetAttribute hipDeviceGetAttribute
#define cudaDeviceGetPCIBusId hipDeviceGetPCIBusId
#define cudaDriverGetVersion hipDriverGetVersion
#define cudaErrorInvalidDevice hipErrorInvalidDevice
#define cudaErrorNotReady hipErrorNotReady
#define cudaError_t hipError_t
#define cudaEventCreateWithFlags hipEventCreateWithFlags
#define cudaEventDestroy hipEventDestroy
#define cudaEventDisableTiming hipEventDisableTiming
#define cudaEventRecord hipEventRecord
#define cudaEventSynchronize hipEventSynchronize
#define cudaEvent_t hipEvent_t
#define cudaFree hipFree
#define cudaFreeAsync hipFreeAsync
#define cudaFuncAttributes hipFuncAttributes
#define cudaGetDeviceCount hipGetDeviceCount
#define cudaGetDeviceProperties hipGetDeviceProperties
#define cudaGetErrorString hipGetErrorString
#define cudaGetLastError hipGetLastError
#define cudaGraphDestroy hipGraphDestroy
#define cudaGraphExecDestroy hipGraphExecDestroy
#define cudaGraphExec_t hipGraphExec_t
#define cudaGraphLaunch hipGraphLaunch
#define cudaGraph_t hipGraph_t
#define cudaMalloc hipMalloc
#define cudaMallocFromPoolAsync hipMallocFromPoolAsync
#define cudaMemAllocationTypePinned hipMemAllocationTypePinned
#define cudaMemGetInfo hipMemGetInfo
#define cudaMemLocationTypeDevice hipMemLocationTypeDevice
#define cudaMemPoolAttr hipMemPoolAttr
#define cudaMemPoolAttrReleaseThreshold hipMemPoolAttrReleaseThreshold
#define cudaMemPoolAttrReservedMemCurrent hipMemPoolAttrReservedMemCurrent
#define cudaMemPoolAttrUsedMemCurrent hipMemPoolAttrUsedMemCurrent
#define cudaMemPoolCreate hipMemPoolCreate
#define cudaMemPoolGetAttribute hipMemPoolGetAttribute
#define cudaMemPoolProps hipMemPoolProps
#define cudaMemPoolReuseAllowInternalDependencies hipMemPoolReuseAllowInternalDependencies
#define cudaMemPoolReuseAllowOpportunistic hipMemPoolReuseAllowOpportunistic
#define cudaMemPoolReuseFollowEventDependencies hipMemPoolReuseFollowEventDependencies
#define cudaMemPoolSetAttribute hipMemPoolSetAttribute
#define cudaMemPoolTrimTo hipMemPoolTrimTo
#define cudaMemPool_t hipMemPool_t
#define cudaMemcpyAsync hipMemcpyAsync
#define cudaMemcpyDefault hipMemcpyDefault
#define cudaMemcpyHostToDevice hipMemcpyHostToDevice
#define cudaMemsetAsync hipMemsetAsync
#define cudaOccupancyMaxActiveBlocksPerMultiprocessor hipOccupancyMaxActiveBlocksPerMultiprocessor
#define cudaSetDevice hipSetDevice
#define cudaStreamBeginCapture hipStreamBeginCapture
#define cudaStreamCaptureModeRelaxed hipStreamCaptureModeRelaxed
#define cudaStreamCreateWithFlags hipStreamCreateWithFlags
#define cudaStreamDestroy hipStreamDestroy
#define cudaStreamEndCapture hipStreamEndCapture
#define cudaStreamNonBlocking hipStreamNonBlocking
#define cudaStreamQuery hipStreamQuery
#define cudaStreamSynchronize hipStreamSynchronize
#define cudaStream_t hipStream_t
#define cudaSuccess hipSuccess
#define cudaUUID_t hipUUID
