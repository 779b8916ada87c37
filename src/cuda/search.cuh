// Finds one node's best split within one group, from any source of cumulative sums. A lane takes a column, and the
// warps take its bins in turn.
#pragma once

#include <cuda/std/type_traits>

#include "cuda/histogram.cuh"

namespace eb {

// One lane's view of a group.
struct GroupLane {
  Place place;
  int group, top_bin;
  __device__ GroupLane(const Grower &g, int group)
      : place(g.places[int64_t{group} * EB_GROUP + lane_id()]), group(group), top_bin(warp_max(uint32_t(place.bins))) {}
};

// What the search needs of a node. One thread looks it up while the block is still getting the sums.
struct SearchedNode {
  eb_search search;
  eb_sums total;
  int64_t new_node; // its place in g.best
  int32_t tree, id;
  uint32_t path;

  __device__ void look_up(const Grower &g, int own_tree, int own_id) {
    const eb_node &node = g.nodes[by_node(g, own_tree) + own_id];
    const TreeState &state = g.states[own_tree];
    *this = {eb_search_for(&state.limits, node.sums, node.low, node.high),
             node.sums,
             by_new_node(g, own_tree) + own_id - state.first_new,
             own_tree,
             own_id,
             node.path};
  }
};
static __shared__ SearchedNode searched_nodes[2];
static __shared__ uint64_t warp_best[WARPS];

template <class S> struct Candidates {
  eb_search search;
  S total;

  __device__ explicit Candidates(const SearchedNode &node) : search(node.search), total(S::of(node.total)) {}

  __device__ float gain(S left, bool plain, float monotone) const {
    const S right = total - left;
    return eb_gain(&search, plain, float(left.g), float(left.h), left.n, float(right.g), float(right.h), right.n,
                   monotone);
  }
};

// A run of bins, or of the positions of a column that a node tries. There are none if `last` is 0.
struct Positions {
  int first, last;
};

__device__ inline Positions allowed_positions(const Grower &g, const SearchedNode &node, Place place) {
  const eb_rules &rules = g.job.rules;
  const uint32_t tree_key =
      eb_tree_key(g.job.seed, EB_FOR_TREE_FEATURES, launch.round.round, launch.first_tree + node.tree);
  const uint64_t *sets = g.sets + (by_node(g, node.tree) + node.id) * rules.set_words;
  if (!place.bins || !eb_may_use(&rules, tree_key, node.path, sets, place.feature)) return {1, 0};
  if (!rules.extra_trees || place.is_factor) return {1, place.bins};
  const eb_column *column = g.job.bins.columns + place.column;
  const int only = eb_random_position(node.path, column, column->feature_bins);
  return {max(only, 1), only};
}

// The best key among the lane's bins of the `band`. It also copies all of their sums to `keep`, if that is given.
template <bool PLAIN, bool MISSING, class Read>
__device__ inline uint64_t search_numbers(const Grower &g, const SearchedNode &searched, int column, int feature,
                                          Positions tried, Positions band, Stored keep, Read read) {
  using S = decltype(read(0, 0));
  constexpr int LOADS = Read::LOADS;
  const int place = lane_id();
  const Candidates<S> node(searched);
  const S missing = MISSING ? read(0, place) : S{};
  const float monotone = !PLAIN && tried.last && g.job.rules.monotone ? g.job.rules.monotone[feature] : 0;
  float best_gain = 0;
  int best_choice = 0;
#pragma unroll 1
  for (int base = band.first + warp_id(); base <= band.last; base += LOADS * WARPS) {
    S values[LOADS];
    for (int k = 0; k < LOADS; k++) values[k] = read(base + k * WARPS, place);
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      const int bin = base + k * WARPS;
      if (keep) keep.set(cell_at(bin, place), values[k]);
      // An empty bin repeats the gain of the one before, so it cannot win unless it is before all values.
      const bool inside = (bin >= tried.first) & (bin <= tried.last);
      const float right_gain = node.gain(values[k], PLAIN, monotone);
      if (inside & (right_gain > best_gain)) best_gain = right_gain, best_choice = 2 * bin;
      if (!MISSING) continue;
      const float left_gain = node.gain(values[k] + missing, PLAIN, monotone);
      if (inside & (left_gain > best_gain) & (values[k].n > 0 || g.job.rules.extra_trees)) {
        best_gain = left_gain, best_choice = 2 * bin + 1;
      }
    }
  }
  return eb_split_key(best_gain, column, best_choice / 2, best_choice % 2);
}

// A lane's level of one factor, and all that goes left with it.
struct LevelPrefix {
  Sums values;
  uint32_t left_levels, seen_levels;
  int position; // 0 for a level with no rows in the node
};

// The sums of the lane's level.
template <class Read> __device__ Sums level_sums(int place, int levels, Read read) {
  const int level = lane_id();
  if (level >= levels) return {};
  return Sums::of(read(level + 1, place)) - (level ? Sums::of(read(level, place)) : Sums{});
}

