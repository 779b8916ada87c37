// Reads R's objectives and labels, and gives R the inverse link.
#include "r/glue.h"

#include "math/inverse_link.h"

static const double *doubles_or_null(SEXP list, const char *name, R_xlen_t multiple_of) {
  SEXP values = r_field(list, name);
  if (Rf_isNull(values)) return NULL;
  if (TYPEOF(values) != REALSXP ||
      (multiple_of ? XLENGTH(values) == 0 || XLENGTH(values) % multiple_of : XLENGTH(values))) {
    r_stop(EB_ERROR_INPUT, "`%s` has the wrong type or length.", name);
  }
  return REAL_RO(values);
}

eb_labels r_labels(SEXP labels) {
  SEXP y = r_field(labels, "y"), groups = r_field(labels, "groups");
  const int32_t rows = Rf_asInteger(r_field(labels, "rows"));
  if (rows < 0 || (!Rf_isNull(y) && XLENGTH(y) < rows) || (!Rf_isNull(groups) && XLENGTH(groups) != rows)) {
    r_stop(EB_ERROR_INPUT, "The labels do not match the rows.");
  }
  const bool whole = TYPEOF(y) == INTSXP || TYPEOF(y) == LGLSXP;
  return (eb_labels){.rows = rows,
                     .y = whole ? NULL : doubles_or_null(labels, "y", rows),
                     .y_columns = (int32_t)(Rf_xlength(y) / EB_MAX(rows, 1)),
                     .classes = whole ? INTEGER_RO(y) : NULL,
                     .first_class = Rf_asInteger(r_field(labels, "first_class")),
                     .weights = doubles_or_null(labels, "weights", rows),
                     .offset = doubles_or_null(labels, "offset", rows),
                     .groups = Rf_isNull(groups) ? NULL : INTEGER_RO(groups),
                     .risk_sets = r_integers(labels, "risk_sets"),
                     .risk_columns = (int32_t)(Rf_xlength(r_field(labels, "risk_sets")) / EB_MAX(rows, 1))};
}

int32_t r_loss(SEXP objective) {
  SEXP name = r_field(objective, "name");
  const int32_t loss = Rf_isString(name) && XLENGTH(name) == 1 ? eb_loss_named(CHAR(STRING_ELT(name, 0))) : -1;
  if (loss < 0) r_stop(EB_ERROR_MODEL, "The model's objective is not one that this version knows.");
  return loss;
}

// A rank without rows has no gradients to give.
static const double *given_part(SEXP objective, const char *name, int32_t outputs) {
  return Rf_xlength(r_field(objective, name)) ? doubles_or_null(objective, name, outputs) : NULL;
}

eb_loss_settings r_loss_settings(SEXP objective) {
  const int32_t outputs = Rf_asInteger(r_field(objective, "outputs"));
  if (outputs < 1) r_stop(EB_ERROR_MODEL, "The model's objective has no outputs.");
  return (eb_loss_settings){.loss = r_loss(objective),
                            .outputs = outputs,
                            .parameters = doubles_or_null(objective, "parameters", outputs),
                            .base = doubles_or_null(objective, "base", outputs),
                            .gradient = given_part(objective, "gradient", outputs),
                            .hessian = given_part(objective, "hessian", outputs)};
}

SEXP ffi_inverse_link(SEXP objective, SEXP scores, SEXP threads) {
  const int32_t loss = r_loss(objective), outputs = Rf_ncols(scores);
  const int64_t rows = Rf_nrows(scores);
  SEXP result = PROTECT(Rf_duplicate(scores));
  double *values = REAL(result);
#pragma omp parallel for num_threads(r_threads(threads, 10 * rows * outputs))
  for (int64_t row = 0; row < rows; row++) eb_inverse_link(loss, values + row, rows, outputs);
  UNPROTECT(1);
  return result;
}

// Whether a vector of doubles holds nothing but 0 and 1.
SEXP ffi_is_zero_one(SEXP y, SEXP threads) {
  const double *values = REAL_RO(y);
  const int64_t count = XLENGTH(y);
  int others = 0;
#pragma omp parallel for num_threads(r_threads(threads, count)) reduction(| : others)
  for (int64_t i = 0; i < count; i++) others |= (values[i] != 0) & (values[i] != 1);
  return Rf_ScalarLogical(!others);
}
