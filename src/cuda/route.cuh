// The route phase. Rows never move: one pass in row order advances their node ids, and lists those whose node must be
// summed. The order within a node's list varies from run to run, which integer sums do not mind.
#pragma once

#include "cuda/context.cuh"

namespace eb {

// One tree's routes, as a block holds them.
struct Router {
  int tree, first_split, first_new, new_nodes;
  bool lists, from_root;
  const Route *routes; // by id - first_split
  int32_t *counts;     // by id - first_new

  __device__ Router(int step, int tree) : tree(tree), from_root(step == 1), counts(shared_words) {
    const TreeState &state = g.states[tree];
    first_split = state.first_split;
    first_new = state.first_new;
    new_nodes = state.nodes - first_new;
    lists = state.listed > 0;
    routes = g.routes + by_node(tree) + first_split;
    const int counted = (new_nodes + 3) / 4 * 4, window = first_new - first_split;
    __syncthreads();
    if (counted + window * int(sizeof(Route) / sizeof(int32_t)) <= g.route_words) {
      Route *near = reinterpret_cast<Route *>(shared_words + counted);
      for (int k = thread_id(); k < window; k += ROUTE_THREADS) near[k] = routes[k];
      routes = near;
    }
    for (int k = thread_id(); k < new_nodes; k += ROUTE_THREADS) counts[k] = 0;
    __syncthreads();
  }

  // Routes rows first .. end - 1, which are at most ROUTED_A_THREAD for each thread.
  template <bool ANY_SPARSE> __device__ void route(int first, int end) {
    constexpr int EACH = ROUTED_A_THREAD;
    const int own = end - first - int(thread_id());
    const uint32_t row = uint32_t(first) + thread_id();
    uint16_t *node_of = g.job.node_of + by_row(tree) + row;
    const uint32_t *packed_of = g.job.packed + by_row(tree) + row;
    int node[EACH], value[EACH]; // a row's route and bin; then its new node and its place in the block's list
    uint32_t packed[EACH];
    for (int k = 0; k < EACH; k++) {
      node[k] = k * ROUTE_THREADS >= own ? -1 : (from_root ? 0 : node_of[k * ROUTE_THREADS]) - first_split;
      packed[k] = lists && k * ROUTE_THREADS < own ? __ldg(packed_of + k * ROUTE_THREADS) : EB_LEFT_OUT;
    }
    for (int k = 0; k < EACH; k++) {
      const void *source = node[k] >= 0 ? routes[node[k]].source : nullptr;
      if (ANY_SPARSE && source && routes[node[k]].flags & SPARSE) {
        value[k] = eb_bin_of(static_cast<const eb_column *>(source), row + k * ROUTE_THREADS);
      } else {
        value[k] = source ? __ldg(static_cast<const uint8_t *>(source) + size_t{row} + k * ROUTE_THREADS) : -1;
      }
    }
    for (int k = 0; k < EACH; k++) {
      if (value[k] < 0) {
        if (from_root && k * ROUTE_THREADS < own) node_of[k * ROUTE_THREADS] = 0;
        continue;
      }
      const Route route = routes[node[k]];
      const int right = !eb_goes_left(value[k], route.rule, route.flags & FACTOR, route.flags & MISSING_LEFT);
      node_of[k * ROUTE_THREADS] = uint16_t(route.left + right);
      node[k] = route.left + right - first_new;
      value[k] = route.flags & (LIST_LEFT << right) && packed[k] != EB_LEFT_OUT ? atomicAdd(counts + node[k], 1) : -1;
    }
    if (!lists) return;

    __syncthreads();
    for (int k = thread_id(); k < new_nodes; k += ROUTE_THREADS) {
      if (counts[k]) counts[k] = atomicAdd(g.cursors + by_new_node(tree) + k, counts[k]);
    }
    __syncthreads();
    ListedRow *list = g.list + int64_t{tree} * g.job.bins.rows;
    for (int k = 0; k < EACH; k++) {
      if (value[k] >= 0) list[counts[node[k]] + value[k]] = {row + k * ROUTE_THREADS, packed[k]};
    }
    __syncthreads();
    for (int k = thread_id(); k < new_nodes; k += ROUTE_THREADS) counts[k] = 0;
    __syncthreads();
  }
};

// Each block takes an equal run of all the trees' rows, counted in lines of a row a thread.
template <bool ANY_SPARSE> __device__ inline void route_rows(int step) {
  const int64_t rows = g.job.bins.rows, lines = eb_divide_up(rows, ROUTE_THREADS);
  const int64_t share = eb_divide_up(lines * launch.trees, gridDim.x);
  const int64_t end = EB_MIN(share * (blockIdx.x + 1), lines * launch.trees);
  for (int64_t line = share * blockIdx.x; line < end;) {
    const int tree = int(line / lines);
    const int64_t first_row = (line - tree * lines) * ROUTE_THREADS,
                  end_row = EB_MIN((end - tree * lines) * ROUTE_THREADS, rows);
    line = (tree + 1) * lines;
    if (step > 1 && g.states[tree].nodes == g.states[tree].first_new) continue;
    Router router(step, tree);
    for (int64_t first = first_row; first < end_row; first += ROUTED_A_THREAD * ROUTE_THREADS) {
      const int last = int(EB_MIN(first + ROUTED_A_THREAD * ROUTE_THREADS, end_row));
      router.route<ANY_SPARSE>(int(first), last);
    }
  }
}

} // namespace eb
