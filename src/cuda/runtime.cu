// The CUDA back end's table, with its memory and transfers.
#include <nvtx3/nvToolsExt.h>

#include "cuda/common.cuh"

namespace eb {

bool check(eb_device *device, cudaError_t error, const char *doing) {
  if (error == cudaSuccess) return true;
  cudaGetLastError(); // or the next launch would report it again
  return eb_fail(&device->status, error == cudaErrorMemoryAllocation ? EB_ERROR_MEMORY : EB_ERROR_DEVICE,
                 "CUDA failed on card %d while %s: %s.", device->index, doing, cudaGetErrorString(error));
}

int attribute(eb_device *device, cudaDeviceAttr which) {
  int value = 1;
  check(device, cudaDeviceGetAttribute(&value, which, device->index), "reading the card's properties");
  return value;
}

namespace {

constexpr int MOST_CARDS = 64, STAGES = 3;

// Pinned buffers that the host fills in turn while earlier ones travel. They take milliseconds to make, so each card
// keeps its own until the package is unloaded.
struct Staging {
  cudaStream_t stream;
  cudaEvent_t queued, sent[STAGES];
  char *buffer[STAGES];
  int turn;
};
Staging staging[MOST_CARDS];

// Makes whichever parts are missing, so that a failure halfway can be tried again.
Staging *staging_for(eb_device *device) {
  Staging &s = staging[device->index];
  const char *doing = "preparing transfers";
  if (!s.stream) check(device, cudaStreamCreateWithFlags(&s.stream, cudaStreamNonBlocking), doing);
  if (!s.queued) check(device, cudaEventCreateWithFlags(&s.queued, cudaEventDisableTiming), doing);
  for (int k = 0; k < STAGES; k++) {
    if (!s.sent[k]) check(device, cudaEventCreateWithFlags(&s.sent[k], cudaEventDisableTiming), doing);
    if (!s.buffer[k]) check(device, cudaMallocHost(&s.buffer[k], EB_STAGE_BYTES), doing);
  }
  return eb_ok(device) ? &s : nullptr;
}

void enter(eb_device *device) {
  const bool known = device->index >= 0 && device->index < MOST_CARDS;
  check(device, known ? cudaSetDevice(device->index) : cudaErrorInvalidDevice, "starting");
}

void clear(eb_device *device, void *memory, size_t bytes) {
  check(device, cudaMemsetAsync(memory, 0, bytes), "clearing memory");
}

void *allocate_bytes(eb_device *device, size_t bytes) {
  void *memory = nullptr;
  const cudaError_t error = cudaMalloc(&memory, bytes);
  size_t free = 0, total = 0;
  if (error == cudaErrorMemoryAllocation && cudaMemGetInfo(&free, &total) == cudaSuccess) {
    eb_fail(&device->status, EB_ERROR_MEMORY,
            "Card %d is out of memory: %zu more bytes are needed, and %zu of %zu are free.", device->index, bytes, free,
            total);
  }
  if (!check(device, error, "allocating memory")) return nullptr;
  clear(device, memory, bytes);
  return memory;
}

// The garbage collector may call this in the middle of another card's work, so it leaves the current card alone.
void release(eb_device *device, void *memory) { check(device, cudaFree(memory), "freeing memory"); }

void copy(eb_device *device, void *to, const void *from, size_t bytes) {
  check(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice), "copying on the card");
}

void *stage(eb_device *device, void *, size_t) {
  Staging *s = staging_for(device);
  if (!s) return nullptr;
  s->turn = (s->turn + 1) % STAGES;
  return check(device, cudaEventSynchronize(s->sent[s->turn]), "sending data") ? s->buffer[s->turn] : nullptr;
}

void send(eb_device *device, void *to, size_t bytes, bool ahead) {
  const Staging &s = staging[device->index];
  const char *doing = "sending data";
  if (!ahead) {
    check(device, cudaEventRecord(s.queued), doing);
    check(device, cudaStreamWaitEvent(s.stream, s.queued), doing);
  }
  check(device, cudaMemcpyAsync(to, s.buffer[s.turn], bytes, cudaMemcpyHostToDevice, s.stream), doing);
  check(device, cudaEventRecord(s.sent[s.turn], s.stream), doing);
  check(device, cudaStreamWaitEvent(nullptr, s.sent[s.turn]), doing);
}

void fetch(eb_device *device, void *host, const void *from, size_t bytes) {
  check(device, cudaMemcpy(host, from, bytes, cudaMemcpyDeviceToHost), "running its work");
}

void range(const char *name) { name ? nvtxRangePushA(name) : nvtxRangePop(); }

constexpr eb_backend backend() {
  eb_backend table{};
  table.enter = enter;
  table.allocate = allocate_bytes;
  table.release = release;
  table.clear = clear;
  table.copy = copy;
  table.stage = stage;
  table.send = send;
  table.fetch = fetch;
  table.map = map;
  table.sort = sort;
  table.scan = scan;
  table.open_grower = open_grower;
  table.grow = grow;
  table.walk = walk;
  table.explain = explain;
  table.range = range;
  return table;
}

} // namespace
} // namespace eb

const eb_backend eb_cuda_backend = eb::backend();

void eb_cuda_unload(void) {
  eb::unload_grower();
  for (eb::Staging &s : eb::staging) {
    for (int k = 0; k < eb::STAGES; k++) {
      if (s.buffer[k]) cudaFreeHost(s.buffer[k]);
      if (s.sent[k]) cudaEventDestroy(s.sent[k]);
    }
    if (s.queued) cudaEventDestroy(s.queued);
    if (s.stream) cudaStreamDestroy(s.stream);
    s = {};
  }
}
