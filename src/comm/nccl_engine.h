// The engine that sums across ranks with NCCL, in the GPUs' own memory.
#pragma once

#include "comm/communicator.h"
#include "comm/nccl_library.h"

// Looks for an interrupt during a wait. If it does not return, it has first closed the communicator with a failure: a
// kernel that waits for another rank would otherwise block whatever frees the GPU's memory next.
typedef void eb_comm_poll(eb_comm *comm);

// One rank makes the id by which all find each other.
bool eb_nccl_new_id(const eb_nccl_library *library, eb_nccl_id *id, eb_status *status);

// Joins the other ranks. The caller has set all of the communicator's fields but `engine` and `context`.
bool eb_nccl_open(eb_comm *comm, const eb_nccl_library *library, const eb_nccl_id *id, eb_comm_poll *poll,
                  eb_status *status);
