#include "objective/lambdarank.h"

#include "math/ops.h"

static void sort_groups(eb_device *device, const eb_ranking_gradient_args *args, int key_bits) {
  eb_map(device, eb_ranking_keys_id, args, 1, args->job.scored.rows, NULL);
  eb_sort(device, args->keys, args->row, 1, args->order.count, key_bits);
  eb_map(device, eb_ranking_gather_id, args, 1, args->order.count, NULL);
}

eb_ranking eb_ranking_open(eb_device *device, const eb_scored *scored, const eb_order *order) {
  const int64_t rows = scored->rows;
  int64_t *group = eb_alloc(device, rows, sizeof *group), groups = 0;
  EB_MAP(device, mark_groups, 1, rows, NULL, order->first, group);
  eb_scan(device, group, rows);
  if (!group || rows == 0 || !eb_fetch(device, &groups, group + rows - 1, 1, sizeof groups)) return (eb_ranking){0};

  eb_ranking ranking = {
      .args = {.job = {.scored = *scored},
               .order = *order,
               .group = group,
               .groups = eb_alloc(device, groups + 1, sizeof(eb_ranking_group)),
               .keys = eb_alloc(device, rows, sizeof(uint64_t)),
               .row = eb_alloc(device, rows, sizeof(uint32_t)),
               .ranked = eb_alloc(device, (int64_t)order->count + EB_PAIRS_AT_ONCE, sizeof(eb_ranked)),
               .pulls = eb_alloc(device, order->count, sizeof(eb_gradient)),
               .by_label = true},
      .key_bits = EB_RANKING_SCORE_BITS + eb_exponent((double)groups) + 1};
  sort_groups(device, &ranking.args, ranking.key_bits);
  eb_map(device, eb_ranking_best_id, &ranking.args, 1, order->count, NULL);
  ranking.args.by_label = false;
  return ranking;
}

void eb_ranking_gradients(eb_device *device, const eb_ranking *ranking, const eb_gradient_job *job, int32_t round,
                          eb_accum *peaks) {
  eb_ranking_gradient_args args = ranking->args;
  args.job = *job;
  args.random_key = eb_tree_key(0, EB_FOR_OBJECTIVE, round, 0);
  sort_groups(device, &args, ranking->key_bits);
  eb_map(device, eb_ranking_pairs_id, &args, 1, args.order.count, NULL);
  eb_map(device, eb_ranking_gradient_id, &args, 1, job->scored.rows, peaks);
}
