#include "data/sketch.h"

#include "comm/communicator.h"
#include "data/chunk_pipeline.h"
#include "math/ops.h"

// The features whose summaries are gathered from all ranks, and cut, at a time.
enum { FEATURES_AT_ONCE = 64 };

bool eb_sketch_open(eb_sketch *sketch, int32_t features, int32_t max_bins) {
  eb_host_open(&sketch->host, sketch->device.threads, sketch->device.poll);
  sketch->features = features;
  sketch->max_bins = max_bins;
  sketch->summaries = eb_host_alloc(&sketch->device, features, sizeof *sketch->summaries);
  return eb_ok(&sketch->device);
}

void eb_sketch_close(eb_sketch *sketch) {
  for (int32_t f = 0; sketch->summaries && f < sketch->features; f++) eb_heap_free(sketch->summaries[f].entries);
  sketch->summaries = NULL;
  eb_device_close(&sketch->host);
  eb_device_close(&sketch->device);
}

static void require_merged(eb_device *device, bool merged) {
  if (!merged) eb_fail(&device->status, EB_ERROR_MEMORY, "Could not allocate main memory for the quantile sketch.");
}

// Weights are kept as shares of the largest, so that no sum of them overflows.
static void meet_weight(eb_sketch *sketch, double largest) {
  sketch->uneven |= sketch->unit > 0 && largest != sketch->unit;
  if (largest <= sketch->unit) return;
  for (int32_t f = 0; f < sketch->features; f++) eb_summary_scale(&sketch->summaries[f], sketch->unit / largest);
  sketch->unit = largest;
}

// ---- Batches ----

typedef struct {
  eb_sketch *sketch;
  eb_pipeline pipeline;
  eb_summary_entry *entries, *host_entries;
  double scale; // from the batch's fixed-point weights to the sketch's
} summarizer;

static int32_t entries_for(const eb_sketch *sketch, int32_t items) {
  return EB_MIN(items, EB_ENTRIES_PER_BIN * sketch->max_bins);
}

static void summarize_chunk(void *context, const eb_host_chunk *from, const eb_chunk *chunk) {
  summarizer *s = context;
  eb_cutter *cutter = &s->pipeline.cutter;
  const int32_t count = entries_for(s->sketch, from->items);
  const eb_accum *totals = eb_sort_and_weigh(s->pipeline.device, cutter, chunk, count);
  EB_MAP(s->pipeline.device, sketch_entries, chunk->segments, count, NULL, *chunk, cutter->keys, cutter->runs,
         chunk->weights ? cutter->running : NULL, totals, s->entries, count);
}

static void merge_chunk(void *context, const eb_host_chunk *from, const eb_chunk *chunk) {
  const summarizer *s = context;
  eb_device *device = s->pipeline.device;
  const int64_t count = entries_for(s->sketch, from->items);
  if (!eb_fetch(device, s->host_entries, s->entries, chunk->segments * count, sizeof *s->entries)) return;
  bool merged = true;
#pragma omp parallel for reduction(&& : merged) schedule(dynamic) num_threads(eb_threads(device, 8 * count * chunk->segments))
  for (int32_t segment = 0; segment < from->segments; segment++) {
    eb_quantile_summary *summary = &s->sketch->summaries[from->segment[segment].feature];
    merged =
        merged && eb_summary_merge(summary, s->host_entries + segment * count, count, s->scale, s->sketch->max_bins);
  }
  require_merged(device, merged);
}

static void summarize(summarizer *s, const eb_chunk_source *load) {
  eb_device *device = s->pipeline.device;
  const eb_chunks *chunks = &s->pipeline.chunks;
  if (!eb_require(device, eb_pipeline_bytes(&s->pipeline), "Sorting this batch")) return;
  meet_weight(s->sketch, chunks->largest_weight);
  s->sketch->uneven |= chunks->fixed_largest > 1;
  s->scale = chunks->largest_weight / s->sketch->unit / chunks->fixed_largest;
  int64_t most = 0;
  for (const eb_host_chunk *chunk = chunks->chunk; chunk < chunks->chunk + chunks->count; chunk++) {
    most = EB_MAX(most, (int64_t)chunk->segments * entries_for(s->sketch, chunk->items));
  }
  eb_pipeline_open(&s->pipeline, load);
  s->entries = eb_alloc(device, most, sizeof *s->entries);
  s->host_entries = eb_host_alloc(device, most, sizeof *s->entries);
  eb_pipeline_run(&s->pipeline, summarize_chunk, merge_chunk, s);
  EB_RELEASE(device, s->entries, s->host_entries);
  eb_pipeline_close(&s->pipeline);
}

static bool pass_on_failure(eb_sketch *sketch) {
  if (eb_ok(&sketch->device)) sketch->device.status = sketch->host.status;
  return eb_ok(&sketch->device);
}

