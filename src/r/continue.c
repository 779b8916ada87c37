// Walks a forest over bins: for the scores that a continued fit starts from, a fold's held-out rows, and a refit.
#include "predict/binned_forest.h"

#include "r/forest.h"

typedef struct {
  eb_device device;
  const eb_dataset *dataset;
  eb_forest forest;
  SEXP row_ids;
} scoring;

static SEXP score(void *data) {
  scoring *job = data;
  const int32_t *row_ids = Rf_isNull(job->row_ids) ? NULL : INTEGER_RO(job->row_ids);
  const int rows = row_ids ? Rf_length(job->row_ids) : job->dataset->rows;
  SEXP scores = PROTECT(Rf_allocMatrix(REALSXP, rows, job->forest.outputs));
  eb_score_binned(&job->device, job->dataset, &job->forest, row_ids, rows, REAL(scores));
  UNPROTECT(1);
  return scores;
}

static SEXP find_leaves(void *data) {
  scoring *job = data;
  SEXP leaves = PROTECT(Rf_allocMatrix(INTSXP, job->dataset->rows, job->forest.trees));
  eb_ask_for_huge_pages((char *)INTEGER(leaves), (size_t)XLENGTH(leaves) * sizeof(int));
  eb_binned_leaves(&job->device, job->dataset, &job->forest, INTEGER(leaves));
  UNPROTECT(1);
  return leaves;
}

static SEXP walk_bins(SEXP (*walk)(void *), SEXP dataset_pointer, SEXP row_ids, SEXP forest, SEXP threads) {
  scoring job = {.dataset = r_dataset(dataset_pointer), .forest = r_forest(forest), .row_ids = row_ids};
  bool same = job.forest.features == job.dataset->feature_count;
  for (int32_t f = 0; same && f < job.forest.features; f++)
    same = job.forest.levels[f] == job.dataset->features[f].levels;
  if (!same) r_stop(EB_ERROR_MODEL, "The trees of `init` do not fit its features.");
  return r_with_device(&job.device, job.dataset->device.index, Rf_asInteger(threads), walk, &job);
}

// The forest's link scores on the dataset's rows: all of them, or those in `row_ids`.
SEXP ffi_score_binned(SEXP dataset_pointer, SEXP row_ids, SEXP forest, SEXP threads) {
  return walk_bins(score, dataset_pointer, row_ids, forest, threads);
}

// Each row's leaf in each tree.
SEXP ffi_binned_leaves(SEXP dataset_pointer, SEXP forest, SEXP threads) {
  return walk_bins(find_leaves, dataset_pointer, R_NilValue, forest, threads);
}
