// Predictions and explanations from a model, on either device. Rows go through in batches, so any number of them fit.
#pragma once

#include "predict/compiled_forest.h"

enum { EB_NO_LOSS = -1 };
typedef enum { EB_SCORES, EB_LEAVES, EB_SHAP, EB_PAIRS } eb_result;

typedef struct {
  eb_compiled_forest *model;
  eb_table table; // with the forest's features and levels
  int32_t rounds;
  const double *offset; // NULL, or [outputs][rows]

  // For scores and leaves, a dataset's bins may stand in for the table's values: see binned_forest.h.
  const eb_column *bins;  // NULL, or on the device, for each of the model's columns
  const int32_t *row_ids; // NULL, or on the device, each row's place in those, from 1
} eb_request;

// scores[outputs][rows], through the inverse link of `loss` unless that is EB_NO_LOSS.
void eb_predict_scores(eb_device *device, const eb_request *request, int32_t loss, double *scores);
// leaves[trees][rows], counting a tree's nodes from 1.
void eb_predict_leaves(eb_device *device, const eb_request *request, int32_t *leaves);
// values[outputs][features + 1][rows], or with `pairs`, values[outputs][features + 1][features + 1][rows].
void eb_predict_shap(eb_device *device, const eb_request *request, bool pairs, double *values);

// Whether a GPU should finish sooner than `host`, counting the time to start CUDA. It does not touch a GPU.
bool eb_gpu_is_faster(const eb_device *host, const eb_request *request, eb_result result);

// The rows of a batch: whole tiles, few enough to fit in memory and to keep an interrupt from waiting long.
int32_t eb_batch_rows(eb_device *device, const eb_request *request, int64_t bytes_per_row, int64_t steps_per_row);

// A part of the model where the device can read it: a copy on a GPU, and itself on the CPU.
static inline const void *eb_on_device(eb_device *device, const void *host, int64_t count, size_t size) {
  return eb_traits(device)->in_place ? host : eb_send_new(device, host, count, size);
}
