#include "data/binning.h"

#include "data/chunk_pipeline.h"
#include "data/derive.h"
#include "data/integer_columns.h"
#include "math/ops.h"

static const char *const BINNING = "Binning this data";

typedef struct {
  eb_dataset *dataset;
  eb_pipeline pipeline;
  eb_bin_range *ranges, *host_ranges;
  double *host_cuts;
  int32_t *host_counts, *listed;
} binner;

// The dataset's two devices fail together.
static bool share_failure(eb_dataset *dataset) {
  if (!eb_ok(&dataset->device)) dataset->host.status = dataset->device.status;
  if (!eb_ok(&dataset->host)) dataset->device.status = dataset->host.status;
  return eb_ok(&dataset->device);
}

// The device that writes bins which the host has made.
static eb_device *filler_of(eb_dataset *dataset) { return dataset->paged ? &dataset->host : &dataset->device; }

// ---- Numbers ----

static void bin_by_known_cuts(void *context, const eb_host_chunk *from, const eb_chunk *chunk) {
  binner *b = context;
  const eb_cutter *cutter = &b->pipeline.cutter;
  const int64_t stride = cutter->max_bins - 1;
  for (int32_t segment = 0; segment < from->segments; segment++) {
    const eb_cuts *cuts = &b->dataset->features[from->segment[segment].feature].cuts;
    b->host_counts[segment] = cuts->count;
    for (int32_t k = 0; k < cuts->count; k++) b->host_cuts[segment * stride + k] = cuts->values[k];
  }
  eb_send(b->pipeline.device, cutter->cuts, b->host_cuts, from->segments * stride, sizeof(double));
  eb_send(b->pipeline.device, cutter->counts, b->host_counts, from->segments, sizeof(int32_t));
  eb_find_bins(b->pipeline.device, cutter, chunk);
}

static void bin_by_new_cuts(void *context, const eb_host_chunk *from, const eb_chunk *chunk) {
  eb_pipeline *pipeline = &((binner *)context)->pipeline;
  eb_find_cuts(pipeline->device, &pipeline->cutter, chunk);
  eb_find_bins(pipeline->device, &pipeline->cutter, chunk);
  (void)from;
}

static void keep_bins(void *context, const eb_host_chunk *from, const eb_chunk *chunk) {
  binner *b = context;
  eb_device *device = b->pipeline.device;
  if (!eb_wait(device)) return;
  int32_t count = 0;
  for (int32_t segment = 0; segment < from->segments; segment++) {
    eb_feature *feature = &b->dataset->features[from->segment[segment].feature];
    const int32_t length = from->sparse ? from->segment[segment].input->stored : from->items;
    for (int32_t k = 0; k < eb_feature_columns(feature); k++) {
      b->host_ranges[count++] = (eb_bin_range){feature->bins + (int64_t)k * feature->stored + feature->filled,
                                               from->sparse && !k ? feature->rows + feature->filled : NULL, segment,
                                               k * EB_COLUMN_CUTS, length};
    }
    feature->filled += length;
  }
  const int32_t *rows = from->sparse ? eb_pipeline_rows(&b->pipeline, from) : NULL;
  eb_send(device, b->ranges, b->host_ranges, count, sizeof *b->ranges);
  const int32_t run = eb_traits(device)->cells_per_item;
  EB_MAP(device, bin_narrow, count, eb_divide_up(chunk->items, run), NULL, b->pipeline.cutter.bins, rows, b->ranges,
         chunk->items, b->dataset->filled, run);
}

