// Which GPUs there are, and why one cannot be used. Nothing here starts a context, which would take memory on it.
#include <cstdio>

#include "cuda/common.cuh"

namespace {

// Machine code runs on later GPUs of its own generation, and the newest architecture's PTX on any later GPU.
bool has_code_for(int major, int minor) {
  const int gpu = 100 * major + 10 * minor, built[] = {__CUDA_ARCH_LIST__};
  int newest = 0;
  for (const int architecture : built) {
    if (architecture / 100 == major && architecture <= gpu) return true;
    newest = EB_MAX(newest, architecture);
  }
  return newest <= gpu;
}

} // namespace

int eb_cuda_count_gpus(eb_status *problem) {
  int count = 0, driver = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return count;
  cudaDriverGetVersion(&driver);
  cudaGetLastError();
  if (driver == 0) {
    eb_fail(problem, EB_ERROR_DEVICE, "No NVIDIA driver was found. Install one that supports CUDA %d.",
            CUDART_VERSION / 1000);
  } else if (error == cudaErrorInsufficientDriver) {
    eb_fail(problem, EB_ERROR_DEVICE,
            "The NVIDIA driver supports CUDA %d.%d, but emberboost was built with CUDA %d. Update the driver, or "
            "install emberboost again with an older toolkit.",
            driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  } else {
    eb_fail(problem, EB_ERROR_DEVICE,
            "The NVIDIA driver offers no card (%s). Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
            cudaGetErrorString(error));
  }
  return 0;
}

void eb_cuda_describe_gpu(int index, eb_gpu *gpu) {
  *gpu = {};
  cudaDeviceProp properties;
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, index)) {
    cudaGetLastError();
    eb_fail(&gpu->problem, EB_ERROR_DEVICE, "Card %d does not answer (%s). Check nvidia-smi.", index,
            cudaGetErrorString(error));
    return;
  }
  snprintf(gpu->name, sizeof gpu->name, "%s", properties.name);
  for (int k = 0; k < 16; k++) snprintf(gpu->uuid + 2 * k, 3, "%02x", uint8_t(properties.uuid.bytes[k]));
  gpu->major = properties.major;
  gpu->minor = properties.minor;
  gpu->memory = properties.totalGlobalMem;
  if (10 * gpu->major + gpu->minor < 75) {
    eb_fail(&gpu->problem, EB_ERROR_DEVICE,
            "%s has compute capability %d.%d, and emberboost needs 7.5 or later. Use "
            "device = \"cpu\".",
            gpu->name, gpu->major, gpu->minor);
  } else if (!has_code_for(gpu->major, gpu->minor)) {
    eb_fail(&gpu->problem, EB_ERROR_DEVICE,
            "This build has no code for %s. Install emberboost again on this machine, or with "
            "EMBERBOOST_CUDA_ARCHS=%d%d.",
            gpu->name, gpu->major, gpu->minor);
  }
}
