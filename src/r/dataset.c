// Builds a dataset behind an external pointer, which owns it.
#include "r/glue.h"

#include "data/binning.h"
#include "data/chunks.h"
#include "train/fit.h"

static SEXP dataset_tag(void) { return Rf_install("ember_dataset"); }

static bool is_dataset_pointer(SEXP pointer) {
  return TYPEOF(pointer) == EXTPTRSXP && R_ExternalPtrTag(pointer) == dataset_tag();
}

static void free_dataset(SEXP pointer) {
  eb_dataset *dataset = R_ExternalPtrAddr(pointer);
  if (!dataset) return;
  R_ClearExternalPtr(pointer);
  eb_dataset_close(dataset);
  eb_heap_free(dataset);
}

eb_dataset *r_dataset(SEXP pointer) {
  eb_dataset *dataset = is_dataset_pointer(pointer) ? R_ExternalPtrAddr(pointer) : NULL;
  if (!dataset) {
    r_stop(EB_ERROR_INPUT, "This dataset's bins are gone, since they are neither saved nor sent to another process. "
                           "Rebuild it with ember_dataset().");
  }
  return dataset;
}

static const eb_cuts *read_cuts(SEXP list, int32_t features) {
  if (Rf_isNull(list)) return NULL;
  eb_cuts *cuts = (eb_cuts *)R_alloc((size_t)features, sizeof *cuts);
  bool sound = TYPEOF(list) == VECSXP && XLENGTH(list) == features;
  for (int32_t j = 0; sound && j < features; j++) {
    SEXP points = VECTOR_ELT(list, j);
    sound = TYPEOF(points) == REALSXP && XLENGTH(points) < EB_MAX_BINS;
    if (!sound) break;
    cuts[j] = (eb_cuts){.values = REAL_RO(points), .count = LENGTH(points)};
    for (int32_t k = 0; k < cuts[j].count; k++) {
      sound &= k ? cuts[j].values[k] > cuts[j].values[k - 1] : !isnan(cuts[j].values[k]);
    }
  }
  if (!sound) r_stop(EB_ERROR_MODEL, "The cuts to reuse are damaged: each feature needs ascending numbers.");
  return cuts;
}

SEXP r_cut_points(eb_cuts cuts) {
  SEXP points = Rf_allocVector(REALSXP, cuts.count);
  if (cuts.count) memcpy(REAL(points), cuts.values, (size_t)cuts.count * sizeof *cuts.values);
  return points;
}

const double *r_weights(SEXP weights, int32_t rows) {
  if (Rf_isNull(weights)) return NULL;
  if (TYPEOF(weights) != REALSXP || XLENGTH(weights) != rows) {
    r_stop(EB_ERROR_INPUT, "`weights` must hold a number for each row.");
  }
  return REAL_RO(weights);
}

static SEXP write_cuts(const eb_dataset *dataset) {
  SEXP list = PROTECT(Rf_allocVector(VECSXP, dataset->feature_count));
  for (int32_t j = 0; j < dataset->feature_count; j++) SET_VECTOR_ELT(list, j, r_cut_points(dataset->features[j].cuts));
  UNPROTECT(1);
  return list;
}

typedef struct {
  SEXP pointer;
  int index, threads;
  const eb_dataset_shape *shape; // of rows that are to be added later; NULL to bin what follows
  eb_table table;
  const double *weights;
  const eb_cuts *reference;
  int max_bins;
} build_call;

static SEXP build(void *data) {
  const build_call *call = data;
  eb_dataset *dataset = r_new(sizeof *dataset);
  R_SetExternalPtrAddr(call->pointer, dataset);
  eb_device_open(&dataset->device, call->index, call->threads, r_poll);
  r_raise(&dataset->device.status);
  if (call->shape) {
    eb_dataset_open(dataset, call->shape);
  } else {
    eb_dataset_build(dataset, &call->table, call->weights, EB_MAX(call->max_bins, 2), call->reference);
  }
  r_raise(&dataset->device.status);
  return write_cuts(dataset);
}

static void free_if_unfinished(void *pointer, Rboolean jumped) {
  if (jumped) free_dataset(pointer);
}

