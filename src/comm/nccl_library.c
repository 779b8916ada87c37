#include "comm/nccl_library.h"

#ifndef _WIN32
#include <dlfcn.h>
#endif

// Earlier versions can hang when a communicator is aborted.
enum { MIN_VERSION = 21900 };

static const char REMEDY[] = "Install NCCL 2.19 or later and, unless the system finds it, give the path of "
                             "libnccl.so.2 in the option emberboost.nccl or the variable EMBERBOOST_NCCL.";

#ifdef _WIN32

static bool find_calls(eb_nccl_library *library, const char *path, eb_status *status) {
  (void)library, (void)path;
  return eb_fail(status, EB_ERROR_DEVICE, "NCCL needs Linux.");
}

#else

static bool find_calls(eb_nccl_library *library, const char *path, eb_status *status) {
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    return eb_fail(status, EB_ERROR_DEVICE, "Several cards need NCCL, which cannot be loaded (%.250s). %s", dlerror(),
                   REMEDY);
  }
  const struct {
    const char *name;
    void *function;
  } calls[] = {
      {"ncclGetVersion", (void *)&library->get_version},
      {"ncclGetUniqueId", (void *)&library->get_id},
      {"ncclCommInitRankConfig", (void *)&library->init_rank},
      {"ncclAllReduce", (void *)&library->all_reduce},
      {"ncclCommGetAsyncError", (void *)&library->get_state},
      {"ncclCommDestroy", (void *)&library->destroy},
      {"ncclCommAbort", (void *)&library->abort},
      {"ncclGetErrorString", (void *)&library->describe},
      {"ncclGetLastError", (void *)&library->last_error},
  };
  for (size_t k = 0; k < sizeof calls / sizeof *calls; k++) {
    const void *address = dlsym(handle, calls[k].name);
    if (!address) return eb_fail(status, EB_ERROR_DEVICE, "%.250s has no %s(). %s", path, calls[k].name, REMEDY);
    memcpy(calls[k].function, (const void *)&address, sizeof address); // ISO C has no cast from data to a function
  }
  return true;
}

#endif

bool eb_nccl_load(eb_nccl_library *library, const char *path, eb_status *status) {
  *library = (eb_nccl_library){0};
  if (!find_calls(library, path, status)) return false;
  library->get_version(&library->version);
  return library->version >= MIN_VERSION || eb_fail(status, EB_ERROR_DEVICE, "%.250s is NCCL %d.%d. %s", path,
                                                    library->version / 10000, library->version / 100 % 100, REMEDY);
}

eb_nccl_config eb_nccl_nonblocking(void) {
  return (eb_nccl_config){
      .size = sizeof(eb_nccl_config), .magic = 0xcafebeef, .version = 21400, .blocking = 0, .cluster_size = INT32_MIN};
}
