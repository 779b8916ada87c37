// The caller's labels on the host, and statistics of all ranks' labels that do not depend on threads or ranks.
#pragma once

#include "runtime/device.h"

// The caller's vectors, already checked. They are read only while the objective opens.
typedef struct {
  int32_t rows;
  const double *y;        // [y_columns][rows]; NULL where `classes` is set
  int32_t y_columns;      // "cox": time and event; "aft": the two ends of the time's interval
  const int32_t *classes; // classes or counts: the label is classes[row] - first_class
  int32_t first_class;
  const double *weights; // NULL for equal weights; on any scale
  const double *offset;  // NULL, or [outputs][rows]; a continued model's scores are part of it
  const int32_t *groups; // NULL, or each row's ranking group, from 1
  // For "cox" with strata or start times, otherwise NULL: [risk_columns][rows], the arrays of an eb_order in turn.
  const int32_t *risk_sets;
  int32_t risk_columns;
} eb_labels;

// A value for each row, made as it is read: label - offset - shift, where either of the first two may be absent.
typedef struct {
  const eb_labels *labels;
  int32_t column;       // of the labels, or -1 for none
  bool logarithm;       // take the label's
  const double *offset; // [rows], or NULL
  double shift;
} eb_series;

void eb_series_read(const eb_series *series, int64_t first, int64_t count, double *out);

// Sends each value times `factor` as a float. A row of weight zero gets zero, so that its value has no effect.
void eb_series_send(eb_device *device, float *to, const eb_series *series, double factor);
// Likewise sends what those floats leave out.
void eb_series_send_remainders(eb_device *device, float *to, const eb_series *series, double factor);

// The weights scaled so that those above zero have a mean of 1; NULL where all are equal.
typedef struct {
  const float *values; // device memory
  bool uniform;        // all that are above zero are equal
  int32_t count;       // of those, on this rank
} eb_weights;

eb_weights eb_send_weights(eb_device *device, const eb_labels *labels);

// Over the rows whose weight is above zero. The mean and the share of values above zero are weighted.
typedef struct {
  double low, high, mean, positive_share;
} eb_label_stats;

eb_label_stats eb_summarize(eb_device *device, const eb_series *series);

// Each class's weighted share of the rows.
void eb_class_shares(eb_device *device, const eb_labels *labels, int32_t classes, double *shares);

// Weighted quantiles of the finite values, and their typical distance from the median, which is zero only if they are
// all equal. Beyond EB_SAMPLE_ROWS rows, they come from that many, spread evenly.
enum { EB_SAMPLE_ROWS = 1 << 15 };
double eb_sample_quantiles(eb_device *device, const eb_series *series, const double *levels, int32_t count,
                           double *quantiles);
