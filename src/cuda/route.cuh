// The route phase. Rows never move: one pass in row order advances their node ids, and lists those whose node must be
// summed. The order within a node's list varies from run to run, which integer sums do not mind.
#pragma once

#include "cuda/context.cuh"

namespace eb {

// One tree's routes, as a block holds them.
struct Router {
  const Grower &g;
  int tree, first_split, window, first_new, new_nodes;
  bool lists, from_root, near;
  int32_t *counts; // by id - first_new

  // Both by id - first_split. The route after the window leads nowhere.
  __device__ const Route *far_routes() const { return g.routes + by_node(g, tree) + first_split; }
  __device__ Route *near_routes() const { return reinterpret_cast<Route *>(shared_words) + (new_nodes + 3) / 4; }

  __device__ Router(const Grower &g, int step, int tree)
      : g(g), tree(tree), from_root(step == 1), counts(shared_words) {
    const TreeState &state = g.states[tree];
    first_split = state.first_split;
    first_new = state.first_new;
    window = first_new - first_split;
    new_nodes = state.nodes - first_new;
    lists = state.listed > 0;
    near = near_routes() + window < reinterpret_cast<Route *>(shared_words) + g.route_words / 4;
    __syncthreads();
    for (int k = threadIdx.x; near && k <= window; k += ROUTE_THREADS) near_routes()[k] = far_routes()[k];
    for (int k = threadIdx.x; k < new_nodes; k += ROUTE_THREADS) counts[k] = 0;
    __syncthreads();
  }

  // Routes the rows from `first` on, EACH for a thread. Unless there are that many (WHOLE), those from `end` on are
  // skipped. No load is behind a branch, so that all are in flight together.
  template <bool ANY_SPARSE, int EACH, bool WHOLE> __device__ void route(const Route *routes, int first, int end) {
    const int own = WHOLE ? EACH * ROUTE_THREADS : end - first - int(threadIdx.x);
    const uint32_t row = uint32_t(first) + threadIdx.x;
    uint16_t *node_of = g.job.node_of + by_row(g, tree) + row;
    const uint32_t *packed_of = g.job.packed + by_row(g, tree) + row;
    uint32_t node[EACH], packed[EACH] = {}, bin[EACH];
    for (int k = 0; k < EACH; k++) node[k] = node_of[min(k * ROUTE_THREADS, own - 1)];
    if (lists) {
      for (int k = 0; k < EACH; k++) packed[k] = __ldg(packed_of + min(k * ROUTE_THREADS, own - 1));
    }
    for (int k = 0; k < EACH; k++) {
      node[k] = k * ROUTE_THREADS < own ? min((from_root ? 0 : node[k]) - first_split, uint32_t(window)) : window;
      const void *source = routes[node[k]].source;
      if (ANY_SPARSE && routes[node[k]].flags & SPARSE) {
        bin[k] = eb_bin_of(static_cast<const eb_column *>(source), row + k * ROUTE_THREADS);
      } else {
        bin[k] = source ? __ldg(static_cast<const uint8_t *>(source) + size_t{row} + k * ROUTE_THREADS) : 0;
      }
    }
    for (int k = 0; k < EACH; k++) {
      const Route route = routes[node[k]];
      const int right =
          (route.left != 0) & !eb_goes_left(bin[k], route.rule, route.flags & FACTOR, route.flags & MISSING_LEFT);
      if ((route.left != 0) | (from_root & (k * ROUTE_THREADS < own)))
        node_of[k * ROUTE_THREADS] = uint16_t(route.left + right);
      node[k] = route.left + right - first_new;
      packed[k] = route.flags & (LIST_LEFT << right) ? packed[k] : EB_LEFT_OUT;
    }
    if (lists) list_rows(row, node, packed);
  }

  // The block claims room in each node's list once, for all of its rows.
  template <int EACH>
  __device__ void list_rows(uint32_t row, const uint32_t (&node)[EACH], const uint32_t (&packed)[EACH]) {
    int place[EACH];
    for (int k = 0; k < EACH; k++) place[k] = packed[k] != EB_LEFT_OUT ? atomicAdd(counts + node[k], 1) : 0;
    __syncthreads();
    for (int k = threadIdx.x; k < new_nodes; k += ROUTE_THREADS) {
      if (counts[k]) counts[k] = atomicAdd(g.cursors + by_new_node(g, tree) + k, counts[k]);
    }
    __syncthreads();
    ListedRow *list = g.list + int64_t{tree} * g.job.bins.rows;
    for (int k = 0; k < EACH; k++) {
      if (packed[k] != EB_LEFT_OUT) list[counts[node[k]] + place[k]] = {row + k * ROUTE_THREADS, packed[k]};
    }
    __syncthreads();
    for (int k = threadIdx.x; k < new_nodes; k += ROUTE_THREADS) counts[k] = 0;
    __syncthreads();
  }

  template <bool ANY_SPARSE> __device__ void route_all(const Route *routes, int first, int end) {
    constexpr int MANY = ROUTED_A_THREAD, FEW = MANY / 2;
    int left = end - first;
#pragma unroll 1
    for (; left >= MANY * ROUTE_THREADS; left -= MANY * ROUTE_THREADS)
      route<ANY_SPARSE, MANY, true>(routes, end - left, end);
#pragma unroll 1
    for (; left > 0; left -= FEW * ROUTE_THREADS) route<ANY_SPARSE, FEW, false>(routes, end - left, end);
  }
};

// Each block takes an equal run of all the trees' rows, counted in lines of a row a thread.
template <bool ANY_SPARSE> __device__ inline void route_rows(const Grower &g, int step) {
  const int64_t rows = g.job.bins.rows, lines = eb_divide_up(rows, ROUTE_THREADS);
  const int64_t share = eb_divide_up(lines * launch.trees, gridDim.x);
  const int64_t end = EB_MIN(share * (blockIdx.x + 1), lines * launch.trees);
  for (int64_t line = share * blockIdx.x; line < end;) {
    const int tree = int(line / lines);
    const int64_t first_row = (line - tree * lines) * ROUTE_THREADS,
                  end_row = EB_MIN((end - tree * lines) * ROUTE_THREADS, rows);
    line = (tree + 1) * lines;
    if (step > 1 && g.states[tree].nodes == g.states[tree].first_new) continue;
    Router router(g, step, tree);
    if (router.near) {
      router.route_all<ANY_SPARSE>(router.near_routes(), int(first_row), int(end_row));
    } else {
      router.route_all<ANY_SPARSE>(router.far_routes(), int(first_row), int(end_row));
    }
  }
}

} // namespace eb
