#include "data/chunks.h"

#include <stdlib.h>

enum { MOST_LANES = 1 << 12 }; // whose cuts come back through one buffer

static int longest_first(const void *first, const void *second) {
  const eb_lane *a = first, *b = second;
  return a->input->stored != b->input->stored ? b->input->stored - a->input->stored : a->feature - b->feature;
}

// Leaves equal weights out. Otherwise the largest becomes 2^31, so a sum over all rows fits 62 bits, or 1 if the rest
// are zero, so that the cuts are those of the rows that count. Returns that sum.
static int64_t fix_weights(eb_device *device, eb_pieces *pieces, const double *weights, int32_t rows) {
  double least = INFINITY, least_counted = INFINITY, most = 0;
  for (int32_t row = 0; weights && row < rows; row++) {
    least = EB_MIN(least, weights[row]);
    least_counted = EB_MIN(least_counted, weights[row] > 0 ? weights[row] : INFINITY);
    most = EB_MAX(most, weights[row]);
  }
  pieces->largest_weight = weights ? most : 1;
  pieces->fixed_largest = least_counted < most ? 1U << 31 : 1;
  uint32_t *fixed = weights && least < most ? eb_host_alloc(device, rows, sizeof *fixed) : NULL;
  if (!fixed) return rows;
  const double largest = pieces->fixed_largest;
  int64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(eb_threads(device, rows))
  for (int32_t row = 0; row < rows; row++) {
    fixed[row] = weights[row] > 0 ? EB_MAX((uint32_t)(weights[row] / most * largest), 1) : 0;
    sum += fixed[row];
  }
  pieces->row_weights = fixed;
  return sum;
}

static int64_t stored_weight(const eb_input *input, const uint32_t *row_weights) {
  if (!row_weights) return input->stored;
  int64_t sum = 0;
  for (int32_t k = 0; k < input->stored; k++) sum += row_weights[input->rows[k]];
  return sum;
}

// Lists the dense features in order, then the sparse ones by length, so that a piece needs little padding.
static int32_t list_lanes(const eb_table *table, const eb_way *ways, eb_lane *lane, int32_t *dense) {
  int32_t count = 0;
  for (eb_way way = EB_DENSE; way <= EB_SPARSE; way++) {
    *dense = count;
    for (int32_t feature = 0; feature < table->features; feature++) {
      const eb_input *input = &table->inputs[feature];
      if (!input->levels && ways[feature] == way) lane[count++] = (eb_lane){input, feature};
    }
  }
  qsort(lane + *dense, (size_t)(count - *dense), sizeof *lane, longest_first);
  return count;
}

eb_pieces eb_plan_pieces(eb_device *device, const eb_table *table, const eb_way *ways, const double *weights,
                         int32_t max_bins, int64_t most_cells) {
  eb_pieces pieces = {.piece = eb_host_alloc(device, table->features, sizeof *pieces.piece)};
  const int64_t total_weight = fix_weights(device, &pieces, weights, table->rows);
  eb_lane *lane = eb_host_alloc(device, table->features, sizeof *lane);
  int64_t *unstored = eb_host_alloc(device, table->features, sizeof *unstored);
  if (!eb_ok(device)) return pieces;
  pieces.piece[0] = (eb_host_piece){.lane = lane, .unstored_weights = unstored};

  int32_t dense = 0;
  const int32_t count = list_lanes(table, ways, lane, &dense);
  for (int32_t k = dense; k < count; k++) unstored[k] = total_weight - stored_weight(lane[k].input, pieces.row_weights);

  const int64_t threads = eb_traits(device)->host_threads ? eb_threads(device, INT64_MAX) : 1;
  const int64_t budget = EB_MIN(eb_traits(device)->chunk_cells * threads, most_cells);
  for (int32_t first = 0, end = 0; first < count; first = end) {
    const bool sparse = first >= dense;
    const int32_t items = sparse ? lane[first].input->stored + 1 : table->rows;
    const int64_t lanes = EB_MIN(budget / EB_MAX(items, max_bins), MOST_LANES);
    const int64_t uneven = lanes > threads ? lanes % threads : 0;
    const int64_t limit = EB_MIN(first + lanes - uneven, sparse ? count : dense);
    end = first + 1;
    while (end < limit && (!sparse || lane[end].input->stored >= (items - 1) / 2)) end++;
    pieces.piece[pieces.count++] =
        (eb_host_piece){lane + first, end - first, items, sparse, pieces.row_weights, unstored + first};
    pieces.most_lanes = EB_MAX(pieces.most_lanes, end - first);
    pieces.most_cells = EB_MAX(pieces.most_cells, (int64_t)(end - first) * items);
  }
  return pieces;
}

