// The grower's kernels, and the graph that repeats them until a round's trees are done. See grower.cuh.
#include <cstdlib>

#include "cuda/plan.cuh"
#include "cuda/route.cuh"
#include "cuda/sparse.cuh"

// Graphs can loop from CUDA 12.4 on.
#define EB_GRAPHS_LOOP (CUDART_VERSION >= 12040)

namespace eb {
namespace {

constexpr size_t WORD = sizeof(int32_t), STATIC_SHARED = 3072;

__device__ void start_block(const Launch &from) {
  if (threadIdx.x == 0) launch = from;
  __syncthreads();
}

__global__ __launch_bounds__(THREADS) void plant_trees(const __grid_constant__ Grower g,
                                                       const __grid_constant__ Launch next) {
  start_block(next);
  if (blockIdx.x == 0 && threadIdx.x == 0) g.control->launch = next, g.control->step = 0;
  if (blockIdx.x < next.trees) Planner(g, blockIdx.x).plant();
  // A root has slot 0, which can be cleared before its plan is known.
  clear_shared_tasks<THREADS>(g, 0, next.trees);
}

template <bool ROOT>
__global__ __launch_bounds__(THREADS, 1024 / THREADS) void build_dense_groups(const __grid_constant__ Grower g) {
  const int step = g.control->step;
  const Queue queue = g.control->queue;
  start_block(g.control->launch);
  if (blockIdx.x == 0 && threadIdx.x == 0)
    g.control->built_step = step, g.control->built_shared_tasks = queue.shared_tasks;
  build_dense<ROOT>(g, step, queue.parts, queue.whole_tasks);
}

__global__ __launch_bounds__(THREADS, 1024 / THREADS) void build_sparse_groups(const __grid_constant__ Grower g) {
  start_block(g.control->launch);
  build_sparse(g, g.control->step);
}

__global__ __launch_bounds__(THREADS, 1) void search_shared(const __grid_constant__ Grower g) {
  const int step = g.control->built_step, tasks = g.control->built_shared_tasks;
  start_block(g.control->launch);
  if (blockIdx.x == 0 && threadIdx.x == 0) g.control->queue = {}, g.control->step = step + 1;
  search_shared_tasks(g, step, tasks);
}

__global__ __launch_bounds__(THREADS, 1) void plan_trees(const __grid_constant__ Grower g) {
  start_block(g.control->launch);
  if (blockIdx.x < launch.trees) Planner(g, blockIdx.x).advance();
}

// `loop` is the graph's condition.
template <bool ANY_SPARSE>
__global__ __launch_bounds__(ROUTE_THREADS,
                             ANY_SPARSE ? 2 : ROUTE_BLOCKS) void route_trees(const __grid_constant__ Grower g,
                                                                             bool in_graph, uint64_t loop) {
  const int step = g.control->step;
  const Queue queue = g.control->queue;
  start_block(g.control->launch);
#if EB_GRAPHS_LOOP
  if (in_graph && blockIdx.x == 0 && threadIdx.x == 0 && !queue.unfinished_trees) cudaGraphSetConditional(loop, 0);
#endif
  clear_shared_tasks<ROUTE_THREADS>(g, step, queue.shared_tasks);
  route_rows<ANY_SPARSE>(g, step);
}

struct OpenGrower {
  Grower g;
  int dense_blocks, search_blocks, route_blocks;
  bool host_loops;
};

void queue_build(const OpenGrower &open, bool root, cudaStream_t stream) {
  const Grower &grower = open.g;
  const auto build = root ? build_dense_groups<true> : build_dense_groups<false>;
  build<<<open.dense_blocks, THREADS, BUILD_WORDS * WORD, stream>>>(grower);
  if (grower.sparse_groups) build_sparse_groups<<<grower.build_blocks, THREADS, BUILD_WORDS * WORD, stream>>>(grower);
}

void queue_step(const OpenGrower &open, cudaStream_t stream, uint64_t loop) {
  const Grower &grower = open.g;
  const auto route = open.g.sparse_groups ? route_trees<true> : route_trees<false>;
  search_shared<<<open.search_blocks, THREADS, 0, stream>>>(grower);
  plan_trees<<<open.g.trees_at_once, THREADS, PLAN_WORDS * WORD, stream>>>(grower);
  route<<<open.route_blocks, ROUTE_THREADS, open.g.route_words * WORD, stream>>>(grower, !open.host_loops, loop);
  queue_build(open, false, stream);
}

void record_steps(eb_device *device, const OpenGrower &open) {
#if EB_GRAPHS_LOOP
  const char *doing = "recording the grower's graph";
  cudaGraph_t graph = nullptr;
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
    queue_step(open, stream, loop.conditional.handle);
    cudaGraph_t body;
    if (ok(cudaStreamEndCapture(stream, &body))) ok(cudaGraphInstantiate(&queue_of(device).steps, graph, 0));
  }

