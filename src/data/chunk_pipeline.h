// Takes a table's numeric features through a device, a piece at a time.
#ifndef EB_DATA_CHUNK_PIPELINE_H
#define EB_DATA_CHUNK_PIPELINE_H

#include "data/chunks.h"
#include "data/cuts.h"

typedef struct {
  const eb_table *table;
  const eb_way *ways;
  const double *weights; // NULL, or finite, not negative and not all zero
  int32_t max_bins;
  bool sorts; // whether the pieces will be sorted, and so need their weights
} eb_load;

typedef struct {
  eb_device *device;
  bool sorts;
  eb_pieces pieces;
  eb_cutter cutter;
  double *values[2]; // one piece travels while the last is worked on
  uint32_t *row_weights;
  void *stored; // four bytes a cell: a sparse piece's weights, and later its rows
  int64_t *unstored_weights;
} eb_conveyor;

// The device memory that the longest column takes on its way.
double eb_load_bytes(const eb_load *load);

// Plans pieces for `device`, of which `kept` bytes will be taken meanwhile. If that leaves a card no room for the
// longest column, they are planned for `host`, if there is one, whose failure the caller must pass on.
eb_conveyor eb_conveyor_plan(eb_device *device, eb_device *host, const eb_load *load, double kept);
double eb_conveyor_bytes(const eb_conveyor *conveyor); // the least that it will take
void eb_conveyor_open(eb_conveyor *conveyor, const eb_load *load);
void eb_conveyor_close(eb_conveyor *conveyor);

// For each piece, `queue` queues work on it. The next then starts to travel, and `keep` waits for the results.
typedef void eb_piece_step(void *context, const eb_host_piece *from, const eb_piece *piece);
void eb_conveyor_run(eb_conveyor *conveyor, eb_piece_step *queue, eb_piece_step *keep, void *context);

// The rows of a sparse piece's values, as [lanes][items] on the device.
const int32_t *eb_conveyor_rows(eb_conveyor *conveyor, const eb_host_piece *piece);

#endif