void eb_release_pieces(eb_device *device, const eb_pieces *pieces) {
  if (!eb_ok(device)) return;
  EB_RELEASE(device, pieces->piece->lane, pieces->piece->unstored_weights, pieces->piece, pieces->row_weights);
}

// Writes items first .. end - 1 of one lane.
typedef void lane_filler(const eb_host_piece *piece, int32_t lane, int32_t first, int32_t end, void *out);

typedef struct {
  const eb_host_piece *piece;
  lane_filler *fill;
  size_t size;
} rectangle;

static void fill_rectangle(const void *source, int64_t first, int64_t count, void *out) {
  const rectangle *r = source;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    const int64_t lane = (first + done) / r->piece->items, item = (first + done) % r->piece->items;
    length = EB_MIN(count - done, r->piece->items - item);
    r->fill(r->piece, (int32_t)lane, (int32_t)item, (int32_t)(item + length), (char *)out + (size_t)done * r->size);
  }
}

static void send_rectangle(eb_device *device, const eb_host_piece *piece, void *to, size_t size, lane_filler *fill,
                           bool ahead) {
  const rectangle source = {piece, fill, size};
  eb_send_filled(device, to, (int64_t)piece->lanes * piece->items, size, fill_rectangle, &source, ahead);
}

static void fill_dense(const eb_host_piece *piece, int32_t lane, int32_t first, int32_t end, void *out) {
  eb_input_read_rows(piece->lane[lane].input, first, end - first, out);
}

static void fill_stored(const eb_host_piece *piece, int32_t lane, int32_t first, int32_t end, void *out) {
  const eb_input *input = piece->lane[lane].input;
  double *values = out;
  eb_input_read(input, first, EB_MIN(end, input->stored) - first, values);
  for (int32_t item = EB_MAX(first, input->stored); item < end; item++) {
    values[item - first] = item == input->stored && piece->unstored_weights[lane] ? 0 : NAN;
  }
}

static void fill_weights(const eb_host_piece *piece, int32_t lane, int32_t first, int32_t end, void *out) {
  const eb_input *input = piece->lane[lane].input;
  for (int32_t item = first; item < end; item++) {
    ((uint32_t *)out)[item - first] = item < input->stored ? piece->row_weights[input->rows[item]] : 1;
  }
}

static void fill_rows(const eb_host_piece *piece, int32_t lane, int32_t first, int32_t end, void *out) {
  const eb_input *input = piece->lane[lane].input;
  for (int32_t item = first; item < end; item++) {
    ((int32_t *)out)[item - first] = item < input->stored ? input->rows[item] : 0;
  }
}

const double *eb_values_in_place(const eb_host_piece *piece) {
  const double *next = piece->lane->input->values;
  for (const eb_lane *lane = piece->lane; lane < piece->lane + piece->lanes; lane++, next += piece->items) {
    if (lane->input->sparse || lane->input->type != EB_DOUBLE || lane->input->values != next) return NULL;
  }
  return piece->lane->input->values;
}

void eb_send_values(eb_device *device, const eb_host_piece *piece, double *to, bool ahead) {
  send_rectangle(device, piece, to, sizeof *to, piece->sparse ? fill_stored : fill_dense, ahead);
}

void eb_send_stored_weights(eb_device *device, const eb_host_piece *piece, uint32_t *to) {
  send_rectangle(device, piece, to, sizeof *to, fill_weights, false);
}

void eb_send_stored_rows(eb_device *device, const eb_host_piece *piece, int32_t *to) {
  send_rectangle(device, piece, to, sizeof *to, fill_rows, false);
}
