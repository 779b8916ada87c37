// A loss and the scores of one set of rows: all that the boosting loop knows about labels.
#pragma once

#include "objective/cox.h"
#include "objective/labels.h"
#include "objective/lambdarank.h"

typedef struct {
  int32_t loss; // an eb_loss
  int32_t outputs;
  const double *parameters; // NULL, or [outputs]: each quantile, Huber's delta, Tweedie's power or the AFT scale
  double learning_rate;     // for the safeguard on the curvature
  bool paged;               // scores and labels are kept where paged bins are
  bool continued;           // the offset holds an earlier model, so the base score is zero
  // For "custom": the base scores, and the first round's gradients and hessians, each [outputs][rows].
  const double *base, *gradient, *hessian;
} eb_loss_settings;

// On the device everything is a float, and near 1 whatever the user's units:
//   the user's score = centre + unit * score, plus the offset for a location loss (see eb_is_location)
//   the user's label = centre + unit * y + the offset for a location loss, and otherwise label_unit * y
typedef struct {
  int32_t rows, outputs;
  double *base, *centre; // host memory, [outputs], in the user's units
  double unit;           // a power of two
  double label_unit;     // `unit` for a location loss
  double slope_unit;     // likewise for gradients, so that l1 is divided by it, and min_gain by it and by `unit`
  double loss_unit;      // times a mean of eb_terms.value: the mean squared error, deviance, pinball loss and so on
  bool rows_alike;       // all rows with any weight have the same
  bool flat;             // a row's hessian is its weight
  bool unit_hessian;     // see eb_precision
  float *scores;         // device memory, [outputs][rows]
  eb_scored scored;      // the scores again, with the labels
  eb_order order;        // for "cox" and "lambdarank"

  // For gradients, and so only for training rows.
  float min_curvature;
  eb_cox cox;
  eb_ranking ranking;
  eb_softmax_row *softmax; // for "multiclass"
  eb_gradient *given;      // for "custom"
} eb_objective;

// The eb_loss of that name, or -1.
int32_t eb_loss_named(const char *name);
// As `loss_unit` above, for labels that were divided by `unit`.
double eb_loss_unit(int32_t loss, double unit, double parameter);

// `like` is NULL for training rows. For other rows it is the training objective, whose base and units are kept.
bool eb_objective_open(eb_device *device, eb_objective *objective, const eb_loss_settings *settings,
                       const eb_labels *labels, const eb_objective *like);

// The user's parameters in the objective's units, with their tables on the device.
eb_tree_params eb_params_in_units(eb_device *device, const eb_objective *objective, const eb_tree_params *user_params);

// Adds the `pending` trees, if any, to the scores. Then writes gradients[outputs][rows], and merges each output's
// largest |g| and h on any rank into peaks[output]. It queues work, and does not wait for the device.
void eb_objective_gradients(eb_device *device, eb_objective *objective, const eb_grown *pending, int32_t round,
                            eb_gradient *gradients, eb_accum *peaks);

// The same, followed by the quantize operation, with no gradients stored between the two. The peaks are not known in
// time, so it scales by a `guess`, and goes over a tree's rows again if that gave other scales.
bool eb_objective_can_pack(const eb_device *device, const eb_objective *objective);
void eb_objective_pack(eb_device *device, const eb_objective *objective, const eb_grown *pending,
                       const eb_packing *packing, const eb_accum *guess, eb_accum *peaks, eb_accum *totals);

// Adds the `pending` trees, if any, to the scores, and marks them as added.
void eb_objective_advance(eb_device *device, eb_objective *objective, eb_grown *pending);

// Writes the scores in the user's units to scores[outputs][rows]. `labels` are those that it opened with.
bool eb_objective_fetch_scores(eb_device *device, const eb_objective *objective, const eb_labels *labels,
                               double *scores);

// Sets the next round's gradients of a "custom" objective, before weights.
void eb_objective_give(eb_device *device, eb_objective *objective, const double *gradient, const double *hessian);
