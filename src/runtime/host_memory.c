// How much main memory is left, as Linux reports it: for the machine, and for the control groups by which containers
// and job schedulers cap a process. Elsewhere these files are absent, and nothing is known.
#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier): for madvise()
#include "runtime/device.h"
#include "runtime/switches.h"

#include <stdio.h>
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { LINE = 1024, HUGE_PAGE = 2 << 20, SMALL_START = 1 << 20 };

// The number after `key` on the first line that starts with it.
static double read_number(const char *folder, const char *name, const char *key, double otherwise) {
  char line[2 * LINE];
  (void)snprintf(line, sizeof line, "%s/%s", folder, name);
  FILE *file = fopen(line, "r");
  if (!file) return otherwise;
  double number = otherwise;
  while (fgets(line, sizeof line, file)) {
    if (strncmp(line, key, strlen(key)) != 0) continue;
    char *start = line + strlen(key), *end = start;
    const long long found = strtoll(start, &end, 10);
    if (end != start) number = (double)found;
    break;
  }
  (void)fclose(file);
  return number;
}

typedef struct {
  const char *mark, *root, *limit, *used;
} group_version;

// Any group above ours may hold the cap. Cached files do not count as used, since the kernel drops them first.
static double group_room(const group_version *version, const char *path) {
  char folder[LINE];
  (void)snprintf(folder, sizeof folder, "%s%.*s", version->root, (int)strcspn(path, "\n"), path);
  double room = INFINITY;
  for (; strlen(folder) >= strlen(version->root); *strrchr(folder, '/') = '\0') {
    const double limit = read_number(folder, version->limit, "", INFINITY);
    if (limit < 0x1p60) room = fmin(room, limit - read_number(folder, "memory.stat", version->used, 0));
  }
  return room;
}

static double groups_room(void) {
  static const group_version versions[] = {
      {"::", "/sys/fs/cgroup", "memory.max", "anon "},
      {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "}};
  FILE *file = fopen("/proc/self/cgroup", "r");
  if (!file) return INFINITY;
  double room = INFINITY;
  char line[LINE];
  while (fgets(line, sizeof line, file)) {
    const char *rest = line + strspn(line, "0123456789");
    for (const group_version *version = versions; version < versions + 2; version++) {
      const size_t length = strlen(version->mark);
      if (strncmp(rest, version->mark, length) == 0) room = fmin(room, group_room(version, rest + length));
    }
  }
  (void)fclose(file);
  return room;
}

double eb_host_available(void) {
  if (eb_skip_memory_check()) return INFINITY;
  const double machine = 1024 * read_number("/proc", "meminfo", "MemAvailable:", INFINITY);
  return fmin(machine, groups_room()) + 1024 * read_number("/proc", "meminfo", "SwapFree:", 0);
}

// Rows are read in scattered order, which small pages make slow. It is only advice, so a refusal does not matter.
// The start is left out, since some blocks are sized for the worst case and little more than that is ever touched.
void eb_ask_for_huge_pages(char *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  const size_t skip = SMALL_START + -((uintptr_t)memory + SMALL_START) % HUGE_PAGE;
  if (bytes >= skip + HUGE_PAGE) madvise(memory + skip, (bytes - skip) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
  (void)memory;
  (void)bytes;
#endif
}
