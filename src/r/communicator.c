#include "r/communicator.h"

static void finalize(SEXP pointer) {
  eb_team *team = R_ExternalPtrAddr(pointer);
  if (!team) return;
  R_ClearExternalPtr(pointer);
  eb_team_close(team, NULL);
  eb_heap_free(team);
}

SEXP r_new_team(void) { return r_new_pointer(sizeof(eb_team), finalize); }

eb_team *r_team(SEXP pointer) {
  if (Rf_isNull(pointer)) return NULL;
  eb_team *team = R_ExternalPtrAddr(pointer);
  if (!team) r_stop(EB_ERROR_TEAM, "The ranks no longer work together.");
  return team;
}

SEXP ffi_team_facts(SEXP pointer) {
  const eb_team *team = r_team(pointer);
  const char *names[] = {"rank", "ranks", "local_rank", "index", "bytes", ""};
  const double values[] = {team->rank, team->ranks, team->local_rank, team->index, (double)team->bytes};
  SEXP facts = Rf_mkNamed(REALSXP, names);
  memcpy(REAL(facts), values, sizeof values);
  return facts;
}

// `message` is NULL, or why this rank leaves early.
SEXP ffi_team_close(SEXP pointer, SEXP message) {
  eb_status failure = {EB_OK, ""};
  if (!Rf_isNull(message)) eb_fail(&failure, EB_ERROR_TEAM, "%s", CHAR(Rf_asChar(message)));
  eb_team_close(r_team(pointer), Rf_isNull(message) ? NULL : &failure);
  return R_NilValue;
}

typedef struct {
  eb_device device;
  eb_team *team;
  SEXP block;
} gathering;

static SEXP gather(void *data) {
  gathering *call = data;
  call->device.team = call->team;
  int64_t *sizes = eb_host_alloc(&call->device, call->team->ranks, sizeof *sizes);
  const char *next = eb_gather(&call->device, RAW_RO(call->block), XLENGTH(call->block), NULL, sizes);
  if (!next) return R_NilValue;
  SEXP blocks = PROTECT(Rf_allocVector(VECSXP, call->team->ranks));
  for (int rank = 0; rank < call->team->ranks; next += sizes[rank++]) {
    SEXP block = SET_VECTOR_ELT(blocks, rank, Rf_allocVector(RAWSXP, sizes[rank]));
    if (sizes[rank]) memcpy(RAW(block), next, (size_t)sizes[rank]);
  }
  UNPROTECT(1);
  return blocks;
}

// A list of every rank's raw vector.
SEXP ffi_team_gather(SEXP pointer, SEXP block) {
  gathering call = {.team = r_team(pointer), .block = block};
  if (!call.team) r_stop(EB_ERROR_TEAM, "There are no ranks to gather from.");
  return r_with_device(&call.device, call.team->index, 1, gather, &call);
}
