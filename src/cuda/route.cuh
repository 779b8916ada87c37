// The route phase. Rows never move: one pass in row order advances their node ids, and lists those whose node must be
// summed. The order within a node's list varies from run to run, which integer sums do not mind.
#pragma once

#include "cuda/context.cuh"

namespace eb {

// One tree's routes, as a block holds them.
struct Router {
  const Grower &g;
  const Step &step;
  int tree, first_split, window, first_new, new_nodes;
  bool lists, from_root, near;

  // Both are indexed by id - first_new. They share memory unless the routes are `near`, which means in shared memory.
  __device__ int32_t *counts() const { return shared_words; }
  __device__ int32_t *starts() const { return shared_words + (near ? new_nodes : 0); }
  // Both by id - first_split. The route after the window leads nowhere.
  __device__ const Route *far_routes() const { return g.routes + by_node(g, tree) + first_split; }
  __device__ Route *near_routes() const { return reinterpret_cast<Route *>(shared_words) + (new_nodes + 1) / 2; }

  __device__ Router(const Grower &g, const Step &step, int tree) : g(g), step(step), tree(tree) {
    const TreeState &state = g.states[tree];
    first_split = state.first_split;
    first_new = state.first_new;
    window = first_new - first_split;
    new_nodes = state.nodes - first_new;
    lists = state.lists;
    from_root = state.from_root;
    near = near_routes() + window < reinterpret_cast<Route *>(shared_words) + g.route_words / 4;
    __syncthreads();
#pragma unroll 1
    for (int k = threadIdx.x; near && k <= window; k += ROUTE_THREADS) near_routes()[k] = far_routes()[k];
    clear_counts();
  }

  __device__ void clear_counts() {
#pragma unroll 1
    for (int k = threadIdx.x; k < new_nodes; k += ROUTE_THREADS) counts()[k] = 0;
    __syncthreads();
  }

  // Routes the page's rows from `first` on, EACH for a thread. Unless there are that many (WHOLE), those from `end` on
  // are skipped. No load is behind a branch, so that all are in flight together. Only GENERAL code takes sparse
  // columns and stages.
  template <Routing KIND, int EACH, bool WHOLE> __device__ void route(const Route *routes, int first, int end) {
    const int own = WHOLE ? EACH * ROUTE_THREADS : end - first - int(threadIdx.x);
    const uint32_t row = uint32_t(first) + threadIdx.x;
    const int64_t cell = by_row(g, tree) + (KIND == GENERAL ? step.page.first : 0) + row;
    const bool moves = KIND != GENERAL || !step.only_counts;
    uint16_t *node_of = g.job.node_of + cell;
    const uint32_t *first_packed = g.job.packed + (cell - row);
    uint32_t node[EACH], packed[EACH], bin[EACH];
    uint2 rest[EACH]; // of the route: its rule, and then its left child, flags and pitch
    for (int k = 0; k < EACH; k++) node[k] = node_of[min(k * ROUTE_THREADS, own - 1)];
    for (int k = 0; k < EACH; k++) {
      const uint32_t last = from_root ? 0 : window, ahead = k * ROUTE_THREADS;
      const uint32_t index = int(ahead) < own ? min(node[k] - first_split, last) : window;
      const uint4 words = reinterpret_cast<const uint4 *>(routes)[index];
      const auto *source = reinterpret_cast<const uint8_t *>(uint64_t{words.y} << 32 | words.x);
      const uint32_t pitch = words.w >> 24;
      rest[k] = {words.z, words.w};
      // Rows that stay have a pitch of 0, and so all load the same few cells.
      packed[k] = __ldg(WHOLE && KIND != GENERAL ? first_packed + uint64_t{row} * pitch + ahead
                                                 : first_packed + (pitch ? row + ahead : 0));
      if (KIND != GENERAL) {
        bin[k] = __ldg(source + uint64_t{row} * pitch + ahead);
      } else if (words.w & SPARSE << 16) {
        bin[k] = eb_bin_of(reinterpret_cast<const eb_column *>(source), step.page.first + row + ahead);
      } else {
        bin[k] = pitch ? __ldg(source + step.page.buffer + uint64_t{row + ahead} * pitch) : 0;
      }
    }
    for (int k = 0; k < EACH; k++) {
      const uint32_t flags = rest[k].y >> 16;
      int right = !eb_number_goes_left(bin[k], rest[k].x, flags & MISSING_LEFT);
      if (KIND != NUMBERS && flags & FACTOR)
        right = !eb_set_has(&g.nodes[by_node(g, tree) + rest[k].x].split.levels, bin[k]);
      node[k] = (rest[k].y & 0xffff) + right;
      if (moves && flags) node_of[k * ROUTE_THREADS] = uint16_t(node[k]);
      packed[k] = flags >> right & LIST_LEFT ? packed[k] : EB_LEFT_OUT;
    }
    if (lists) list_rows(row, node, packed, moves);
  }

