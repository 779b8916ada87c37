// Gives R/copies.R the keys of a dataset's rows.
#include "r/glue.h"

#include "row_keys.h"

typedef struct {
  eb_device device;
  const eb_dataset *dataset;
  double share;
} keying;

static double as_fraction(uint64_t key) { return (double)(key >> 11) * 0x1p-53; }

static SEXP list_keys(void *data) {
  keying *call = data;
  const uint64_t *keys = eb_row_keys(&call->device, call->dataset);
  if (!keys) return R_NilValue;
  int32_t count = 0;
  for (int32_t row = 0; row < call->dataset->rows; row++) count += as_fraction(keys[row]) < call->share;
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"rows", "keys", ""}));
  int *rows = INTEGER(SET_VECTOR_ELT(result, 0, Rf_allocVector(INTSXP, count)));
  double *listed = REAL(SET_VECTOR_ELT(result, 1, Rf_allocVector(REALSXP, count)));
  for (int32_t row = 0; row < call->dataset->rows; row++) {
    if (as_fraction(keys[row]) >= call->share) continue;
    *rows++ = row + 1;
    *listed++ = as_fraction(keys[row]);
  }
  UNPROTECT(1);
  return result;
}

// Keys lie from 0 to under 1. Gives those under `share`, with their `rows`: a sample that has all of a row's copies.
SEXP ffi_row_keys(SEXP pointer, SEXP share, SEXP threads) {
  keying call = {.dataset = r_dataset(pointer), .share = Rf_asReal(share)};
  return r_with_device(&call.device, call.dataset->device.index, Rf_asInteger(threads), list_keys, &call);
}
