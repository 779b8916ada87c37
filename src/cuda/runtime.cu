// The GPU back end's table, with its memory and transfers.
#include <cstdlib>
#include <mutex>

#include "cuda/lanes.cuh"
#include "math/gradient_ops.h"
#include "runtime/switches.h"

namespace eb {

bool check(eb_device *device, cudaError_t error, const char *doing) {
  if (error == cudaSuccess) return true;
  cudaGetLastError(); // or the next launch would report it again
  return eb_fail(&device->status, error == cudaErrorMemoryAllocation ? EB_ERROR_MEMORY : EB_ERROR_DEVICE,
                 EB_PLATFORM " failed on card %d while %s: %s.", device->index, doing, cudaGetErrorString(error));
}

int attribute(eb_device *device, cudaDeviceAttr which) {
  int value = 1;
  check(device, cudaDeviceGetAttribute(&value, which, device->index), "reading the card's properties");
  return value;
}

bool under_sanitizer() { return getenv("NV_SANITIZER_INJECTION_PORT_BASE"); }

cudaStream_t stream_ahead(eb_device *device) {
  WorkQueue &queue = queue_of(device);
  if (!queue.ahead) check(device, cudaStreamCreateWithFlags(&queue.ahead, cudaStreamNonBlocking), "sending data");
  return queue.ahead;
}

int shared_limit(eb_device *device) {
  const char *forced = eb_shared_kb();
  const int bytes = attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  return (forced ? EB_CLAMP(atoi(forced), 64, bytes / 1024) * 1024 : bytes) - STATIC_SHARED;
}

namespace {

constexpr int STAGES = 3;

// Below this size memory comes from a pool, which takes microseconds where the driver takes a millisecond.
constexpr size_t POOLED_BYTES = 32 << 20;
// A device cuts its first small blocks from a slab, which it clears once and keeps until it closes.
constexpr size_t SLAB_BYTES = 768 << 10, MAX_CUT_BYTES = 128 << 10, CUT_ALIGNMENT = 256;
// What the pool keeps for the next call once it is unused.
constexpr uint64_t IDLE_POOL_BYTES = 128 << 20;

// The resources that take milliseconds to make, which each GPU therefore keeps for the life of the process.
struct Gpu {
  std::mutex lock; // held from `stage` to `send`
  cudaMemPool_t pool;
  char *buffer[STAGES]; // pinned; the host fills one while earlier ones travel
  cudaEvent_t sent[STAGES];
  int turn;
};
Gpu gpus[EB_MAX_GPUS];

void make_pool(eb_device *device, Gpu &gpu) {
  const std::lock_guard<std::mutex> guard(gpu.lock);
  if (EB_PORTABLE || gpu.pool || !attribute(device, cudaDevAttrMemoryPoolsSupported)) return;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device->index};
  uint64_t keep = UINT64_MAX; // until a device closes
  if (!check(device, cudaMemPoolCreate(&gpu.pool, &properties), "starting")) return;
  check(device, cudaMemPoolSetAttribute(gpu.pool, cudaMemPoolAttrReleaseThreshold, &keep), "starting");
  // Otherwise each allocation looks through all streams for memory to reuse: 250 us with a hundred fits open.
  int no = 0;
  for (const auto reuse : {cudaMemPoolReuseFollowEventDependencies, cudaMemPoolReuseAllowOpportunistic,
                           cudaMemPoolReuseAllowInternalDependencies})
    check(device, cudaMemPoolSetAttribute(gpu.pool, reuse, &no), "starting");
}

uint64_t pool_bytes(const Gpu &gpu, cudaMemPoolAttr which) {
  uint64_t bytes = 0;
  if (gpu.pool) cudaMemPoolGetAttribute(gpu.pool, which, &bytes);
  return bytes;
}

// The pool holds more than it has handed out, so under a cap it is not used.
bool is_capped(const eb_device *device) { return device->cap < INFINITY; }

void enter(eb_device *device) {
  const bool known = device->index >= 0 && device->index < EB_MAX_GPUS;
  if (!check(device, known ? cudaSetDevice(device->index) : cudaErrorInvalidDevice, "starting") || device->context)
    return;
  device->context = calloc(1, sizeof(WorkQueue));
  if (!check(device, device->context ? cudaSuccess : cudaErrorMemoryAllocation, "starting")) return;
  WorkQueue &queue = queue_of(device);
  check(device, cudaStreamCreateWithFlags(&queue.stream, cudaStreamNonBlocking), "starting");
  check(device, cudaEventCreateWithFlags(&queue.allocated, cudaEventDisableTiming), "starting");
  check(device, cudaEventCreateWithFlags(&queue.arrived, cudaEventDisableTiming), "starting");
  Gpu &gpu = gpus[device->index];
  queue.chains = can_chain_kernels();
  make_pool(device, gpu);
  if (gpu.pool && is_capped(device)) cudaMemPoolTrimTo(gpu.pool, 0);
}

// The garbage collector may call this and `release` amid another GPU's work, so they leave the current GPU alone.
void leave(eb_device *device) {
  const WorkQueue &queue = queue_of(device);
  const Gpu &gpu = gpus[device->index];
  if (queue.ahead) cudaStreamSynchronize(queue.ahead), cudaStreamDestroy(queue.ahead);
  if (queue.slab) cudaFreeAsync(queue.slab, queue.stream);
  if (queue.stream) cudaStreamSynchronize(queue.stream), cudaStreamDestroy(queue.stream);
  if (queue.allocated) cudaEventDestroy(queue.allocated);
  if (queue.arrived) cudaEventDestroy(queue.arrived);
  if (queue.page_read) cudaEventDestroy(queue.page_read);
  for (const cudaEvent_t loaded : queue.page_loaded) {
    if (loaded) cudaEventDestroy(loaded);
  }
  if (queue.steps) cudaGraphExecDestroy(queue.steps);
  if (queue.graph) cudaGraphDestroy(queue.graph);
  if (gpu.pool) cudaMemPoolTrimTo(gpu.pool, pool_bytes(gpu, cudaMemPoolAttrUsedMemCurrent) + IDLE_POOL_BYTES);
  cudaGetLastError();
  free(device->context);
}

size_t available(eb_device *device) {
  const Gpu &gpu = gpus[device->index];
  size_t free = 0, total = 0;
  check(device, cudaMemGetInfo(&free, &total), "measuring free memory");
  return free + pool_bytes(gpu, cudaMemPoolAttrReservedMemCurrent) - pool_bytes(gpu, cudaMemPoolAttrUsedMemCurrent);
}

void clear(eb_device *device, void *memory, size_t bytes) {
  const Transfer transfer{memory, nullptr};
  if (note_call(device, {TRANSFER_CALL, 0, 1, int64_t(bytes), nullptr}, &transfer, sizeof transfer)) return;
  check(device, cudaMemsetAsync(memory, 0, bytes, stream_of(device)), "clearing memory");
}

void *allocate_block(eb_device *device, size_t bytes) {
  const cudaMemPool_t pool = gpus[device->index].pool;
  const WorkQueue &queue = queue_of(device);
  void *memory = nullptr;
  cudaError_t error;
  if (pool && bytes < POOLED_BYTES && !is_capped(device)) {
    error = cudaMallocFromPoolAsync(&memory, bytes, pool, queue.stream);
  } else {
    // What this device has released is free only once its stream has caught up.
    error = cudaStreamSynchronize(queue.stream);
    if (!error) error = cudaMalloc(&memory, bytes);
  }
  if (error == cudaErrorMemoryAllocation) {
    const size_t free = available(device);
    eb_fail(&device->status, EB_ERROR_MEMORY, "Card %d is out of memory: %zu more bytes are needed, and %zu are free.",
            device->index, bytes, free);
  }
  if (!check(device, error, "allocating memory")) return nullptr;
  clear(device, memory, bytes);
  check(device, cudaEventRecord(queue.allocated, queue.stream), "allocating memory");
  return memory;
}

// compute-sanitizer can check only the bounds of whole blocks.
void *allocate_bytes(eb_device *device, size_t bytes) {
  WorkQueue &queue = queue_of(device);
  const bool fits = bytes <= MAX_CUT_BYTES && queue.slab_used + bytes <= SLAB_BYTES;
  if (!fits || !gpus[device->index].pool || is_capped(device) || under_sanitizer())
    return allocate_block(device, bytes);
  if (!queue.slab) queue.slab = static_cast<char *>(allocate_block(device, SLAB_BYTES));
  if (!queue.slab) return nullptr;
  char *const memory = queue.slab + queue.slab_used;
  queue.slab_used += eb_divide_up(bytes, CUT_ALIGNMENT) * CUT_ALIGNMENT;
  return memory;
}

void join(eb_device *device) {
  WorkQueue &queue = queue_of(device);
  if (!queue.sending) return;
  queue.sending = false;
  check(device, cudaEventRecord(queue.arrived, queue.ahead), "sending data");
  check(device, cudaStreamWaitEvent(queue.stream, queue.arrived), "sending data");
}

// After a failure or an interrupt, data may still be on its way to this memory.
void release(eb_device *device, void *memory) {
  const char *slab = queue_of(device).slab;
  if (slab && uintptr_t(memory) - uintptr_t(slab) < SLAB_BYTES) return;
  join(device);
  check(device, gpus[device->index].pool ? cudaFreeAsync(memory, stream_of(device)) : cudaFree(memory),
        "freeing memory");
}

void *allocate_paged(eb_device *device, size_t bytes) {
  void *memory = nullptr;
  const cudaError_t error = cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
  if (error == cudaErrorMemoryAllocation) {
    eb_fail(&device->status, EB_ERROR_MEMORY,
            "The bins do not fit card %d, and %zu bytes of main memory could not be pinned for them.", device->index,
            bytes);
  }
  return check(device, error, "pinning main memory") ? memory : nullptr;
}

void release_paged(eb_device *device, void *memory) {
  check(device, cudaStreamSynchronize(stream_of(device)), "running its work");
  check(device, cudaFreeHost(memory), "freeing memory");
}

// Either end may be paged.
void copy(eb_device *device, void *to, const void *from, size_t bytes) {
  const Transfer transfer{to, from};
  if (note_call(device, {TRANSFER_CALL, 0, 1, int64_t(bytes), nullptr}, &transfer, sizeof transfer)) return;
  check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(device)), "copying on the card");
}

