// A fit in progress, behind an external pointer: R opens it, asks for batches of rounds, takes its forest and closes
// it.
#include "train/eval_sets.h"
#include "train/lanes.h"

#include "r/communicator.h"
#include "r/forest.h"
#include "r/metrics.h"

// The fit comes first, so that a pointer to either is a pointer to both.
typedef struct {
  eb_fit fit;
  eb_eval_sets evals;
} evaluated_fit;

static int open_fits;

bool r_fit_is_open(void) { return open_fits > 0; }

SEXP ffi_fit_close(SEXP pointer) {
  eb_fit *fit = R_ExternalPtrAddr(pointer);
  if (fit) {
    R_ClearExternalPtr(pointer);
    R_SetExternalPtrProtected(pointer, R_NilValue);
    eb_device_close(&fit->device);
    eb_heap_free(fit);
    open_fits--;
  }
  return R_NilValue;
}

static void finalize(SEXP pointer) { ffi_fit_close(pointer); }

// Makes the pointer before anything can fail, so that R can arrange to close it first.
SEXP ffi_fit_new(void) {
  SEXP pointer = r_new_pointer(sizeof(evaluated_fit), finalize);
  open_fits++;
  return pointer;
}

static eb_fit *r_fit(SEXP pointer) {
  eb_fit *fit = R_ExternalPtrAddr(pointer);
  if (!fit) r_stop(EB_ERROR_INPUT, "The fit is closed.");
  return fit;
}

// With its device made current, since R may have run anything since the last call.
static evaluated_fit *r_entered_fit(SEXP pointer) {
  eb_fit *fit = r_fit(pointer);
  eb_device_enter(&fit->device);
  r_raise(&fit->device.status);
  return (evaluated_fit *)fit;
}

static void keep_alive(SEXP pointer, SEXP object) {
  R_SetExternalPtrProtected(pointer, Rf_cons(object, R_ExternalPtrProtected(pointer)));
}

static SEXP available(void *device) { return Rf_ScalarReal(eb_available(device)); }

// The bytes that are free on the dataset's device, and the least that a fit with so many outputs takes of them.
SEXP ffi_fit_room(SEXP dataset_pointer, SEXP outputs) {
  const eb_dataset *dataset = r_dataset(dataset_pointer);
  eb_device device;
  const double free_bytes = Rf_asReal(r_with_device(&device, dataset->device.index, 1, available, &device));
  SEXP room = Rf_mkNamed(REALSXP, (const char *[]){"free", "a_fit", ""});
  REAL(room)[0] = free_bytes;
  REAL(room)[1] = eb_fit_bytes(dataset, Rf_asInteger(outputs));
  return room;
}

static double number(SEXP settings, const char *name) { return Rf_asReal(r_field(settings, name)); }

// Inf becomes INT32_MAX.
static int32_t count(SEXP settings, const char *name) {
  const double value = number(settings, name);
  return value < INT32_MAX ? (int32_t)value : INT32_MAX;
}

static int32_t share_of(int32_t total, double fraction) { return EB_MAX(1, (int32_t)nearbyint(fraction * total)); }

// `sets` is NULL, or a list of vectors of features, from 1.
static void read_interactions(eb_device *device, SEXP sets, eb_tree_params *params) {
  if (Rf_isNull(sets)) return;
  params->set_words = (int32_t)eb_divide_up(Rf_xlength(sets), 64);
  uint64_t *bits = eb_host_alloc(device, (int64_t)params->features * params->set_words, sizeof *bits);
  for (R_xlen_t set = 0; bits && set < Rf_xlength(sets); set++) {
    SEXP features = VECTOR_ELT(sets, set);
    for (R_xlen_t i = 0; i < Rf_xlength(features); i++) {
      bits[(int64_t)(INTEGER_ELT(features, i) - 1) * params->set_words + set / 64] |= UINT64_C(1) << (set % 64);
    }
  }
  params->feature_sets = bits;
}

// `each` is NULL, or a list with a vector for each feature.
static const int32_t *const *read_originals(eb_device *device, SEXP each, int32_t features) {
  if (Rf_isNull(each)) return NULL;
  if (Rf_length(each) != features) r_stop(EB_ERROR_INPUT, "The copies do not match the features.");
  const int32_t **originals = eb_host_alloc(device, features, sizeof *originals);
  for (int32_t f = 0; originals && f < features; f++) originals[f] = INTEGER_RO(VECTOR_ELT(each, f));
  return originals;
}

eb_tree_params r_leaf_params(SEXP settings, int32_t features) {
  SEXP directions = r_field(settings, "monotone");
  int8_t *monotone = Rf_isNull(directions) ? NULL : (int8_t *)R_alloc((size_t)features, sizeof *monotone);
  for (int32_t f = 0; monotone && f < features; f++) monotone[f] = (int8_t)INTEGER_ELT(directions, f);
  return (eb_tree_params){.learning_rate = number(settings, "learning_rate"),
                          .l1 = number(settings, "l1"),
                          .l2 = number(settings, "l2"),
                          .max_step = number(settings, "max_step"),
                          .features = features,
                          .monotone = monotone};
}

