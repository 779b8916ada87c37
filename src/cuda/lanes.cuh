// Small fits fill the card together, as *lanes* of the same launches.
//
// While fits are lanes, their maps and trees are not launched but noted, as calls. At the end of a round, the calls
// that lanes have in common become one launch each. Every lane keeps its own settings and memory, and runs the code of
// a single fit.
#pragma once

#include "cuda/launcher.cuh"

namespace eb {

// The kinds of call, beside the operations of a map.
enum CallKind { GROW_CALL = -1, TRANSFER_CALL = -2 };

// Its arguments follow it: a map's, a Launch, or a Transfer.
struct alignas(16) Call {
  int32_t kind, bytes; // with the arguments
  int64_t segments, items;
  eb_accum *accs;
};

// The call's items are its bytes.
struct Transfer {
  void *to;
  const void *from; // NULL for zeros
};

// Calls of one kind and length, end to end in device memory.
struct Calls {
  const char *first;
  int32_t bytes, count;
  __host__ __device__ const Call *at(int index) const { return reinterpret_cast<const Call *>(first + index * bytes); }
};

// Notes a call if the device is a lane, and says whether it did.
bool note_call(eb_device *device, Call call, const void *args, size_t arg_bytes);

bool map_has_lanes(int op);
// `largest` has the most segments and items of any call.
void map_lanes(eb_device *device, Calls calls, const Call &largest);

// The lanes that take part in a launch of the grower's kernels.
struct LaneSet {
  const Control *controls;                 // [lane]
  alignas(4) uint8_t groups[EB_MAX_LANES]; // each lane's dense ones, up to 255; 0 if it takes no part
  int32_t most_blocks;                     // for one lane
  __host__ __device__ bool has(unsigned lane) const { return groups[lane]; }
};
// Those that build and search divide their blocks among the lanes. The others have a lane for each blockIdx.y.
using LaneKernel = void (*)(LaneSet, Step);
struct LaneKernels {
  void (*start_tree)(LaneSet, Calls);
  LaneKernel build_dense[2]; // [root]
  LaneKernel search, plan, route;
  cudaError_t (*send_growers)(const Grower *growers, int count, cudaStream_t stream);
};
LaneKernels lane_kernels(bool factors);

bool can_be_lane(const void *grower);
void *open_lanes(eb_device *const *devices, void *const *growers, int count);
void launch_lanes(void *lanes);
void close_lanes(void *lanes);

} // namespace eb
