// A quantile sketch behind an external pointer, which owns it.
#include "data/sketch.h"

#include "r/communicator.h"

SEXP ffi_sketch_free(SEXP pointer) {
  eb_sketch *sketch = R_ExternalPtrAddr(pointer);
  R_ClearExternalPtr(pointer);
  if (sketch) eb_sketch_close(sketch);
  eb_heap_free(sketch);
  return R_NilValue;
}

static void finalize(SEXP pointer) { ffi_sketch_free(pointer); }

static eb_sketch *r_sketch(SEXP pointer) {
  eb_sketch *sketch = R_ExternalPtrAddr(pointer);
  if (!sketch) r_stop(EB_ERROR_INPUT, "The sketch is closed.");
  return sketch;
}

SEXP ffi_sketch_open(SEXP features, SEXP max_bins, SEXP index, SEXP threads) {
  SEXP pointer = PROTECT(r_new_pointer(sizeof(eb_sketch), finalize));
  eb_sketch *sketch = r_sketch(pointer);
  eb_device_open(&sketch->device, Rf_asInteger(index), Rf_asInteger(threads), r_poll);
  eb_sketch_open(sketch, Rf_asInteger(features), Rf_asInteger(max_bins));
  const eb_status status = sketch->device.status;
  if (status.code != EB_OK) ffi_sketch_free(pointer);
  r_raise(&status);
  UNPROTECT(1);
  return pointer;
}

SEXP ffi_sketch_add(SEXP pointer, SEXP encoded, SEXP weights) {
  eb_sketch *sketch = r_sketch(pointer);
  const eb_table table = r_table(encoded);
  if (table.features != sketch->features) r_stop(EB_ERROR_INPUT, "The rows do not have the sketch's columns.");
  eb_sketch_add(sketch, &table, r_weights(weights, table.rows));
  r_raise(&sketch->device.status);
  return R_NilValue;
}

SEXP ffi_sketch_cuts(SEXP pointer, SEXP comm) {
  eb_sketch *sketch = r_sketch(pointer);
  sketch->device.comm = r_comm(comm);
  const eb_cuts *cuts = eb_sketch_cuts(sketch);
  r_raise(&sketch->device.status);
  SEXP list = PROTECT(Rf_allocVector(VECSXP, sketch->features));
  for (int32_t f = 0; f < sketch->features; f++) SET_VECTOR_ELT(list, f, r_cut_points(cuts[f]));
  UNPROTECT(1);
  return list;
}

// For tests and benchmarks: the entries that each feature's summary holds.
SEXP ffi_sketch_sizes(SEXP pointer) {
  const eb_sketch *sketch = r_sketch(pointer);
  SEXP sizes = Rf_allocVector(REALSXP, sketch->features);
  for (int32_t f = 0; f < sketch->features; f++) REAL(sizes)[f] = (double)sketch->summaries[f].count;
  return sizes;
}
