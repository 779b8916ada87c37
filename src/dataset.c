#include "dataset.h"

#include "cuts.h"
#include "math/ops.h"
#include "pieces.h"

typedef struct {
  eb_dataset *dataset;
  eb_device *device;
  const eb_cuts *reference;
  eb_column *first_columns; // of each feature; its others follow in device memory, `strides` apart
  int64_t *strides;

  eb_cutter cutter;
  double *values[2]; // one piece travels while the last is cut
  uint32_t *row_weights, *stored_weights;
  int64_t *unstored_weights;
  eb_bin_range *ranges;
  double *host_cuts;
  int32_t *host_counts;
  eb_bin_range *host_ranges;
} builder;

static int32_t columns_for(int32_t feature_bins) {
  return (int32_t)EB_MAX(eb_divide_up(feature_bins - 1, EB_COLUMN_CUTS), 1);
}

// ---- Numbers ----

static void send_reference_cuts(builder *b, const eb_host_piece *piece) {
  const int64_t stride = b->cutter.max_bins - 1;
  for (int32_t lane = 0; lane < piece->lanes; lane++) {
    const eb_cuts *cuts = &b->reference[piece->lane[lane].feature];
    b->host_counts[lane] = cuts->count;
    for (int32_t k = 0; k < cuts->count; k++) b->host_cuts[lane * stride + k] = cuts->values[k];
  }
  eb_send(b->device, b->cutter.cuts, b->host_cuts, piece->lanes * stride, sizeof(double));
  eb_send(b->device, b->cutter.counts, b->host_counts, piece->lanes, sizeof(int32_t));
}

static void queue_binning(builder *b, const eb_host_piece *from, const double *values) {
  eb_piece piece = {values, from->lanes, from->items, b->row_weights, 0, NULL};
  if (b->reference) {
    send_reference_cuts(b, from);
  } else {
    if (from->sparse) {
      eb_send(b->device, b->unstored_weights, from->unstored_weights, from->lanes, sizeof(int64_t));
      piece.zero_weights = b->unstored_weights;
    }
    if (from->sparse && from->row_weights) {
      if (!b->stored_weights) b->stored_weights = eb_alloc(b->device, b->cutter.cells, sizeof(uint32_t));
      eb_send_stored_weights(b->device, from, b->stored_weights);
      piece.weights = b->stored_weights;
      piece.weight_stride = from->items;
    }
    eb_find_cuts(b->device, &b->cutter, &piece);
  }
  eb_find_bins(b->device, &b->cutter, &piece);
}

static bool keep_cuts(builder *b, const eb_host_piece *piece) {
  const int64_t stride = b->cutter.max_bins - 1;
  eb_fetch(b->device, b->host_counts, b->cutter.counts, piece->lanes, sizeof(int32_t));
  if (!eb_fetch(b->device, b->host_cuts, b->cutter.cuts, piece->lanes * stride, sizeof(double))) return false;
  int64_t total = 0;
  for (int32_t lane = 0; lane < piece->lanes; lane++) total += b->host_counts[lane];
  double *kept = eb_host_alloc(b->device, total, sizeof *kept);
  if (!kept) return false;
  for (int32_t lane = 0; lane < piece->lanes; kept += b->host_counts[lane], lane++) {
    memcpy(kept, b->host_cuts + lane * stride, (size_t)b->host_counts[lane] * sizeof *kept);
    b->dataset->features[piece->lane[lane].feature].cuts = (eb_cuts){kept, b->host_counts[lane]};
  }
  return true;
}

static void keep_columns(builder *b, const eb_host_piece *piece) {
  const int64_t items = piece->items;
  int32_t count = 0;
  for (int32_t lane = 0; lane < piece->lanes; lane++) {
    for (int32_t k = 0; k < columns_for(b->host_counts[lane] + 1); k++) {
      b->host_ranges[count++] = (eb_bin_range){lane, k * EB_COLUMN_CUTS};
    }
  }
  uint8_t *bins = eb_alloc(b->device, count * items, 1);
  int32_t *rows = piece->sparse ? eb_alloc(b->device, piece->lanes * items, sizeof *rows) : NULL;
  if (!eb_ok(b->device)) return;
  if (rows) eb_send_stored_rows(b->device, piece, rows);
  eb_send(b->device, b->ranges, b->host_ranges, count, sizeof *b->ranges);
  EB_MAP(b->device, bin_narrow, count, items, NULL, b->cutter.bins, b->ranges, bins, items);

  for (int32_t lane = 0; lane < piece->lanes; lane++) {
    const int32_t feature = piece->lane[lane].feature, feature_bins = b->host_counts[lane] + 1;
    b->first_columns[feature] = (eb_column){.bins = bins,
                                            .rows = rows ? rows + lane * items : NULL,
                                            .stored = rows ? piece->lane[lane].input->stored : piece->items,
                                            .feature = feature,
                                            .feature_bins = feature_bins};
    b->strides[feature] = items;
    bins += columns_for(feature_bins) * items;
  }
}

