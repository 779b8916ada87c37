// Finds a node's best split among a group's factors. A thread takes a bin, so a factor takes from one to eight warps,
// and the block takes as many factors in a turn as it has warps for.
#pragma once

#include "cuda/candidates.cuh"

namespace eb {

// Keys of bins without rows sort last.
constexpr uint32_t NO_LEVEL = ~uint32_t{EB_BINS - 1};

// One warp's part in a turn. It has none if `warps` is 0.
struct FactorPart {
  int pos, column, bins;
  int first_warp, warps; // of the factor
  __device__ int bin() const { return thread_id() - first_warp * WARP; }
};

// Assigns warps to as many `factors`, a mask of lanes, as fit the block, and clears their bits. `own` is the lane's.
__device__ inline FactorPart next_turn(uint32_t &factors, ColumnInfo own) {
  const int warps = factors >> lane_id() & 1 ? own.bins / WARP + 1 : 0, end = warp_prefix(warps);
  const bool fits = warps && end <= WARPS;
  const uint32_t mine = __ballot_sync(ALL_LANES, fits && end - warps <= warp_id() && warp_id() < end);
  factors &= ~__ballot_sync(ALL_LANES, fits);
  const int pos = __ffs(mine) - 1;
  const auto of_column = [&](int value) { return __shfl_sync(ALL_LANES, value, pos); };
  return {pos, of_column(own.column), of_column(own.bins), of_column(end - warps), mine ? of_column(warps) : 0};
}

// The sums of the thread's bin alone, from cumulative ones. The bin of missing values is no level, and is left empty.
template <class Read> __device__ auto read_level(const FactorPart &part, Read read) {
  using S = decltype(read(0, 0));
  const int bin = part.bin();
  const S through = read(min(bin, part.bins), part.pos);
  S before{__shfl_up_sync(ALL_LANES, through.g, 1), __shfl_up_sync(ALL_LANES, through.h, 1),
           __shfl_up_sync(ALL_LANES, through.n, 1)};
  if (lane_id() == 0) before = bin ? read(bin - 1, part.pos) : through;
  return bin == 1 ? through : through - before;
}

// The warp's keys in ascending order, by a bitonic network. CUB's sorts would take shared memory.
__device__ inline uint32_t warp_sorted(uint32_t key) {
  const int lane = lane_id();
#pragma unroll
  for (int run = 2; run <= WARP; run *= 2) {
#pragma unroll
    for (int distance = run / 2; distance; distance /= 2) {
      const uint32_t other = __shfl_xor_sync(ALL_LANES, key, distance == run / 2 ? run - 1 : distance);
      key = lane & distance ? max(key, other) : min(key, other);
    }
  }
  return key;
}

// A key's position in the order is the count of smaller ones, which is found by bisection in each warp's sorted keys.
__device__ inline int count_smaller(const FactorScratch &scratch, const FactorPart &part, uint32_t key) {
  int smaller = 0;
#pragma unroll 4
  for (int warp = 0; warp < part.warps; warp++) {
    const uint32_t *const first = scratch.keys + (part.first_warp + warp) * WARP;
    int below = 0;
#pragma unroll
    for (int half = WARP / 2; half; half /= 2) below += first[below + half - 1] < key ? half : 0;
    smaller += below + (first[below] < key);
  }
  return smaller;
}

// The best key of the thread's position in the order, at which `values` go left.
template <class S>
__device__ uint64_t try_position(const Grower &g, const SearchedNode &searched, const FactorPart &part, int levels,
                                 eb_factor_record record, S values, S missing) {
  const Candidates<S> node(searched);
  const int position = part.bin() + 1;
  if (position > levels) return 0;
  if (g.job.params.extra_trees &&
      position != eb_random_position(searched.path, g.job.bins.columns + part.column, 1, levels))
    return 0;
  const float rate = eb_toll_rate(&node.search.limits, record, node.total.n - missing.n, levels);
  uint64_t best = 0;
#pragma unroll 1
  for (int left = 0; left <= (missing.n > 0); left++) {
    const float gain = node.gain(left ? values + missing : values, node.search.limits.plain, 0);
    const uint64_t key =
        eb_split_key(eb_tolled_gain(&node.search, gain, rate, position, levels), part.column, position, left);
    best = EB_MAX(best, key);
  }
  return best;
}

// The winning factor's warps each write a word of its set, and its first thread the rest.
__device__ inline void record_levels(const Grower &g, const SearchedNode &node, int group, const FactorPart &part,
                                     eb_split split, bool goes_left) {
  eb_split *out = split_at(g, node.new_node, group * EB_GROUP + part.pos, true, split.key);
  const uint32_t word = __ballot_sync(ALL_LANES, goes_left);
  const int bin = part.bin();
  if (lane_id() == 0) out->levels.word[bin / WARP] = word;
  if (bin >= part.warps && bin < EB_SET_WORDS) out->levels.word[bin] = split.missing_left ? UINT32_MAX : 0;
  if (bin) return;
  out->key = split.key;
  out->left = split.left;
  out->missing_left = split.missing_left;
  out->seen_levels = split.seen_levels;
  atomic_max(g.best + node.new_node, split.key);
}

// The whole block calls this. It records the best split of the lanes in `factors`, and returns its key.
template <class Read>
__device__ uint64_t search_factors(const Grower &g, const SearchedNode &node, int group, ColumnInfo own,
                                   uint32_t factors, FactorScratch &scratch, Read read) {
  using S = decltype(read(0, 0));
  S *sorted = reinterpret_cast<S *>(scratch.sums), *totals = reinterpret_cast<S *>(scratch.totals);
  uint64_t best = 0;
#pragma unroll 1
  while (factors) {
    const FactorPart part = next_turn(factors, own);
    S level{}, missing{}, values{};
    eb_factor_record record{0, 0};
    uint32_t key = 0;
    if (part.warps) {
      record = *eb_record_of(&g.job, launch.first_tree + node.tree, part.column);
      missing = read(0, part.pos);
      level = read_level(part, read);
      key = level.n ? eb_level_key(&node.search, float(level.g), float(level.h), part.bin()) : NO_LEVEL | part.bin();
      scratch.keys[thread_id()] = warp_sorted(key);
      const int seen = __popc(__ballot_sync(ALL_LANES, level.n > 0));
      if (lane_id() == 0) scratch.seen[warp_id()] = seen;
    }
    __syncthreads();
    int pos = 0, levels = 0;
    if (part.warps) {
      pos = count_smaller(scratch, part, key);
      sorted[part.first_warp * WARP + pos] = level;
      levels = warp_sum(lane_id() < part.warps ? scratch.seen[part.first_warp + lane_id()] : 0);
    }
    __syncthreads();
    if (part.warps) {
      const S at = sorted[thread_id()];
      values = {warp_prefix(at.g), warp_prefix(at.h), warp_prefix(at.n)};
      if (lane_id() == WARP - 1) totals[warp_id()] = values;
    }
    __syncthreads();
    uint64_t tried = 0;
    if (part.warps) {
      for (int warp = part.first_warp; warp < warp_id(); warp++) values = values + totals[warp];
      sorted[thread_id()] = values;
      tried = try_position(g, node, part, levels, record, values, missing);
    }
    tried = warp_max(tried);
    if (lane_id() == 0) scratch.best[warp_id()] = tried;
    __syncthreads();
    tried = warp_max(scratch.best[lane_id() % WARPS]);
    if (tried > best && part.warps && eb_key_column(tried) == part.column) {
      const int position = eb_key_position(tried);
      eb_split split =
          eb_split_for(tried, node.total, sorted[part.first_warp * WARP + position - 1].plain(), missing.plain());
      split.seen_levels = uint8_t(levels);
      record_levels(g, node, group, part, split, pos < levels ? pos < position : split.missing_left);
    }
    best = EB_MAX(best, tried);
  }
  return best;
}

} // namespace eb