static eb_tree_params read_params(eb_device *device, SEXP settings, int32_t features) {
  eb_tree_params params = r_leaf_params(settings, features);
  params.max_depth = count(settings, "max_depth");
  params.max_leaves = count(settings, "max_leaves");
  params.min_rows = count(settings, "min_rows");
  params.min_hessian = number(settings, "min_hessian");
  params.min_gain = number(settings, "min_gain");
  params.extra_trees = number(settings, "extra_trees") != 0;
  params.copies = number(settings, "copies");
  params.tree_features = share_of(features, number(settings, "column_fraction"));
  params.node_features = share_of(params.tree_features, number(settings, "node_fraction"));
  params.sure_features = Rf_length(r_field(settings, "sure_features"));
  params.draw_order = r_integers(settings, "draw_order");
  read_interactions(device, r_field(settings, "interactions"), &params);
  return params;
}

// `settings` comes from core_settings().
SEXP ffi_fit_open(SEXP pointer, SEXP dataset_pointer, SEXP labels, SEXP objective, SEXP settings) {
  eb_fit *fit = r_fit(pointer);
  const eb_dataset *dataset = r_dataset(dataset_pointer);
  keep_alive(pointer, dataset_pointer);
  keep_alive(pointer, objective);
  eb_device_open(&fit->device, dataset->device.index, count(settings, "threads"), r_poll);
  r_raise(&fit->device.status);
  keep_alive(pointer, r_field(settings, "originals"));
  keep_alive(pointer, r_field(settings, "comm"));
  fit->device.comm = r_comm(r_field(settings, "comm"));

  eb_fit_settings core = {
      .loss = r_loss_settings(objective),
      .params = read_params(&fit->device, settings, dataset->feature_count),
      .row_fraction = number(settings, "row_fraction"),
      .gradient_sampling = number(settings, "gradient_sampling") != 0,
      .gradient_bits = count(settings, "gradient_bits"),
      .originals = read_originals(&fit->device, r_field(settings, "originals"), dataset->feature_count),
      .periods = r_integers(settings, "periods"),
      .seed = (uint32_t)count(settings, "seed"),
      .first_round = count(settings, "first_round"),
      .longest_batch = count(settings, "longest_batch"),
  };
  core.loss.continued = core.first_round > 0;
  const eb_labels core_labels = r_labels(labels);
  if (core_labels.rows != dataset->rows) r_stop(EB_ERROR_INPUT, "The labels do not match the rows.");
  if (eb_ok(&fit->device)) eb_fit_open(fit, dataset, &core_labels, &core);
  r_raise(&fit->device.status);
  return R_NilValue;
}

// Each set is a list with the `plans` of its metrics. `validation` may be NULL.
SEXP ffi_fit_set_evals(SEXP pointer, SEXP train, SEXP validation) {
  evaluated_fit *w = r_entered_fit(pointer);
  keep_alive(pointer, train);
  keep_alive(pointer, validation);
  SEXP plans = r_field(train, "plans");
  eb_evaluate_training(&w->evals, &w->fit, r_metric_plans(plans), Rf_length(plans), r_integers(train, "milestones"));
  if (!Rf_isNull(validation)) {
    const eb_labels labels = r_labels(r_field(validation, "labels"));
    plans = r_field(validation, "plans");
    eb_evaluate_validation(&w->evals, r_dataset(r_field(validation, "pointer")), r_integers(validation, "places"),
                           &labels, r_metric_plans(plans), Rf_length(plans));
  }
  r_raise(&w->fit.device.status);
  return R_NilValue;
}

// The validation rows' sums before any round.
SEXP ffi_fit_measure_start(SEXP pointer) {
  evaluated_fit *w = r_entered_fit(pointer);
  eb_evaluator *evaluator = &w->evals.validation;
  eb_evaluator_measure(&w->fit.device, evaluator, &evaluator->scores, 0, 1);
  return r_read_evaluator(&w->fit.device, evaluator, 1);
}

static void advance(evaluated_fit *w, int32_t rounds) {
  eb_fit_advance(&w->fit, rounds);
  eb_evaluate_batch(&w->evals);
}

// Only R's own thread may look for interrupts, and not from within a parallel region.
static void advance_side_by_side(evaluated_fit **fits, const int32_t *rounds, int count, int threads) {
  for (int i = 0; i < count; i++) fits[i]->fit.device.poll = NULL;
  eb_queue_in_lanes((eb_fit *const *)fits, rounds, count, threads);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int i = 0; i < count; i++) advance(fits[i], rounds[i]);
  for (int i = 0; i < count; i++) fits[i]->fit.device.poll = r_poll;
}

