// The MPI engine is a shared object of its own, which mpicc builds and R loads at the first collective call. So the
// package loads where the MPI library is absent, and without what that library does to a process as it is loaded.
#pragma once

#include "comm/communicator.h"

typedef struct {
  // Opens device->comm, whose timeout is set, on all of MPI_COMM_WORLD. It starts MPI if nothing has.
  void (*open)(eb_device *device, double (*seconds)(void));
  // For the end of the process. Ends MPI if `open` started it.
  void (*finish)(void);
} eb_mpi_module;

__attribute__((visibility("default"))) const eb_mpi_module *eb_mpi_module_entry(void);
