#include "data/integer_columns.h"

#include "math/ops.h"

enum {
  MIN_ROWS = 1 << 14, // with fewer, a sort costs less than one more wait for a GPU
  SAMPLE = 128,
  WINDOW = EB_BINS - 1,
  WIDEST_SAMPLE = 160
};

// ---- Choosing ----

// Guesses from a sample a window of 255 integers that holds the column. It starts at -1 or above unless the sample has
// negative values. False if the sample does not suit.
static bool guess_window(const eb_input *input, int32_t rows, int32_t max_bins, int32_t *lowest) {
  double low = INFINITY, high = -INFINITY;
  for (int64_t k = 0; k < SAMPLE; k++) {
    double value;
    eb_input_read(input, k * (rows - 1) / (SAMPLE - 1), 1, &value);
    if (isnan(value)) continue;
    low = EB_MIN(low, value);
    high = EB_MAX(high, value);
    if (!(fabs(value) < 1e9) || value != floor(value) || high - low >= EB_MIN(max_bins, WIDEST_SAMPLE)) return false;
  }
  if (low > high) return false;
  const int32_t centred = (int32_t)low - (WINDOW - 1 - (int32_t)(high - low)) / 2;
  *lowest = low < 0 ? centred : EB_MAX(centred, -1);
  return true;
}

eb_integer_columns eb_find_integer_columns(eb_device *device, const eb_table *table, int32_t max_bins,
                                           eb_transfer *transfers) {
  eb_integer_columns integers = {.table = table, .max_bins = max_bins};
  if (table->rows < MIN_ROWS) return integers;
  integers.features = eb_host_alloc(device, table->features, sizeof *integers.features);
  integers.lowest = eb_host_alloc(device, table->features, sizeof *integers.lowest);
  if (!eb_ok(device)) return integers;
#pragma omp parallel for num_threads(eb_threads(device, (int64_t)SAMPLE * table->features))
  for (int32_t f = 0; f < table->features; f++) {
    const eb_input *input = &table->inputs[f];
    const bool plain = !input->levels && !input->sparse && (input->type == EB_DOUBLE || input->type == EB_INT32);
    if (plain && guess_window(input, table->rows, max_bins, &integers.lowest[f])) transfers[f] = EB_SKIPPED;
  }
  for (int32_t f = 0; f < table->features; f++) {
    if (transfers[f] != EB_SKIPPED) continue;
    integers.lowest[integers.count] = integers.lowest[f];
    integers.features[integers.count++] = f;
  }
  return integers;
}

// ---- Coding: 0 is missing, and 1 the window's lowest number. Each returns whether all values had a code. ----

static bool code_integers(const int32_t *values, int64_t count, int32_t lowest, uint8_t *codes) {
  uint32_t all = 0;
#pragma omp simd reduction(| : all)
  for (int64_t i = 0; i < count; i++) {
    const uint32_t present = -(uint32_t)(values[i] != INT32_MIN), pos = (uint32_t)values[i] - (uint32_t)lowest;
    all |= (pos | (pos + 1)) & present;
    codes[i] = (uint8_t)((pos + 1) & present);
  }
  return all < EB_BINS;
}

// Adding 1.5 * 2^52 leaves an integer in the low bits. Subtracting it again restores the value only if that was whole.
static bool code_doubles(const double *values, int64_t count, int32_t lowest, uint8_t *codes) {
  const double shift = 0x1.8p52, missing = lowest - 1.0;
  const uint64_t zero_code = eb_double_bits(shift + missing);
  uint64_t all = 0;
  double strays = 0;
#pragma omp simd reduction(| : all) reduction(+ : strays)
  for (int64_t i = 0; i < count; i++) {
    const double value = values[i] == values[i] ? values[i] : missing, shifted = value + shift;
    const uint64_t code = eb_double_bits(shifted) - zero_code;
    strays += (shifted - shift != value ? 1.0 : 0.0) + (values[i] == missing ? 1.0 : 0.0);
    all |= code;
    codes[i] = (uint8_t)code;
  }
  return all < EB_BINS && strays == 0;
}

typedef struct {
  const eb_integer_columns *integers;
  bool *misled;
} coder;