static void keep_cuts_and_bins(void *context, const eb_host_chunk *from, const eb_chunk *chunk) {
  binner *b = context;
  const eb_cutter *cutter = &b->pipeline.cutter;
  const int64_t stride = cutter->max_bins - 1;
  eb_fetch(b->pipeline.device, b->host_counts, cutter->counts, from->segments, sizeof(int32_t));
  if (!eb_fetch(b->pipeline.device, b->host_cuts, cutter->cuts, from->segments * stride, sizeof(double))) return;
  int64_t total = 0;
  for (int32_t segment = 0; segment < from->segments; segment++) total += b->host_counts[segment];
  double *kept = eb_host_alloc(&b->dataset->device, total, sizeof *kept);
  if (!kept) {
    share_failure(b->dataset);
    return;
  }
  int32_t lacking = 0;
  for (int32_t segment = 0; segment < from->segments; kept += b->host_counts[segment], segment++) {
    eb_feature *feature = &b->dataset->features[from->segment[segment].feature];
    feature->cuts = (eb_cuts){kept, b->host_counts[segment]};
    if (!feature->bins || eb_feature_columns(feature) > 1) b->listed[lacking++] = from->segment[segment].feature;
  }
  // Threads pay for faulting the new pages in.
#pragma omp parallel for num_threads(eb_threads(&b->dataset->device, total))
  for (int32_t segment = 0; segment < from->segments; segment++) {
    const eb_cuts *cuts = &b->dataset->features[from->segment[segment].feature].cuts;
    memcpy((double *)cuts->values, b->host_cuts + segment * stride, (size_t)cuts->count * sizeof *cuts->values);
  }
  if (lacking) eb_dataset_allocate(b->dataset, b->listed, lacking);
  if (share_failure(b->dataset)) keep_bins(context, from, chunk);
}

// Runs a planned pipeline, and closes it.
static void bin_numbers(binner *b, const eb_chunk_source *load) {
  if (!share_failure(b->dataset)) return;
  eb_device *device = b->pipeline.device;
  const int64_t segments = b->pipeline.chunks.max_segments, columns = segments * eb_columns_for(load->max_bins);
  eb_pipeline_open(&b->pipeline, load);
  b->ranges = eb_alloc(device, columns, sizeof *b->ranges);
  b->host_ranges = eb_host_alloc(device, columns, sizeof *b->ranges);
  b->host_cuts = eb_host_alloc(device, segments * (load->max_bins - 1), sizeof(double));
  b->host_counts = eb_host_alloc(device, segments, sizeof(int32_t));
  b->listed = eb_host_alloc(device, segments, sizeof(int32_t));
  eb_pipeline_run(&b->pipeline, load->sorts ? bin_by_new_cuts : bin_by_known_cuts,
                  load->sorts ? keep_cuts_and_bins : keep_bins, b);
  EB_RELEASE(device, b->ranges, b->host_ranges, b->host_cuts, b->host_counts, b->listed);
  eb_pipeline_close(&b->pipeline);
  share_failure(b->dataset);
}

// The host can stand in for a full GPU only if the bins are paged, since it cannot write to the GPU's memory.
static binner plan(eb_dataset *dataset, const eb_chunk_source *load, double resident_bytes) {
  eb_device *device = &dataset->device;
  return (binner){.dataset = dataset,
                  .pipeline = dataset->paged ? eb_pipeline_plan(device, &dataset->host, load, 0)
                                             : eb_pipeline_plan(device, NULL, load, resident_bytes)};
}

// ---- Factors ----

static void fill_narrow_codes(const void *input, int64_t first, int64_t count, void *out) {
  enum { BLOCK = 1024 };
  int32_t codes[BLOCK];
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = EB_MIN(BLOCK, count - done);
    uint8_t *narrow = (uint8_t *)out + done;
    eb_input_codes(input, first + done, length, codes);
#pragma omp simd
    for (int64_t k = 0; k < length; k++) narrow[k] = (uint8_t)codes[k];
  }
}

static void fill_wide_codes(const void *input, int64_t first, int64_t count, void *out) {
  eb_input_codes(input, first, count, out);
}

