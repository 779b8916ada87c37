// Walks rows down the trees: a block for each tile and output, and a thread for each row. Nodes come through the cache.
#include "cuda/common.cuh"

namespace eb {
namespace {

constexpr int TREES_AT_ONCE = 4;        // so that a thread has several loads in flight
constexpr size_t MAX_SHARED = 48 << 10; // for a tile's codes; every GPU has it
constexpr int MAX_OUTPUT_BLOCKS = 65535;

// Four neighbouring codes share a bank, so a warp takes every fourth row. Its lanes then never collide, whichever
// columns they read.
__device__ inline int tile_row() { return warp_id() / 4 * 4 * WARP + lane_id() * 4 + warp_id() % 4; }

// Takes a row through COUNT trees of one output, from `tree` on.
template <int COUNT, bool SETS>
__device__ void walk_trees(const eb_walk_job &job, int64_t tree, int64_t row, const uint8_t *codes, double &score) {
  uint32_t root[COUNT], node[COUNT];
  eb_step step[COUNT];
  for (int k = 0; k < COUNT; k++) {
    root[k] = job.tree_start[tree + k * job.outputs];
    node[k] = 0;
    step[k] = job.steps[root[k]];
  }
  bool moving = job.columns; // without a split there is no code to read
  while (moving) {
    moving = false;
    for (int k = 0; k < COUNT; k++) {
      node[k] = eb_next_node(step[k], node[k], SETS ? job.sets + root[k] : nullptr, codes);
      step[k] = job.steps[root[k] + node[k]];
    }
    for (int k = 0; k < COUNT; k++) moving |= eb_step_splits(step[k]);
  }
  for (int k = 0; k < COUNT; k++) {
    if (job.scores) score += job.values[root[k] + node[k]];
    if (job.leaves) job.leaves[(tree + k * job.outputs) * job.stride + row] = static_cast<int32_t>(node[k]) + 1;
  }
}

template <bool SHARED, bool SETS> __global__ void __launch_bounds__(EB_TILE) walk_rows(const eb_walk_job job) {
  extern __shared__ uint4 shared_codes[];
  const int64_t first = int64_t{blockIdx.x} * EB_TILE;
  const uint8_t *tile = job.codes + first * job.columns;
  if (SHARED) {
    const int words = job.columns * static_cast<int>(EB_TILE / sizeof(uint4));
    for (int i = threadIdx.x; i < words; i += EB_TILE) shared_codes[i] = reinterpret_cast<const uint4 *>(tile)[i];
    __syncthreads();
    tile = reinterpret_cast<const uint8_t *>(shared_codes);
  }
  const int pos = SHARED ? tile_row() : threadIdx.x;
  const int64_t row = first + pos, round = job.outputs;
  if (row >= job.rows) return;
  for (int64_t output = blockIdx.y; output < job.outputs; output += gridDim.y) {
    double score = job.base[output];
    int64_t tree = output;
    for (; tree + (TREES_AT_ONCE - 1) * round < job.trees; tree += TREES_AT_ONCE * round) {
      walk_trees<TREES_AT_ONCE, SETS>(job, tree, row, tile + pos, score);
    }
    for (; tree < job.trees; tree += round) walk_trees<1, SETS>(job, tree, row, tile + pos, score);
    if (job.scores) job.scores[output * job.stride + row] = score;
  }
}

template <bool SHARED> void launch(eb_device *device, const eb_walk_job &job, size_t shared) {
  const dim3 blocks(eb_divide_up(job.rows, EB_TILE), EB_MIN(job.outputs, MAX_OUTPUT_BLOCKS));
  const auto kernel = job.sets ? walk_rows<SHARED, true> : walk_rows<SHARED, false>;
  kernel<<<blocks, EB_TILE, shared, stream_of(device)>>>(job);
}

} // namespace

void walk(eb_device *device, const eb_walk_job *job) {
  const size_t bytes = size_t{EB_TILE} * job->columns;
  bytes <= MAX_SHARED ? launch<true>(device, *job, bytes) : launch<false>(device, *job, 0);
  check_launch(device, "predicting");
}

} // namespace eb
