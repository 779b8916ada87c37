// Launches the grower's kernels, in a graph that repeats them until a round's trees are done. See grower.cuh.
#include <cstdlib>

#include "cuda/grower.cuh"

namespace eb {
namespace {

constexpr size_t WORD = sizeof(int32_t);

struct OpenGrower {
  Grower g;
  Kernels kernels;
  int build_words, dense_blocks, search_blocks, route_blocks;
};

void queue_build(const OpenGrower &open, bool root, cudaStream_t stream) {
  const size_t shared = open.build_words * WORD;
  open.kernels.build_dense[root]<<<open.dense_blocks, THREADS, shared, stream>>>(open.g);
  if (open.g.sparse_groups) open.kernels.build_sparse<<<open.g.build_blocks, THREADS, shared, stream>>>(open.g);
}

void queue_step(const OpenGrower &open, cudaStream_t stream, bool builds = true, const uint64_t *loop = nullptr) {
  const Grower &g = open.g;
  const auto route = open.kernels.route[g.sparse_groups > 0];
  open.kernels.search<<<open.search_blocks, THREADS, 0, stream>>>(g);
  open.kernels.plan<<<g.trees_at_once, THREADS, PLAN_WORDS * WORD, stream>>>(g);
  route<<<open.route_blocks, ROUTE_THREADS, g.route_words * WORD, stream>>>(g, loop != nullptr, loop ? *loop : 0);
  if (builds) queue_build(open, false, stream);
}

// Whether every tree is done after max_depth steps. It is unless ids could run short: see Planner::ration_ids().
bool has_known_steps(const eb_grow_job &job) {
  const int depth = job.rules.max_depth;
  return depth <= MOST_LISTED_STEPS && (1 << depth) + 3 * job.rules.max_leaves <= job.node_capacity;
}

// A step after the trees are done does nothing, and costs less than the loop would on every step.
void record_known_steps(eb_device *device, const OpenGrower &open) {
  const auto ok = [=](cudaError_t error) { return check(device, error, "recording the grower's graph"); };
  WorkQueue &queue = queue_of(device);
  if (!ok(cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeRelaxed))) return;
  for (int left = open.g.job.rules.max_depth; left; left--) queue_step(open, queue.stream, left > 1);
  if (ok(cudaStreamEndCapture(queue.stream, &queue.graph))) ok(cudaGraphInstantiate(&queue.steps, queue.graph, 0));
}

void record_loop(eb_device *device, const OpenGrower &open) {
#if EB_GRAPHS_LOOP
  const char *doing = "recording the grower's graph";
  cudaGraph_t &graph = queue_of(device).graph;
  const cudaStream_t stream = stream_of(device);
  cudaGraphNode_t node;
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  const auto ok = [=](cudaError_t error) { return check(device, error, doing); };
  if (ok(cudaGraphCreate(&graph, 0)) &&
      ok(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault)) &&
#if CUDART_VERSION >= 13000
      ok(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop)) &&
#else
      ok(cudaGraphAddNode(&node, graph, nullptr, 0, &loop)) &&
#endif
      ok(cudaStreamBeginCaptureToGraph(stream, *loop.conditional.phGraph_out, nullptr, nullptr, 0,
                                       cudaStreamCaptureModeRelaxed))) {
    const uint64_t handle = loop.conditional.handle;
    queue_step(open, stream, true, &handle);
    cudaGraph_t body;
    if (ok(cudaStreamEndCapture(stream, &body))) ok(cudaGraphInstantiate(&queue_of(device).steps, graph, 0));
  }
#endif
}

// Without a graph the host loops, which is what a profiler needs to see the kernels.
void record_graph(eb_device *device, const OpenGrower &open) {
  if (getenv("EMBERBOOST_NO_GRAPHS") || !eb_wait(device)) return;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (has_known_steps(open.g.job)) {
    record_known_steps(device, open);
  } else if (driver >= 12040 && !getenv("NV_SANITIZER_INJECTION_PORT_BASE")) { // compute-sanitizer misreads a loop
    record_loop(device, open);
  }
}

