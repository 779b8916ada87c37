// Starts a communicator on NCCL. Each routine takes the library's path.
#include "comm/nccl_engine.h"
#include "r/communicator.h"

static eb_nccl_library load(SEXP path) {
  eb_nccl_library library;
  eb_status status = {EB_OK, ""};
  eb_nccl_load(&library, Rf_translateChar(Rf_asChar(path)), &status);
  r_raise(&status);
  return library;
}

SEXP ffi_nccl_version(SEXP path) { return Rf_ScalarInteger(load(path).version); }

SEXP ffi_nccl_id(SEXP path) {
  const eb_nccl_library library = load(path);
  eb_status status = {EB_OK, ""};
  eb_nccl_id id;
  eb_nccl_new_id(&library, &id, &status);
  r_raise(&status);
  SEXP bytes = Rf_allocVector(RAWSXP, sizeof id);
  memcpy(RAW(bytes), &id, sizeof id);
  return bytes;
}

static SEXP look_for_interrupt(void *unused) {
  (void)unused;
  r_poll();
  return R_NilValue;
}

static void close_if_left(void *comm, Rboolean jumped) {
  if (jumped) eb_comm_close(comm, &(const eb_status){EB_ERROR_DEVICE, "It was interrupted."});
}

static void poll_for_comm(eb_comm *comm) { R_UnwindProtect(look_for_interrupt, NULL, close_if_left, comm, NULL); }

// `fields` has the communicator's fields by name. Gives a pointer from r_new_comm().
SEXP ffi_nccl_comm(SEXP path, SEXP id_bytes, SEXP fields) {
  const eb_nccl_library library = load(path);
  eb_nccl_id id;
  if (TYPEOF(id_bytes) != RAWSXP || XLENGTH(id_bytes) != sizeof id) r_stop(EB_ERROR_INPUT, "NCCL's id is damaged.");
  memcpy(&id, RAW_RO(id_bytes), sizeof id);
  SEXP pointer = PROTECT(r_new_comm());
  eb_comm *comm = r_comm(pointer);
  comm->rank = Rf_asInteger(r_field(fields, "rank"));
  comm->ranks = Rf_asInteger(r_field(fields, "ranks"));
  comm->local_rank = Rf_asInteger(r_field(fields, "local_rank"));
  comm->index = Rf_asInteger(r_field(fields, "index"));
  comm->timeout = Rf_asReal(r_field(fields, "timeout"));
  eb_status status = {EB_OK, ""};
  eb_nccl_open(comm, &library, &id, poll_for_comm, &status);
  r_raise(&status);
  UNPROTECT(1);
  return pointer;
}
