// The core's count of its memory, and the faults that tests inject.
#pragma once

#include <stdint.h>

extern struct eb_memory_stats {
  int64_t blocks;                       // of every kind that are live
  int64_t bytes, gpu_bytes, peak_bytes; // that devices own
  int64_t peak_gpu_bytes;
  int64_t allocations; // that were asked for

  int64_t failing; // 0, or the allocation that is to fail
  int64_t limit;   // 0, or a cap on `bytes` that stands in for the size of the memory
} eb_memory_stats;
