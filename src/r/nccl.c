// Starts a team on NCCL. Each routine takes the library's path.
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

static void close_if_left(void *team, Rboolean jumped) {
  if (jumped) eb_team_close(team, &(const eb_status){EB_ERROR_DEVICE, "It was interrupted."});
}

static void poll_for_team(eb_team *team) { R_UnwindProtect(look_for_interrupt, NULL, close_if_left, team, NULL); }

// `place` has the team's fields by name. Gives a pointer for new_team().
SEXP ffi_nccl_team(SEXP path, SEXP id_bytes, SEXP place) {
  const eb_nccl_library library = load(path);
  eb_nccl_id id;
  if (TYPEOF(id_bytes) != RAWSXP || XLENGTH(id_bytes) != sizeof id) r_stop(EB_ERROR_INPUT, "NCCL's id is damaged.");
  memcpy(&id, RAW_RO(id_bytes), sizeof id);
  SEXP pointer = PROTECT(r_new_team());
  eb_team *team = r_team(pointer);
  team->rank = Rf_asInteger(r_field(place, "rank"));
  team->ranks = Rf_asInteger(r_field(place, "ranks"));
  team->local_rank = Rf_asInteger(r_field(place, "local_rank"));
  team->index = Rf_asInteger(r_field(place, "index"));
  team->timeout = Rf_asReal(r_field(place, "timeout"));
  eb_status status = {EB_OK, ""};
  eb_nccl_open(team, &library, &id, poll_for_team, &status);
  r_raise(&status);
  UNPROTECT(1);
  return pointer;
}
