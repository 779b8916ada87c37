// Notes the calls of lanes, and launches those that they share. See lanes.cuh.
#include "cuda/lanes.cuh"

#include <cstring>

namespace eb {

constexpr int NOTED_BYTES = 8 << 10; // a lane's; when they are used up, it launches them alone
constexpr int MAX_CALLS = NOTED_BYTES / sizeof(Call);

struct Lane {
  eb_device *device;
  Launcher *launcher;
  cudaStream_t own_stream;
  int32_t next, end; // of the calls that are still to be launched
  alignas(Call) char noted[NOTED_BYTES];

  const Call *head() const { return next < end ? reinterpret_cast<const Call *>(noted + next) : nullptr; }
};

namespace {

// Calls that are launched as one.
struct SharedCall {
  LaneSet lanes;
  int32_t first_lane, offset, count;
  Call largest;
};

struct Lanes {
  eb_device *leader; // its stream serves all, and it owns this memory
  int count;
  Lane *lanes;
  SharedCall *shared;
  char *gathered, *sent;       // the calls in the order of their launches, on the host and on the device
  Control *controls, *fetched; // [lane], in place of the growers' own: on the device and on the host
  int processors;
};

void launch_alone(const Lane &lane, const Call &call) {
  eb_device *device = lane.device;
  const auto &transfer = *reinterpret_cast<const Transfer *>(&call + 1);
  Lane *const was = queue_of(device).lane;
  queue_of(device).lane = nullptr;
  switch (call.kind) {
  case GROW_CALL: grow(device, lane.launcher, &reinterpret_cast<const Launch *>(&call + 1)->round); break;
  case TRANSFER_CALL:
    transfer.from ? eb_copy(device, transfer.to, transfer.from, call.items, 1)
                  : eb_clear(device, transfer.to, call.items, 1);
    break;
  default: map(device, call.kind, &call + 1, call.segments, call.items, call.accs);
  }
  queue_of(device).lane = was;
}

__global__ void transfer_lanes(Calls calls) {
  const Call *call = calls.at(blockIdx.y);
  const Transfer transfer = *reinterpret_cast<const Transfer *>(call + 1);
  await_last_kernel();
  for (int64_t at = blockIdx.x * THREADS + threadIdx.x; at < call->items; at += int64_t{gridDim.x} * THREADS)
    static_cast<char *>(transfer.to)[at] = transfer.from ? static_cast<const char *>(transfer.from)[at] : char{0};
}

bool have_same_kernels(const Grower &a, const Grower &b) {
  return !a.job.level_sets == !b.job.level_sets && a.job.bins.rows == b.job.bins.rows;
}

// The lane whose next call goes next, or -1. Trees wait for the other calls, so that all lanes grow theirs together.
int next_lane(const Lanes &all) {
  int growing = -1;
  for (int k = 0; k < all.count; k++) {
    const Call *call = all.lanes[k].head();
    if (call && call->kind != GROW_CALL) return k;
    if (call && growing < 0) growing = k;
  }
  return growing;
}

// Takes that call from every lane which has it next.
SharedCall gather_call(Lanes &all, int first, int32_t offset) {
  SharedCall shared{{all.controls, {}, all.processors}, first, offset, 0, *all.lanes[first].head()};
  Call &largest = shared.largest;
  const bool grows = largest.kind == GROW_CALL, shares = largest.kind < 0 || map_has_lanes(largest.kind);
  for (int k = first; k < (shares ? all.count : first + 1); k++) {
    Lane &lane = all.lanes[k];
    const Call *call = lane.head();
    if (!call || call->kind != largest.kind) continue;
    if (grows && !have_same_kernels(lane.launcher->g, all.lanes[first].launcher->g)) continue;
    memcpy(all.gathered + offset + shared.count++ * call->bytes, call, call->bytes);
    shared.lanes.groups[k] = uint8_t(EB_CLAMP(lane.launcher->g.dense_groups, 1, UINT8_MAX));
    largest.segments = EB_MAX(largest.segments, call->segments);
    largest.items = EB_MAX(largest.items, call->items);
    lane.next += call->bytes;
  }
  return shared;
}

// Of the blocks that run at once, where a multiprocessor holds so many.
int even_share(const Lanes &all, int resident) { return EB_MAX(resident * all.processors / all.count, 1); }

// What suits all lanes of a launch.
struct Shape {
  int trees, build_words, route_words, route_blocks;
  int steps, likely_steps; // the first is 0 unless they are known
};

Shape shape_of(const Lanes &all, const SharedCall &shared) {
  Shape shape{};
  bool known = true;
  for (int k = 0; k < all.count; k++) {
    if (!shared.lanes.has(k)) continue;
    const Launcher &own = *all.lanes[k].launcher;
    known &= has_known_steps(own.g.job);
    shape = {EB_MAX(shape.trees, own.g.job.trees),
             EB_MAX(shape.build_words, build_words_for(own.g, own.kernels)),
             EB_MAX(shape.route_words, own.g.route_words),
             EB_MAX(shape.route_blocks, EB_MIN(own.route_blocks, even_share(all, ROUTE_BLOCKS))),
             EB_MAX(shape.steps, own.g.job.params.max_depth),
             EB_MAX(shape.likely_steps, own.lane_steps)};
  }
  if (!known) shape.steps = 0;
  return shape;
}

// Waits for the lanes, and notes the steps that each has taken.
bool any_unfinished(Lanes &all, const LaneSet &lanes, int turn) {
  bool unfinished = false;
  if (!eb_fetch(all.leader, all.fetched, all.controls, all.count, sizeof(Control))) return false;
  for (int k = 0; k < all.count; k++) {
    if (!lanes.has(k)) continue;
    unfinished |= all.fetched[k].queues[turn].unfinished_trees > 0;
    all.lanes[k].launcher->lane_steps = all.fetched[k].unfinished_steps + 1;
  }
  return unfinished;
}

// Where the steps are not known, the host asks whether any tree is unfinished: first a step after the last round had
// ended, and then after every three. Asking takes as long as three steps with nothing to do.
void grow_together(Lanes &all, const SharedCall &shared, Calls calls) {
  eb_device *device = all.leader;
  const Launcher &first = *all.lanes[shared.first_lane].launcher;
  const LaneKernels kernels = lane_kernels(first.g.job.level_sets);
  const Shape shape = shape_of(all, shared);
  const int blocks = EB_MAX(SEARCH_BLOCKS * all.processors, all.count);
  Step step = first.root_step();
  const auto launch = [&](LaneKernel kernel, dim3 grid, int threads, int words) {
    chain(device, kernel, grid, threads, words, shared.lanes, step);
  };
  chain(device, kernels.start_tree, dim3(shape.trees + 1, all.count), THREADS, 0, shared.lanes, calls);
  for (int steps = 1, asked_at = shape.likely_steps + 1; check_launch(device, "growing trees"); steps++) {
    launch(kernels.build_dense[steps == 1], blocks, THREADS, shape.build_words);
    launch(kernels.search, blocks, THREADS, 0);
    step.turn = !step.turn;
    launch(kernels.plan, dim3(shape.trees, all.count), THREADS, PLAN_WORDS);
    launch(kernels.route, dim3(shape.route_blocks, all.count), ROUTE_THREADS, shape.route_words);
    if (steps == shape.steps) break;
    if (shape.steps || steps < asked_at) continue;
    if (!any_unfinished(all, shared.lanes, step.turn)) break;
    asked_at = steps + 3;
  }
  check_launch(device, "growing trees");
}

// Sends the lanes' growers. Each plans its steps as if it had an even share of the blocks.
void send_growers(Lanes &all) {
  eb_device *device = all.leader;
  auto *growers = static_cast<Grower *>(eb_host_alloc(device, all.count, sizeof(Grower)));
  if (!growers) return;
  bool used[2] = {};
  for (int k = 0; k < all.count; k++) {
    growers[k] = all.lanes[k].launcher->g;
    growers[k].build_blocks = EB_MIN(even_share(all, SEARCH_BLOCKS), all.processors);
    growers[k].control = all.controls + k;
    used[growers[k].job.level_sets != nullptr] = true;
  }
  for (const bool factors : {false, true}) {
    const LaneKernels kernels = lane_kernels(factors);
    for (const LaneKernel kernel : {kernels.build_dense[0], kernels.build_dense[1], kernels.route}) {
      if (used[factors]) allow_shared_memory(device, kernel);
    }
  }
  check(device, lane_kernels(false).send_growers(growers, all.count, stream_of(device)), "preparing to grow trees");
  eb_release(device, growers);
}

} // namespace

bool note_call(eb_device *device, Call call, const void *args, size_t arg_bytes) {
  Lane *lane = queue_of(device).lane;
  if (!lane) return false;
  call.bytes = int32_t(eb_divide_up(sizeof call + arg_bytes, alignof(Call)) * alignof(Call));
  if (lane->end + call.bytes > NOTED_BYTES) launch_noted(*lane);
  memcpy(lane->noted + lane->end, &call, sizeof call);
  memcpy(lane->noted + lane->end + sizeof call, args, arg_bytes);
  lane->end += call.bytes;
  return true;
}

void launch_noted(Lane &lane) {
  for (; lane.head() && eb_ok(lane.device); lane.next += lane.head()->bytes) launch_alone(lane, *lane.head());
  lane.next = lane.end = 0;
}

bool can_be_lane(const void *grower) {
  const Launcher &launcher = *static_cast<const Launcher *>(grower);
  const Grower &g = launcher.g;
  return g.block_columns == EB_GROUP && !g.staged && !g.sparse_groups && !launcher.drawn.group_count &&
         g.trees_at_once == g.job.trees && g.job.bins.rows <= MAX_LANE_ROWS;
}

void *open_lanes(eb_device *const *devices, void *const *growers, int count) {
  eb_device *leader = devices[0];
  auto *all = static_cast<Lanes *>(eb_host_alloc(leader, 1, sizeof(Lanes)));
  if (!all) return nullptr;
  *all = {.leader = leader,
          .count = count,
          .lanes = static_cast<Lane *>(eb_host_alloc(leader, count, sizeof(Lane))),
          .shared = static_cast<SharedCall *>(eb_host_alloc(leader, count * MAX_CALLS, sizeof(SharedCall))),
          .gathered = static_cast<char *>(eb_host_alloc(leader, count, NOTED_BYTES)),
          .sent = allocate<char>(leader, count * NOTED_BYTES),
          .controls = allocate<Control>(leader, count),
          .fetched = static_cast<Control *>(eb_host_alloc(leader, count, sizeof(Control))),
          .processors = attribute(leader, cudaDevAttrMultiProcessorCount)};
  if (!eb_ok(leader)) return nullptr;
  for (int k = 0; k < count; k++) {
    Lane &lane = all->lanes[k];
    lane.device = devices[k];
    lane.launcher = static_cast<Launcher *>(growers[k]);
    lane.own_stream = stream_of(lane.device);
    eb_wait(lane.device);
  }
  send_growers(*all);
  for (int k = 0; k < count; k++) {
    queue_of(devices[k]).stream = all->lanes[0].own_stream;
    queue_of(devices[k]).lane = all->lanes + k;
  }
  return all;
}

// The launches of a lane that has failed may lack their memory, so none is made.
void launch_lanes(void *lanes) {
  Lanes &all = *static_cast<Lanes *>(lanes);
  int count = 0, bytes = 0;
  for (int k = 0; k < all.count; k++) {
    if (eb_ok(all.leader)) all.leader->status = all.lanes[k].device->status;
  }
  for (int first; (first = next_lane(all)) >= 0; count++) {
    all.shared[count] = gather_call(all, first, bytes);
    bytes += all.shared[count].count * all.shared[count].largest.bytes;
  }
  for (int k = 0; k < all.count; k++) all.lanes[k].next = all.lanes[k].end = 0;
  eb_send(all.leader, all.sent, all.gathered, bytes, 1);
  for (const SharedCall *shared = all.shared; shared != all.shared + count && eb_ok(all.leader); shared++) {
    const Calls calls{all.sent + shared->offset, shared->largest.bytes, shared->count};
    if (shared->count == 1) {
      launch_alone(all.lanes[shared->first_lane], *reinterpret_cast<const Call *>(all.gathered + shared->offset));
    } else if (shared->largest.kind == GROW_CALL) {
      grow_together(all, *shared, calls);
    } else if (shared->largest.kind == TRANSFER_CALL) {
      chain(all.leader, transfer_lanes, dim3(even_share(all, SEARCH_BLOCKS), calls.count), THREADS, 0, calls);
      check_launch(all.leader, "clearing memory");
    } else {
      map_lanes(all.leader, calls, shared->largest);
    }
  }
}

void close_lanes(void *lanes) {
  const Lanes all = *static_cast<Lanes *>(lanes);
  check(all.leader, cudaStreamSynchronize(all.lanes[0].own_stream), "running its work");
  for (const Lane *lane = all.lanes; lane != all.lanes + all.count; lane++) {
    queue_of(lane->device).stream = lane->own_stream;
    queue_of(lane->device).lane = nullptr;
    if (eb_ok(lane->device)) lane->device->status = all.leader->status;
  }
  const void *memories[] = {all.lanes, all.shared, all.gathered, all.sent, all.controls, all.fetched, lanes};
  eb_release_each(all.leader, memories, sizeof memories / sizeof *memories);
}

} // namespace eb
