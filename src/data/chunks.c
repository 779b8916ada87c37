#include "data/chunks.h"

#include "data/derive.h"

#include <stdlib.h>

enum { MAX_SEGMENTS = 1 << 12 }; // whose cuts come back through one buffer

static int longest_first(const void *first, const void *second) {
  const eb_chunk_column *a = first, *b = second;
  return a->input->stored != b->input->stored ? b->input->stored - a->input->stored : a->feature - b->feature;
}

// Converts weights to integers, unless all are equal, and returns their sum. The largest becomes 2^31, so that sums fit
// 62 bits. If all others equal it or are zero it becomes 1, which gives the cuts of the rows that have weight.
static int64_t fix_weights(eb_device *device, eb_chunks *chunks, const double *weights, int32_t rows) {
  double least = INFINITY, min_counted = INFINITY, most = 0;
  for (int32_t row = 0; weights && row < rows; row++) {
    least = EB_MIN(least, weights[row]);
    min_counted = EB_MIN(min_counted, weights[row] > 0 ? weights[row] : INFINITY);
    most = EB_MAX(most, weights[row]);
  }
  chunks->largest_weight = weights ? most : 1;
  chunks->fixed_largest = min_counted < most ? 1U << 31 : 1;
  uint32_t *fixed = weights && least < most ? eb_host_alloc(device, rows, sizeof *fixed) : NULL;
  if (!fixed) return rows;
  const double largest = chunks->fixed_largest;
  int64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(eb_threads(device, rows))
  for (int32_t row = 0; row < rows; row++) {
    fixed[row] = weights[row] > 0 ? EB_MAX((uint32_t)(weights[row] / most * largest), 1) : 0;
    sum += fixed[row];
  }
  chunks->row_weights = fixed;
  return sum;
}

static int64_t stored_weight(const eb_input *input, const uint32_t *row_weights) {
  if (!row_weights) return input->stored;
  int64_t sum = 0;
  for (int32_t k = 0; k < input->stored; k++) sum += row_weights[input->rows[k]];
  return sum;
}

// Lists the dense features in order, then the sparse ones by length, so that a chunk needs little padding.
static int32_t list_segments(const eb_table *table, const eb_transfer *transfers, eb_chunk_column *segment,
                             int32_t *dense) {
  int32_t count = 0;
  for (eb_transfer transfer = EB_DENSE; transfer <= EB_SPARSE; transfer++) {
    *dense = count;
    for (int32_t feature = 0; feature < table->features; feature++) {
      const eb_input *input = &table->inputs[feature];
      if (!input->levels && transfers[feature] == transfer) segment[count++] = (eb_chunk_column){input, feature};
    }
  }
  qsort(segment + *dense, (size_t)(count - *dense), sizeof *segment, longest_first);
  return count;
}

eb_chunks eb_plan_chunks(eb_device *device, const eb_table *table, const eb_transfer *transfers, const double *weights,
                         int32_t max_bins, int64_t max_cells) {
  eb_chunks chunks = {.chunk = eb_host_alloc(device, table->features, sizeof *chunks.chunk)};
  const int64_t total_weight = fix_weights(device, &chunks, weights, table->rows);
  eb_chunk_column *segment = eb_host_alloc(device, table->features, sizeof *segment);
  int64_t *unstored = eb_host_alloc(device, table->features, sizeof *unstored);
  if (!eb_ok(device)) return chunks;
  chunks.chunk[0] = (eb_host_chunk){.segment = segment, .unstored_weights = unstored};

  int32_t dense = 0;
  const int32_t count = list_segments(table, transfers, segment, &dense);
  for (int32_t k = dense; k < count; k++)
    unstored[k] = total_weight - stored_weight(segment[k].input, chunks.row_weights);

  const int64_t threads = eb_traits(device)->host_threads ? eb_threads(device, INT64_MAX) : 1;
  const int64_t budget = EB_MIN(eb_traits(device)->chunk_cells * threads, max_cells);
  for (int32_t first = 0, end = 0; first < count; first = end) {
    const bool sparse = first >= dense;
    const int32_t items = sparse ? segment[first].input->stored + 1 : table->rows;
    const int64_t segments = EB_MIN(budget / EB_MAX(items, max_bins), MAX_SEGMENTS);
    const int64_t uneven = segments > threads ? segments % threads : 0;
    const int64_t limit = EB_MIN(first + segments - uneven, sparse ? count : dense);
    end = first + 1;
    while (end < limit && (!sparse || segment[end].input->stored >= (items - 1) / 2)) end++;
    chunks.chunk[chunks.count++] = (eb_host_chunk){.segment = segment + first,
                                                   .segments = end - first,
                                                   .items = items,
                                                   .sparse = sparse,
                                                   .row_weights = chunks.row_weights,
                                                   .unstored_weights = unstored + first};
    chunks.max_segments = EB_MAX(chunks.max_segments, end - first);
    chunks.max_cells = EB_MAX(chunks.max_cells, (int64_t)(end - first) * items);
  }
  return chunks;
}

