// The memory that a device owns, and what happens when there is too little.
#include "runtime/device.h"
#include "runtime/memory_stats.h"

#include <stdio.h>
#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#endif

// Asking what is free takes tens of microseconds, so smaller amounts are not checked.
static const double TRUSTED_BYTES = 64 << 20;

typedef enum { ON_DEVICE, ON_HOST, RESIDENT_BINS, PAGED_BINS } block_kind;

struct eb_block {
  void *memory;
  size_t bytes;
  block_kind kind;
  struct eb_block *next;
};

struct eb_memory_stats eb_memory_stats;

// What all devices hold of each GPU's memory, by index + 1.
static int64_t gpu_bytes[EB_MAX_GPUS + 1];

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
static int64_t add(int64_t *count, int64_t amount) { return __atomic_add_fetch(count, amount, __ATOMIC_RELAXED); }

void *eb_heap_alloc(size_t bytes) {
  void *memory = add(&eb_memory_stats.allocations, 1) == eb_memory_stats.failing ? NULL : malloc(bytes);
  if (memory) add(&eb_memory_stats.blocks, 1);
  return memory;
}

void eb_heap_free(void *memory) {
  if (memory) add(&eb_memory_stats.blocks, -1);
  free(memory);
}

// ---- Running short ----

static void (*collector)(void);

void eb_set_collector(void (*collect)(void)) { collector = collect; }

// R does not know how large a dataset is, so unreachable ones can fill the memory long before it collects them.
static void collect_garbage(eb_device *device) {
#ifdef _OPENMP
  if (omp_get_level() > 0) return;
#endif
  if (collector) collector();
  eb_device_enter(device);
}

// Linux grants any allocation, counts its pages only once they are touched, and kills the process if they are not
// there. So all that a device holds is set against the most that was ever free for it.
static double host_room(eb_device *device) {
  const double available = eb_host_available();
  device->host_budget = EB_MAX(device->host_budget, available);
  return EB_MIN(available, device->host_budget - device->host_bytes);
}

static double room_under_cap(const eb_device *device) {
  return device->cap - (double)add(&gpu_bytes[device->index + 1], 0);
}

static double gpu_room(eb_device *device) {
  if (!device->own_memory || !eb_ok(device)) return INFINITY;
  const double left = device->backend->available ? (double)device->backend->available(device) : INFINITY;
  return fmin(left, room_under_cap(device));
}

static double room(eb_device *device, bool on_host) {
  if (eb_memory_stats.limit) return (double)(eb_memory_stats.limit - eb_memory_stats.bytes);
  return on_host || !device->own_memory ? host_room(device) : gpu_room(device);
}

double eb_available(eb_device *device) { return room(device, false); }

double eb_gpu_room(eb_device *device, double wanted) {
  const double left = gpu_room(device);
  // With nothing held, there is nothing to collect.
  if (left >= wanted || !add(&gpu_bytes[device->index + 1], 0)) return left;
  collect_garbage(device);
  return gpu_room(device);
}

typedef struct {
  char text[32];
} size_words;

static size_words in_words(double bytes) {
  static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++) bytes /= 1000;
  size_words words;
  (void)snprintf(words.text, sizeof words.text, "%.3g %s", EB_MAX(bytes, 0.0), units[unit]);
  return words;
}

static bool require(eb_device *device, double bytes, bool on_host, const char *what) {
  if (room(device, on_host) >= bytes) return eb_ok(device);
  collect_garbage(device);
  const double left = room(device, on_host);
  if (left >= bytes) return eb_ok(device);
  char where[32] = "main memory";
  if (!on_host && device->index != EB_CPU) (void)snprintf(where, sizeof where, "memory on cuda:%d", device->index);
  const bool capped = !on_host && device->own_memory && room_under_cap(device) < bytes;
  return eb_fail(&device->status, EB_ERROR_MEMORY,
                 "%s needs at least %s more %s, but only %s is free. %s datasets that are no longer needed, or use "
                 "fewer rows or columns.",
                 what, in_words(bytes).text, where, in_words(left).text,
                 capped ? "Raise the option `emberboost.device_memory`, remove" : "Remove");
}

static bool is_trusted(double bytes) { return bytes < TRUSTED_BYTES && !eb_memory_stats.limit; }

bool eb_require(eb_device *device, double bytes, const char *what) {
  return eb_ok(device) &&
         ((is_trusted(bytes) && bytes <= room_under_cap(device)) || require(device, bytes, false, what));
}

bool eb_require_host(eb_device *device, double bytes, const char *what) {
  return eb_ok(device) && (is_trusted(bytes) || require(device, bytes, true, what));
}

// A GPU refuses an allocation that it has no room for, so only the cap is checked there.
static bool has_room(eb_device *device, size_t bytes, bool in_main_memory) {
  static int64_t trusted;
  const bool likely =
      in_main_memory ? (double)add(&trusted, (int64_t)bytes) < TRUSTED_BYTES : (double)bytes <= room_under_cap(device);
  if (likely && !eb_memory_stats.limit) return true;
  __atomic_store_n(&trusted, 0, __ATOMIC_RELAXED);
  return require(device, (double)bytes, in_main_memory, "The next step");
}

