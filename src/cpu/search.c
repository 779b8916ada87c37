// Finds a node's best split: among a panel's numbers in vectors, and in a sparse column one position at a time.
#include "cpu/panel.h"

// What one column's positions share.
typedef struct {
  const eb_search *search;
  eb_sums total, missing;
  int32_t column;
  float direction;
} candidates;

EB_INLINE void try_position(const candidates *c, int32_t position, eb_sums values, eb_split *best) {
  for (int missing_left = 0; missing_left <= (c->missing.n > 0); missing_left++) {
    const eb_sums left = missing_left ? eb_sums_add(values, c->missing) : values;
    const uint64_t key =
        eb_split_key(eb_gain_of(c->search, c->total, left, c->direction), c->column, position, missing_left);
    if (key > best->key) *best = eb_split_for(key, c->total, values, c->missing);
  }
}

// `only` is the one position to try, or negative for all.
static void search_number(const candidates *c, const eb_bin_sums *bins, int count, int32_t only, eb_split *best) {
  eb_sums values = {0, 0, 0};
  for (int i = 0; i < count; i++) {
    const int32_t bin = (int32_t)(bins[i].key % EB_BINS);
    if (only >= 0 && bin > only) break;
    values = eb_sums_add(values, eb_sums_of_bin(&bins[i]));
    if (only < 0) try_position(c, bin, values, best);
  }
  if (only > 0) try_position(c, only, values, best);
}

void eb_search_column(const eb_tree *tree, int32_t id, const eb_search *search, const eb_bin_sums *bins, int count,
                      eb_split *best) {
  if (count < 2) return;
  const int32_t index = (int32_t)(bins->key / EB_BINS);
  const eb_column *column = &tree->job->bins.columns[index];
  candidates c = {search, tree->nodes[id].sums, {0, 0, 0}, index, eb_direction(tree, index)};
  if (bins->key % EB_BINS == 0) {
    c.missing = eb_sums_of_bin(bins++);
    count--;
  }
  const int32_t first = (int32_t)(bins->key % EB_BINS), last = (int32_t)(bins[count - 1].key % EB_BINS);
  search_number(&c, bins, count,
                tree->job->params.extra_trees ? eb_random_position(tree->nodes[id].path, column, first, last) : -1,
                best);
}

typedef struct {
  eb_search search;
  eb_sums total;
  float direction[EB_LANES];
  float gain[EB_LANES];  // out: each lane's best
  int32_t pos[EB_LANES]; // out: its position << 1 | missing_left
} lane_search;

// Candidates come in the order that wins ties. Where a lane has no missing values, its two candidates tie.
EB_INLINE void offer_lane(lane_search *s, int lane, int32_t bin, int32_t rows_in_bin, int missing_left, float gain) {
  gain = rows_in_bin > 0 ? gain : 0;
  // The next bin waits only for the maximum, which is much quicker than a comparison and a choice.
  const int32_t offered = (int32_t)eb_float_bits(gain), best = (int32_t)eb_float_bits(s->gain[lane]);
  s->pos[lane] = offered > best ? bin << 1 | missing_left : s->pos[lane];
  s->gain[lane] = eb_bits_float((uint32_t)EB_MAX(offered, best));
}

EB_INLINE void scan_bins(lane_search *s, const eb_panel_bin *bins, int32_t count, bool plain, bool missing) {
  eb_panel_bin left = {{0}, {0}, {0}};
  const double total_g = (double)s->total.g, total_h = (double)s->total.h;
  for (int32_t bin = 1; bin < count; bin++) {
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
      double g = left.g[lane] += bins[bin].g[lane], h = left.h[lane] += bins[bin].h[lane];
      int32_t n = left.n[lane] += bins[bin].n[lane];
      _Pragma("GCC unroll 2") for (int missing_left = 0; missing_left <= missing; missing_left++) {
        const float gain = eb_gain(&s->search, plain, (float)g, (float)h, n, (float)(total_g - g), (float)(total_h - h),
                                   s->total.n - n, s->direction[lane]);
        offer_lane(s, lane, bin, bins[bin].n[lane], missing_left, gain);
        g += bins->g[lane];
        h += bins->h[lane];
        n += bins->n[lane];
      }
    }
  }
}