static void open_workspace(builder *b, const eb_pieces *pieces, int32_t max_bins) {
  eb_device *device = b->device;
  const int64_t lanes = pieces->most_lanes;
  b->cutter = eb_cutter_open(device, lanes, pieces->most_cells, max_bins);
  for (int k = 0; k < EB_MIN(pieces->count, 2); k++)
    b->values[k] = eb_alloc(device, pieces->most_cells, sizeof(double));
  b->row_weights = eb_send_new(device, pieces->row_weights, b->dataset->rows, sizeof(uint32_t));
  b->unstored_weights = eb_alloc(device, lanes, sizeof(int64_t));
  b->ranges = eb_alloc(device, lanes * columns_for(max_bins), sizeof *b->ranges);
  b->host_ranges = eb_host_alloc(device, lanes * columns_for(max_bins), sizeof *b->ranges);
  b->host_cuts = eb_host_alloc(device, lanes * (max_bins - 1), sizeof(double));
  b->host_counts = eb_host_alloc(device, lanes, sizeof(int32_t));
}

static void close_workspace(builder *b, const eb_pieces *pieces) {
  const void *blocks[] = {b->values[0], b->values[1],   b->row_weights, b->stored_weights, b->unstored_weights,
                          b->ranges,    b->host_ranges, b->host_cuts,   b->host_counts,    pieces->row_weights};
  for (size_t k = 0; k < sizeof blocks / sizeof *blocks; k++) eb_release(b->device, blocks[k]);
  eb_cutter_close(b->device, &b->cutter);
}

// The least that building takes. Tiles come after the workspace is gone, and how many columns a feature with more
// than 255 bins needs is not known yet.
static double building_bytes(const builder *b, const eb_table *table, const eb_pieces *pieces) {
  double numbers = 0, factors = 0, tiles = 0;
  for (const eb_host_piece *piece = pieces->piece; piece < pieces->piece + pieces->count; piece++) {
    const double cells = (double)piece->lanes * piece->items;
    numbers += cells * (piece->sparse ? 1 + sizeof(int32_t) : 1);
    tiles += piece->sparse ? 0 : cells;
  }
  for (const eb_input *input = table->inputs; input < table->inputs + table->features; input++) {
    if (input->levels) factors += (double)table->rows * (input->levels <= EB_DIRECT_LEVELS ? 2 : sizeof(int32_t));
  }
  // For each cell: values in flight and a bin; to sort, a key and a run; then a weight and a running sum.
  const double a_cell = 8 * EB_MIN(pieces->count, 2) + 2 + (b->reference ? 0 : 16) + (pieces->row_weights ? 12 : 0);
  const double spare_keys = b->reference || !pieces->count ? 0 : 8.0 * pieces->piece->items;
  return numbers + EB_MAX(a_cell * (double)pieces->most_cells + spare_keys, factors + tiles);
}

static void bin_numbers(builder *b, const eb_table *table, const double *weights, int32_t max_bins) {
  const eb_pieces pieces = eb_plan_pieces(b->device, table, weights, max_bins);
  if (!eb_require(b->device, building_bytes(b, table, &pieces), "Binning this data") || pieces.count == 0) return;
  open_workspace(b, &pieces, max_bins);
  eb_send_values(b->device, pieces.piece, b->values[0], false);
  for (int32_t k = 0; k < pieces.count && eb_ok(b->device); k++) {
    const eb_host_piece *piece = pieces.piece + k;
    queue_binning(b, piece, b->values[k % 2]);
    if (k + 1 < pieces.count) eb_send_values(b->device, piece + 1, b->values[(k + 1) % 2], true);
    if (keep_cuts(b, piece)) keep_columns(b, piece);
    eb_poll(b->device);
  }
  close_workspace(b, &pieces);
}

// ---- Factors ----

