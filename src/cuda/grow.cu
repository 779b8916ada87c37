// Launches the grower's kernels, in a graph that repeats them until a round's trees are done. See grower.cuh.
#include "cuda/lanes.cuh"
#include "runtime/switches.h"

namespace eb {
namespace {

constexpr size_t WORD = sizeof(int32_t);

void queue_build(eb_device *device, const Launcher &launcher, const Step &step, bool root) {
  launcher.build_dense(device, step, root);
  launcher.build_sparse(device, step);
}

// Queues the step after `last`, and returns it.
Step queue_step(eb_device *device, const Launcher &launcher, const Step &last, bool builds = true) {
  const Step step = launcher.search_and_plan(device, last);
  launcher.route(device, step);
  if (builds) queue_build(device, launcher, step, false);
  return step;
}

bool recording(eb_device *device, cudaError_t error) { return check(device, error, "recording the grower's graph"); }

// Records max_depth steps in a row. A step after the trees are done does nothing, and costs less than a loop would.
bool record_known_steps(eb_device *device, const Launcher &launcher) {
  WorkQueue &queue = queue_of(device);
  if (!recording(device, cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeRelaxed))) return false;
  Step step = launcher.root_step();
  for (int left = launcher.g.job.params.max_depth; left; left--) step = queue_step(device, launcher, step, left > 1);
  return recording(device, cudaStreamEndCapture(queue.stream, &queue.graph));
}

bool record_loop([[maybe_unused]] eb_device *device, [[maybe_unused]] const Launcher &launcher) {
#if EB_GRAPHS_LOOP
  WorkQueue &queue = queue_of(device);
  cudaGraphNode_t node;
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  if (recording(device, cudaGraphCreate(&queue.graph, 0)) &&
      recording(device, cudaGraphConditionalHandleCreate(&loop.conditional.handle, queue.graph, 1,
                                                         cudaGraphCondAssignDefault)) &&
#if CUDART_VERSION >= 13000
      recording(device, cudaGraphAddNode(&node, queue.graph, nullptr, nullptr, 0, &loop)) &&
#else
      recording(device, cudaGraphAddNode(&node, queue.graph, nullptr, 0, &loop)) &&
#endif
      recording(device, cudaStreamBeginCaptureToGraph(queue.stream, *loop.conditional.phGraph_out, nullptr, nullptr, 0,
                                                      cudaStreamCaptureModeRelaxed))) {
    Step step = launcher.root_step();
    step.loop = loop.conditional.handle;
    for (int left = STEPS_PER_LOOP; left; left--) {
      step.ends_loop = left == 1;
      step = queue_step(device, launcher, step);
    }
    cudaGraph_t body;
    return recording(device, cudaStreamEndCapture(queue.stream, &body));
  }
#endif
  return false;
}

// Without a graph the host loops, which is what a profiler needs to see the kernels.
void record_graph(eb_device *device, Launcher &launcher) {
  launcher.has_grown_alone = true;
  if (EB_PORTABLE || launcher.g.staged || eb_no_graphs() || !eb_wait(device)) return;
  const bool loops = !under_sanitizer(); // which misreads a loop
  if (has_known_steps(launcher.g.job) ? record_known_steps(device, launcher) : loops && record_loop(device, launcher)) {
    recording(device, cudaGraphInstantiate(&queue_of(device).steps, queue_of(device).graph, 0));
  }
}

void grow_from_roots(eb_device *device, const Launcher &launcher) {
  Step step = launcher.root_step();
  queue_build(device, launcher, step, true);
  if (const cudaGraphExec_t steps = queue_of(device).steps) {
    if (check_launch(device, "growing trees"))
      check(device, cudaGraphLaunch(steps, stream_of(device)), "growing trees");
    return;
  }
  Queue queue{};
  do {
    step = queue_step(device, launcher, step);
  } while (fetch_queue(device, launcher.g, step, queue) && queue.unfinished_trees);
}

// Small data gets no more blocks than it can use, which leaves the rest of the GPU to other fits.
void fit_grids(Launcher &launcher) {
  const Grower &g = launcher.g;
  const int64_t rows = g.page_rows, copies = int64_t{g.trees_at_once} * EB_MAX(g.pooled_groups, 1);
  const int64_t shared_tasks = g.staged ? g.slots : EB_MIN(g.slots, rows / MIN_CHUNK + 1);
  launcher.dense_blocks = int(EB_CLAMP(copies * (rows / MIN_CHUNK + g.job.params.max_leaves / 2), 1, g.build_blocks));
  launcher.search_blocks = int(EB_MIN(copies * 2 * BANDS * shared_tasks, launcher.search_blocks));
  launcher.route_blocks = int(EB_MIN(g.trees_at_once * eb_divide_up(rows, MIN_ROUTED) + copies, launcher.route_blocks));
}

// Returns how many of the kernel's blocks the GPU runs at once.
int reserve_shared(eb_device *device, Kernel kernel, int threads, int words) {
  const char *doing = "preparing to grow trees";
  int resident = 0;
  if (words) allow_shared_memory(device, kernel);
  check(device, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, words * WORD), doing);
  return EB_MAX(resident, 1) * attribute(device, cudaDevAttrMultiProcessorCount);
}