// The same for a node so small that its sums are still sum64s, and fit 32 bits.
EB_INLINE void scan_sums64(lane_search *s, const eb_sums64 *sums64, int32_t count, bool plain, bool missing) {
  eb_sums64 left = {{0}};
  int32_t rows_before[EB_LANES] = {0};
  const int32_t total_g = (int32_t)s->total.g, total_h = (int32_t)s->total.h;
  for (int32_t bin = 1; bin < count; bin++) {
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
      uint64_t sum64 = left.lane[lane] += sums64[bin].lane[lane];
      const int32_t rows_in_bin = eb_sum64_n(sum64) - rows_before[lane];
      rows_before[lane] = eb_sum64_n(sum64);
      _Pragma("GCC unroll 2") for (int missing_left = 0; missing_left <= missing; missing_left++) {
        const int32_t n = eb_sum64_n(sum64), g = eb_sum64_g(sum64, n), h = eb_sum64_h(sum64);
        const float gain = eb_gain(&s->search, plain, (float)g, (float)h, n, (float)(total_g - g), (float)(total_h - h),
                                   s->total.n - n, s->direction[lane]);
        offer_lane(s, lane, bin, rows_in_bin, missing_left, gain);
        sum64 += sums64->lane[lane];
      }
    }
  }
}

EB_INLINE void scan_either(lane_search *s, eb_histogram histogram, int32_t count, bool plain, bool missing) {
  lane_search local = *s;
  if (histogram.sums64) {
    scan_sums64(&local, histogram.sums64, count, plain, missing);
  } else {
    scan_bins(&local, histogram.bins, count, plain, missing);
  }
  *s = local;
}

// Each case is compiled into loops of its own.
EB_INLINE void scan_lanes(lane_search *s, eb_histogram histogram, int32_t count, bool missing) {
  if (s->search.limits.plain) {
    missing ? scan_either(s, histogram, count, true, true) : scan_either(s, histogram, count, true, false);
  } else {
    missing ? scan_either(s, histogram, count, false, true) : scan_either(s, histogram, count, false, false);
  }
}
EB_FOR_EACH_ISA(scan_lanes, (lane_search * s, eb_histogram histogram, int32_t count, bool missing),
                (s, histogram, count, missing))

// A bundle's histogram is a list of bins as sparse columns have them.
static eb_split search_bundles(const eb_tree *tree, int32_t id, const eb_panel *panel, eb_histogram histogram) {
  eb_split best = {.key = 0};
  for (int lane = 0; lane < panel->lanes; lane++) {
    const uint32_t *keys = tree->bundles->keys + (int64_t)panel->column[lane] * EB_BINS;
    eb_bin_sums list[EB_BINS];
    int64_t length = 0;
    for (int32_t bin = 1; bin <= tree->bundles->bins.columns[panel->column[lane]].feature_bins; bin++) {
      const eb_sums sums = eb_sum_lane(histogram, lane, bin, bin);
      list[length] = (eb_bin_sums){sums.g, sums.h, sums.n, keys[bin]};
      length += sums.n > 0 && eb_tree_may_use(tree, (int32_t)(keys[bin] / EB_BINS));
    }
    const eb_split split = eb_search_list(tree, id, list, length, false);
    if (split.key > best.key) best = split;
  }
  return best;
}

// Each lane's first and last bins that have rows, less one. Where none has, they are -1.
typedef struct {
  int32_t first[EB_LANES], last[EB_LANES];
} lane_ends;

// As an unsigned number, -1 is the largest.
EB_INLINE void mark_end(lane_ends *ends, int lane, int32_t bin, int32_t rows) {
  const int32_t marked = (bin & -(rows > 0)) - 1;
  ends->first[lane] = (int32_t)EB_MIN((uint32_t)ends->first[lane], (uint32_t)marked);
  ends->last[lane] = EB_MAX(ends->last[lane], marked);
}

EB_INLINE void find_ends(lane_ends *out, eb_histogram histogram, int32_t count) {
  lane_ends ends;
  memset(&ends, 0xff, sizeof ends);
  for (int32_t bin = 1; histogram.sums64 && bin < count; bin++) {
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
      mark_end(&ends, lane, bin, eb_sum64_n(histogram.sums64[bin].lane[lane]));
    }
  }
  for (int32_t bin = 1; !histogram.sums64 && bin < count; bin++) {
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) mark_end(&ends, lane, bin, histogram.bins[bin].n[lane]);
  }
  *out = ends;
}
EB_FOR_EACH_ISA(find_ends, (lane_ends * out, eb_histogram histogram, int32_t count), (out, histogram, count))

static void find_ends_by_rows(lane_ends *ends, const eb_panel *panel, eb_histogram histogram) {
  memset(ends, 0xff, sizeof *ends);
  for (int32_t i = 0; i < histogram.row_count; i++) {
    const int64_t at = (int64_t)histogram.rows[i].row * panel->stride;
    for (int lane = 0; lane < panel->lanes; lane++) mark_end(ends, lane, panel->bytes[lane][at], 1);
  }
}

