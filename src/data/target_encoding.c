#include "data/target_encoding.h"

#include "comm/communicator.h"
#include "math/ops.h"

enum {
  CELLS = EB_LEVEL_FOLDS + 1, // for one level: without each fold, then with all rows
  MAX_LEVELS = INT32_MAX / CELLS
};

eb_target_encoder eb_target_encoder_open(eb_device *device, int64_t max_levels) {
  if (max_levels > MAX_LEVELS) {
    eb_fail(&device->status, EB_ERROR_INPUT, "A factor has more than %d levels, which is the limit.", MAX_LEVELS);
  }
  return (eb_target_encoder){
      .sums = eb_alloc(device, max_levels * EB_LEVEL_FOLDS, sizeof(eb_level_sums)),
      .host_sums = eb_host_alloc(device, max_levels * EB_LEVEL_FOLDS, sizeof(eb_level_sums)),
      .acc = eb_alloc(device, 1, sizeof(eb_accum)),
      .values = eb_alloc(device, max_levels * CELLS, sizeof(double)),
      .host_values = eb_host_alloc(device, max_levels * CELLS, sizeof(double)),
      .weights = eb_alloc(device, max_levels * CELLS, sizeof(uint32_t)),
      .host_weights = eb_host_alloc(device, max_levels * CELLS, sizeof(uint32_t)),
      .host_bins = eb_host_alloc(device, max_levels * CELLS, sizeof(uint16_t)),
      .cutter = eb_cutter_open(device, 1, max_levels * CELLS, EB_BINS - 1),
  };
}

void eb_target_encoder_close(eb_device *device, const eb_target_encoder *stats) {
  EB_RELEASE(device, stats->sums, stats->host_sums, stats->acc, stats->values, stats->host_values, stats->weights,
             stats->host_weights, stats->host_bins);
  eb_cutter_close(device, &stats->cutter);
}

static eb_level_sums add_up(const eb_level_sums *sums, int64_t count) {
  eb_level_sums total = {0};
  for (int64_t k = 0; k < count; k++) {
    total = (eb_level_sums){total.g + sums[k].g, total.h + sums[k].h, total.n + sums[k].n};
  }
  return total;
}

static double row_hessian(eb_level_sums all) { return EB_MAX((double)all.h / (double)EB_MAX(all.n, 1), 1); }
static double mean_gradient(eb_level_sums all) { return all.h ? (double)all.g / (double)all.h : 0; }

// The ratio of the noise in a row to the spread of true level effects, by the method of moments.
static double prior_rows(const eb_target_encoder *stats, double squares) {
  const eb_level_sums all = stats->all;
  double between = 0, sizes = 0;
  for (int64_t level = 0; level < stats->levels; level++) {
    const eb_level_sums total = add_up(stats->host_sums + level * EB_LEVEL_FOLDS, EB_LEVEL_FOLDS);
    const double g = (double)total.g - mean_gradient(all) * (double)total.h;
    between += g * g;
    sizes += (double)total.h * (double)total.h;
  }
  const double ratio = between > squares && all.h ? squares / (double)all.h * sizes / (between - squares) : INFINITY;
  return EB_CLAMP(ratio / row_hessian(all), 1, 1000);
}

// A level with no rows to learn from counts as missing, so that trees learn where unseen levels belong.
static void compute_statistics(eb_target_encoder *stats) {
  const int64_t levels = stats->levels;
  const eb_level_sums none = {0};
  const double mean = mean_gradient(stats->all), prior = stats->prior_rows * row_hessian(stats->all);
  for (int64_t level = 0; level < levels; level++) {
    const eb_level_sums *folds = stats->host_sums + level * EB_LEVEL_FOLDS, total = add_up(folds, EB_LEVEL_FOLDS);
    for (int fold = 0; fold < CELLS; fold++) {
      const eb_level_sums own = fold < EB_LEVEL_FOLDS ? folds[fold] : none;
      const eb_level_sums unseen = stats->in_time_order ? add_up(folds + fold, EB_LEVEL_FOLDS - fold) : own;
      const double g = (double)(total.g - unseen.g), h = (double)(total.h - unseen.h);
      stats->host_values[level * CELLS + fold] = total.n > unseen.n ? (mean * h - g) / (h + prior) : NAN;
      stats->host_weights[level * CELLS + fold] = (uint32_t)own.n;
    }
  }
}

bool eb_target_encoder_sum(eb_device *device, eb_target_encoder *stats, const eb_level_source *source, int32_t rows,
                           int32_t levels) {
  const int64_t cells = (int64_t)levels * EB_LEVEL_FOLDS;
  eb_accum acc;
  eb_clear(device, stats->sums, cells, sizeof *stats->sums);
  eb_clear(device, stats->acc, 1, sizeof acc);
  EB_MAP(device, level_sum, 1, rows, stats->acc, *source, stats->sums);
  eb_allreduce_sum(device, (int64_t *)stats->sums, 3 * cells);
  eb_allreduce_totals(device, stats->acc, 1);
  eb_fetch(device, stats->host_sums, stats->sums, cells, sizeof *stats->sums);
  if (!eb_fetch(device, &acc, stats->acc, 1, sizeof acc)) return false;
  stats->levels = levels;
  stats->in_time_order = source->folding.periods != NULL;
  stats->all = add_up(stats->host_sums, cells);
  stats->prior_rows = prior_rows(stats, (double)acc.sum[0] * 0x1p30);
  return true;
}

int64_t eb_level_rows_summed(const eb_target_encoder *stats, int64_t level) {
  return add_up(stats->host_sums + level * EB_LEVEL_FOLDS, EB_LEVEL_FOLDS).n;
}

int32_t eb_target_encoder_bin(eb_device *device, eb_target_encoder *stats, uint8_t *level_ranks) {
  compute_statistics(stats);
  const eb_chunk chunk = {
      .values = stats->values, .segments = 1, .items = stats->levels * CELLS, .weights = stats->weights};
  eb_send(device, stats->values, stats->host_values, chunk.items, sizeof *stats->values);
  eb_send(device, stats->weights, stats->host_weights, chunk.items, sizeof *stats->weights);
  eb_find_cuts(device, &stats->cutter, &chunk);
  eb_find_bins(device, &stats->cutter, &chunk);
  int32_t cuts = 0;
  eb_fetch(device, &cuts, stats->cutter.counts, 1, sizeof cuts);
  if (!eb_fetch(device, stats->host_bins, stats->cutter.bins, chunk.items, sizeof *stats->host_bins)) return 0;
  for (int64_t level = 0; level < stats->levels; level++)
    level_ranks[level] = (uint8_t)stats->host_bins[level * CELLS + EB_LEVEL_FOLDS];
  return cuts + 1;
}
