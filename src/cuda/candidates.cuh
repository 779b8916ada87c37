// A node whose split is searched, and the gain of a candidate.
#pragma once

#include "cuda/sums.cuh"

namespace eb {

// What the search needs of a node. One thread looks it up while the block is still getting the sums.
struct SearchedNode {
  eb_search search;
  eb_sums total;
  int64_t new_node; // its position in g.best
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

} // namespace eb
