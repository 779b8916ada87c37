#include "r/metrics.h"

#include "r/communicator.h"

static const double *doubles(SEXP list, const char *name) {
  SEXP values = r_field(list, name);
  return Rf_isNull(values) ? NULL : REAL_RO(values);
}

static int32_t kind_named(const char *name) {
#define NAME(name) #name,
  static const char *const names[] = {EB_METRIC_KINDS(NAME)};
  for (int32_t kind = 0; kind < EB_METRIC_KIND_COUNT; kind++) {
    if (strcmp(name, names[kind]) == 0) return kind;
  }
  r_stop(EB_ERROR_INPUT, "There is no metric of the kind \"%s\".", name);
}

const eb_metric_plan *r_metric_plans(SEXP plans) {
  eb_metric_plan *read = (eb_metric_plan *)R_alloc((size_t)Rf_length(plans), sizeof *read);
  for (int i = 0; i < Rf_length(plans); i++) {
    SEXP plan = VECTOR_ELT(plans, i);
    const int32_t width = Rf_length(r_field(plan, "factors"));
    read[i] = (eb_metric_plan){.kind = kind_named(CHAR(Rf_asChar(r_field(plan, "kind")))),
                               .width = width,
                               .tiers = (int32_t)(Rf_xlength(r_field(plan, "starts")) / width - 1),
                               .depth = Rf_asInteger(r_field(plan, "depth")),
                               .descending = Rf_asLogical(r_field(plan, "descending")) == TRUE,
                               .tier_of = r_integers(plan, "tier_of"),
                               .starts = r_integers(plan, "starts"),
                               .amounts = doubles(plan, "amounts"),
                               .offset = doubles(plan, "offset"),
                               .scales = doubles(plan, "scales"),
                               .discounts = doubles(plan, "discounts"),
                               .loss = eb_loss_named(CHAR(Rf_asChar(r_field(plan, "loss")))),
                               .parameter = Rf_asReal(r_field(plan, "parameter")),
                               .labels = doubles(plan, "labels")};
  }
  return read;
}

SEXP r_read_evaluator(eb_device *device, eb_evaluator *evaluator, int32_t rounds) {
  SEXP sums = PROTECT(Rf_allocMatrix(REALSXP, rounds, evaluator->width));
  eb_evaluator_read(device, evaluator, rounds, REAL(sums));
  r_raise(&device->status);
  UNPROTECT(1);
  return sums;
}

typedef struct {
  eb_device device;
  SEXP objective, labels, plans, comm;
} measuring;

static SEXP measure(void *data) {
  measuring *job = data;
  job->device.comm = r_comm(job->comm);
  const eb_labels labels = r_labels(job->labels);
  eb_loss_settings settings = r_loss_settings(job->objective);
  settings.continued = true;
  eb_objective objective;
  eb_evaluator evaluator;
  eb_objective_open(&job->device, &objective, &settings, &labels, NULL);
  eb_evaluator_open(&job->device, &evaluator, &objective, r_metric_plans(job->plans), Rf_length(job->plans), 1, 1);
  eb_evaluator_measure(&job->device, &evaluator, &evaluator.scores, 0, 1);
  return r_read_evaluator(&job->device, &evaluator, 1);
}

// Measures, on the CPU, scores that are given as the labels' offset.
SEXP ffi_measure(SEXP objective, SEXP labels, SEXP plans, SEXP threads, SEXP comm) {
  measuring job = {.objective = objective, .labels = labels, .plans = plans, .comm = comm};
  return r_with_device(&job.device, EB_CPU, Rf_asInteger(threads), measure, &job);
}
