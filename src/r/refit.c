// Runs a refit, for which R finds the rows' leaves a few rounds at a time.
#include "r/forest.h"

#include "train/refit.h"

typedef struct {
  eb_refit refit;
  eb_forest forest;
  eb_labels labels;
  eb_loss_settings loss;
  eb_tree_params params;
  SEXP leaves_after, gradients_at;
} refit_call;

static SEXP call_r(eb_device *device, SEXP function, SEXP argument) {
  SEXP call = PROTECT(Rf_lang2(function, PROTECT(argument)));
  SEXP result = PROTECT(Rf_eval(call, R_BaseEnv));
  eb_device_enter(device);
  UNPROTECT(3);
  return result;
}

static void give_gradients(refit_call *call) {
  eb_refit *refit = &call->refit;
  SEXP scores = PROTECT(Rf_allocMatrix(REALSXP, call->labels.rows, call->forest.outputs));
  eb_objective_advance(&refit->device, &refit->objective, &refit->pending);
  if (eb_objective_fetch_scores(&refit->device, &refit->objective, &call->labels, REAL(scores))) {
    SEXP given = PROTECT(call_r(&refit->device, call->gradients_at, scores));
    eb_objective_give(&refit->device, &refit->objective, REAL_RO(r_field(given, "gradient")),
                      REAL_RO(r_field(given, "hessian")));
    UNPROTECT(1);
  }
  UNPROTECT(1);
}

static SEXP run(void *data) {
  refit_call *call = data;
  eb_refit *refit = &call->refit;
  const eb_forest *forest = &call->forest;
  if (!eb_refit_open(refit, forest, &call->labels, &call->loss, &call->params)) return R_NilValue;
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"base", "value", ""}));
  double *base = REAL(SET_VECTOR_ELT(result, 0, Rf_allocVector(REALSXP, forest->outputs)));
  double *values = REAL(SET_VECTOR_ELT(result, 1, Rf_allocVector(REALSXP, forest->tree_start[forest->trees])));
  memcpy(base, refit->objective.base, (size_t)forest->outputs * sizeof *base);

  const int64_t cells = (int64_t)forest->outputs * call->labels.rows;
  for (int32_t round = 0; round < forest->trees / forest->outputs && eb_ok(&refit->device);) {
    SEXP leaves = PROTECT(call_r(&refit->device, call->leaves_after, Rf_ScalarInteger(round)));
    for (int64_t first = 0; first < XLENGTH(leaves) && eb_ok(&refit->device); first += cells, round++) {
      if (call->loss.loss == eb_custom_loss && round > 0) give_gradients(call);
      eb_refit_round(refit, round, INTEGER_RO(leaves) + first, values);
      eb_poll(&refit->device);
    }
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return result;
}

// leaves_after(rounds) gives the leaves of one or more rounds after so many, and gradients_at(scores) a result of
// custom_gradients(). Returns the forest's new `base` and `value`.
SEXP ffi_refit(SEXP forest, SEXP labels, SEXP objective, SEXP settings, SEXP leaves_after, SEXP gradients_at) {
  refit_call call = {.forest = r_forest(forest),
                     .labels = r_labels(labels),
                     .loss = r_loss_settings(objective),
                     .leaves_after = leaves_after,
                     .gradients_at = gradients_at};
  call.params = r_leaf_params(settings, call.forest.features);
  call.loss.learning_rate = call.params.learning_rate;
  return r_with_device(&call.refit.device, Rf_asInteger(r_field(settings, "index")),
                       Rf_asInteger(r_field(settings, "threads")), run, &call);
}