void *stage(eb_device *device, void *, size_t bytes) {
  stream_of(device); // so that the transfer comes after what a lane has noted
  if (bytes <= sizeof WorkQueue::small) return queue_of(device).small;
  const char *doing = "sending data";
  Gpu &gpu = gpus[device->index];
  gpu.lock.lock();
  const int turn = gpu.turn = (gpu.turn + 1) % STAGES;
  for (int k = 0; k < STAGES; k++) {
    if (!gpu.sent[k]) check(device, cudaEventCreateWithFlags(&gpu.sent[k], cudaEventDisableTiming), doing);
    if (!gpu.buffer[k]) check(device, cudaMallocHost(&gpu.buffer[k], EB_STAGE_BYTES), doing);
  }
  if (eb_ok(device) && check(device, cudaEventSynchronize(gpu.sent[turn]), doing)) return gpu.buffer[turn];
  gpu.lock.unlock();
  return nullptr;
}

void send(eb_device *device, void *to, size_t bytes, bool ahead) {
  const auto ok = [=](cudaError_t error) { return check(device, error, "sending data"); };
  WorkQueue &queue = queue_of(device);
  if (bytes <= sizeof queue.small) {
    ok(cudaMemcpyAsync(to, queue.small, bytes, cudaMemcpyDefault, queue.stream));
    return;
  }
  Gpu &gpu = gpus[device->index];
  const std::lock_guard<std::mutex> guard(gpu.lock, std::adopt_lock);
  const cudaStream_t stream = ahead ? stream_ahead(device) : queue.stream;
  if (!stream) return;
  if (ahead) ok(cudaStreamWaitEvent(stream, queue.allocated));
  ok(cudaMemcpyAsync(to, gpu.buffer[gpu.turn], bytes, cudaMemcpyDefault, stream));
  ok(cudaEventRecord(gpu.sent[gpu.turn], stream));
  queue.sending |= ahead;
}

