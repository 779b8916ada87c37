// Finds one node's best split within one group, from any source of cumulative sums. A lane takes a column, and the
// warps take its bins in turn.
#pragma once

#include "cuda/histogram.cuh"

namespace eb {

// One lane's view of a group.
struct GroupLane {
  Place place;
  int group, top_bin;
  __device__ GroupLane(const Grower &g, int group)
      : place(g.places[int64_t{group} * EB_GROUP + lane_id()]), group(group), top_bin(warp_max(place.bins)) {}
};

template <class S> struct Candidates {
  eb_search search;
  S total;
  float monotone;

  __device__ float gain(S left) const {
    const S right = total - left;
    return eb_gain(&search, search.limits.plain, float(left.g), float(left.h), left.n, float(right.g), float(right.h),
                   right.n, monotone);
  }
};

// The best key among the lane's bins first .. last. It also copies all of the sums to `keep`, if that is given.
template <class S, class Read>
__device__ uint64_t search_numbers(const Candidates<S> &node, const GroupLane &lane, int first, int last,
                                   bool skip_empty, Histogram *keep, Read read) {
  constexpr int LOADS = 4;
  const S missing = read(0, lane_id());
  const bool any_missing = __any_sync(ALL_LANES, missing.n > 0 && first <= last);
  float best_gain = 0;
  int best_choice = 0;
#pragma unroll 1
  for (int base = warp_id(); base <= lane.top_bin; base += LOADS * WARPS) {
    S values[LOADS];
    for (int k = 0; k < LOADS; k++) values[k] = read(base + k * WARPS, lane_id());
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      const int bin = base + k * WARPS, cell = bin * EB_GROUP + lane_id();
      if (keep && bin <= lane.top_bin)
        keep->g[cell] = values[k].g, keep->h[cell] = values[k].h, keep->n[cell] = values[k].n;
      // An empty bin after the first repeats the gain of the one before, so it cannot win.
      const bool tried = (bin >= first) & (bin <= last) & (values[k].n > 0 || !skip_empty);
      const float right_gain = node.gain(values[k]);
      if (tried && right_gain > best_gain) best_gain = right_gain, best_choice = 2 * bin;
      if (!any_missing) continue;
      const float left_gain = node.gain(values[k] + missing);
      if (tried && left_gain > best_gain) best_gain = left_gain, best_choice = 2 * bin + 1;
    }
  }
  return eb_split_key(best_gain, lane.place.column, best_choice / 2, best_choice % 2);
}

// A lane's level of one factor, and all that goes left with it.
template <class S> struct LevelPrefix {
  S values;
  uint32_t left_levels, seen_levels;
  int position; // 0 for a level with no rows in the node
};

template <class S, class Read>
__device__ LevelPrefix<S> order_levels(const eb_search &search, int place, int levels, Read read) {
  const int level = lane_id();
  S own{};
  if (level < levels) own = level ? read(level + 1, place) - read(level, place) : read(1, place);
  const float order = eb_level_order(&search, own.plain());
  LevelPrefix<S> prefix{{}, 0, __ballot_sync(ALL_LANES, own.n > 0), 0};
#pragma unroll 1
  for (uint32_t rest = prefix.seen_levels; rest; rest &= rest - 1) {
    const int other = __ffs(rest) - 1;
    const float other_order = __shfl_sync(ALL_LANES, order, other);
    const S sums{__shfl_sync(ALL_LANES, own.g, other), __shfl_sync(ALL_LANES, own.h, other),
                 __shfl_sync(ALL_LANES, own.n, other)};
    if (other_order > order || (other_order == order && other > level)) continue;
    prefix.values = prefix.values + sums;
    prefix.left_levels |= 1U << other;
  }
  prefix.position = own.n > 0 ? __popc(prefix.left_levels) : 0;
  return prefix;
}