static SEXP read_batch(SEXP pointer) {
  evaluated_fit *w = r_entered_fit(pointer);
  SEXP sums = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"train", "validation", ""}));
  SET_VECTOR_ELT(sums, 0, r_read_evaluator(&w->fit.device, &w->evals.train, w->fit.last_batch->rounds));
  SET_VECTOR_ELT(sums, 1, r_read_evaluator(&w->fit.device, &w->evals.validation, w->fit.last_batch->rounds));
  UNPROTECT(1);
  return sums;
}

// Grows a batch in every fit of each job, which is a list of fits that keep in step and grow at most its element of
// `max_rounds`. `at_once` is from fits_at_once(). Gives, for each fit of each job, its sets' sums by round.
SEXP ffi_fits_advance(SEXP jobs, SEXP max_rounds, SEXP at_once) {
  int count = 0;
  for (int job = 0; job < Rf_length(jobs); job++) count += Rf_length(VECTOR_ELT(jobs, job));
  evaluated_fit **fits = (evaluated_fit **)R_alloc((size_t)count, sizeof(evaluated_fit *));
  int32_t *rounds = (int32_t *)R_alloc((size_t)count, sizeof *rounds);
  for (int job = 0, first = 0; job < Rf_length(jobs); job++) {
    const int end = first + Rf_length(VECTOR_ELT(jobs, job));
    int32_t shortest = INTEGER_ELT(max_rounds, job);
    for (int i = first; i < end; i++) {
      fits[i] = r_entered_fit(VECTOR_ELT(VECTOR_ELT(jobs, job), i - first));
      if (Rf_asInteger(at_once) > 0) fits[i]->fit.device.threads = 1; // it had them all while it opened
      // Growers open in their first batch, and a metric's sort takes its memory after that.
      const bool sorts = fits[i]->evals.train.keys[0] || fits[i]->evals.validation.keys[0];
      fits[i]->fit.job.memory_share = (sorts ? 0.5 : 1) / count;
      shortest = eb_fit_batch_rounds(&fits[i]->fit, shortest);
    }
    while (first < end) rounds[first++] = shortest;
  }

  const bool side_by_side = count > 1 && Rf_asInteger(at_once) > 0;
  if (side_by_side) {
    r_poll();
    advance_side_by_side(fits, rounds, count, r_threads(at_once, INT64_MAX));
  }
  for (int i = 0; !side_by_side && i < count; i++) {
    r_poll();
    advance(fits[i], rounds[i]);
  }

  SEXP batches = PROTECT(Rf_allocVector(VECSXP, Rf_length(jobs)));
  for (int job = 0; job < Rf_length(jobs); job++) {
    SEXP pointers = VECTOR_ELT(jobs, job);
    SEXP sums = SET_VECTOR_ELT(batches, job, Rf_allocVector(VECSXP, Rf_length(pointers)));
    for (int i = 0; i < Rf_length(pointers); i++) SET_VECTOR_ELT(sums, i, read_batch(VECTOR_ELT(pointers, i)));
  }
  UNPROTECT(1);
  return batches;
}

// The link scores of a set that was given to ffi_fit_set_evals(), after the last round.
SEXP ffi_fit_scores(SEXP pointer, SEXP set) {
  evaluated_fit *w = r_entered_fit(pointer);
  eb_fit *fit = &w->fit;
  const bool training = strcmp(CHAR(Rf_asChar(r_field(set, "name"))), "train") == 0;
  const eb_objective *objective = training ? &fit->objective : &w->evals.objective;
  SEXP scores = PROTECT(Rf_allocMatrix(REALSXP, objective->rows, objective->outputs));
  if (training) eb_fit_settle_scores(fit);
  const eb_labels labels = r_labels(r_field(set, "labels"));
  eb_objective_fetch_scores(&fit->device, objective, &labels, REAL(scores));
  r_raise(&fit->device.status);
  UNPROTECT(1);
  return scores;
}

// Sets the next round's gradients to a result of custom_gradients().
SEXP ffi_fit_give(SEXP pointer, SEXP given) {
  eb_fit *fit = &r_entered_fit(pointer)->fit;
  eb_objective_give(&fit->device, &fit->objective, REAL_RO(r_field(given, "gradient")),
                    REAL_RO(r_field(given, "hessian")));
  r_raise(&fit->device.status);
  return R_NilValue;
}

// Reads host memory only, so it works after an interrupt or a failure of the device.
SEXP ffi_fit_forest(SEXP pointer, SEXP rounds) {
  const eb_fit *fit = r_fit(pointer);
  eb_forest forest = {0};
  int64_t nodes = 0, level_ranks = 0;
  eb_fit_measure_forest(fit, EB_MIN(Rf_asInteger(rounds), fit->rounds), &forest, &nodes, &level_ranks);
  SEXP result = PROTECT(r_new_forest(&forest, nodes, level_ranks));
  eb_fit_write_forest(fit, &forest);
  UNPROTECT(1);
  return result;
}
