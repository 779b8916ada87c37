// Calls the MPI module, whose entry R has looked up.
#include "mpi/module.h"

#include "r/communicator.h"

static const eb_mpi_module *module_at(SEXP entry) {
  // The cast through void (*)(void) tells the compiler that the change of type is meant.
  return ((const eb_mpi_module *(*)(void))(void (*)(void))R_ExternalPtrAddrFn(entry))();
}

SEXP ffi_mpi_comm(SEXP entry, SEXP timeout) {
  if (eb_forked()) r_stop(EB_ERROR_DEVICE, "This process is a fork (as in mclapply()), and a fork cannot use MPI.");
  SEXP pointer = PROTECT(r_new_comm());
  eb_device host = {.index = EB_CPU, .poll = r_poll, .comm = r_comm(pointer)};
  host.comm->timeout = Rf_asReal(timeout);
  module_at(entry)->open(&host, eb_seconds);
  r_raise(&host.status);
  UNPROTECT(1);
  return pointer;
}

SEXP ffi_mpi_finish(SEXP entry) {
  if (!eb_forked()) module_at(entry)->finish();
  return R_NilValue;
}