// The factors in `places` go to the warps in turn.
template <class S, class Read>
__device__ uint64_t search_factors(const Grower &g, Candidates<S> node, uint32_t path, const GroupLane &lane,
                                   uint32_t places, Read read) {
  uint64_t best = 0;
  node.monotone = 0;
#pragma unroll 1
  for (int turn = 0; places; places &= places - 1, turn++) {
    if (turn % WARPS != warp_id()) continue;
    const int place = __ffs(places) - 1, column = __shfl_sync(ALL_LANES, lane.place.column, place);
    const auto prefix = order_levels<S>(node.search, place, __shfl_sync(ALL_LANES, lane.place.bins, place), read);
    const int only = g.job.rules.extra_trees
                         ? eb_random_position(path, g.job.bins.columns + column, __popc(prefix.seen_levels))
                         : prefix.position;
    if (!prefix.position || prefix.position != only) continue;
    const S missing = read(0, place);
#pragma unroll 1
    for (int missing_left = 0; missing_left <= (missing.n > 0); missing_left++) {
      const float gain = node.gain(missing_left ? prefix.values + missing : prefix.values);
      const uint64_t key = eb_split_key(gain, column, prefix.position, missing_left);
      best = EB_MAX(best, key);
    }
  }
  return best;
}

// One warp looks up the sums behind the winning key.
template <class S, class Read>
__device__ void record_split(const Candidates<S> &node, const GroupLane &lane, uint64_t key, eb_split *out, Read read) {
  const bool winner = lane.place.column == eb_key_column(key);
  const int place = __ffs(__ballot_sync(ALL_LANES, winner)) - 1;
  LevelPrefix<S> prefix{{}, 0, 0, 0};
  if (__any_sync(ALL_LANES, winner && lane.place.is_factor)) {
    prefix = order_levels<S>(node.search, place, __shfl_sync(ALL_LANES, lane.place.bins, place), read);
  } else if (winner) {
    prefix.position = eb_key_position(key);
    prefix.values = read(prefix.position, place);
  }
  if (prefix.position != eb_key_position(key)) return;
  *out = eb_split_for(key, node.total.plain(), prefix.values.plain(), read(0, place).plain(), prefix.left_levels,
                      prefix.seen_levels);
}

// The whole block calls this. read(bin, place) gives sums of type S, which must hold the node's totals.
template <class S, class Read>
__device__ void search_node(const Grower &g, int tree, int id, const GroupLane &lane, Histogram *keep, Read read) {
  __shared__ uint64_t warp_best[WARPS];
  const eb_rules &rules = g.job.rules;
  const TreeState &state = g.states[tree];
  const eb_node &node = g.nodes[g.by_node(tree) + id];
  const uint32_t path = node.path;
  const uint32_t tree_key = eb_tree_key(g.job.seed, EB_FOR_TREE_FEATURES, g.round.round, g.first_tree + tree);
  const uint64_t *sets = g.sets + (g.by_node(tree) + id) * rules.set_words;
  const bool usable = lane.place.bins && eb_may_use(&rules, tree_key, path, sets, lane.place.feature);
  const Candidates<S> candidates{eb_search_for(&state.limits, node.sums, node.low, node.high), S::of(node.sums),
                                 usable && rules.monotone ? float(rules.monotone[lane.place.feature]) : 0};

  int first = 1, last = usable && !lane.place.is_factor ? lane.place.bins : 0;
  if (rules.extra_trees && last) {
    const eb_column *column = g.job.bins.columns + lane.place.column;
    last = eb_random_position(path, column, column->feature_bins);
    first = max(last, 1);
  }
  uint64_t key = search_numbers(candidates, lane, first, last, !rules.extra_trees, keep, read);
  if (const uint32_t factors = __ballot_sync(ALL_LANES, usable && lane.place.is_factor)) {
    const uint64_t factor_key = search_factors(g, candidates, path, lane, factors, read);
    key = EB_MAX(key, factor_key);
  }

  key = warp_max(key);
  __syncthreads();
  if (lane_id() == 0) warp_best[warp_id()] = key;
  __syncthreads();
  if (warp_id()) return;
  key = warp_max(warp_best[lane_id() % WARPS]);
  if (!key) return;
  const int64_t at = g.by_new_node(tree) + id - state.first_new;
  record_split(candidates, lane, key, g.splits + at * g.job.bins.group_count + lane.group, read);
  if (lane_id() == 0) atomic_max(g.best + at, key);
}

} // namespace eb
