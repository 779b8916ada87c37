// A loss and the scores of one set of rows: all that the boosting loop knows about labels.
#ifndef EB_OBJECTIVE_H
#define EB_OBJECTIVE_H

#include "device.h"

// The caller's vectors, already checked. They are read only while the objective opens.
typedef struct {
  int32_t rows;
  const double *y;         // [y_columns][rows]; NULL where `classes` is set
  int32_t y_columns;
  const int32_t *classes;  // from 1
  const double *weights;   // NULL for equal weights; on any scale
  const double *offset;    // NULL, or [outputs][rows]; a continued model's scores are part of it
  const int32_t *groups;   // NULL, or each row's ranking group, from 1
} eb_labels;

typedef struct {
  int32_t loss;
  int32_t outputs;
  const double *parameters;  // the loss's own
  bool continued;            // the offset holds an earlier model, so the base score is zero
} eb_loss_settings;

// On the device a score is a float: (the user's score - whatever the objective takes out of the labels) / unit.
typedef struct {
  int32_t rows, outputs;
  double *base;       // host memory, [outputs], in the user's units
  double unit;        // a power of two: the user's score in one unit of the device's
  double slope_unit;  // likewise for gradients, so that l1 is divided by it, and min_gain by it and by `unit`
  bool unit_hessian;  // see eb_precision
  float *scores;      // device memory, [outputs][rows]
} eb_objective;

// `like` is NULL for training rows. For other rows it is the training objective, whose base and units are kept.
bool eb_objective_open(eb_device *device, eb_objective *objective, const eb_loss_settings *settings,
                       const eb_labels *labels, const eb_objective *like);

// Adds the `pending` trees, if any, to the scores. Then writes gradients[outputs][rows], and merges each output's
// largest |g| and h into peaks[output]. It queues work, and does not wait for the device.
void eb_objective_gradients(eb_device *device, eb_objective *objective, const eb_grown *pending, int32_t round,
                            eb_gradient *gradients, eb_tally *peaks);

#endif
