// The few calls of NVIDIA's NCCL that a communicator needs, found at run time, so that building needs neither its
// header nor its library. The types and numbers restate nccl.h, where they are the same in every version since 2.14.
#pragma once

#include "runtime/status.h"

enum {
  EB_NCCL_SUCCESS = 0,
  EB_NCCL_IN_PROGRESS = 7,
  EB_NCCL_INT64 = 4,
  EB_NCCL_SUM = 0,
  EB_NCCL_MAX = 2,
};

typedef struct {
  char bytes[128];
} eb_nccl_id;

// The start of ncclConfig_t. NCCL reads `size` bytes, and gives later fields their defaults.
typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cluster_size;
} eb_nccl_config;

typedef struct {
  int version; // 22809 for 2.28.9
  int (*get_version)(int *version);
  int (*get_id)(eb_nccl_id *id);
  int (*init_rank)(void **communicator, int ranks, eb_nccl_id id, int rank, eb_nccl_config *config);
  int (*all_reduce)(const void *from, void *to, size_t count, int type, int how, void *communicator, void *stream);
  int (*get_state)(void *communicator, int *state);
  int (*destroy)(void *communicator);
  int (*abort)(void *communicator);
  const char *(*describe)(int result);
  const char *(*last_error)(void *communicator);
} eb_nccl_library;

// `path` is a file, or a name for the system to search for. The library stays loaded, since it starts threads.
bool eb_nccl_load(eb_nccl_library *library, const char *path, eb_status *status);

// For a communicator whose calls return at once, so that no wait for another rank is NCCL's own.
eb_nccl_config eb_nccl_nonblocking(void);