static void bin_factors(eb_dataset *dataset, const eb_table *table) {
  eb_device *device = filler_of(dataset);
  for (int32_t f = 0; f < table->features && share_failure(dataset); f++) {
    eb_feature *feature = &dataset->features[f];
    if (!feature->levels) continue;
    const eb_input *input = &table->inputs[f];
    int32_t *codes = feature->codes ? feature->codes + feature->filled : NULL;
    uint8_t *narrow_codes = codes ? NULL : feature->bins + feature->filled;
    if (input->type == EB_DERIVED) {
      eb_derive_inputs(device, &input, 1, table->rows,
                       (eb_derived_output){.codes = codes, .narrow_codes = narrow_codes});
    } else if (codes) {
      eb_send_filled(device, codes, table->rows, sizeof *codes, fill_wide_codes, input, false);
    } else {
      eb_send_filled(device, narrow_codes, table->rows, 1, fill_narrow_codes, input, false);
    }
    feature->filled += table->rows;
    eb_poll(device);
  }
}

// ---- All features ----

static eb_transfer *list_transfers(eb_dataset *dataset) {
  eb_transfer *transfers = eb_host_alloc(&dataset->device, dataset->feature_count, sizeof *transfers);
  for (int32_t f = 0; transfers && f < dataset->feature_count; f++) {
    transfers[f] = dataset->features[f].sparse ? EB_SPARSE : EB_DENSE;
  }
  return transfers;
}

// Fails unless the memory for building is free. Tiles are allocated after the workspace is freed.
static bool require_room(eb_dataset *dataset, eb_device *worker, double workspace) {
  const eb_bin_bytes bytes = eb_dataset_bytes(dataset, 2);
  if (!dataset->paged) {
    return eb_require(&dataset->device, bytes.numbers + fmax(workspace, bytes.factors + bytes.tiles), BINNING);
  }
  eb_require_host(&dataset->device, bytes.numbers + bytes.factors + bytes.tiles, BINNING);
  eb_require(worker, workspace, BINNING);
  return share_failure(dataset);
}

static void describe(eb_dataset *dataset, int32_t f, int32_t levels, int32_t stored) {
  const bool sparse = stored >= 0 && !levels;
  dataset->features[f] = (eb_feature){.levels = levels, .sparse = sparse, .stored = sparse ? stored : dataset->rows};
}

static bool open_with_cuts(eb_dataset *dataset, const eb_cuts *cuts) {
  int64_t total = 0;
  for (int32_t f = 0; f < dataset->feature_count; f++) total += cuts[f].count;
  double *kept = eb_host_alloc(&dataset->device, total, sizeof *kept);
  if (!kept) return false;
  for (int32_t f = 0; f < dataset->feature_count; kept += cuts[f++].count) {
    if (dataset->features[f].levels) continue;
    for (int32_t k = 0; k < cuts[f].count; k++) kept[k] = cuts[f].values[k];
    dataset->features[f].cuts = (eb_cuts){kept, cuts[f].count};
  }
  eb_dataset_place(dataset, 0, 0);
  if (require_room(dataset, &dataset->device, 0)) eb_dataset_allocate(dataset, NULL, dataset->feature_count);
  return eb_ok(&dataset->device);
}

bool eb_dataset_open(eb_dataset *dataset, const eb_dataset_shape *shape) {
  if (!eb_dataset_start(dataset, shape->rows, shape->features)) return false;
  for (int32_t f = 0; f < shape->features; f++) describe(dataset, f, shape->levels[f], shape->stored[f]);
  return open_with_cuts(dataset, shape->cuts);
}

static bool fits_shape(const eb_dataset *dataset, const eb_table *table) {
  if (table->features != dataset->feature_count || table->rows > dataset->rows - dataset->filled) return false;
  const bool last = table->rows == dataset->rows - dataset->filled;
  for (int32_t f = 0; f < table->features; f++) {
    const eb_feature *feature = &dataset->features[f];
    const eb_input *input = &table->inputs[f];
    const int32_t left = feature->stored - feature->filled;
    if (input->levels != feature->levels) return false;
    if (feature->sparse && (!input->sparse || input->stored > left || (last && input->stored < left))) return false;
  }
  return true;
}

