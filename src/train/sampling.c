#include "train/sampling.h"

#include "comm/communicator.h"
#include "math/ops.h"

enum {
  PROBES = 1 << 14, // the share that is kept is then right to about 1%
  STEPS = 4,
  ACCUMS = 2 + STEPS // for each tree: the peaks, the means and each step
};

eb_sampler eb_sampler_open(eb_device *device, const eb_scored *scored, double fraction, uint32_t seed) {
  return (eb_sampler){eb_alloc(device, (int64_t)ACCUMS * scored->outputs, sizeof(eb_accum)),
                      eb_alloc(device, scored->outputs, sizeof(eb_sizing)), scored, fraction, seed};
}

void eb_sample_gradients(eb_device *device, const eb_sampler *sampler, int32_t round, eb_gradient *gradients,
                         eb_accum *peaks) {
  if (!sampler->accs) return;
  const int64_t trees = sampler->scored->outputs;
  eb_accum *means = sampler->accs + trees;
  eb_sample_rows_args args = {.gradients = gradients,
                              .chances = sampler->chances,
                              .peaks = sampler->accs,
                              .means = means,
                              .rows = sampler->scored->rows,
                              .first_row = sampler->scored->first_row,
                              .all_rows = sampler->scored->all_rows,
                              .probes = EB_MIN(sampler->scored->all_rows, PROBES),
                              .fraction = (float)sampler->fraction,
                              .seed = sampler->seed,
                              .round = round};
  eb_copy(device, sampler->accs, peaks, trees, sizeof *peaks);
  eb_clear(device, peaks, trees, sizeof *peaks);
  eb_clear(device, means, (1 + STEPS) * trees, sizeof *means);
  eb_map(device, eb_probe_means_id, &args, trees, args.probes, means);
  eb_allreduce_totals(device, means, trees);
  for (int64_t step = 1; step <= STEPS; step++) {
    eb_map(device, eb_probe_threshold_id, &args, trees, args.probes, means + step * trees);
    eb_allreduce_totals(device, means + step * trees, trees);
    args.step = means + step * trees;
  }
  eb_map(device, eb_fix_chances_id, &args, trees, 1, NULL);
  eb_map(device, eb_sample_rows_id, &args, trees, args.rows, peaks);
  eb_allreduce_peaks(device, peaks, trees);
}
