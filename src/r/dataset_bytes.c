// Copies a dataset's bins to R, feature by feature, so that another process can build the same dataset from them.
#include "r/glue.h"

typedef struct {
  eb_device device;
  const eb_dataset *dataset;
  int32_t first, count; // of the features
} packing;

static SEXP fetch_integers(eb_device *device, const int32_t *from, int32_t count) {
  SEXP values = Rf_allocVector(INTSXP, count);
  eb_fetch(device, INTEGER(values), from, count, sizeof *from);
  return values;
}

// Adds one of several columns, each a clamped range of the feature's bins. The first of them starts the `sums`.
static void add_column(eb_device *device, const eb_column *column, int32_t *sums) {
  uint8_t *bins = eb_host_alloc(device, column->stored, 1);
  if (!eb_fetch(device, bins, column->bins, column->stored, 1)) return;
  for (int32_t k = 0; k < column->stored; k++) sums[k] = column->first_bin && bins[k] ? sums[k] + bins[k] - 1 : bins[k];
  eb_release(device, bins);
}

static SEXP new_feature(SEXP features, int32_t feature) {
  return SET_VECTOR_ELT(features, feature, Rf_mkNamed(VECSXP, (const char *[]){"bins", "rows", ""}));
}

static SEXP pack(void *data) {
  eb_device *device = &((packing *)data)->device;
  const eb_dataset *dataset = ((packing *)data)->dataset;
  const int32_t first = ((packing *)data)->first, count = ((packing *)data)->count;
  SEXP features = PROTECT(Rf_allocVector(VECSXP, count));
  for (int32_t j = 0; j < count; j++) {
    SEXP feature = new_feature(features, j);
    const int32_t *codes = dataset->features[first + j].codes;
    if (codes) SET_VECTOR_ELT(feature, 0, fetch_integers(device, codes, dataset->rows));
  }
  const eb_bins *all = &dataset->layout.host;
  for (int32_t k = 0; k < all->column_count && eb_ok(device); k++) {
    const eb_column *column = &all->columns[k];
    if (column->feature < first || column->feature >= first + count) continue;
    SEXP feature = VECTOR_ELT(features, column->feature - first);
    const bool narrow = column->feature_bins < EB_BINS;
    if (column->first_bin == 0) {
      SET_VECTOR_ELT(feature, 0, Rf_allocVector(narrow ? RAWSXP : INTSXP, column->stored));
      if (column->rows) SET_VECTOR_ELT(feature, 1, fetch_integers(device, column->rows, column->stored));
    }
    if (narrow) {
      eb_fetch(device, RAW(VECTOR_ELT(feature, 0)), column->bins, column->stored, 1);
    } else {
      add_column(device, column, INTEGER(VECTOR_ELT(feature, 0)));
    }
    eb_poll(device);
  }
  UNPROTECT(1);
  return features;
}

// For each feature from `first` to `last`, counting from 1: its `bins`, 0 for missing, as bytes where they fit; and for
// a sparse one, their `rows` from 0.
SEXP ffi_dataset_bins(SEXP pointer, SEXP first, SEXP last) {
  packing call = {.dataset = r_dataset(pointer), .first = Rf_asInteger(first) - 1};
  call.count = EB_MIN(Rf_asInteger(last), call.dataset->feature_count) - call.first;
  return r_with_device(&call.device, call.dataset->device.index, 1, pack, &call);
}