void wait(eb_device *device) { check(device, cudaStreamSynchronize(stream_of(device)), "running its work"); }

void *raw_stream(eb_device *device) { return stream_of(device); }

bool busy(eb_device *device) {
  const cudaError_t state = cudaStreamQuery(stream_of(device));
  if (state != cudaErrorNotReady) check(device, state, "running its work");
  cudaGetLastError();
  return state == cudaErrorNotReady;
}

void fetch(eb_device *device, void *host, const void *from, size_t bytes) {
  check(device, cudaMemcpyAsync(host, from, bytes, cudaMemcpyDefault, stream_of(device)), "fetching results");
  wait(device);
}

constexpr eb_backend_traits traits() {
  eb_backend_traits traits{};
  traits.fuses_gradients = true; // it saves two passes; on the CPU it would keep the loop scalar
  traits.cells_per_item = 1;
  traits.items_per_sparse_column = 256;
  traits.gradient_run = EB_GPU_GRADIENT_RUN;
  traits.softmax_run = traits.sample_run = 1;
  traits.sparse_ratio = 32;
  traits.chunk_cells = 1 << 24; // about 40 bytes each while they are sorted
  traits.row_list_bytes = 2 * sizeof(int32_t);
  traits.batch_nodes = 1 << 21; // about 75 MB
  traits.batch_nodes_with_factors = 1 << 20;
  traits.metric_cells = 1 << 23;    // few, large launches; they take up to 500 MB, and 200 MB for an AUC
  traits.predict_bytes = 256 << 20; // large, because the host waits at the end of each batch
  traits.predict_steps = int64_t{1} << 33;
  traits.predict_chunk_rows = 1024 * EB_TILE; // about as many as run at once
  return traits;
}

constexpr eb_backend backend() {
  eb_backend table{};
  table.traits = traits();
  table.enter = enter;
  table.leave = leave;
  table.available = available;
  table.allocate = allocate_bytes;
  table.release = release;
  table.allocate_paged = allocate_paged;
  table.release_paged = release_paged;
  table.clear = clear;
  table.copy = copy;
  table.stage = stage;
  table.send = send;
  table.join = join;
  table.wait = wait;
  table.queue = raw_stream;
  table.busy = busy;
  table.fetch = fetch;
  table.map = map;
  table.sort = sort;
  table.scan = scan;
  table.open_grower = open_grower;
  table.grow = grow;
  table.can_be_lane = can_be_lane;
  table.open_lanes = open_lanes;
  table.launch_lanes = launch_lanes;
  table.close_lanes = close_lanes;
  table.walk = walk;
  table.explain = explain;
  table.range = mark_range;
  return table;
}

} // namespace
} // namespace eb

#ifndef __HIP_DEVICE_COMPILE__ // HIP would copy a constant to the card
const eb_backend eb_cuda_backend = eb::backend();
#endif
