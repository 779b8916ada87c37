// The host's side of a grower.
#pragma once

#include "cuda/grower.cuh"

namespace eb {

// The buffers through which paged tiles pass. Each holds one page of every dense group.
struct Pages {
  int32_t count, buffers;
  int64_t buffer_bytes;
  uint8_t *memory;
  int32_t next_page, next_buffer; // the buffers hold the pages from there on, in a ring
};

struct Launcher {
  Grower g;
  Kernels kernels;
  int build_words, dense_blocks, search_blocks, route_blocks;
  eb_bins bins;         // with its tables on the host
  Pages pages;          // one, with no buffer, unless the bins are paged
  eb_bins drawn;        // the groups into which each tree's columns are gathered; none if trees use the dataset's
  bool has_grown_alone; // and so has its graph, which a lane does not need
  int lane_steps;       // that its last round as a lane took

  Kernel router() const { return kernels.route[g.staged || g.sparse_groups]; }

  void route(eb_device *device, const Step &step) const {
    chain(device, router(), route_blocks, ROUTE_THREADS, g.route_words, g, step);
  }
  void build_dense(eb_device *device, const Step &step, bool root) const {
    chain(device, kernels.build_dense[root], dense_blocks, THREADS, build_words, g, step);
  }
  void build_sparse(eb_device *device, const Step &step) const {
    if (g.sparse_groups) chain(device, kernels.build_sparse, g.build_blocks, THREADS, build_words, g, step);
  }
  // Searches the last step's sums, and plans the step that it returns.
  Step search_and_plan(eb_device *device, Step step) const {
    chain(device, kernels.search, search_blocks, THREADS, 0, g, step);
    step.turn = !step.turn;
    chain(device, kernels.plan, g.trees_at_once, THREADS, PLAN_WORDS, g, step);
    return step;
  }
  Step root_step() const { return {0, {0, g.job.bins.rows, 0}}; }
};

// Whether every tree is done after max_depth steps. It is unless ids could run short: see Planner::ration_ids().
inline bool has_known_steps(const eb_grow_job &job) {
  const int depth = job.params.max_depth;
  return depth <= MAX_LISTED_STEPS && (1 << depth) + 3 * job.params.max_leaves <= job.node_capacity;
}

// The sort of sparse entries keeps a count for each new node where the cells otherwise lie.
inline int build_words_for(const Grower &g, const Kernels &kernels) {
  return EB_MAX(planes_of(g) * EB_BINS * kernels.block_columns, g.job.params.max_leaves);
}

inline bool fetch_queue(eb_device *device, const Grower &g, const Step &step, Queue &queue) {
  return check_launch(device, "growing trees") &&
         eb_fetch(device, &queue, g.control->queues + step.turn, 1, sizeof queue);
}

// Fills in the rest of a launcher that has its job, bins, block_columns and build_blocks.
void prepare_grower(eb_device *device, Launcher &launcher);

// Sets `drawn` and returns its host tables if gathering pays, and otherwise the dataset's.
eb_bins open_drawing(eb_device *device, Launcher &launcher, double free_bytes);
void draw_columns(eb_device *device, const Launcher &launcher, const Launch &launch);

void open_pages(eb_device *device, Launcher &launcher, double bytes);
// Where a dense group lies in the first buffer.
inline uint8_t *buffered_tile(const Launcher &launcher, int64_t width_before) {
  return launcher.pages.memory + width_before * launcher.g.page_rows;
}
// Grows the planted trees.
void grow_in_stages(eb_device *device, Launcher &launcher);

} // namespace eb