static void fill_codes(const void *source, int64_t first, int64_t count, void *out) {
  const coder *c = source;
  const int64_t rows = c->integers->table->rows;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    const int64_t segment = (first + done) / rows, row = (first + done) % rows;
    const eb_input *input = &c->integers->table->inputs[c->integers->features[segment]];
    const int32_t lowest = c->integers->lowest[segment];
    uint8_t *codes = (uint8_t *)out + done;
    length = EB_MIN(count - done, rows - row);
    const bool coded = input->type == EB_INT32
                           ? code_integers((const int32_t *)input->values + row, length, lowest, codes)
                           : code_doubles((const double *)input->values + row, length, lowest, codes);
    if (!coded) __atomic_store_n(&c->misled[segment], true, __ATOMIC_RELAXED);
  }
}

// ---- Cuts and bins ----

static int32_t count_seen(const uint8_t *seen) {
  int32_t count = 0;
  for (int code = 1; code < EB_BINS; code++) count += seen[code];
  return count;
}

// Cuts between all the values that were seen. `table` says which codes were, and on return gives each code's bin.
static eb_cuts cut_between_seen(uint8_t *table, int32_t lowest, double *points) {
  int32_t count = 0, last = 0;
  for (int code = 1; code < EB_BINS; code++) {
    if (!table[code]) continue;
    if (last) points[count++] = eb_cut_between(lowest + last - 1, lowest + code - 1);
    last = code;
  }
  table[0] = 0;
  for (int code = 1; code < EB_BINS; code++) table[code] = (uint8_t)eb_feature_bin(points, count, lowest + code - 1);
  return (eb_cuts){points, count};
}

static bool keep_cuts(eb_dataset *dataset, const coder *c, uint8_t *tables, eb_transfer *transfers) {
  const eb_integer_columns *integers = c->integers;
  int64_t total = 0;
  for (int64_t segment = 0; segment < integers->count; segment++) total += count_seen(tables + segment * EB_BINS);
  double *points = eb_host_alloc(&dataset->device, total, sizeof *points);
  bool all = true;
  for (int64_t segment = 0; points && segment < integers->count; segment++) {
    eb_feature *feature = &dataset->features[integers->features[segment]];
    if (c->misled[segment] || count_seen(tables + segment * EB_BINS) > integers->max_bins) {
      transfers[integers->features[segment]] = EB_DENSE;
      all = false;
    } else {
      feature->cuts = cut_between_seen(tables + segment * EB_BINS, integers->lowest[segment], points);
      feature->filled = feature->stored;
      points += feature->cuts.count;
    }
  }
  return all;
}

static bool bin_all(eb_dataset *dataset, eb_device *worker, const eb_integer_columns *integers, const uint32_t *weights,
                    eb_transfer *transfers) {
  const int64_t rows = dataset->rows, segments = integers->count, run = eb_traits(worker)->cells_per_item;
  eb_dataset_allocate(dataset, integers->features, integers->count);
  if (!eb_ok(&dataset->device)) return true;
  uint8_t *bins = dataset->features[integers->features[0]].bins;
  uint8_t *tables = eb_alloc(worker, segments, EB_BINS), *host_tables = eb_host_alloc(worker, segments, EB_BINS);
  const uint32_t *sent_weights = eb_send_new(worker, weights, rows, sizeof *weights);
  const coder c = {integers, eb_host_alloc(worker, segments, sizeof(bool))};
  eb_send_filled(worker, bins, segments * rows, 1, fill_codes, &c, false);
  EB_MAP(worker, bin_seen, segments, eb_divide_up(rows, run), NULL, bins, sent_weights, tables, rows, run);
  const bool all =
      !eb_fetch(worker, host_tables, tables, segments, EB_BINS) || keep_cuts(dataset, &c, host_tables, transfers);
  eb_send(worker, tables, host_tables, segments, EB_BINS);
  EB_MAP(worker, bin_look_up, segments, eb_divide_up(rows, run), NULL, bins, tables, rows, run);
  EB_RELEASE(worker, tables, host_tables, sent_weights, c.misled);
  return all;
}

bool eb_bin_integer_columns(eb_dataset *dataset, eb_device *worker, const eb_integer_columns *integers,
                            const uint32_t *weights, eb_transfer *transfers) {
  const bool all = integers->count == 0 || bin_all(dataset, worker, integers, weights, transfers);
  EB_RELEASE(&dataset->device, integers->features, integers->lowest);
  return all;
}
