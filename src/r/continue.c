// The scores that a continued fit starts from.
#include "binned_forest.h"

#include "r/forest.h"

typedef struct {
  eb_device device;
  const eb_dataset *dataset;
  eb_forest forest;
} scoring;

static SEXP score(void *data) {
  scoring *job = data;
  SEXP scores = PROTECT(Rf_allocMatrix(REALSXP, job->dataset->rows, job->forest.outputs));
  eb_score_binned(&job->device, job->dataset, &job->forest, REAL(scores));
  UNPROTECT(1);
  return scores;
}

// The forest's link scores on the dataset's rows.
SEXP ffi_score_binned(SEXP dataset_pointer, SEXP forest, SEXP threads) {
  scoring job = {.dataset = r_dataset(dataset_pointer), .forest = r_forest(forest)};
  bool same = job.forest.features == job.dataset->feature_count;
  for (int32_t f = 0; same && f < job.forest.features; f++)
    same = job.forest.levels[f] == job.dataset->features[f].levels;
  if (!same) r_stop(EB_ERROR_MODEL, "The trees of `init` do not fit its features.");
  return r_with_device(&job.device, job.dataset->device.index, Rf_asInteger(threads), score, &job);
}