// ---- Blocks ----

static bool in_main_memory(const eb_device *device, block_kind kind) {
  return kind == ON_HOST || kind == PAGED_BINS || !device->own_memory;
}

static void add_to_peak(int64_t *count, int64_t *peak, int64_t amount) {
  const int64_t total = add(count, amount);
  if (total > add(peak, 0)) __atomic_store_n(peak, total, __ATOMIC_RELAXED);
}

static void count_block(eb_device *device, const struct eb_block *block, int sign) {
  const int64_t bytes = sign * (int64_t)block->bytes;
  if (in_main_memory(device, block->kind)) {
    device->host_bytes += (double)bytes;
  } else {
    add(&gpu_bytes[device->index + 1], bytes);
    add_to_peak(&eb_memory_stats.gpu_bytes, &eb_memory_stats.peak_gpu_bytes, bytes);
  }
  add_to_peak(&eb_memory_stats.bytes, &eb_memory_stats.peak_bytes, bytes);
}

static bool is_pinned(const eb_device *device, block_kind kind) {
  return kind == PAGED_BINS && device->backend->allocate_paged;
}

static void *take(eb_device *device, size_t bytes, block_kind kind) {
  if (!eb_ok(device)) return NULL;
  if (kind == ON_HOST) return calloc(bytes, 1);
  return (is_pinned(device, kind) ? device->backend->allocate_paged : device->backend->allocate)(device, bytes);
}

static void *take_or_collect(eb_device *device, size_t bytes, block_kind kind) {
  void *memory = take(device, bytes, kind);
  if (memory || (!eb_ok(device) && device->status.code != EB_ERROR_MEMORY)) return memory;
  device->status.code = EB_OK;
  collect_garbage(device);
  return take(device, bytes, kind);
}

static void *allocate(eb_device *device, int64_t count, size_t size, block_kind kind) {
  if (!eb_ok(device)) return NULL;
  const bool possible = count >= 0 && (uint64_t)count <= PTRDIFF_MAX / 2 / size;
  const size_t bytes = possible ? EB_MAX((size_t)count * size, 1) : 0;
  struct eb_block *block = possible ? eb_heap_alloc(sizeof *block) : NULL;
  const bool allowed = block && has_room(device, bytes, in_main_memory(device, kind));
  void *memory = allowed ? take_or_collect(device, bytes, kind) : NULL;
  if (!memory) {
    eb_heap_free(block);
    eb_fail(&device->status, EB_ERROR_MEMORY, "Could not allocate %.0f bytes of memory.", (double)count * (double)size);
    return NULL;
  }
  *block = (struct eb_block){memory, bytes, kind, device->blocks};
  device->blocks = block;
  count_block(device, block, 1);
  return memory;
}

void *eb_alloc(eb_device *device, int64_t count, size_t size) { return allocate(device, count, size, ON_DEVICE); }
void *eb_host_alloc(eb_device *device, int64_t count, size_t size) { return allocate(device, count, size, ON_HOST); }

void *eb_alloc_bins(eb_device *device, bool paged, int64_t count, size_t size) {
  return allocate(device, count, size, paged ? PAGED_BINS : RESIDENT_BINS);
}

static void free_block(eb_device *device, struct eb_block **link) {
  struct eb_block *block = *link;
  *link = block->next;
  if (block->kind == ON_HOST) {
    free(block->memory);
  } else if (device->index == EB_CPU || !eb_forked()) { // a GPU's memory stays the parent's
    (is_pinned(device, block->kind) ? device->backend->release_paged : device->backend->release)(device, block->memory);
  }
  count_block(device, block, -1);
  eb_heap_free(block);
}

void eb_release_bins(eb_device *device, bool paged) {
  for (struct eb_block **link = &device->blocks; *link;) {
    if ((*link)->kind == (paged ? PAGED_BINS : RESIDENT_BINS)) {
      free_block(device, link);
    } else {
      link = &(*link)->next;
    }
  }
}

void eb_device_close(eb_device *device) {
  while (device->blocks) free_block(device, &device->blocks);
  if (device->context && !eb_forked()) device->backend->leave(device);
  device->context = NULL;
  device->scratch = NULL;
  device->scratch_bytes = 0;
}

void eb_release(eb_device *device, const void *memory) {
  struct eb_block **link = &device->blocks;
  while (*link && (*link)->memory != memory) link = &(*link)->next;
  if (*link) free_block(device, link);
  if (memory != device->scratch) return;
  device->scratch = NULL;
  device->scratch_bytes = 0;
}

void eb_release_each(eb_device *device, const void *const *memories, size_t count) {
  for (size_t k = 0; k < count; k++) eb_release(device, memories[k]);
}

void *eb_scratch(eb_device *device, size_t bytes) {
  if (!device->scratch || bytes > device->scratch_bytes) {
    eb_release(device, device->scratch);
    device->scratch = eb_alloc(device, (int64_t)bytes, 1);
    device->scratch_bytes = device->scratch ? bytes : 0;
  }
  return eb_ok(device) ? device->scratch : NULL;
}