static bool add_rows(eb_dataset *dataset, const eb_table *table) {
  eb_chunk_source load = {.table = table, .transfers = list_transfers(dataset), .max_bins = 2};
  if (!load.transfers) return false;
  for (int32_t f = 0; f < table->features; f++) {
    load.max_bins = EB_MAX(load.max_bins, dataset->features[f].cuts.count + 1);
  }
  binner b = plan(dataset, &load, 0);
  bin_numbers(&b, &load);
  bin_factors(dataset, table);
  eb_release(&dataset->device, load.transfers);
  dataset->filled += table->rows;
  return eb_wait(&dataset->device);
}

bool eb_dataset_add(eb_dataset *dataset, const eb_table *table) {
  eb_device *device = &dataset->device;
  if (!eb_device_enter(device) || table->rows == 0) return eb_ok(device);
  if (!fits_shape(dataset, table)) {
    return eb_fail(&device->status, EB_ERROR_INPUT, "The rows are not those that the dataset was opened for.");
  }
  eb_range_begin(device, "dataset");
  add_rows(dataset, table);
  eb_range_end(device);
  return eb_ok(device);
}

// Allocates at once for all factors, or all numbers, that have no bins yet.
static void allocate_kind(eb_dataset *dataset, bool factors) {
  int32_t *listed = eb_host_alloc(&dataset->device, dataset->feature_count, sizeof *listed), count = 0;
  for (int32_t f = 0; listed && f < dataset->feature_count; f++) {
    if (!dataset->features[f].bins && (dataset->features[f].levels > 0) == factors) listed[count++] = f;
  }
  if (count) eb_dataset_allocate(dataset, listed, count);
  eb_release(&dataset->device, listed);
}

// Each chunk is binned while it is there to be sorted, so the values travel once.
static void build_with_new_cuts(eb_dataset *dataset, const eb_table *table, const double *weights, int32_t max_bins) {
  eb_transfer *transfers = list_transfers(dataset);
  if (!transfers) return;
  const eb_chunk_source load = {table, transfers, weights, max_bins, true};
  eb_dataset_place(dataset, max_bins, eb_chunk_source_bytes(&load));
  const eb_integer_columns integers = eb_find_integer_columns(&dataset->device, table, max_bins, transfers);
  const double kept = eb_dataset_bytes(dataset, max_bins).numbers;
  binner b = plan(dataset, &load, kept);
  if (!require_room(dataset, b.pipeline.device, eb_pipeline_bytes(&b.pipeline))) return;
  if (!eb_bin_integer_columns(dataset, filler_of(dataset), &integers, b.pipeline.chunks.row_weights, transfers)) {
    eb_release_chunks(b.pipeline.device, &b.pipeline.chunks);
    b = plan(dataset, &load, kept - (double)integers.count * table->rows);
  }
  if (eb_columns_for(max_bins) == 1) allocate_kind(dataset, false); // otherwise their room depends on their cuts
  bin_numbers(&b, &load);
  allocate_kind(dataset, true);
  bin_factors(dataset, table);
  eb_release(&dataset->device, transfers);
  dataset->filled = table->rows;
}

bool eb_dataset_build(eb_dataset *dataset, const eb_table *table, const double *weights, int32_t max_bins,
                      const eb_cuts *reference) {
  eb_device *device = &dataset->device;
  if (!eb_dataset_start(dataset, table->rows, table->features)) return false;
  for (int32_t f = 0; f < table->features; f++) {
    const eb_input *input = &table->inputs[f];
    const bool sparse = input->sparse && eb_stays_sparse(device->backend, input->stored, table->rows);
    describe(dataset, f, input->levels, sparse ? input->stored : -1);
  }
  eb_range_begin(device, "dataset");
  if (!reference) {
    build_with_new_cuts(dataset, table, weights, max_bins);
  } else if (open_with_cuts(dataset, reference)) {
    add_rows(dataset, table);
  }
  eb_dataset_finish(dataset);
  eb_range_end(device);
  return eb_ok(device);
}