static void fill_codes(const eb_input *input, int64_t first, int64_t count, uint8_t *narrow, int32_t *wide) {
  enum { BLOCK = 512 };
  double codes[BLOCK];
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = EB_MIN(BLOCK, count - done);
    eb_input_read_rows(input, first + done, length, codes);
    for (int64_t k = 0; k < length; k++) {
      const int32_t code = isnan(codes[k]) ? 0 : (int32_t)codes[k];
      if (narrow) narrow[done + k] = (uint8_t)code;
      if (wide) wide[done + k] = code;
    }
  }
}

static void fill_narrow_codes(const void *input, int64_t first, int64_t count, void *out) {
  fill_codes(input, first, count, out, NULL);
}

static void fill_wide_codes(const void *input, int64_t first, int64_t count, void *out) {
  fill_codes(input, first, count, NULL, out);
}

static void bin_factor(builder *b, const eb_input *input, int32_t feature) {
  const int32_t rows = b->dataset->rows;
  const bool direct = input->levels <= EB_DIRECT_LEVELS;
  const size_t size = direct ? sizeof(uint8_t) : sizeof(int32_t);
  void *codes = eb_alloc(b->device, rows, size);
  eb_send_filled(b->device, codes, rows, size, direct ? fill_narrow_codes : fill_wide_codes, input, false);
  b->dataset->features[feature] = (eb_feature){.levels = input->levels, .codes = direct ? NULL : codes};
  b->first_columns[feature] =
      (eb_column){.bins = codes, .stored = rows, .feature = feature, .feature_bins = input->levels, .is_factor = true};
  eb_poll(b->device);
}

// ---- All features ----

static void lay_out(builder *b) {
  eb_dataset *dataset = b->dataset;
  int64_t count = 0;
  for (int32_t f = 0; f < dataset->feature_count; f++) count += columns_for(dataset->features[f].cuts.count + 1);
  eb_column *columns = eb_host_alloc(b->device, count, sizeof *columns), *next = columns;
  if (!columns) return;
  for (int32_t f = 0; f < dataset->feature_count; f++) {
    const eb_feature *feature = &dataset->features[f];
    const int32_t zero = eb_feature_bin(feature->cuts.values, feature->cuts.count, 0);
    for (int32_t k = 0; !feature->codes && k < columns_for(feature->cuts.count + 1); k++, next++) {
      *next = b->first_columns[f];
      next->bins += k * b->strides[f];
      next->first_bin = k * EB_COLUMN_CUTS;
      next->zero_bin = eb_column_bin(zero, next->first_bin);
    }
  }
  const eb_layout empty = {.host.rows = dataset->rows, .device.rows = dataset->rows};
  dataset->layout = eb_layout_extend(b->device, &empty, columns, (int32_t)EB_MIN(next - columns, INT32_MAX));
  eb_release(b->device, columns);
}

bool eb_dataset_build(eb_dataset *dataset, const eb_table *table, const double *weights, int32_t max_bins,
                      const eb_cuts *reference) {
  eb_device *device = &dataset->device;
  if (table->features > EB_MAX_COLUMNS) {
    return eb_fail(&device->status, EB_ERROR_INPUT, "There are %d features, and the limit is %d.", table->features,
                   EB_MAX_COLUMNS);
  }
  dataset->rows = table->rows;
  dataset->feature_count = table->features;
  dataset->features = eb_host_alloc(device, table->features, sizeof *dataset->features);
  builder b = {.dataset = dataset, .device = device, .reference = reference};
  b.first_columns = eb_host_alloc(device, table->features, sizeof *b.first_columns);
  b.strides = eb_host_alloc(device, table->features, sizeof *b.strides);
  if (!eb_ok(device)) return false;
  for (int32_t f = 0; reference && f < table->features; f++) max_bins = EB_MAX(max_bins, reference[f].count + 1);

  eb_range_begin(device, "dataset");
  bin_numbers(&b, table, reference ? NULL : weights, EB_MAX(max_bins, 2));
  for (int32_t f = 0; f < table->features; f++) {
    if (table->inputs[f].levels) bin_factor(&b, &table->inputs[f], f);
  }
  lay_out(&b);
  eb_release(device, b.first_columns);
  eb_release(device, b.strides);
  // Fits run on queues of their own, so the bins must be whole by now. It also reports any kernel's failure here.
  eb_wait(device);
  eb_range_end(device);
  return eb_ok(device);
}