void loop_on_host(eb_device *device, const OpenGrower &open) {
  int32_t unfinished = 1;
  while (unfinished && check_launch(device, "growing trees") && eb_ok(device)) {
    queue_step(open, stream_of(device));
    eb_fetch(device, &unfinished, &open.g.control->queue.unfinished_trees, 1, sizeof unfinished);
  }
}

// Small data gets no more blocks than it can use, which leaves the rest of the card to other fits.
void fit_grids(OpenGrower &open, int processors) {
  const Grower &g = open.g;
  const int64_t rows = g.job.bins.rows, copies = int64_t{g.trees_at_once} * g.dense_groups;
  open.dense_blocks = int(EB_CLAMP(copies * (rows / g.min_chunk + g.job.rules.max_leaves / 2), 1, g.build_blocks));
  open.search_blocks = int(EB_CLAMP(copies * 2 * EB_MIN(g.slots, rows / g.min_chunk), 1, processors));
  open.route_blocks = int(EB_MIN(g.trees_at_once * eb_divide_up(rows, ROUTE_THREADS) + copies, open.route_blocks));
}

// Returns how many of the kernel's blocks the card runs at once.
template <class Kernel> int reserve_shared(eb_device *device, Kernel kernel, int threads, int words) {
  const char *doing = "preparing to grow trees";
  const int most = attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin) - STATIC_SHARED;
  int resident = 0;
  check(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most), doing);
  check(device, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, words * WORD), doing);
  return EB_MAX(resident, 1) * attribute(device, cudaDevAttrMultiProcessorCount);
}

// Routing, and sorting sparse entries, keep a count for each new node in shared memory.
void size_shared_memory(eb_device *device, OpenGrower &open) {
  const int leaves = open.g.job.rules.max_leaves, most_words = int(shared_limit(device) / WORD);
  open.kernels = most_words >= 3 * CELLS ? full_group_kernels() : half_group_kernels();
  open.g.places_a_block = open.kernels.places;
  open.build_words = EB_MAX(3 * EB_BINS * open.kernels.places, leaves);
  // The routes go there too, where that leaves the cache its room.
  open.g.route_words = EB_MAX(EB_MIN(5 * leaves + 12, ROUTE_WORDS), leaves);
  if (open.build_words > most_words) {
    eb_fail(&device->status, EB_ERROR_DEVICE, "Card %d can grow trees of %d leaves at most. Lower `max_leaves`.",
            device->index, most_words);
  }
}

} // namespace

void *open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins) {
  auto *open = static_cast<OpenGrower *>(eb_host_alloc(device, 1, sizeof(OpenGrower)));
  if (!open) return nullptr;
  Grower &g = open->g;
  const Kernels &kernels = open->kernels;
  g.job = *job;
  size_shared_memory(device, *open);
  for (const auto build : kernels.build_dense)
    g.build_blocks = reserve_shared(device, build, THREADS, open->build_words);
  prepare_grower(device, g, *host_bins);
  if (g.sparse_groups) reserve_shared(device, kernels.build_sparse, THREADS, open->build_words);
  open->route_blocks = reserve_shared(device, kernels.route[g.sparse_groups > 0], ROUTE_THREADS, g.route_words);
  fit_grids(*open, attribute(device, cudaDevAttrMultiProcessorCount));
  record_graph(device, *open);
  return open;
}

void grow(eb_device *device, void *grower, const eb_grow_round *round) {
  const OpenGrower &open = *static_cast<OpenGrower *>(grower);

  for (int first = 0; first < open.g.job.trees && eb_ok(device); first += open.g.trees_at_once) {
    const Launch next{*round, first, EB_MIN(open.g.trees_at_once, open.g.job.trees - first)};
    open.kernels.plant<<<EB_MAX(open.search_blocks, next.trees), THREADS, 0, stream_of(device)>>>(open.g, next);
    queue_build(open, true, stream_of(device));
    if (!queue_of(device).steps) {
      loop_on_host(device, open);
    } else if (check_launch(device, "growing trees")) {
      check(device, cudaGraphLaunch(queue_of(device).steps, stream_of(device)), "growing trees");
    }
  }
}

} // namespace eb