  // The block claims room in each node's list once, for all of its rows.
  template <int EACH>
  __device__ void list_rows(uint32_t row, const uint32_t (&node)[EACH], const uint32_t (&packed)[EACH], bool moves) {
    int32_t *cursors = (moves ? g.cursors : g.counts) + by_new_node(g, tree);
    uint32_t pos[EACH];
    for (int k = 0; k < EACH; k++) pos[k] = packed[k] != EB_LEFT_OUT ? atomicAdd(counts() - first_new + node[k], 1) : 0;
    __syncthreads();
#pragma unroll 1
    for (int k = threadIdx.x; k < new_nodes; k += ROUTE_THREADS) {
      const int count = counts()[k];
      counts()[k] = 0;
      if (count) starts()[k] = atomicAdd(cursors + k, count);
    }
    __syncthreads();
    const int32_t *start_of = starts() - first_new;
    for (int k = 0; k < EACH; k++) {
      if (moves && packed[k] != EB_LEFT_OUT) g.list[start_of[node[k]] + pos[k]] = {row + k * ROUTE_THREADS, packed[k]};
    }
    if (near) return;
    __syncthreads();
    clear_counts();
  }

  template <Routing KIND> __device__ void route_all(const Route *routes, int first, int end) {
    constexpr int MANY = ROUTED_PER_THREAD, FEW = MANY / 2;
    int left = end - first;
#pragma unroll 1
    for (; left >= MANY * ROUTE_THREADS; left -= MANY * ROUTE_THREADS) route<KIND, MANY, true>(routes, end - left, end);
#pragma unroll 1
    for (; left > 0; left -= FEW * ROUTE_THREADS) route<KIND, FEW, false>(routes, end - left, end);
  }
};

// Each block takes an equal part of all the trees' rows, in units of ROUTE_THREADS rows.
template <Routing KIND> __device__ inline void route_rows(const Grower &g, const Step &step) {
  const int64_t rows = step.page.rows, lines = eb_divide_up(rows, ROUTE_THREADS);
  const int64_t share = eb_divide_up(lines * launch.trees, gridDim.x);
  const int64_t end = EB_MIN(share * (blockIdx.x + 1), lines * launch.trees);
  for (int64_t line = share * blockIdx.x; line < end;) {
    const int tree = int(line / lines);
    const int64_t first_row = (line - tree * lines) * ROUTE_THREADS,
                  end_row = EB_MIN((end - tree * lines) * ROUTE_THREADS, rows);
    line = (tree + 1) * lines;
    await_last_kernel();
    const TreeState &state = g.states[tree];
    // Rows keep the last tree's ids until the root is split, and all of those lead to the root: see write_tree().
    if (state.nodes == state.first_new) continue;
    Router router(g, step, tree);
    if (router.near) {
      router.route_all<KIND>(router.near_routes(), int(first_row), int(end_row));
    } else {
      router.route_all<KIND>(router.far_routes(), int(first_row), int(end_row));
    }
  }
}

} // namespace eb
