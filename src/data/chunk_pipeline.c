#include "data/chunk_pipeline.h"

// The most that any user takes for a cell, with a lane's cuts or summary, and for a piece of any size.
static const double MOST_CELL_BYTES = 104, PIECE_BYTES = 2 << 20;

// Values in flight and a bin; to sort, a key and a run; then a weight and a running sum.
static double cell_bytes(int buffers, bool sorts, bool weighted) {
  return 8 * buffers + 2 + (sorts ? 16 : 0) + (weighted ? 12 : 0);
}

double eb_load_bytes(const eb_load *load) {
  int32_t longest = 0;
  for (int32_t f = 0; f < load->table->features; f++) {
    const eb_input *input = &load->table->inputs[f];
    if (input->levels || load->ways[f] == EB_SKIPPED) continue;
    longest = EB_MAX(longest, load->ways[f] == EB_SPARSE ? input->stored + 1 : load->table->rows);
  }
  // A sort needs a second place for what it moves, and a sparse column one for its rows.
  const double spare = 4 + (load->sorts ? 9 : 0) + (load->weights ? 4 : 0);
  const double row_weights = load->weights ? 4.0 * load->table->rows : 0;
  return longest * (cell_bytes(2, load->sorts, load->weights) + spare) + row_weights + PIECE_BYTES;
}

eb_conveyor eb_conveyor_plan(eb_device *device, eb_device *host, const eb_load *load, double kept) {
  const double least = eb_load_bytes(load), room = eb_card_room(device, least + kept) - kept;
  const bool fits = room >= least || !host;
  const double cells = fits ? (room - PIECE_BYTES - 4.0 * load->table->rows) / MOST_CELL_BYTES : INFINITY;
  eb_conveyor conveyor = {.device = fits ? device : host, .sorts = load->sorts};
  conveyor.pieces = eb_plan_pieces(conveyor.device, load->table, load->ways, load->weights, load->max_bins,
                                   (int64_t)fmin(cells, INT32_MAX));
  return conveyor;
}

// On the CPU nothing travels while work goes on.
static int buffers_of(const eb_conveyor *conveyor) {
  return EB_MIN(conveyor->pieces.count, eb_traits(conveyor->device)->in_place ? 1 : 2);
}

double eb_conveyor_bytes(const eb_conveyor *conveyor) {
  const eb_pieces *pieces = &conveyor->pieces;
  const double spare_keys = conveyor->sorts && pieces->count ? 8.0 * pieces->piece->items : 0;
  return cell_bytes(buffers_of(conveyor), conveyor->sorts, pieces->row_weights) * (double)pieces->most_cells +
         spare_keys;
}

void eb_conveyor_open(eb_conveyor *conveyor, const eb_load *load) {
  eb_device *device = conveyor->device;
  const eb_pieces *pieces = &conveyor->pieces;
  conveyor->cutter = eb_cutter_open(device, pieces->most_lanes, pieces->most_cells, load->max_bins);
  for (int k = 0; k < buffers_of(conveyor); k++) {
    conveyor->values[k] = eb_alloc(device, pieces->most_cells, sizeof(double));
  }
  conveyor->row_weights = eb_send_new(device, pieces->row_weights, load->table->rows, sizeof(uint32_t));
  conveyor->unstored_weights = eb_alloc(device, pieces->most_lanes, sizeof(int64_t));
}

void eb_conveyor_close(eb_conveyor *conveyor) {
  EB_RELEASE(conveyor->device, conveyor->values[0], conveyor->values[1], conveyor->row_weights, conveyor->stored,
             conveyor->unstored_weights);
  eb_cutter_close(conveyor->device, &conveyor->cutter);
  eb_release_pieces(conveyor->device, &conveyor->pieces);
}

static void *stored_cells(eb_conveyor *conveyor) {
  if (!conveyor->stored) conveyor->stored = eb_alloc(conveyor->device, conveyor->cutter.cells, sizeof(uint32_t));
  return conveyor->stored;
}

const int32_t *eb_conveyor_rows(eb_conveyor *conveyor, const eb_host_piece *piece) {
  eb_send_stored_rows(conveyor->device, piece, stored_cells(conveyor));
  return conveyor->stored;
}

static eb_piece with_weights(eb_conveyor *conveyor, const eb_host_piece *from, const double *values) {
  eb_piece piece = {values, from->lanes, from->items, conveyor->row_weights, 0, NULL};
  if (!from->sparse || !conveyor->sorts) return piece;
  eb_send(conveyor->device, conveyor->unstored_weights, from->unstored_weights, from->lanes, sizeof(int64_t));
  piece.zero_weights = conveyor->unstored_weights;
  if (from->row_weights) {
    eb_send_stored_weights(conveyor->device, from, stored_cells(conveyor));
    piece.weights = conveyor->stored;
    piece.weight_stride = from->items;
  }
  return piece;
}

void eb_conveyor_run(eb_conveyor *conveyor, eb_piece_step *queue, eb_piece_step *keep, void *context) {
  eb_device *device = conveyor->device;
  const eb_pieces *pieces = &conveyor->pieces;
  const bool overlaps = buffers_of(conveyor) > 1;
  for (int32_t k = 0; k < pieces->count && eb_ok(device); k++) {
    const eb_host_piece *from = pieces->piece + k;
    const double *in_place = eb_traits(device)->in_place ? eb_values_in_place(from) : NULL;
    double *buffer = conveyor->values[overlaps ? k % 2 : 0];
    if (!in_place && !(overlaps && k)) eb_send_values(device, from, buffer, false);
    eb_join(device);
    const eb_piece piece = with_weights(conveyor, from, in_place ? in_place : buffer);
    queue(context, from, &piece);
    if (overlaps && k + 1 < pieces->count) eb_send_values(device, from + 1, conveyor->values[(k + 1) % 2], true);
    if (eb_ok(device)) keep(context, from, &piece);
    eb_poll(device);
  }
}
