// Features, binned once on a device. Labels stay with the caller and reach the core with each fit.
#pragma once

#include "data/layout.h"
#include "data/table.h"

enum { EB_MAX_BINS = 4096 };

// Ascending cut points. A value is in bin 1 + (the number of cuts below it), so it goes left of a cut that it equals.
typedef struct {
  const double *values;
  int32_t count;
} eb_cuts;

typedef struct {
  eb_cuts cuts;   // host memory; none for a factor
  int32_t levels; // as in eb_input
  bool sparse;
  int32_t stored, filled; // the length of each of its columns, and how much of that is binned so far

  // In device memory, or paged.
  uint8_t *bins;  // its columns, end to end
  int32_t *rows;  // if it is sparse
  int32_t *codes; // 0 for missing; in place of `bins` for a factor with more than EB_DIRECT_LEVELS levels
} eb_feature;

typedef struct {
  eb_device device;
  eb_device host; // does what the GPU has no room for, and holds nothing once the dataset is finished
  int32_t rows, feature_count;
  int32_t filled; // the rows that are binned so far
  bool paged;     // as in eb_bins
  eb_feature *features;
  eb_layout layout; // the columns of every feature that has no `codes`
} eb_dataset;

// The caller opens dataset->device, starts the dataset, describes its features (all but their pointers), places and
// allocates the bins, fills them and finishes. data/binning.h does most of that. Closing frees it at any stage.
bool eb_dataset_start(eb_dataset *dataset, int32_t rows, int32_t features);
// Sets `paged` unless the GPU has room for the bins beside a plain fit, and beside `workspace` bytes while it is
// built. A number whose cuts are not known yet is taken to have `max_bins`.
void eb_dataset_place(eb_dataset *dataset, int32_t max_bins, double workspace);
// Allocates the bins of the listed features, or with NULL of the first `count`.
void eb_dataset_allocate(eb_dataset *dataset, const int32_t *listed, int32_t count);
bool eb_dataset_finish(eb_dataset *dataset);
void eb_dataset_close(eb_dataset *dataset);

bool eb_has_factors(const eb_dataset *dataset);
// The byte columns of a feature; 0 for one with `codes`.
int32_t eb_feature_columns(const eb_feature *feature);
int32_t eb_columns_for(int32_t feature_bins);

typedef struct {
  double numbers, factors, tiles;
} eb_bin_bytes;

// What the bins take, with `max_bins` as in eb_dataset_place().
eb_bin_bytes eb_dataset_bytes(const eb_dataset *dataset, int32_t max_bins);

// Pages the bins of `validation`, and then of `train`, until the GPU has room for `fit_bytes` and a grower. If there is
// room to spare, it brings those of `train` back. Nothing may be using either. They can be the same.
void eb_dataset_make_room(eb_dataset *train, eb_dataset *validation, double fit_bytes, eb_status *status);
