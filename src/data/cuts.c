#include "data/cuts.h"

#include "math/ops.h"

// Each pass lowers the cap on heavy values to suit the weight that the last one left. One value's share falls by a
// factor of max_bins / 2 a pass.
enum { CAP_PASSES = 4 };

eb_cutter eb_cutter_open(eb_device *device, int64_t lanes, int64_t cells, int32_t max_bins) {
  return (eb_cutter){
      .max_bins = max_bins,
      .cuts = eb_alloc(device, lanes * (max_bins - 1), sizeof(double)),
      .counts = eb_alloc(device, lanes, sizeof(int32_t)),
      .bins = eb_alloc(device, cells, sizeof(uint16_t)),
      .cells = cells,
      .code_cuts = eb_alloc(device, lanes * EB_CODE_CUTS, sizeof(double)),
      .tallies = eb_alloc(device, (CAP_PASSES + 1) * lanes, sizeof(eb_tally)),
  };
}

void eb_cutter_close(eb_device *device, const eb_cutter *cutter) {
  EB_RELEASE(device, cutter->cuts, cutter->counts, cutter->bins, cutter->keys, cutter->runs, cutter->running,
             cutter->weights, cutter->tallies, cutter->code_cuts, device->scratch);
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

const eb_tally *eb_rank_values(eb_device *device, eb_cutter *cutter, const eb_piece *piece, int32_t max_bins) {
  const int64_t lanes = piece->lanes, items = piece->items, cells = lanes * items;
  allocate_sorting(device, cutter, piece->weights != NULL);
  if (!eb_ok(device)) return NULL;
  uint32_t *weights = piece->weights ? cutter->weights : NULL;
  int64_t *running = piece->weights ? cutter->running : NULL;

  EB_MAP(device, cut_keys, lanes, items, NULL, *piece, cutter->keys, weights);
  eb_sort(device, cutter->keys, weights, lanes, items, 64);
  if (weights) {
    EB_MAP(device, cut_widen, 1, cells, NULL, weights, running);
    eb_scan(device, running, cells);
  }
  eb_tally *totals = cutter->tallies;
  eb_clear(device, totals, (CAP_PASSES + 1) * lanes, sizeof *totals);
  EB_MAP(device, cut_runs, lanes, items, totals, *piece, cutter->keys, running, cutter->runs);
  for (int pass = 0; pass < CAP_PASSES; pass++, totals += lanes) {
    EB_MAP(device, cut_cap, lanes, items, totals + lanes, cutter->runs, totals, items, max_bins);
  }
  eb_scan(device, cutter->runs, cells);
  return totals;
}

void eb_find_cuts(eb_device *device, eb_cutter *cutter, const eb_piece *piece) {
  const eb_tally *totals = eb_rank_values(device, cutter, piece, cutter->max_bins);
  const eb_cutting cutting = {cutter->keys, cutter->runs,   totals,       cutter->code_cuts,
                              cutter->cuts, cutter->counts, piece->items, cutter->max_bins};
  eb_map(device, eb_cut_codes_id, &cutting, piece->lanes, EB_CODE_SEARCHES, NULL);
  eb_map(device, eb_cut_choose_id, &cutting, piece->lanes, cutter->max_bins - 1, NULL);
  eb_map(device, eb_cut_finish_id, &cutting, 1, piece->lanes, NULL);
}

void eb_find_bins(eb_device *device, const eb_cutter *cutter, const eb_piece *piece) {
  EB_MAP(device, bin_values, piece->lanes, eb_divide_up(piece->items, EB_SEARCHES), NULL, piece->values, cutter->cuts,
         cutter->counts, cutter->bins, piece->items, cutter->max_bins);
}
