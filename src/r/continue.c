// Scores from bins: those that a continued fit starts from, and those of a fold's held-out rows.
#include "binned_forest.h"

#include "r/forest.h"

typedef struct {
  eb_device device;
  const eb_dataset *dataset;
  eb_forest forest;
  SEXP places;
} scoring;

static SEXP score(void *data) {
  scoring *job = data;
  const int32_t *places = Rf_isNull(job->places) ? NULL : INTEGER_RO(job->places);
  const int rows = places ? Rf_length(job->places) : job->dataset->rows;
  SEXP scores = PROTECT(Rf_allocMatrix(REALSXP, rows, job->forest.outputs));
  eb_score_binned(&job->device, job->dataset, &job->forest, places, rows, REAL(scores));
  UNPROTECT(1);
  return scores;
}

// The forest's link scores on the dataset's rows: all of them, or those in `places`.
SEXP ffi_score_binned(SEXP dataset_pointer, SEXP places, SEXP forest, SEXP threads) {
  scoring job = {.dataset = r_dataset(dataset_pointer), .forest = r_forest(forest), .places = places};
  bool same = job.forest.features == job.dataset->feature_count;
  for (int32_t f = 0; same && f < job.forest.features; f++)
    same = job.forest.levels[f] == job.dataset->features[f].levels;
  if (!same) r_stop(EB_ERROR_MODEL, "The trees of `init` do not fit its features.");
  return r_with_device(&job.device, job.dataset->device.index, Rf_asInteger(threads), score, &job);
}
