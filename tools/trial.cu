// What configure compiles, links and loads to prove a toolchain: a kernel, the CUDA runtime, CUB and the C++ library.
#include <cub/version.cuh>
#include <string>

__global__ void store_version(int *out) { *out = CUB_VERSION; }

extern "C" __attribute__((visibility("default"))) size_t trial(int *out) {
  store_version<<<1, 1>>>(out);
  return std::string(cudaGetErrorString(cudaGetLastError())).size();
}