// With extra_trees, each of the lanes in `numbers` has one position.
static void try_random_bins(const eb_tree *tree, int32_t id, const eb_search *search, const eb_panel *panel,
                            eb_histogram histogram, const int *numbers, int count, int32_t bins, eb_split *best) {
  const eb_node *node = &tree->nodes[id];
  lane_ends ends;
  histogram.rows ? find_ends_by_rows(&ends, panel, histogram) : find_ends_for[tree->isa](&ends, histogram, bins);
  for (const int *lane = numbers; lane < numbers + count; lane++) {
    const int32_t index = panel->column[*lane], first = ends.first[*lane] + 1, last = ends.last[*lane] + 1;
    if (!first) continue;
    const int32_t position = eb_random_position(node->path, &tree->job->bins.columns[index], first, last);
    const candidates c = {search, node->sums, eb_sum_lane(histogram, *lane, 0, 0), index, eb_direction(tree, index)};
    try_position(&c, position, eb_sum_lane(histogram, *lane, first, position), best);
  }
}

// eb_shuffled() for all lanes at once. One at a time, it would be most of a small node's search.
EB_INLINE void shuffle_lanes(uint32_t key, uint32_t *positions, uint32_t count) {
  const int half = eb_half_bits(count);
  uint32_t own[EB_LANES], past = 0;
  EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
    own[lane] = eb_permuted(key, positions[lane], half);
    past |= own[lane] >= count;
  }
  while (past) {
    past = 0;
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
      const uint32_t again = eb_permuted(key, own[lane], half);
      own[lane] = own[lane] >= count ? again : own[lane];
      past |= own[lane] >= count;
    }
  }
  memcpy(positions, own, sizeof own);
}
EB_FOR_EACH_ISA(shuffle_lanes, (uint32_t key, uint32_t *positions, uint32_t count), (key, positions, count))

// Lists the lanes that eb_may_use() allows, and returns how many.
static int usable_lanes(const eb_tree *tree, int32_t id, const eb_panel *panel, int *lanes) {
  const eb_tree_params *params = &tree->job->params;
  uint32_t positions[EB_LANES];
  memcpy(positions, panel->draw_position, sizeof positions);
  if (params->node_features < params->tree_features) {
    const uint32_t key = eb_random(tree->nodes[id].path, EB_FOR_NODE_FEATURES);
    shuffle_lanes_for[tree->isa](key, positions, (uint32_t)params->tree_features);
  }
  const uint64_t *sets = tree->sets + (int64_t)id * params->set_words;
  int count = 0;
  for (int lane = 0; lane < panel->lanes; lane++) {
    lanes[count] = lane;
    count += (positions[lane] < (uint32_t)params->node_features) &
             eb_shares_a_set(params, sets, tree->job->bins.columns[panel->column[lane]].feature);
  }
  return count;
}

eb_split eb_search_panel(const eb_tree *tree, int32_t id, const eb_panel *panel, eb_histogram histogram) {
  if (panel->of_bundles) return search_bundles(tree, id, panel, histogram);
  const eb_node *node = &tree->nodes[id];
  lane_search s = {.search = eb_node_search(tree, id), .total = node->sums};
  eb_split best = {.key = 0};
  int numbers[EB_LANES], number_count = 0, winner = -1;
  int32_t bins = 0;
  bool missing = false;
  for (int i = 0, usable = usable_lanes(tree, id, panel, numbers); i < usable; i++) {
    const int lane = numbers[i];
    const int32_t index = panel->column[lane];
    const eb_column *column = &tree->job->bins.columns[index];
    if (column->is_factor) {
      eb_search_factor(tree, id, &s.search, index, histogram, lane, &best);
      continue;
    }
    numbers[number_count++] = lane;
    bins = EB_MAX(bins, eb_column_bins(column) + 1);
    missing |= eb_sum_lane(histogram, lane, 0, 0).n > 0;
    s.direction[lane] = eb_direction(tree, index);
  }
  if (tree->job->params.extra_trees) {
    try_random_bins(tree, id, &s.search, panel, histogram, numbers, number_count, bins, &best);
    return best;
  }
  scan_lanes_for[tree->isa](&s, histogram, bins, missing);
  for (int i = 0; i < number_count; i++) {
    const int lane = numbers[i];
    const uint64_t key = eb_split_key(s.gain[lane], panel->column[lane], s.pos[lane] >> 1, s.pos[lane] & 1);
    if (key <= best.key) continue;
    best.key = key;
    winner = lane;
  }
  if (winner < 0) return best;
  const eb_sums values = eb_sum_lane(histogram, winner, 1, eb_key_position(best.key));
  return eb_split_for(best.key, node->sums, values, eb_sum_lane(histogram, winner, 0, 0));
}
