// The ranks that train one model together, each on its own rows, and the sums across them.
//
// Every rank makes the same calls in the same order. Where `device->comm` is NULL, as in one process, nothing is
// exchanged. A failure, another rank's or a timeout, fails the device and ends the communicator.
#pragma once

#include "runtime/device.h"

EB_BEGIN_C

typedef enum { EB_SUM, EB_MAXIMUM } eb_reduce_op;

// MPI or NCCL. It reports a failure in device->status, and waits no longer than comm->timeout.
typedef struct {
  // In place, in host memory. It returns when it is done, and may call eb_poll() while it waits.
  void (*reduce)(eb_device *device, int64_t *values, int64_t count, eb_reduce_op how);
  // In place, in the GPU's memory and in the order of the device's queue. NULL for an engine that needs host memory.
  void (*reduce_on_gpu)(eb_device *device, int64_t *values, int64_t count, eb_reduce_op how);
  // Frees `context`. With a `failure`, it first lets the other ranks know, as far as it can.
  void (*close)(eb_comm *comm, const eb_status *failure);
} eb_comm_engine;

struct eb_comm {
  const eb_comm_engine *engine; // NULL once it is closed
  void *context;                // the engine's own
  int rank, ranks;              // from 0
  int local_rank;               // among those on this machine
  int index;                    // the device that the engine needs for `reduce`: a GPU, or EB_CPU for any
  double timeout;               // seconds
  int64_t bytes;                // that this rank has given to reductions
};

// `failure` is NULL, or why this rank leaves early. It accepts a zeroed or closed communicator.
void eb_comm_close(eb_comm *comm, const eb_status *failure);

// In place, in device memory and in the order of the queue.
void eb_allreduce_sum(eb_device *device, int64_t *values, int64_t count);
// All-reduce the accumulators' sums, or their peaks, and leave the other half as it is.
void eb_allreduce_totals(eb_device *device, eb_accum *accs, int64_t count);
void eb_allreduce_peaks(eb_device *device, eb_accum *accs, int64_t count);

// In place, in host memory. They return eb_ok().
bool eb_host_allreduce_sum(eb_device *device, int64_t *values, int64_t count);
bool eb_host_allreduce_max(eb_device *device, int64_t *values, int64_t count);
bool eb_host_allreduce_max_doubles(eb_device *device, double *values, int64_t count); // none is NaN

// Where this rank's items lie among those of all ranks, in the order of the ranks.
typedef struct {
  int64_t first, all;
} eb_rank_range;

eb_rank_range eb_rank_range_of(eb_device *device, int64_t count);

// Every rank's block of host memory, end to end, in new host memory of the device; NULL after a failure. `range`, if
// any, gets this rank's position in bytes, and `sizes`, if any, each rank's bytes.
void *eb_allgather(eb_device *device, const void *block, int64_t bytes, eb_rank_range *range, int64_t *sizes);

EB_END_C
