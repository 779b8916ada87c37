// The memory that a device owns, and what happens when there is too little.
#include "audit.h"
#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#endif

// Asking what is free takes tens of microseconds, so less than this is taken on trust.
static const double TRUSTED_BYTES = 64 << 20;

struct eb_block {
  void *memory;
  size_t bytes;
  bool on_host;
  struct eb_block *next;
};

struct eb_audit eb_audit;

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
static int64_t add(int64_t *count, int64_t amount) { return __atomic_add_fetch(count, amount, __ATOMIC_RELAXED); }

void *eb_heap_alloc(size_t bytes) {
  void *memory = add(&eb_audit.allocations, 1) == eb_audit.failing ? NULL : malloc(bytes);
  if (memory) add(&eb_audit.blocks, 1);
  return memory;
}

void eb_heap_free(void *memory) {
  if (memory) add(&eb_audit.blocks, -1);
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

static double room(eb_device *device, bool on_host) {
  if (eb_audit.limit) return (double)(eb_audit.limit - eb_audit.bytes);
  if (on_host || device->index == EB_CPU) return host_room(device);
  return device->backend->available ? (double)device->backend->available(device) : INFINITY;
}

double eb_available(eb_device *device) { return room(device, false); }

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
  char place[32] = "main memory";
  if (!on_host && device->index != EB_CPU) (void)snprintf(place, sizeof place, "memory on cuda:%d", device->index);
  return eb_fail(&device->status, EB_ERROR_MEMORY,
                 "%s needs at least %s more %s, but only %s is free. Remove datasets that are no longer needed, or "
                 "use fewer rows or columns.",
                 what, in_words(bytes).text, place, in_words(left).text);
}

bool eb_require(eb_device *device, double bytes, const char *what) {
  return eb_ok(device) && ((bytes < TRUSTED_BYTES && !eb_audit.limit) || require(device, bytes, false, what));
}

// A card refuses by itself what it does not have.
static bool has_room(eb_device *device, size_t bytes, bool in_main_memory) {
  static int64_t trusted;
  if (!eb_audit.limit && (!in_main_memory || (double)add(&trusted, (int64_t)bytes) < TRUSTED_BYTES)) return true;
  __atomic_store_n(&trusted, 0, __ATOMIC_RELAXED);
  return require(device, (double)bytes, in_main_memory, "The next step");
}

// ---- Blocks ----

static void count_block(eb_device *device, const struct eb_block *block, int sign) {
  const int64_t bytes = sign * (int64_t)block->bytes;
  if (block->on_host || device->index == EB_CPU) {
    device->host_bytes += (double)bytes;
  } else {
    add(&eb_audit.card_bytes, bytes);
  }
  const int64_t total = add(&eb_audit.bytes, bytes);
  if (total > add(&eb_audit.peak_bytes, 0)) __atomic_store_n(&eb_audit.peak_bytes, total, __ATOMIC_RELAXED);
}

static void *take(eb_device *device, size_t bytes, bool on_host) {
  if (!eb_ok(device)) return NULL;
  return on_host ? calloc(bytes, 1) : device->backend->allocate(device, bytes);
}

static void *take_or_collect(eb_device *device, size_t bytes, bool on_host) {
  void *memory = take(device, bytes, on_host);
  if (memory || (!eb_ok(device) && device->status.code != EB_ERROR_MEMORY)) return memory;
  device->status.code = EB_OK;
  collect_garbage(device);
  return take(device, bytes, on_host);
}

static void *allocate(eb_device *device, int64_t count, size_t size, bool on_host) {
  if (!eb_ok(device)) return NULL;
  const bool possible = count >= 0 && (uint64_t)count <= PTRDIFF_MAX / 2 / size;
  const size_t bytes = possible ? EB_MAX((size_t)count * size, 1) : 0;
  struct eb_block *block = possible ? eb_heap_alloc(sizeof *block) : NULL;
  const bool allowed = block && has_room(device, bytes, on_host || device->index == EB_CPU);
  void *memory = allowed ? take_or_collect(device, bytes, on_host) : NULL;
  if (!memory) {
    eb_heap_free(block);
    eb_fail(&device->status, EB_ERROR_MEMORY, "Could not allocate %.0f bytes of memory.", (double)count * (double)size);
    return NULL;
  }
  *block = (struct eb_block){memory, bytes, on_host, device->blocks};
  device->blocks = block;
  count_block(device, block, 1);
  return memory;
}

void *eb_alloc(eb_device *device, int64_t count, size_t size) { return allocate(device, count, size, false); }
void *eb_host_alloc(eb_device *device, int64_t count, size_t size) { return allocate(device, count, size, true); }

static void free_block(eb_device *device, struct eb_block **link) {
  struct eb_block *block = *link;
  *link = block->next;
  if (block->on_host) {
    free(block->memory);
  } else if (device->index == EB_CPU || !eb_forked()) { // a card's memory stays the parent's
    device->backend->release(device, block->memory);
  }
  count_block(device, block, -1);
  eb_heap_free(block);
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

void *eb_scratch(eb_device *device, size_t bytes) {
  if (!device->scratch || bytes > device->scratch_bytes) {
    eb_release(device, device->scratch);
    device->scratch = eb_alloc(device, (int64_t)bytes, 1);
    device->scratch_bytes = device->scratch ? bytes : 0;
  }
  return eb_ok(device) ? device->scratch : NULL;
}
