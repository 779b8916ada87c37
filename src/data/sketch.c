#include "data/sketch.h"

#include "comm/communicator.h"
#include "data/chunk_pipeline.h"
#include "math/ops.h"

// The features whose digests are gathered from all ranks, and cut, at a time.
enum { CHUNK = 64 };

bool eb_sketch_open(eb_sketch *sketch, int32_t features, int32_t max_bins) {
  eb_host_open(&sketch->host, sketch->device.threads, sketch->device.poll);
  sketch->features = features;
  sketch->max_bins = max_bins;
  sketch->digests = eb_host_alloc(&sketch->device, features, sizeof *sketch->digests);
  return eb_ok(&sketch->device);
}

void eb_sketch_close(eb_sketch *sketch) {
  for (int32_t f = 0; sketch->digests && f < sketch->features; f++) eb_heap_free(sketch->digests[f].marks);
  sketch->digests = NULL;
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
  for (int32_t f = 0; f < sketch->features; f++) eb_digest_scale(&sketch->digests[f], sketch->unit / largest);
  sketch->unit = largest;
}

// ---- Batches ----

typedef struct {
  eb_sketch *sketch;
  eb_conveyor conveyor;
  eb_mark *marks, *host_marks;
  double scale; // from the batch's fixed-point weights to the sketch's
} summarizer;

static int32_t marks_for(const eb_sketch *sketch, int32_t items) {
  return EB_MIN(items, EB_MARKS_A_BIN * sketch->max_bins);
}

static void mark_piece(void *context, const eb_host_piece *from, const eb_piece *piece) {
  summarizer *s = context;
  eb_cutter *cutter = &s->conveyor.cutter;
  const int32_t count = marks_for(s->sketch, from->items);
  const eb_tally *totals = eb_rank_values(s->conveyor.device, cutter, piece, count);
  EB_MAP(s->conveyor.device, sketch_marks, piece->lanes, count, NULL, *piece, cutter->keys, cutter->runs,
         piece->weights ? cutter->running : NULL, totals, s->marks, count);
}

static void merge_piece(void *context, const eb_host_piece *from, const eb_piece *piece) {
  const summarizer *s = context;
  eb_device *device = s->conveyor.device;
  const int64_t count = marks_for(s->sketch, from->items);
  if (!eb_fetch(device, s->host_marks, s->marks, piece->lanes * count, sizeof *s->marks)) return;
  bool merged = true;
#pragma omp parallel for reduction(&& : merged) schedule(dynamic) num_threads(eb_threads(device, 8 * count * piece->lanes))
  for (int32_t lane = 0; lane < from->lanes; lane++) {
    eb_digest *digest = &s->sketch->digests[from->lane[lane].feature];
    merged = merged && eb_digest_merge(digest, s->host_marks + lane * count, count, s->scale, s->sketch->max_bins);
  }
  require_merged(device, merged);
}

static void summarize(summarizer *s, const eb_load *load) {
  eb_device *device = s->conveyor.device;
  const eb_pieces *pieces = &s->conveyor.pieces;
  if (!eb_require(device, eb_conveyor_bytes(&s->conveyor), "Sorting this batch")) return;
  meet_weight(s->sketch, pieces->largest_weight);
  s->sketch->uneven |= pieces->fixed_largest > 1;
  s->scale = pieces->largest_weight / s->sketch->unit / pieces->fixed_largest;
  int64_t most = 0;
  for (const eb_host_piece *piece = pieces->piece; piece < pieces->piece + pieces->count; piece++) {
    most = EB_MAX(most, (int64_t)piece->lanes * marks_for(s->sketch, piece->items));
  }
  eb_conveyor_open(&s->conveyor, load);
  s->marks = eb_alloc(device, most, sizeof *s->marks);
  s->host_marks = eb_host_alloc(device, most, sizeof *s->marks);
  eb_conveyor_run(&s->conveyor, mark_piece, merge_piece, s);
  EB_RELEASE(device, s->marks, s->host_marks);
  eb_conveyor_close(&s->conveyor);
}

