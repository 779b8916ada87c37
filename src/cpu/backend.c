// The CPU back end's table, with its memory and its scan.
#include "cpu/cpu.h"

#include "math/rotation_ops.h"

#include <stdlib.h>

enum { CACHE_LINE = 64, SCAN_PARTS = 64 };

void eb_cpu_fail_memory(eb_status *status, size_t bytes) {
  eb_fail(status, EB_ERROR_MEMORY, "Could not allocate %.0f bytes of main memory.", (double)bytes);
}

// Just before the memory that is handed out.
typedef struct {
  void *block;
  size_t bytes;
  eb_finalizer *finalize;
} header;

// Starts on a cache line. Unlike an aligned allocation and memset(), calloc() leaves pages alone until they are used.
static void *allocate(eb_device *device, size_t bytes) {
  const size_t extra = sizeof(header) + CACHE_LINE;
  char *block = bytes < PTRDIFF_MAX - extra ? calloc(bytes + extra, 1) : NULL;
  if (!block) {
    eb_cpu_fail_memory(&device->status, bytes);
    return NULL;
  }
  void *memory = block + extra - (uintptr_t)(block + extra) % CACHE_LINE;
  ((header *)memory)[-1] = (header){block, bytes, NULL};
  eb_ask_for_huge_pages(memory, bytes);
  return memory;
}

void eb_cpu_on_release(void *memory, eb_finalizer *finalize) {
  if (memory) ((header *)memory)[-1].finalize = finalize;
}

static void release(eb_device *device, void *memory) {
  (void)device;
  if (!memory) return;
  const header own = ((header *)memory)[-1];
  if (own.finalize) own.finalize(memory, own.bytes);
  free(own.block);
}

static void clear(eb_device *device, void *memory, size_t bytes) {
  (void)device;
  memset(memory, 0, bytes);
}

static void copy(eb_device *device, void *to, const void *from, size_t bytes) {
  (void)device;
  memmove(to, from, bytes);
}

static void *stage(eb_device *device, void *to, size_t bytes) {
  (void)device;
  (void)bytes;
  return to;
}

typedef struct {
  int64_t *values;
  int64_t count, parts;
  uint64_t before[SCAN_PARTS + 1]; // unsigned, so that sums may wrap as they do on a GPU
} scan_job;

static void sum_part(void *context, int64_t part, int thread) {
  (void)thread;
  scan_job *job = context;
  const int64_t end = eb_part_start(job->count, job->parts, part + 1);
  uint64_t sum = 0;
  for (int64_t i = eb_part_start(job->count, job->parts, part); i < end; i++) sum += (uint64_t)job->values[i];
  job->before[part + 1] = sum;
}

static void scan_part(void *context, int64_t part, int thread) {
  (void)thread;
  const scan_job *job = context;
  const int64_t end = eb_part_start(job->count, job->parts, part + 1);
  uint64_t sum = job->before[part];
  for (int64_t i = eb_part_start(job->count, job->parts, part); i < end; i++) {
    sum += (uint64_t)job->values[i];
    job->values[i] = (int64_t)sum;
  }
}

static void scan(eb_device *device, int64_t *values, int64_t count) {
  const int threads = eb_cpu_threads(device, count / 4);
  scan_job job = {.values = values, .count = count, .parts = EB_MIN(threads, SCAN_PARTS)};
  eb_cpu_run(threads, job.parts - 1, sum_part, &job);
  for (int64_t part = 1; part < job.parts; part++) job.before[part] += job.before[part - 1];
  eb_cpu_run(threads, job.parts, scan_part, &job);
}

const eb_backend eb_cpu_backend = {.traits = {.in_place = true,
                                              .host_threads = true,
                                              .cells_per_item = 1024,
                                              .items_per_sparse_column = 1,
                                              .gradient_run = EB_GRADIENT_RUN,
                                              .softmax_run = EB_SOFTMAX_RUN,
                                              .sample_run = EB_SAMPLE_RUN,
                                              .sparse_ratio = 6,
                                              .chunk_cells = 1 << 16, // what a core's cache holds
                                              .batch_nodes = 1 << 14, // tens of milliseconds
                                              .batch_nodes_with_factors = 1 << 14,
                                              .metric_cells = 1 << 17,  // they stay in the cache
                                              .predict_bytes = 4 << 20, // likewise, or nearly
                                              .predict_steps = 1 << 25,
                                              .predict_chunk_rows = INT32_MAX},
                                   .allocate = allocate,
                                   .release = release,
                                   .clear = clear,
                                   .copy = copy,
                                   .stage = stage,
                                   .fetch = copy,
                                   .map = eb_cpu_map,
                                   .sort = eb_cpu_sort,
                                   .scan = scan,
                                   .open_grower = eb_cpu_open_grower,
                                   .grow = eb_cpu_grow,

                                   .walk = eb_cpu_walk,
                                   .explain = eb_cpu_explain};
