// One warp finds a factor's best split. Lane l holds bins l, l + 32, ... in registers, since a column's cells lie far
// apart and are slow to read twice. Loops over a lane's bins are unrolled, and end early for a factor with few.
#pragma once

#include "cuda/candidates.cuh"

namespace eb {

#define EB_EACH_HELD(k, count) _Pragma("unroll") for (int k = 0; k < EB_SET_WORDS && k < (count); k++)

constexpr uint32_t NO_LEVEL = UINT32_MAX; // the key of a bin without rows, which sorts last

// The same in all lanes, but for `word`: lane k has word k of the set that goes left.
struct FactorSplit {
  uint64_t key;
  Sums values;
  int32_t seen_levels;
  uint32_t word;
};

template <class S> __device__ S from_lane(S sums, int lane) {
  return {__shfl_sync(ALL_LANES, sums.g, lane), __shfl_sync(ALL_LANES, sums.h, lane),
          __shfl_sync(ALL_LANES, sums.n, lane)};
}

// The sums of the lanes up to and including this one.
template <class S> __device__ S warp_prefix(S sums) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    const S before = from_lane(sums, lane_id() - distance);
    if (lane_id() >= distance) sums = sums + before;
  }
  return sums;
}

// A bitonic sort of the first `size` keys, a power of two. Key i is keys[i / 32] of lane i % 32. CUB's sorts for a warp
// need shared memory, which the histograms fill.
__device__ inline void sort_keys(uint32_t (&keys)[EB_SET_WORDS], int size) {
  const int held = max(size / WARP, 1), lane = lane_id();
#pragma unroll 1
  for (int run = 2; run <= size; run *= 2) {
#pragma unroll
    for (int apart = EB_SET_WORDS / 2; apart; apart /= 2) {
      if (apart * WARP >= run) continue;
      EB_EACH_HELD(k, held) {
        if (k & apart) continue;
        const uint32_t low = min(keys[k], keys[k | apart]), high = max(keys[k], keys[k | apart]);
        const bool descends = k * WARP & run;
        keys[k] = descends ? high : low;
        keys[k | apart] = descends ? low : high;
      }
    }
#pragma unroll 1
    for (int apart = min(run, WARP) / 2; apart; apart /= 2) {
      EB_EACH_HELD(k, held) {
        const uint32_t other = __shfl_xor_sync(ALL_LANES, keys[k], apart);
        keys[k] = !(lane & apart) == !((k * WARP + lane) & run) ? min(keys[k], other) : max(keys[k], other);
      }
    }
  }
}

template <class S> __device__ uint32_t level_key(const eb_search &search, S sums, int k) {
  return sums.n ? eb_level_key(&search, float(sums.g), float(sums.h), k * WARP + lane_id()) : NO_LEVEL;
}

// Turns the cumulative sums of a column's bins into each one's own. Returns those of bin 0, which is left empty.
template <class Read, class S> __device__ S read_levels(Read read, int place, int bins, S (&own)[EB_SET_WORDS]) {
  const int lane = lane_id(), held = bins / WARP + 1;
  EB_EACH_HELD(k, held) own[k] = read(min(k * WARP + lane, bins), place);
  const S missing = from_lane(own[0], 0);
  if (lane == 0) own[0] = {};
  S last{};
  EB_EACH_HELD(k, held) {
    const S before = from_lane(lane == WARP - 1 ? last : own[k], lane - 1);
    last = own[k];
    own[k] = own[k] - before;
  }
  return missing;
}

// Returns the better of `best` and this factor's split. A call keeps its many registers from the loops around it.
template <class Read>
__device__ __noinline__ FactorSplit search_factor(const Grower &g, const SearchedNode &searched, int column, int place,
                                                  int bins, Read read, FactorSplit best) {
  using S = decltype(read(0, 0));
  const Candidates<S> node(searched);
  const int lane = lane_id(), held = bins / WARP + 1;
  const eb_factor_record record = *eb_record_of(&g.job, launch.first_tree + searched.tree, column);
  S own[EB_SET_WORDS];
  const S missing = read_levels(read, place, bins, own);
  uint32_t keys[EB_SET_WORDS];
  int levels = 0;
#pragma unroll
  for (int k = 0; k < EB_SET_WORDS; k++) keys[k] = NO_LEVEL;
  EB_EACH_HELD(k, held) {
    keys[k] = level_key(node.search, own[k], k);
    levels += __popc(__ballot_sync(ALL_LANES, own[k].n > 0));
  }
  sort_keys(keys, 1 << (32 - __clz(bins)));

  const int only = g.job.rules.extra_trees ? eb_random_position(searched.path, g.job.bins.columns + column, levels) : 0;
  const float toll_rate = eb_toll_rate(&node.search.limits, record, node.total.n - missing.n, levels);
  uint64_t key = 0;
  uint32_t last_left = 0;
  S passed{}, values{};
#pragma unroll 1
  for (int position = lane + 1; position - lane <= levels; position += WARP) {
    const uint32_t level = keys[0], bin = level % EB_BINS;
#pragma unroll
    for (int k = 1; k < EB_SET_WORDS; k++) keys[k - 1] = keys[k];
    S sums{};
    EB_EACH_HELD(k, held) {
      const S offered = from_lane(own[k], bin % WARP);
      if (bin / WARP == k && position <= levels) sums = offered;
    }
    sums = passed + warp_prefix(sums);
    passed = from_lane(sums, WARP - 1);
#pragma unroll 1
    for (int left = 0; left <= (missing.n > 0) && position <= levels && (!only || position == only); left++) {
      const float gain = node.gain(left ? sums + missing : sums, node.search.limits.plain, 0);
      const uint64_t tried =
          eb_split_key(eb_tolled_gain(&node.search, gain, toll_rate, position, levels), column, position, left);
      if (tried > key) key = tried, last_left = level, values = sums;
    }
    __syncwarp();
  }

  key = warp_max(key);
  if (key <= best.key) return best;
  const int winner = (eb_key_position(key) - 1) % WARP;
  last_left = __shfl_sync(ALL_LANES, last_left, winner);
  const Sums left = Sums::of(from_lane(values, winner));
  const bool missing_left = eb_split_for(key, searched.total, left.plain(), missing.plain()).missing_left;
  uint32_t word = missing_left ? UINT32_MAX : 0;
  EB_EACH_HELD(k, held) {
    const bool goes_left = own[k].n ? level_key(node.search, own[k], k) <= last_left : missing_left;
    const uint32_t votes = __ballot_sync(ALL_LANES, goes_left);
    if (lane == k) word = votes;
  }
  return {key, left, levels, word};
}

} // namespace eb
