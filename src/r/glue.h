// What every file of the .Call glue shares. Any function here may raise an R error, and so not return.
#pragma once

#include "data/dataset.h"
#include "objective/objective.h"

#define R_NO_REMAP
#include <R.h>
#include <Rinternals.h>

// The element of a named list, or R_NilValue.
SEXP r_field(SEXP list, const char *name);

// The values of an element that may be absent, or NULL.
const int32_t *r_integers(SEXP list, const char *name);

// Raises a classed R error, unless the status is EB_OK.
void r_raise(const eb_status *status);
void r_stop(eb_code code, const char *format, ...) __attribute__((format(printf, 2, 3), noreturn));

void r_poll(void);
int r_threads(SEXP wish, int64_t work); // as eb_threads(), for a result of resolve_threads()
double r_gpu_cap(void);                 // the option emberboost.device_memory

// Zeroed memory, for eb_heap_free().
void *r_new(size_t bytes);
// An external pointer, not yet protected, to such memory.
SEXP r_new_pointer(size_t bytes, R_CFinalizer_t finalize);
// Raises the error of eb_require() unless main memory has room for an R object of this size.
void r_require(double bytes, const char *what);

// Opens `device`, runs body(data), raises the device's failure if there is one, and closes the device on any exit.
SEXP r_with_device(eb_device *device, int index, int threads, SEXP (*body)(void *data), void *data);

// Reads a result of encode_features() in place. The table lasts until the .Call returns.
eb_table r_table(SEXP encoded);

// The dataset behind an ember_dataset's `pointer`.
eb_dataset *r_dataset(SEXP pointer);
const double *r_weights(SEXP weights, int32_t rows); // NULL for NULL
SEXP r_cut_points(eb_cuts cuts);
bool r_fit_is_open(void); // while one is, no dataset's bins may move

// Read the results of objective_labels() and resolve_objective() in place. `continued` is left false.
eb_labels r_labels(SEXP labels);
eb_loss_settings r_loss_settings(SEXP objective);
int32_t r_loss(SEXP objective); // its eb_loss
// The settings that decide the values of leaves, which are all that a refit has. They last until the .Call returns.
eb_tree_params r_leaf_params(SEXP settings, int32_t features);
