#include "train/leaf_update.h"

#include "comm/communicator.h"
#include "math/ops.h"

enum { MAX_DIGIT_COPIES = 32, MAX_SUM_COPIES = 512 };

bool eb_needs_leaf_update(const eb_objective *objective, int32_t gradient_bits) {
  const int32_t loss = objective->scored.loss;
  return eb_loss_has(loss, EB_QUANTILE_LEAVES) || eb_loss_has(loss, EB_UNROUNDED_LEAVES) ||
         gradient_bits < EB_FINE_BITS;
}

eb_leaf_update_job eb_leaf_update_open(eb_device *device, const eb_objective *objective, const eb_tree_params *params) {
  const bool quantiles = eb_loss_has(objective->scored.loss, EB_QUANTILE_LEAVES),
             own_copies = eb_traits(device)->host_threads;
  const int64_t rows = objective->rows, trees = objective->outputs, capacity = 2 * (int64_t)params->max_leaves - 1;
  const int64_t cells = capacity * (quantiles ? EB_DIGITS : EB_NODE_SUMS);
  // The copies are a power of two, and together have no more cells than there are rows.
  const int64_t wanted = own_copies ? eb_threads(device, 4 * rows) : (quantiles ? MAX_DIGIT_COPIES : MAX_SUM_COPIES);
  int64_t copies = 1;
  while (copies < wanted && 2 * copies * cells <= rows) copies *= 2;

  eb_leaf_update_job job = {
      .scored = objective->scored,
      .params = *params,
      .capacity = capacity,
      .headroom = eb_power_of_two(30 - eb_exponent((double)EB_MAX(objective->scored.all_rows, 1))),
      .run = own_copies ? eb_divide_up(EB_MAX(rows, 1), copies) : (quantiles ? EB_ROWS_AT_ONCE : 1),
      .own_copies = own_copies,
      .copies = copies,
      .table = eb_alloc(device, trees * copies * cells, sizeof(int64_t)),
      .sums = eb_alloc(device, trees * capacity, sizeof(eb_node_sums))};
  if (quantiles) {
    job.largest = eb_alloc(device, trees, sizeof(eb_accum));
    job.selections = eb_alloc(device, trees * capacity, sizeof(eb_selection));
    job.weights = eb_alloc(device, trees * capacity, sizeof(eb_digit_weights));
  }
  return job;
}

void eb_update_leaves(eb_device *device, const eb_leaf_update_job *leaf_update, const eb_grown *grown,
                      const eb_accum *peaks, int32_t round) {
  eb_leaf_update_job job = *leaf_update;
  job.grown = *grown;
  job.peaks = peaks;
  job.upper = round % 2 == 1; // in turn, so that small leaves do not drift down
  const int64_t trees = job.scored.outputs, runs = eb_divide_up(job.scored.rows, job.run);
  const int64_t nodes = trees * job.capacity;
  eb_clear(device, job.sums, nodes, sizeof *job.sums);
  if (job.selections) {
    eb_clear(device, job.largest, trees, sizeof *job.largest);
    for (job.shift = 24; job.shift >= 0; job.shift -= 8) {
      eb_map(device, eb_count_digits_id, &job, trees, runs, NULL);
      // The other nodes' stale weights would grow with every sum.
      if (device->comm) eb_clear(device, job.weights, nodes, sizeof *job.weights);
      eb_map(device, eb_fold_digits_id, &job, trees, job.capacity * EB_DIGITS, NULL);
      eb_allreduce_sum(device, (int64_t *)job.weights, nodes * (EB_DIGIT_BLOCKS + EB_DIGITS));
      eb_map(device, eb_pick_digit_id, &job, trees, job.capacity, job.shift ? NULL : job.largest);
    }
  } else {
    eb_map(device, eb_sum_leaves_id, &job, trees, runs, NULL);
    eb_map(device, eb_fold_sums_id, &job, trees, job.copies * job.capacity, NULL);
    eb_allreduce_sum(device, (int64_t *)job.sums, EB_NODE_SUMS * nodes);
  }
  eb_map(device, eb_lift_sums_id, &job, trees, job.capacity, NULL);
  eb_map(device, eb_settle_nodes_id, &job, trees, job.capacity, NULL);
}