bool eb_sketch_add(eb_sketch *sketch, const eb_table *table, const double *weights) {
  eb_device *device = &sketch->device;
  if (!eb_device_enter(device) || table->rows == 0) return eb_ok(device);
  eb_transfer *transfers = eb_host_alloc(device, table->features, sizeof *transfers);
  if (!transfers) return false;
  for (int32_t f = 0; f < table->features; f++) transfers[f] = table->inputs[f].sparse ? EB_SPARSE : EB_DENSE;
  const eb_chunk_source load = {table, transfers, weights, 2, true};
  const double entries = (double)entries_for(sketch, table->rows) * sizeof(eb_summary_entry);
  eb_range_begin(device, "dataset");
  summarize(&(summarizer){.sketch = sketch, .pipeline = eb_pipeline_plan(device, &sketch->host, &load, entries)},
            &load);
  eb_range_end(device);
  eb_release(device, transfers);
  eb_wait(device);
  return pass_on_failure(sketch);
}

// ---- Ranks ----

static void agree_on_unit(eb_sketch *sketch) {
  double facts[] = {sketch->unit, sketch->unit > 0 ? -sketch->unit : -INFINITY, sketch->uneven};
  if (!eb_host_allreduce_max_doubles(&sketch->device, facts, 3)) return;
  meet_weight(sketch, facts[0]);
  sketch->uneven = facts[2] > 0 || facts[0] != -facts[1];
}

// Each rank gives, for each summary, an entry whose value is its length and then its entries. All merge them in rank
// order.
static void merge_ranks(eb_sketch *sketch, eb_quantile_summary *summaries, int32_t count) {
  eb_device *device = &sketch->device;
  int64_t length = count;
  for (int32_t k = 0; k < count; k++) length += summaries[k].count;
  eb_summary_entry *own = eb_host_alloc(device, length, sizeof *own), *next = own;
  for (int32_t k = 0; own && k < count; k++) {
    (next++)->value = (double)summaries[k].count;
    for (int64_t m = 0; m < summaries[k].count; m++) *next++ = summaries[k].entries[m];
    eb_heap_free(summaries[k].entries);
    summaries[k] = (eb_quantile_summary){0};
  }
  eb_summary_entry *all = eb_allgather(device, own, length * (int64_t)sizeof *own, NULL, NULL);
  next = all;
  for (int64_t k = 0; k < (int64_t)device->comm->ranks * count && eb_ok(device); k++) {
    const int64_t entries = (int64_t)(next++)->value;
    require_merged(device, eb_summary_merge(&summaries[k % count], next, entries, 1, sketch->max_bins));
    next += entries;
  }
  EB_RELEASE(device, own, all);
}

// ---- Cuts ----

// The entries are cut as any weighted values are.
static void cut_summaries(eb_sketch *sketch, const eb_quantile_summary *summaries, int32_t count, eb_cuts *cuts) {
  eb_device *host = &sketch->host;
  int64_t items = 1, total = 0;
  for (int32_t k = 0; k < count; k++) items = EB_MAX(items, summaries[k].count);
  double *values = eb_alloc(host, count * items, sizeof *values);
  uint32_t *weights = eb_alloc(host, count * items, sizeof *weights);
  eb_cutter cutter = eb_cutter_open(host, count, count * items, sketch->max_bins);
  for (int32_t k = 0; k < count && eb_ok(host); k++) {
    eb_summary_write(&summaries[k], !sketch->uneven, values + k * items, weights + k * items);
  }
  eb_find_cuts(
      host, &cutter,
      &(eb_chunk){.values = values, .segments = count, .items = items, .weights = weights, .weight_stride = items});
  for (int32_t k = 0; k < count && eb_ok(host); k++) total += cutter.counts[k];
  double *kept = eb_ok(host) ? eb_host_alloc(&sketch->device, total, sizeof *kept) : NULL;
  for (int32_t k = 0; kept && k < count; kept += cuts[k++].count) {
    cuts[k] = (eb_cuts){kept, cutter.counts[k]};
    memcpy(kept, cutter.cuts + (int64_t)k * (sketch->max_bins - 1), (size_t)cuts[k].count * sizeof *kept);
  }
  eb_cutter_close(host, &cutter);
  EB_RELEASE(host, values, weights);
}

const eb_cuts *eb_sketch_cuts(eb_sketch *sketch) {
  eb_device *device = &sketch->device;
  eb_device_enter(device);
  eb_cuts *cuts = eb_host_alloc(device, sketch->features, sizeof *cuts);
  if (device->comm) agree_on_unit(sketch);
  for (int32_t first = 0; first < sketch->features && pass_on_failure(sketch); first += FEATURES_AT_ONCE) {
    const int32_t count = EB_MIN(FEATURES_AT_ONCE, sketch->features - first);
    if (device->comm) merge_ranks(sketch, sketch->summaries + first, count);
    if (eb_ok(device)) cut_summaries(sketch, sketch->summaries + first, count, cuts + first);
    eb_poll(device);
  }
  return pass_on_failure(sketch) ? cuts : NULL;
}
