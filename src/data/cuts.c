#include "data/cuts.h"

#include "math/ops.h"

// Each pass lowers the cap on heavy values to suit the weight that the last one left. One value's share falls by a
// factor of max_bins / 2 a pass.
enum { CAP_PASSES = 4 };

eb_cutter eb_cutter_open(eb_device *device, int64_t segments, int64_t cells, int32_t max_bins) {
  return (eb_cutter){
      .max_bins = max_bins,
      .cuts = eb_alloc(device, segments * (max_bins - 1), sizeof(double)),
      .counts = eb_alloc(device, segments, sizeof(int32_t)),
      .bins = eb_alloc(device, cells, sizeof(uint16_t)),
      .cells = cells,
      .sentinel_cuts = eb_alloc(device, segments * EB_SENTINEL_CUTS, sizeof(double)),
      .accs = eb_alloc(device, (CAP_PASSES + 1) * segments, sizeof(eb_accum)),
  };
}

void eb_cutter_close(eb_device *device, const eb_cutter *cutter) {
  EB_RELEASE(device, cutter->cuts, cutter->counts, cutter->bins, cutter->keys, cutter->runs, cutter->running,
             cutter->weights, cutter->accs, cutter->sentinel_cuts, device->scratch);
}

// Only on first use: a dataset that takes its cuts from another never sorts.
static void allocate_sorting(eb_device *device, eb_cutter *cutter, bool weighted) {
  if (!cutter->keys) {
    cutter->keys = eb_alloc(device, cutter->cells, sizeof *cutter->keys);
    cutter->runs = eb_alloc(device, cutter->cells, sizeof *cutter->runs);
  }
  if (weighted && !cutter->weights) {
    cutter->weights = eb_alloc(device, cutter->cells, sizeof *cutter->weights);
    cutter->running = eb_alloc(device, cutter->cells, sizeof *cutter->running);
  }
}

const eb_accum *eb_sort_and_weigh(eb_device *device, eb_cutter *cutter, const eb_chunk *chunk, int32_t max_bins) {
  const int64_t segments = chunk->segments, items = chunk->items, cells = segments * items;
  allocate_sorting(device, cutter, chunk->weights != NULL);
  if (!eb_ok(device)) return NULL;
  uint32_t *weights = chunk->weights ? cutter->weights : NULL;
  int64_t *running = chunk->weights ? cutter->running : NULL;

  EB_MAP(device, cut_keys, segments, items, NULL, *chunk, cutter->keys, weights);
  eb_sort(device, cutter->keys, weights, segments, items, 64);
  if (weights) {
    EB_MAP(device, cut_widen, 1, cells, NULL, weights, running);
    eb_scan(device, running, cells);
  }
  eb_accum *totals = cutter->accs;
  eb_clear(device, totals, (CAP_PASSES + 1) * segments, sizeof *totals);
  EB_MAP(device, cut_runs, segments, items, totals, *chunk, cutter->keys, running, cutter->runs);
  for (int pass = 0; pass < CAP_PASSES; pass++, totals += segments) {
    EB_MAP(device, cut_cap, segments, items, totals + segments, cutter->runs, totals, items, max_bins);
  }
  eb_scan(device, cutter->runs, cells);
  return totals;
}

void eb_find_cuts(eb_device *device, eb_cutter *cutter, const eb_chunk *chunk) {
  const eb_accum *totals = eb_sort_and_weigh(device, cutter, chunk, cutter->max_bins);
  const eb_cutting cutting = {.keys = cutter->keys,
                              .running = cutter->runs,
                              .totals = totals,
                              .sentinel_cuts = cutter->sentinel_cuts,
                              .cuts = cutter->cuts,
                              .counts = cutter->counts,
                              .items = chunk->items,
                              .max_bins = cutter->max_bins};
  eb_map(device, eb_cut_sentinels_id, &cutting, chunk->segments, EB_SENTINEL_SEARCHES, NULL);
  eb_map(device, eb_cut_choose_id, &cutting, chunk->segments, cutter->max_bins - 1, NULL);
  eb_map(device, eb_cut_finish_id, &cutting, 1, chunk->segments, NULL);
}

void eb_find_bins(eb_device *device, const eb_cutter *cutter, const eb_chunk *chunk) {
  EB_MAP(device, bin_values, chunk->segments, eb_divide_up(chunk->items, EB_SEARCHES), NULL, chunk->values,
         cutter->cuts, cutter->counts, cutter->bins, chunk->items, cutter->max_bins);
}
