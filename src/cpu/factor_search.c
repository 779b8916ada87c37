// Finds a factor's best split: its levels are sorted by their gradients, and each prefix of that order is tried.
#include "cpu/panel.h"

// The levels that have rows in the node. Doubles hold their sums exactly.
typedef struct {
  int32_t count;
  float toll_rate;
  uint32_t keys[EB_BINS]; // ascending, once sorted
  double g[EB_BINS], h[EB_BINS];
  int32_t n[EB_BINS]; // these three by bin
} levels;

// A key's position is the count of smaller keys. In vectors and without branches, that beats a sort at these sizes.
EB_INLINE void sort_keys(uint32_t *keys, int32_t count) {
  int32_t signed_keys[EB_BINS], positions[EB_BINS];
  for (int32_t i = 0; i < EB_BINS; i++) signed_keys[i] = (int32_t)(keys[EB_MIN(i, count - 1)] ^ 0x80000000U);
  for (int32_t first = 0; first < count; first += EB_LANES) {
    int32_t smaller[EB_LANES] = {0};
    for (int32_t other = 0; other < count; other++) {
      EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
        smaller[lane] += signed_keys[other] < signed_keys[first + lane];
      }
    }
    memcpy(positions + first, smaller, sizeof smaller);
  }
  for (int32_t i = 0; i < count; i++) keys[positions[i]] = (uint32_t)signed_keys[i] ^ 0x80000000U;
}

// Sets gains[missing_left][position - 1].
EB_INLINE void rate_positions(levels *l, const eb_search *shared, eb_sums total, eb_sums missing,
                              float (*gains)[EB_BINS]) {
  const eb_search search = *shared;
  const int32_t count = l->count;
  sort_keys(l->keys, count);
  double g[EB_BINS], h[EB_BINS], left_g = 0, left_h = 0;
  int32_t n[EB_BINS], left_n = 0;
  for (int32_t i = 0; i < count; i++) {
    const uint32_t bin = l->keys[i] % EB_BINS;
    g[i] = left_g += l->g[bin];
    h[i] = left_h += l->h[bin];
    n[i] = left_n += l->n[bin];
  }
  for (int missing_left = 0; missing_left <= (missing.n > 0); missing_left++) {
    const eb_sums joining = missing_left ? missing : eb_sums_of(0, 0, 0), rest = eb_sums_subtract(total, joining);
    const double joining_g = (double)joining.g, joining_h = (double)joining.h;
    const double rest_g = (double)rest.g, rest_h = (double)rest.h;
    float *out = gains[missing_left];
    for (int32_t i = 0; i < count; i++) {
      out[i] = eb_gain(&search, search.limits.plain, (float)(g[i] + joining_g), (float)(h[i] + joining_h),
                       n[i] + joining.n, (float)(rest_g - g[i]), (float)(rest_h - h[i]), rest.n - n[i], 0);
    }
    for (int32_t i = 0; i < count; i++) out[i] = eb_tolled_gain(&search, out[i], l->toll_rate, i + 1, count);
  }
}
EB_FOR_EACH_ISA(rate_positions,
                (levels * l, const eb_search *search, eb_sums total, eb_sums missing, float (*gains)[EB_BINS]),
                (l, search, total, missing, gains))

static eb_split split_at(const levels *l, uint64_t key, eb_sums total, eb_sums missing) {
  eb_sums values = {0, 0, 0};
  for (int32_t i = 0; i < eb_key_position(key); i++) {
    const uint32_t bin = l->keys[i] % EB_BINS;
    values = eb_sums_add(values, eb_sums_of((int64_t)l->g[bin], (int64_t)l->h[bin], l->n[bin]));
  }
  eb_split split = eb_split_for(key, total, values, missing);
  split.seen_levels = (uint8_t)l->count;
  memset(&split.levels, split.missing_left ? 0xff : 0, sizeof split.levels);
  for (int32_t i = 0; i < l->count; i++) eb_set_put(&split.levels, l->keys[i] % EB_BINS, i < eb_key_position(key));
  return split;
}

void eb_search_factor(const eb_tree *tree, int32_t id, const eb_search *search, int32_t column, eb_histogram histogram,
                      int lane, eb_split *best) {
  const eb_column *factor = &tree->job->bins.columns[column];
  const eb_node *node = &tree->nodes[id];
  levels l;
  l.count = 0;
  for (int32_t bin = 1; bin <= eb_column_bins(factor); bin++) {
    const eb_sums sums = eb_sum_lane(histogram, lane, bin, bin);
    l.g[bin] = (double)sums.g, l.h[bin] = (double)sums.h, l.n[bin] = sums.n;
    l.keys[l.count] = eb_level_key(search, (float)sums.g, (float)sums.h, (uint32_t)bin);
    l.count += sums.n > 0;
  }
  if (l.count == 0) return;

  const eb_sums missing = eb_sum_lane(histogram, lane, 0, 0);
  l.toll_rate =
      eb_toll_rate(&tree->limits, *eb_record_of(tree->job, tree->index, column), node->sums.n - missing.n, l.count);
  float gains[2][EB_BINS];
  rate_positions_for[tree->isa](&l, search, node->sums, missing, gains);
  const int32_t only = tree->job->params.extra_trees ? eb_random_position(node->path, factor, 1, l.count) : 0;
  uint64_t key = 0;
  for (int missing_left = 0; missing_left <= (missing.n > 0); missing_left++) {
    for (int32_t position = only ? only : 1; position <= (only ? only : l.count); position++) {
      const uint64_t tried = eb_split_key(gains[missing_left][position - 1], column, position, missing_left);
      key = EB_MAX(key, tried);
    }
  }
  if (key > best->key) *best = split_at(&l, key, node->sums, missing);
}