// Where a multiprocessor holds one block of whole groups, it may hold two of half groups, so that one sums while the
// other searches. That is taken only if no group is wider, since each half of a wider one reads the rows again.
Kernels choose_kernels(eb_device *device, const Launcher &launcher, int max_words) {
  const bool factors = launcher.g.job.level_sets;
  const Kernels full = full_group_kernels(factors), half = half_group_kernels(factors);
  if (max_words < 3 * CELLS) return half;
  for (int k = 0; k < launcher.bins.group_count; k++) {
    if (launcher.bins.groups[k].width > half.block_columns) return full;
  }
  const int processors = attribute(device, cudaDevAttrMultiProcessorCount);
  const auto blocks = [&](const Kernels &kernels) {
    const int words = build_words_for(launcher.g, kernels);
    return EB_MIN(reserve_shared(device, kernels.build_dense[0], THREADS, words) / processors, max_words / words);
  };
  return blocks(full) < 2 && blocks(half) >= 2 ? half : full;
}

// Routing keeps a count for each new node in shared memory. Shared memory that blocks do not take serves as L1 cache,
// which the loads in flight need.
void size_shared_memory(eb_device *device, Launcher &launcher) {
  const int leaves = launcher.g.job.params.max_leaves, max_words = int(shared_limit(device) / WORD);
  launcher.kernels = choose_kernels(device, launcher, max_words);
  launcher.g.block_columns = launcher.kernels.block_columns;
  launcher.build_words = build_words_for(launcher.g, launcher.kernels);
  // The routes go there too, where that leaves the cache its room.
  launcher.g.route_words = EB_MAX(EB_MIN(18 * leaves + 12, ROUTE_WORDS), leaves);
  if (launcher.build_words > max_words) {
    eb_fail(&device->status, EB_ERROR_DEVICE, "Card %d can grow trees of %d leaves at most. Lower `max_leaves`.",
            device->index, max_words);
  }
}

} // namespace

void *open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins) {
  auto *launcher = static_cast<Launcher *>(eb_host_alloc(device, 1, sizeof(Launcher)));
  if (!launcher) return nullptr;
  Grower &g = launcher->g;
  const Kernels &kernels = launcher->kernels;
  g.job = *job;
  launcher->bins = *host_bins;
  size_shared_memory(device, *launcher);
  for (const Kernel build : kernels.build_dense)
    g.build_blocks = reserve_shared(device, build, THREADS, launcher->build_words);
  prepare_grower(device, *launcher);
  // Deferred leaves can add steps, which a staged grower would pay for with passes over all pages.
  if (!g.staged && !has_known_steps(*job)) g.cutoffs = allocate<float>(device, job->trees);
  if (g.staged) queue_of(device).chains = false;
  if (g.sparse_groups) reserve_shared(device, kernels.build_sparse, THREADS, launcher->build_words);
  launcher->route_blocks = reserve_shared(device, launcher->router(), ROUTE_THREADS, g.route_words);
  launcher->search_blocks = reserve_shared(device, kernels.search, THREADS, 0);
  fit_grids(*launcher);
  return launcher;
}

void grow(eb_device *device, void *grower, const eb_grow_round *round) {
  Launcher &launcher = *static_cast<Launcher *>(grower);
  const Grower &g = launcher.g;
  const Launch whole{*round, 0, g.job.trees};
  if (note_call(device, {GROW_CALL}, &whole, sizeof whole)) return;
  if (!launcher.has_grown_alone) record_graph(device, launcher);
  if (eb_break_kernel()) lose_gradients(device, g.job);
  for (int first = 0; first < g.job.trees && eb_ok(device); first += g.trees_at_once) {
    const Launch next{*round, first, EB_MIN(g.trees_at_once, g.job.trees - first)};
    const int clearing = EB_MIN(next.trees * g.pooled_groups * int(sizeof(Histogram) / WORD / CELLS), g.build_blocks);
    draw_columns(device, launcher, next);
    chain(device, launcher.kernels.start_tree, next.trees + clearing, THREADS, 0, g, next);
    g.staged ? grow_in_stages(device, launcher) : grow_from_roots(device, launcher);
  }
}

} // namespace eb
