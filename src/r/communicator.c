#include "r/communicator.h"

static void finalize(SEXP pointer) {
  eb_comm *comm = R_ExternalPtrAddr(pointer);
  if (!comm) return;
  R_ClearExternalPtr(pointer);
  eb_comm_close(comm, NULL);
  eb_heap_free(comm);
}

SEXP r_new_comm(void) { return r_new_pointer(sizeof(eb_comm), finalize); }

eb_comm *r_comm(SEXP pointer) {
  if (Rf_isNull(pointer)) return NULL;
  eb_comm *comm = R_ExternalPtrAddr(pointer);
  if (!comm) r_stop(EB_ERROR_COMM, "The ranks no longer work together.");
  return comm;
}

SEXP ffi_comm_facts(SEXP pointer) {
  const eb_comm *comm = r_comm(pointer);
  const char *names[] = {"rank", "ranks", "local_rank", "index", "bytes", ""};
  const double values[] = {comm->rank, comm->ranks, comm->local_rank, comm->index, (double)comm->bytes};
  SEXP facts = Rf_mkNamed(REALSXP, names);
  memcpy(REAL(facts), values, sizeof values);
  return facts;
}

// `message` is NULL, or why this rank leaves early.
SEXP ffi_comm_close(SEXP pointer, SEXP message) {
  eb_status failure = {EB_OK, ""};
  if (!Rf_isNull(message)) eb_fail(&failure, EB_ERROR_COMM, "%s", CHAR(Rf_asChar(message)));
  eb_comm_close(r_comm(pointer), Rf_isNull(message) ? NULL : &failure);
  return R_NilValue;
}

typedef struct {
  eb_device device;
  eb_comm *comm;
  SEXP block;
} gathering;

static SEXP gather(void *data) {
  gathering *call = data;
  call->device.comm = call->comm;
  int64_t *sizes = eb_host_alloc(&call->device, call->comm->ranks, sizeof *sizes);
  const char *next = eb_allgather(&call->device, RAW_RO(call->block), XLENGTH(call->block), NULL, sizes);
  if (!next) return R_NilValue;
  SEXP blocks = PROTECT(Rf_allocVector(VECSXP, call->comm->ranks));
  for (int rank = 0; rank < call->comm->ranks; next += sizes[rank++]) {
    SEXP block = SET_VECTOR_ELT(blocks, rank, Rf_allocVector(RAWSXP, sizes[rank]));
    if (sizes[rank]) memcpy(RAW(block), next, (size_t)sizes[rank]);
  }
  UNPROTECT(1);
  return blocks;
}

// A list of every rank's raw vector.
SEXP ffi_comm_gather(SEXP pointer, SEXP block) {
  gathering call = {.comm = r_comm(pointer), .block = block};
  if (!call.comm) r_stop(EB_ERROR_COMM, "There are no ranks to gather from.");
  return r_with_device(&call.device, call.comm->index, 1, gather, &call);
}