static bool pass_on_failure(eb_sketch *sketch) {
  if (eb_ok(&sketch->device)) sketch->device.status = sketch->host.status;
  return eb_ok(&sketch->device);
}

bool eb_sketch_add(eb_sketch *sketch, const eb_table *table, const double *weights) {
  eb_device *device = &sketch->device;
  if (!eb_device_enter(device) || table->rows == 0) return eb_ok(device);
  eb_way *ways = eb_host_alloc(device, table->features, sizeof *ways);
  if (!ways) return false;
  for (int32_t f = 0; f < table->features; f++) ways[f] = table->inputs[f].sparse ? EB_SPARSE : EB_DENSE;
  const eb_load load = {table, ways, weights, 2, true};
  const double marks = (double)marks_for(sketch, table->rows) * sizeof(eb_mark);
  eb_range_begin(device, "dataset");
  summarize(&(summarizer){.sketch = sketch, .conveyor = eb_conveyor_plan(device, &sketch->host, &load, marks)}, &load);
  eb_range_end(device);
  eb_release(device, ways);
  eb_wait(device);
  return pass_on_failure(sketch);
}

// ---- Ranks ----

static void agree_on_unit(eb_sketch *sketch) {
  double facts[] = {sketch->unit, sketch->unit > 0 ? -sketch->unit : -INFINITY, sketch->uneven};
  if (!eb_host_largest_across(&sketch->device, facts, 3)) return;
  meet_weight(sketch, facts[0]);
  sketch->uneven = facts[2] > 0 || facts[0] != -facts[1];
}

// Each rank gives, for each digest, a mark whose value is its length and then its marks. All merge them in rank order.
static void merge_ranks(eb_sketch *sketch, eb_digest *digests, int32_t count) {
  eb_device *device = &sketch->device;
  int64_t length = count;
  for (int32_t k = 0; k < count; k++) length += digests[k].count;
  eb_mark *own = eb_host_alloc(device, length, sizeof *own), *next = own;
  for (int32_t k = 0; own && k < count; k++) {
    (next++)->value = (double)digests[k].count;
    for (int64_t m = 0; m < digests[k].count; m++) *next++ = digests[k].marks[m];
    eb_heap_free(digests[k].marks);
    digests[k] = (eb_digest){0};
  }
  eb_mark *all = eb_gather(device, own, length * (int64_t)sizeof *own, NULL, NULL);
  next = all;
  for (int64_t k = 0; k < (int64_t)device->team->ranks * count && eb_ok(device); k++) {
    const int64_t marks = (int64_t)(next++)->value;
    require_merged(device, eb_digest_merge(&digests[k % count], next, marks, 1, sketch->max_bins));
    next += marks;
  }
  EB_RELEASE(device, own, all);
}

// ---- Cuts ----

// The marks are cut as any weighted values are.
static void cut_digests(eb_sketch *sketch, const eb_digest *digests, int32_t count, eb_cuts *cuts) {
  eb_device *host = &sketch->host;
  int64_t items = 1, total = 0;
  for (int32_t k = 0; k < count; k++) items = EB_MAX(items, digests[k].count);
  double *values = eb_alloc(host, count * items, sizeof *values);
  uint32_t *weights = eb_alloc(host, count * items, sizeof *weights);
  eb_cutter cutter = eb_cutter_open(host, count, count * items, sketch->max_bins);
  for (int32_t k = 0; k < count && eb_ok(host); k++) {
    eb_digest_write(&digests[k], !sketch->uneven, values + k * items, weights + k * items);
  }
  eb_find_cuts(host, &cutter, &(eb_piece){values, count, items, weights, items, NULL});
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
  if (device->team) agree_on_unit(sketch);
  for (int32_t first = 0; first < sketch->features && pass_on_failure(sketch); first += CHUNK) {
    const int32_t count = EB_MIN(CHUNK, sketch->features - first);
    if (device->team) merge_ranks(sketch, sketch->digests + first, count);
    if (eb_ok(device)) cut_digests(sketch, sketch->digests + first, count, cuts + first);
    eb_poll(device);
  }
  return pass_on_failure(sketch) ? cuts : NULL;
}
