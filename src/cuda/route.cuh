// The route phase. Rows never move: one pass in row order advances their node ids, and lists those whose node must be
// summed. The order within a node's list varies from run to run, which integer sums do not mind.
#pragma once

#include "cuda/grower.cuh"

namespace eb {

// One tree's routes, as a block holds them.
struct Router {
  const Grower &g;
  int tree, first_split, first_new, new_nodes;
  bool lists, from_root;
  const Route *routes; // by id - first_split
  int32_t *counts;     // by id - first_new

  __device__ Router(const Grower &g, int step, int tree)
      : g(g), tree(tree), from_root(step == 1), counts(shared_words) {
    const TreeState &state = g.states[tree];
    first_split = state.first_split;
    first_new = state.first_new;
    new_nodes = state.nodes - first_new;
    lists = state.listed > 0;
    routes = g.routes + g.by_node(tree) + first_split;
    const int counted = (new_nodes + 3) / 4 * 4, window = first_new - first_split;
    __syncthreads();
    if (counted + window * int(sizeof(Route) / sizeof(int32_t)) <= SHARED_WORDS) {
      Route *near = reinterpret_cast<Route *>(shared_words + counted);
      for (int k = threadIdx.x; k < window; k += THREADS) near[k] = routes[k];
      routes = near;
    }
    for (int k = threadIdx.x; k < new_nodes; k += THREADS) counts[k] = 0;
    __syncthreads();
  }

  // Routes rows first .. end - 1, which are at most ROUTED_A_THREAD for each thread.
  template <bool ANY_SPARSE> __device__ void route(int first, int end) {
    constexpr int EACH = ROUTED_A_THREAD;
    const int own = end - first - int(threadIdx.x);
    const uint32_t row = uint32_t(first) + threadIdx.x;
    uint16_t *node_of = g.job.node_of + g.by_row(tree) + row;
    const uint32_t *packed_of = g.job.packed + g.by_row(tree) + row;
    int node[EACH], value[EACH]; // a row's route and bin; then its new node and its place in the block's list
    uint32_t packed[EACH];
    for (int k = 0; k < EACH; k++) {
      node[k] = k * THREADS >= own ? -1 : (from_root ? 0 : node_of[k * THREADS]) - first_split;
      packed[k] = lists && k * THREADS < own ? __ldg(packed_of + k * THREADS) : EB_LEFT_OUT;
    }
    for (int k = 0; k < EACH; k++) {
      const Route route = node[k] >= 0 ? routes[node[k]] : Route{};
      if (ANY_SPARSE && route.flags & SPARSE) {
        value[k] = eb_bin_of(static_cast<const eb_column *>(route.source), row + k * THREADS);
      } else {
        value[k] = route.left ? __ldg(static_cast<const uint8_t *>(route.source) + row + k * THREADS) : -1;
      }
    }
    for (int k = 0; k < EACH; k++) {
      if (value[k] < 0) {
        if (from_root && k * THREADS < own) node_of[k * THREADS] = 0;
        continue;
      }
      const Route route = routes[node[k]];
      const int right = !eb_goes_left(value[k], route.rule, route.flags & FACTOR, route.flags & MISSING_LEFT);
      node_of[k * THREADS] = uint16_t(route.left + right);
      node[k] = route.left + right - first_new;
      value[k] = route.flags & (LIST_LEFT << right) && packed[k] != EB_LEFT_OUT ? atomicAdd(counts + node[k], 1) : -1;
    }
    if (!lists) return;

    __syncthreads();
    for (int k = threadIdx.x; k < new_nodes; k += THREADS) {
      if (counts[k]) counts[k] = atomicAdd(g.cursors + g.by_new_node(tree) + k, counts[k]);
    }
    __syncthreads();
    ListedRow *list = g.list + int64_t{tree} * g.job.bins.rows;
    for (int k = 0; k < EACH; k++) {
      if (value[k] >= 0) list[counts[node[k]] + value[k]] = {row + k * THREADS, packed[k]};
    }
    __syncthreads();
    for (int k = threadIdx.x; k < new_nodes; k += THREADS) counts[k] = 0;
    __syncthreads();
  }
};

// Each block takes an equal run of all the trees' rows, counted in lines of a row a thread.
__device__ inline void route_rows(const Grower &g, int step) {
  const int64_t rows = g.job.bins.rows, lines = eb_divide_up(rows, THREADS);
  const int64_t share = eb_divide_up(lines * g.trees, gridDim.x);
  const int64_t end = EB_MIN(share * (blockIdx.x + 1), lines * g.trees);
  for (int64_t line = share * blockIdx.x; line < end;) {
    const int tree = int(line / lines);
    const int64_t first_row = (line - tree * lines) * THREADS, end_row = EB_MIN((end - tree * lines) * THREADS, rows);
    line = (tree + 1) * lines;
    if (step > 1 && g.states[tree].nodes == g.states[tree].first_new) continue;
    Router router(g, step, tree);
    for (int64_t first = first_row; first < end_row; first += ROUTED_A_THREAD * THREADS) {
      const int last = int(EB_MIN(first + ROUTED_A_THREAD * THREADS, end_row));
      g.sparse_groups ? router.route<true>(int(first), last) : router.route<false>(int(first), last);
    }
  }
}

} // namespace eb
