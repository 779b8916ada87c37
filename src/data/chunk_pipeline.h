// Streams a table's numeric features through a device, a chunk of columns at a time.
#pragma once

#include "data/chunks.h"
#include "data/cuts.h"

typedef struct {
  const eb_table *table;
  const eb_transfer *transfers;
  const double *weights; // NULL, or finite, not negative and not all zero
  int32_t max_bins;
  bool sorts; // whether the chunks will be sorted, and so need their weights
} eb_chunk_source;

typedef struct {
  eb_device *device;
  bool sorts;
  eb_chunks chunks;
  eb_cutter cutter;
  double *values[2]; // one chunk travels while the last is worked on
  uint32_t *row_weights;
  void *stored; // four bytes a cell: a sparse chunk's weights, and later its rows
  int64_t *unstored_weights;
} eb_pipeline;

// The device memory that the longest column takes in the pipeline.
double eb_chunk_source_bytes(const eb_chunk_source *load);

// Plans chunks for `device`, of which `kept` bytes will be taken meanwhile. If that leaves a GPU no room for the
// longest column, they are planned for `host`, if there is one, whose failure the caller must pass on.
eb_pipeline eb_pipeline_plan(eb_device *device, eb_device *host, const eb_chunk_source *load, double kept);
double eb_pipeline_bytes(const eb_pipeline *pipeline); // the least that it will take
void eb_pipeline_open(eb_pipeline *pipeline, const eb_chunk_source *load);
void eb_pipeline_close(eb_pipeline *pipeline);

// For each chunk, `queue` queues work on it. The next then starts to travel, and `keep` waits for the results.
typedef void eb_chunk_step(void *context, const eb_host_chunk *from, const eb_chunk *chunk);
void eb_pipeline_run(eb_pipeline *pipeline, eb_chunk_step *queue, eb_chunk_step *keep, void *context);

// The rows of a sparse chunk's values, as [segments][items] on the device.
const int32_t *eb_pipeline_rows(eb_pipeline *pipeline, const eb_host_chunk *chunk);
