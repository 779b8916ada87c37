// Sums rows into a block's shared cells, and adds those into a histogram that several blocks share.
#pragma once

#include "cuda/sums.cuh"

namespace eb {

__device__ inline void clear_cells(int top_bin) {
  const int quads = ((top_bin | 1) + 1) * PLACES / 4;
  for (int quad = thread_id(); quad < quads; quad += THREADS) {
    for (int plane = 0; plane < 3; plane++) reinterpret_cast<int4 *>(shared_words + plane * PLANE)[quad] = {};
  }
}

// Two planes are enough where the second is the count itself, or where the values have at most 8 bits. Then a row adds
// 256 g + 1 and 255 h + 1, and the count follows from the sums' two remainders: see unpack_counts().
template <int PLANES> struct Addend {
  int32_t word[3];
  __device__ Addend(uint32_t packed, bool counted, bool with_count) {
    word[0] = counted ? eb_packed_g(packed) : 0;
    word[1] = counted ? eb_packed_h(packed) : 0;
    word[2] = counted;
    if (PLANES == 2 && with_count) word[0] = 256 * word[0] + counted, word[1] = 255 * word[1] + counted;
  }
  __device__ void add_to(int cell) const {
    for (int plane = 0; plane < PLANES; plane++) atomicAdd(shared_words + plane * PLANE + cell, word[plane]);
  }
};

// Each lane takes four bytes of a row and starts at a different one, so a warp's atomics fall in 32 different places
// of a bin, which are 32 different banks whatever the data. A narrow group fills the places with copies of its
// columns, unless `place_mask` folds them.
template <int PLANES, bool ROOT>
__device__ inline void sum_rows(const Grower &g, int tree, int begin, int rows, Slice slice, int place_mask) {

  constexpr int LOADS = LOADS_IN_FLIGHT;
  const int width = slice.width;
  const int rows_a_load = 4 * WARP / width, stride = WARPS * LOADS * rows_a_load;
  const int first_place = lane_id() * 4 & place_mask, turn = lane_id() / 8, own_row = lane_id() * 4 / width;
  const uint8_t *bytes = slice.tile + (lane_id() * 4 & (width - 1));
  const uint32_t *packed = g.job.packed + by_row(g, tree) + begin;
  const ListedRow *list = g.list + int64_t{tree} * g.job.bins.rows + begin;
  // Loads past the end repeat the last row: a branch among the loads would make each wait for the one before.
  const auto entry = [&](int at) {
    at = min(at, rows - 1);
    return ROOT ? ListedRow{uint32_t(begin + at), __ldg(packed + at)} : list[at];
  };

  ListedRow next[LOADS];
  int at = warp_id() * LOADS * rows_a_load + own_row;
  for (int k = 0; k < LOADS; k++) next[k] = entry(at + k * rows_a_load);
  for (; at - own_row < rows; at += stride) {
    uint32_t bins[LOADS], gradients[LOADS];
    for (int k = 0; k < LOADS; k++) {
      bins[k] = __ldg(reinterpret_cast<const uint32_t *>(bytes + uint64_t{next[k].row} * uint32_t(slice.pitch)));
      gradients[k] = next[k].packed;
    }
    for (int k = 0; k < LOADS; k++) next[k] = entry(at + stride + k * rows_a_load);
#pragma unroll
    for (int k = 0; k < LOADS; k++) {
      const bool counted = at + k * rows_a_load < rows && (!ROOT || gradients[k] != EB_LEFT_OUT);
      const Addend<PLANES> addend(gradients[k], counted, g.packs_counts);
      for (int step = 0; step < 4; step++) {
        const int byte = (step + turn) & 3;
        addend.add_to(first_place + byte + __byte_perm(bins[k], 0, 0x4440 | byte) * PLACES);
      }
    }
  }
}

// The count is below 255 * 256, and 256 is 1 modulo 255.
__device__ inline NarrowSums unpack_counts(NarrowSums words) {
  const uint32_t low = words.g & 255, count = low + 256 * ((words.h - low) % 255);
  return {(words.g - int32_t(count)) / 256, (words.h - count) / 255, int32_t(count)};
}

// Restores three planes, and adds up the copies of a narrow group's columns.
__device__ inline void unpack_cells(const Grower &g, int planes, int width, int top_bin) {
  for (int cell = thread_id(); cell < ((top_bin | 1) + 1) * PLACES; cell += THREADS) {
    NarrowSums sums = shared_cell(cell);
    if (planes == 2) sums = g.packs_counts ? unpack_counts(sums) : NarrowSums{sums.g, sums.h, int32_t(sums.h)};
    for (int distance = width; distance < PLACES; distance *= 2) {
      sums =
          sums + NarrowSums{__shfl_xor_sync(ALL_LANES, sums.g, distance), __shfl_xor_sync(ALL_LANES, sums.h, distance),
                            __shfl_xor_sync(ALL_LANES, sums.n, distance)};
    }
    shared_words[cell] = sums.g;
    shared_words[PLANE + cell] = sums.h;
    shared_words[2 * PLANE + cell] = sums.n;
  }
}

// Makes the value bins cumulative, a warp a plane. Sums of cumulative cells are cumulative, so nothing scans again.
__device__ inline void cumulate_cells(int top_bin) {
  constexpr int RUN = 17; // divides the 255 value bins
  __syncthreads();
  if (warp_id() < 3 && lane_id() < PLACES) {
    uint32_t *cells = reinterpret_cast<uint32_t *>(shared_words) + warp_id() * PLANE + lane_id(), running = 0;
    for (int first = 1; first <= top_bin; first += RUN) {
      uint32_t run[RUN];
      for (int k = 0; k < RUN; k++) run[k] = cells[(first + k) * PLACES];
      for (int k = 0; k < RUN; k++) cells[(first + k) * PLACES] = running += run[k];
    }
  }
  __syncthreads();
}

// Leaves the task's cumulative sums over one dense group in the shared cells.
template <bool ROOT> __device__ void sum_task(const Grower &g, const Task &task, Slice slice, int top_bin) {
  // Fewer planes and copies of columns save atomics on each row, but cost a pass over the cells.
  const bool few = task.rows <= FEW_ROWS;
  const int planes = !few && (g.job.precision.unit_hessian || g.packs_counts) ? 2 : 3;
  const int place_mask = (few ? slice.width : PLACES) - 1;
  clear_cells(top_bin);
  __syncthreads();
  if (planes == 3) {
    sum_rows<3, ROOT>(g, task.tree, task.begin, task.rows, slice, place_mask);
  } else {
    sum_rows<2, ROOT>(g, task.tree, task.begin, task.rows, slice, place_mask);
  }
  if (planes < 3 || place_mask >= slice.width) {
    __syncthreads();
    unpack_cells(g, planes, slice.width, top_bin);
  }
  cumulate_cells(top_bin);
}

// `bins` is that of the lane's column. Blocks start at different bins, so that they do not queue for the same cells.
__device__ inline void add_cells_to(Histogram *histogram, int bins) {

#pragma unroll 2
  for (int k = 0; k < EB_BINS; k += WARPS) {
    const int bin = (k + warp_id() + blockIdx.x * WARPS) % EB_BINS, cell = bin * EB_GROUP + lane_id();
    if (bin > bins || !bins) continue;
    const NarrowSums sums = shared_cell(shared_at(bin, lane_id()));
    if (!sums.n) continue;
    eb_atomic_add(histogram->g + cell, sums.g);
    eb_atomic_add(histogram->h + cell, sums.h);
    atomicAdd(histogram->n + cell, sums.n);
  }
}

// Clears one of `parts` equal parts.
template <int BLOCK> __device__ void clear_histogram(Histogram *histogram, int part, int parts) {
  const int quads = sizeof(Histogram) / sizeof(int4) / parts;
  for (int quad = thread_id(); quad < quads; quad += BLOCK)
    reinterpret_cast<int4 *>(histogram)[part * quads + quad] = {};
}

} // namespace eb