// Gives list(pointer, cuts).
static SEXP new_dataset(build_call *call, SEXP index, SEXP threads) {
  call->index = Rf_asInteger(index);
  call->threads = Rf_asInteger(threads);
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"pointer", "cuts", ""}));
  call->pointer = SET_VECTOR_ELT(result, 0, R_MakeExternalPtr(NULL, dataset_tag(), R_NilValue));
  R_RegisterCFinalizer(call->pointer, free_dataset);
  SET_VECTOR_ELT(result, 1, R_UnwindProtect(build, call, free_if_unfinished, call->pointer, NULL));
  UNPROTECT(1);
  return result;
}

SEXP ffi_dataset(SEXP encoded, SEXP weights, SEXP max_bins, SEXP reference, SEXP index, SEXP threads) {
  build_call call = {.table = r_table(encoded), .max_bins = Rf_asInteger(max_bins)};
  call.reference = read_cuts(reference, call.table.features);
  call.weights = r_weights(weights, call.table.rows);
  return new_dataset(&call, index, threads);
}

// The arguments are those of an eb_dataset_shape. The dataset is whole after ffi_dataset_add() and
// ffi_dataset_finish().
SEXP ffi_dataset_open(SEXP rows, SEXP cuts, SEXP levels, SEXP stored, SEXP index, SEXP threads) {
  const int32_t features = LENGTH(levels);
  if (Rf_isNull(cuts) || LENGTH(stored) != features) r_stop(EB_ERROR_MODEL, "The cuts to reuse are damaged.");
  const eb_dataset_shape shape = {Rf_asInteger(rows), features, read_cuts(cuts, features), INTEGER_RO(levels),
                                  INTEGER_RO(stored)};
  return new_dataset(&(build_call){.shape = &shape}, index, threads);
}

SEXP ffi_dataset_add(SEXP pointer, SEXP encoded) {
  eb_dataset *dataset = r_dataset(pointer);
  const eb_table table = r_table(encoded);
  eb_dataset_add(dataset, &table);
  r_raise(&dataset->device.status);
  return R_NilValue;
}

SEXP ffi_dataset_finish(SEXP pointer) {
  eb_dataset *dataset = r_dataset(pointer);
  if (dataset->filled != dataset->rows) r_stop(EB_ERROR_INPUT, "The dataset has not been given all of its rows.");
  if (eb_device_enter(&dataset->device)) eb_dataset_finish(dataset);
  r_raise(&dataset->device.status);
  return R_NilValue;
}

// For each count of stored entries among `rows`, whether the device keeps such a column sparse. NA is a dense one.
SEXP ffi_stays_sparse(SEXP stored, SEXP rows, SEXP index) {
  const eb_backend *backend = eb_backend_for(Rf_asInteger(index));
  const int64_t all = (int64_t)Rf_asReal(rows);
  SEXP sparse = Rf_allocVector(LGLSXP, XLENGTH(stored));
  for (R_xlen_t j = 0; j < XLENGTH(stored); j++) {
    const double entries = REAL_ELT(stored, j);
    LOGICAL(sparse)[j] = !isnan(entries) && eb_stays_sparse(backend, (int64_t)entries, all);
  }
  return sparse;
}

SEXP ffi_dataset_free(SEXP pointer) {
  if (is_dataset_pointer(pointer)) free_dataset(pointer);
  return R_NilValue;
}

SEXP ffi_dataset_alive(SEXP pointer) {
  return Rf_ScalarLogical(is_dataset_pointer(pointer) && R_ExternalPtrAddr(pointer));
}

SEXP ffi_dataset_paged(SEXP pointer) { return Rf_ScalarLogical(r_dataset(pointer)->paged); }

// Moves bins to or from the GPU to suit so many fits. `validation` may be NULL, or the training dataset again.
SEXP ffi_make_room(SEXP train, SEXP validation, SEXP outputs, SEXP fits) {
  eb_dataset *dataset = r_dataset(train), *other = Rf_isNull(validation) ? dataset : r_dataset(validation);
  if (!dataset->device.own_memory || r_fit_is_open()) return R_NilValue;
  dataset->device.cap = other->device.cap = r_gpu_cap();
  double bytes = eb_fit_bytes(dataset, Rf_asInteger(outputs));
  if (!Rf_isNull(validation)) bytes += eb_fit_bytes(other, Rf_asInteger(outputs)) / 2;
  eb_status status = {EB_OK, ""};
  // That is the least. Weights, offsets, ranking and metrics that sort can take as much again.
  eb_dataset_make_room(dataset, other, 2 * bytes * Rf_asReal(fits), &status);
  r_raise(&status);
  return R_NilValue;
}