__device__ inline LevelPrefix order_levels(const eb_search &search, Sums own) {
  const float order = eb_level_order(&search, own.plain());
  LevelPrefix prefix{{}, 0, __ballot_sync(ALL_LANES, own.n > 0), 0};
#pragma unroll 1
  for (uint32_t rest = prefix.seen_levels; rest; rest &= rest - 1) {
    const int other = __ffs(rest) - 1;
    const float other_order = __shfl_sync(ALL_LANES, order, other);
    const Sums sums{__shfl_sync(ALL_LANES, own.g, other), __shfl_sync(ALL_LANES, own.h, other),
                    __shfl_sync(ALL_LANES, own.n, other)};
    const bool before = other_order < order || (other_order == order && other <= lane_id());
    prefix.values = prefix.values + (before ? sums : Sums{});
    prefix.left_levels |= uint32_t{before} << other;
  }
  prefix.position = own.n > 0 ? __popc(prefix.left_levels) : 0;
  return prefix;
}

// A warp searches one factor, a level a lane. Given the key that won, it writes that split to `out` instead.
__device__ inline uint64_t search_factor(const Grower &g, const SearchedNode &searched, int column, Sums own,
                                         Sums missing, uint64_t winner, eb_split *out) {
  const Candidates<Sums> node(searched);
  const LevelPrefix prefix = order_levels(node.search, own);
  if (winner) {
    if (prefix.position != eb_key_position(winner)) return 0;
    *out = eb_split_for(winner, node.total.plain(), prefix.values.plain(), missing.plain(), prefix.left_levels,
                        prefix.seen_levels);
    return 0;
  }
  const int only = !g.job.rules.extra_trees
                       ? prefix.position
                       : eb_random_position(searched.path, g.job.bins.columns + column, __popc(prefix.seen_levels));
  uint64_t best = 0;
#pragma unroll 1
  for (int left = 0; prefix.position && prefix.position == only && left <= (missing.n > 0); left++) {
    const float gain = node.gain(left ? prefix.values + missing : prefix.values, node.search.limits.plain, 0);
    const uint64_t key = eb_split_key(gain, column, prefix.position, left);
    best = EB_MAX(best, key);
  }
  return best;
}

template <class Read>
__device__ uint64_t search_factor_at(const Grower &g, const SearchedNode &node, Place own, int place, uint64_t winner,
                                     eb_split *out, Read read) {
  return search_factor(g, node, __shfl_sync(ALL_LANES, own.column, place),
                       level_sums(place, __shfl_sync(ALL_LANES, int(own.bins), place), read), Sums::of(read(0, place)),
                       winner, out);
}

// One warp looks up the sums behind the winning key.
template <class Read>
__device__ void record_split(const Grower &g, const SearchedNode &node, const GroupLane &lane, uint64_t key,
                             Read read) {
  const bool winner = lane.place.column == eb_key_column(key);
  const uint32_t factor = __ballot_sync(ALL_LANES, winner && lane.place.is_factor);
  eb_split *out = split_at(g, node.new_node, lane.group, factor, key);
  if (winner) atomic_max(g.best + node.new_node, key);
  if (factor) {
    search_factor_at(g, node, lane.place, __ffs(factor) - 1, key, out, read);
  } else if (winner) {
    *out =
        eb_split_for(key, node.total, read(eb_key_position(key), lane_id()).plain(), read(0, lane_id()).plain(), 0, 0);
  }
}

// The whole block calls this, for one or more whole bands; factors belong to the first. The type of sums that `read`
// gives must hold the node's totals.
template <class Read>
__device__ void search_node(const Grower &g, const SearchedNode &node, const GroupLane &lane, Positions band,
                            Stored keep, Read read) {
  const Place place = lane.place;
  Positions tried = g.restricted ? allowed_positions(g, node, place) : Positions{1, place.bins};
  uint32_t factors = __ballot_sync(ALL_LANES, tried.last && place.is_factor && band.first == 0);
  if (place.is_factor) tried.last = 0;

  const bool missing = __any_sync(ALL_LANES, tried.last && read(0, lane_id()).n > 0);
  const auto numbers = [&](auto plain, auto any_missing) {
    return search_numbers<plain(), any_missing()>(g, node, place.column, place.feature, tried, band, keep, read);
  };
  constexpr cuda::std::true_type yes;
  constexpr cuda::std::false_type no;
  uint64_t key =
      g.plain ? (missing ? numbers(yes, yes) : numbers(yes, no)) : (missing ? numbers(no, yes) : numbers(no, no));
#pragma unroll 1
  for (int turn = 0; factors; factors &= factors - 1, turn++) {
    if (turn % WARPS != warp_id()) continue;
    const uint64_t factor_key = search_factor_at(g, node, place, __ffs(factors) - 1, 0, nullptr, read);
    key = EB_MAX(key, factor_key);
  }

  key = warp_max(key);
  __syncthreads();
  if (lane_id() == 0) warp_best[warp_id()] = key;
  __syncthreads();
  if (warp_id()) return;
  key = warp_max(warp_best[lane_id() % WARPS]);
  if (key) record_split(g, node, lane, key, read);
}

} // namespace eb
