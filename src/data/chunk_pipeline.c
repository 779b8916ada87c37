#include "data/chunk_pipeline.h"

// Bounds on the memory of binning or sketching: for each value of a chunk, and for a chunk of any size.
static const double MAX_CELL_BYTES = 104, CHUNK_BYTES = 2 << 20;

// Bytes a value: its buffers and its bin; for sorting, a key and a run; with weights, a weight and a running sum.
static double cell_bytes(int buffers, bool sorts, bool weighted) {
  return 8 * buffers + 2 + (sorts ? 16 : 0) + (weighted ? 12 : 0);
}

double eb_chunk_source_bytes(const eb_chunk_source *load) {
  int32_t longest = 0;
  for (int32_t f = 0; f < load->table->features; f++) {
    const eb_input *input = &load->table->inputs[f];
    if (input->levels || load->transfers[f] == EB_SKIPPED) continue;
    longest = EB_MAX(longest, load->transfers[f] == EB_SPARSE ? input->stored + 1 : load->table->rows);
  }
  // A sort needs a second buffer for what it moves, and a sparse column needs one for its rows.
  const double spare = 4 + (load->sorts ? 9 : 0) + (load->weights ? 4 : 0);
  const double row_weights = load->weights ? 4.0 * load->table->rows : 0;
  return longest * (cell_bytes(2, load->sorts, load->weights) + spare) + row_weights + CHUNK_BYTES;
}

eb_pipeline eb_pipeline_plan(eb_device *device, eb_device *host, const eb_chunk_source *load, double kept) {
  const double least = eb_chunk_source_bytes(load), room = eb_gpu_room(device, least + kept) - kept;
  const bool fits = room >= least || !host;
  const double cells = fits ? (room - CHUNK_BYTES - 4.0 * load->table->rows) / MAX_CELL_BYTES : INFINITY;
  eb_pipeline pipeline = {.device = fits ? device : host, .sorts = load->sorts};
  pipeline.chunks = eb_plan_chunks(pipeline.device, load->table, load->transfers, load->weights, load->max_bins,
                                   (int64_t)fmin(cells, INT32_MAX));
  return pipeline;
}

// Two buffers let a transfer overlap the work. The CPU makes no transfer.
static int buffers_of(const eb_pipeline *pipeline) {
  return EB_MIN(pipeline->chunks.count, eb_traits(pipeline->device)->in_place ? 1 : 2);
}

double eb_pipeline_bytes(const eb_pipeline *pipeline) {
  const eb_chunks *chunks = &pipeline->chunks;
  const double spare_keys = pipeline->sorts && chunks->count ? 8.0 * chunks->chunk->items : 0;
  return cell_bytes(buffers_of(pipeline), pipeline->sorts, chunks->row_weights) * (double)chunks->max_cells +
         spare_keys;
}

void eb_pipeline_open(eb_pipeline *pipeline, const eb_chunk_source *load) {
  eb_device *device = pipeline->device;
  const eb_chunks *chunks = &pipeline->chunks;
  pipeline->cutter = eb_cutter_open(device, chunks->max_segments, chunks->max_cells, load->max_bins);
  for (int k = 0; k < buffers_of(pipeline); k++) {
    pipeline->values[k] = eb_alloc(device, chunks->max_cells, sizeof(double));
  }
  pipeline->row_weights = eb_send_new(device, chunks->row_weights, load->table->rows, sizeof(uint32_t));
  pipeline->unstored_weights = eb_alloc(device, chunks->max_segments, sizeof(int64_t));
}

void eb_pipeline_close(eb_pipeline *pipeline) {
  EB_RELEASE(pipeline->device, pipeline->values[0], pipeline->values[1], pipeline->row_weights, pipeline->stored,
             pipeline->unstored_weights);
  eb_cutter_close(pipeline->device, &pipeline->cutter);
  eb_release_chunks(pipeline->device, &pipeline->chunks);
}

static void *stored_cells(eb_pipeline *pipeline) {
  if (!pipeline->stored) pipeline->stored = eb_alloc(pipeline->device, pipeline->cutter.cells, sizeof(uint32_t));
  return pipeline->stored;
}

const int32_t *eb_pipeline_rows(eb_pipeline *pipeline, const eb_host_chunk *chunk) {
  eb_send_stored_rows(pipeline->device, chunk, stored_cells(pipeline));
  return pipeline->stored;
}

static eb_chunk with_weights(eb_pipeline *pipeline, const eb_host_chunk *from, const double *values) {
  eb_chunk chunk = {
      .values = values, .segments = from->segments, .items = from->items, .weights = pipeline->row_weights};
  if (!from->sparse || !pipeline->sorts) return chunk;
  eb_send(pipeline->device, pipeline->unstored_weights, from->unstored_weights, from->segments, sizeof(int64_t));
  chunk.zero_weights = pipeline->unstored_weights;
  if (from->row_weights) {
    eb_send_stored_weights(pipeline->device, from, stored_cells(pipeline));
    chunk.weights = pipeline->stored;
    chunk.weight_stride = from->items;
  }
  return chunk;
}

void eb_pipeline_run(eb_pipeline *pipeline, eb_chunk_step *queue, eb_chunk_step *keep, void *context) {
  eb_device *device = pipeline->device;
  const eb_chunks *chunks = &pipeline->chunks;
  const bool overlaps = buffers_of(pipeline) > 1;
  for (int32_t k = 0; k < chunks->count && eb_ok(device); k++) {
    const eb_host_chunk *from = chunks->chunk + k;
    const double *in_place = eb_traits(device)->in_place ? eb_values_in_place(from) : NULL;
    double *buffer = pipeline->values[overlaps ? k % 2 : 0];
    if (!in_place && !(overlaps && k)) eb_send_values(device, from, buffer, false);
    eb_join(device);
    const eb_chunk chunk = with_weights(pipeline, from, in_place ? in_place : buffer);
    queue(context, from, &chunk);
    if (overlaps && k + 1 < chunks->count) eb_send_values(device, from + 1, pipeline->values[(k + 1) % 2], true);
    if (eb_ok(device)) keep(context, from, &chunk);
    eb_poll(device);
  }
}
