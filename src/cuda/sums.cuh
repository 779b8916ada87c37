// The places that a node's cumulative sums can be read from. Each is called with a bin and a place in the group.
#pragma once

#include "cuda/context.cuh"

namespace eb {

template <class G, class H> struct SumsOf {
  G g;
  H h;
  int32_t n;
  template <class Other> __device__ static SumsOf of(const Other &o) { return {G(o.g), H(o.h), o.n}; }
  __device__ SumsOf operator+(const SumsOf &o) const { return {g + o.g, h + o.h, n + o.n}; }
  __device__ SumsOf operator-(const SumsOf &o) const { return {g - o.g, h - o.h, n - o.n}; }
  __device__ eb_sums plain() const { return eb_sums_of(g, h, n); }
};
using Sums = SumsOf<int64_t, int64_t>;
using NarrowSums = SumsOf<int32_t, uint32_t>;

__device__ inline int cell_at(int bin, int place) { return bin * EB_GROUP + place; }

__device__ inline int shared_at(int bin, int place) { return bin * PLACES + (place & (PLACES - 1)); }

__device__ inline NarrowSums shared_cell(int at) {
  return {shared_words[at], uint32_t(shared_words[PLANE + at]), shared_words[2 * PLANE + at]};
}

__device__ inline Sums stored_cell(const Histogram *histogram, int cell) {
  return {histogram->g[cell], histogram->h[cell], histogram->n[cell]};
}

struct SharedSums {
  __device__ NarrowSums operator()(int bin, int place) const { return shared_cell(shared_at(bin, place)); }
};

struct StoredSums {
  const Histogram *own;
  __device__ Sums operator()(int bin, int place) const { return stored_cell(own, cell_at(bin, place)); }
};

struct ParentMinusShared {
  const Histogram *parent;
  __device__ Sums operator()(int bin, int place) const {
    return stored_cell(parent, cell_at(bin, place)) - Sums::of(shared_cell(shared_at(bin, place)));
  }
};

struct ParentMinusStored {
  const Histogram *parent, *sibling;
  __device__ Sums operator()(int bin, int place) const {
    return stored_cell(parent, cell_at(bin, place)) - stored_cell(sibling, cell_at(bin, place));
  }
};

} // namespace eb