void eb_release_chunks(eb_device *device, const eb_chunks *chunks) {
  if (!eb_ok(device)) return;
  EB_RELEASE(device, chunks->chunk->segment, chunks->chunk->unstored_weights, chunks->chunk, chunks->row_weights);
}

// Writes items first .. end - 1 of one segment.
typedef void segment_filler(const eb_host_chunk *chunk, int32_t segment, int32_t first, int32_t end, void *out);

typedef struct {
  const eb_host_chunk *chunk;
  segment_filler *fill;
  size_t size;
} rectangle;

static void fill_rectangle(const void *source, int64_t first, int64_t count, void *out) {
  const rectangle *r = source;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    const int64_t segment = (first + done) / r->chunk->items, item = (first + done) % r->chunk->items;
    length = EB_MIN(count - done, r->chunk->items - item);
    r->fill(r->chunk, (int32_t)segment, (int32_t)item, (int32_t)(item + length), (char *)out + (size_t)done * r->size);
  }
}

static void send_rectangle(eb_device *device, const eb_host_chunk *chunk, void *to, size_t size, segment_filler *fill,
                           bool ahead) {
  const rectangle source = {chunk, fill, size};
  eb_send_filled(device, to, (int64_t)chunk->segments * chunk->items, size, fill_rectangle, &source, ahead);
}

static void fill_dense(const eb_host_chunk *chunk, int32_t segment, int32_t first, int32_t end, void *out) {
  eb_input_read_rows(chunk->segment[segment].input, first, end - first, out);
}

static void fill_stored(const eb_host_chunk *chunk, int32_t segment, int32_t first, int32_t end, void *out) {
  const eb_input *input = chunk->segment[segment].input;
  double *values = out;
  eb_input_read(input, first, EB_MIN(end, input->stored) - first, values);
  for (int32_t item = EB_MAX(first, input->stored); item < end; item++) {
    values[item - first] = item == input->stored && chunk->unstored_weights[segment] ? 0 : NAN;
  }
}

static void fill_weights(const eb_host_chunk *chunk, int32_t segment, int32_t first, int32_t end, void *out) {
  const eb_input *input = chunk->segment[segment].input;
  for (int32_t item = first; item < end; item++) {
    ((uint32_t *)out)[item - first] = item < input->stored ? chunk->row_weights[input->rows[item]] : 1;
  }
}

static void fill_rows(const eb_host_chunk *chunk, int32_t segment, int32_t first, int32_t end, void *out) {
  const eb_input *input = chunk->segment[segment].input;
  for (int32_t item = first; item < end; item++) {
    ((int32_t *)out)[item - first] = item < input->stored ? input->rows[item] : 0;
  }
}

const double *eb_values_in_place(const eb_host_chunk *chunk) {
  const double *next = chunk->segment->input->values;
  for (const eb_chunk_column *segment = chunk->segment; segment < chunk->segment + chunk->segments;
       segment++, next += chunk->items) {
    if (segment->input->sparse || segment->input->type != EB_DOUBLE || segment->input->values != next) return NULL;
  }
  return chunk->segment->input->values;
}

static void derive_segments(eb_device *device, const eb_host_chunk *chunk, int32_t first, double *to) {
  const int32_t count = chunk->segments - first;
  const eb_input **inputs = eb_host_alloc(device, count, sizeof(eb_input *));
  if (!inputs) return;
  for (int32_t k = 0; k < count; k++) inputs[k] = chunk->segment[first + k].input;
  eb_derive_inputs(device, inputs, count, chunk->items,
                   (eb_derived_output){.values = to + (int64_t)first * chunk->items, .stride = chunk->items});
  eb_release(device, (const void *)inputs);
}

void eb_send_values(eb_device *device, const eb_host_chunk *chunk, double *to, bool ahead) {
  eb_host_chunk given = *chunk;
  while (given.segments > 0 && given.segment[given.segments - 1].input->type == EB_DERIVED) given.segments--;
  if (given.segments > 0)
    send_rectangle(device, &given, to, sizeof *to, given.sparse ? fill_stored : fill_dense, ahead);
  if (given.segments < chunk->segments) derive_segments(device, chunk, given.segments, to);
}

void eb_send_stored_weights(eb_device *device, const eb_host_chunk *chunk, uint32_t *to) {
  send_rectangle(device, chunk, to, sizeof *to, fill_weights, false);
}

void eb_send_stored_rows(eb_device *device, const eb_host_chunk *chunk, int32_t *to) {
  send_rectangle(device, chunk, to, sizeof *to, fill_rows, false);
}