  if (graph) cudaGraphDestroy(graph);
#endif
}

void loop_on_host(eb_device *device, const OpenGrower &open) {
  int32_t unfinished = 1;
  while (unfinished && check_launch(device, "growing trees") && eb_ok(device)) {
    queue_step(open, stream_of(device), 0);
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
template <class Kernel> int reserve_shared(eb_device *device, Kernel kernel, int threads, int words, int most_words) {
  const char *doing = "preparing to grow trees";
  int resident = 0;
  check(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_words * WORD), doing);
  check(device, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, words * WORD), doing);
  return EB_MAX(resident, 1) * attribute(device, cudaDevAttrMultiProcessorCount);
}

} // namespace

size_t grower_shared_bytes() { return BUILD_WORDS * WORD + STATIC_SHARED; }

void *open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins) {
  auto *open = static_cast<OpenGrower *>(eb_host_alloc(device, 1, sizeof(OpenGrower)));
  if (!open) return nullptr;
  Grower &grower = open->g;
  grower.job = *job;
  grower.build_blocks = reserve_shared(device, build_dense_groups<false>, THREADS, BUILD_WORDS, BUILD_WORDS);
  reserve_shared(device, build_dense_groups<true>, THREADS, BUILD_WORDS, BUILD_WORDS);
  prepare_grower(device, grower, *host_bins);
  if (grower.sparse_groups) reserve_shared(device, build_sparse_groups, THREADS, BUILD_WORDS, BUILD_WORDS);

  // A count for each new node must fit, and the routes should where that leaves the cache its room.
  const int leaves = job->rules.max_leaves;
  grower.route_words = 12 + EB_CLAMP(PLAN_WORDS, leaves, 5 * leaves);
  open->route_blocks = reserve_shared(device, grower.sparse_groups ? route_trees<true> : route_trees<false>,
                                      ROUTE_THREADS, grower.route_words, BUILD_WORDS);
  fit_grids(*open, attribute(device, cudaDevAttrMultiProcessorCount));
  int driver = 0;
  cudaDriverGetVersion(&driver);
  // Profilers and sanitizers cannot see into a graph that loops.
  open->host_loops = !EB_GRAPHS_LOOP || driver < 12040 || getenv("EMBERBOOST_NO_GRAPHS");
  if (!open->host_loops && eb_ok(device)) record_steps(device, *open);
  return open;
}

void grow(eb_device *device, void *grower, const eb_grow_round *round) {
  const OpenGrower &open = *static_cast<OpenGrower *>(grower);

  for (int first = 0; first < open.g.job.trees && eb_ok(device); first += open.g.trees_at_once) {
    const Launch next{*round, first, EB_MIN(open.g.trees_at_once, open.g.job.trees - first)};
    plant_trees<<<EB_MAX(open.search_blocks, next.trees), THREADS, 0, stream_of(device)>>>(open.g, next);
    queue_build(open, true, stream_of(device));
    if (open.host_loops) {
      loop_on_host(device, open);
    } else if (check_launch(device, "growing trees")) {
      check(device, cudaGraphLaunch(queue_of(device).steps, stream_of(device)), "growing trees");
    }
  }
}

} // namespace eb
