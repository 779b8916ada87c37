// What the CPU back end's files share. Include it first, since runtime/simd.h sets compiler options.
#pragma once

#include "runtime/simd.h"

// Whether about `work` simple steps are worth a parallel region.
bool eb_cpu_worth_threads(int64_t work);
// One thread, or all that the device may use: OpenMP restarts its threads whenever their number changes.
int eb_cpu_threads(const eb_device *device, int64_t work);

// Runs tasks 0 .. count - 1 in any order. With one thread, OpenMP is not entered at all.
typedef void eb_task(void *context, int64_t task, int thread);
void eb_cpu_run(int threads, int64_t count, eb_task *run, void *context);
// The same, for work that may be long: `wave` tasks at a time, with a look for an interrupt after each wave.
void eb_cpu_run_waves(const eb_device *device, int threads, int64_t count, int64_t wave, eb_task *run, void *context);

// The start of part `part` when `count` things are cut into `parts`.
static inline int64_t eb_part_start(int64_t count, int64_t parts, int64_t part) {
  return count / parts * part + EB_MIN(part, count % parts);
}

// Has `finalize` called before `memory`, from eb_alloc(), is freed. It frees what that memory points to.
typedef void eb_finalizer(void *memory, size_t bytes);
void eb_cpu_on_release(void *memory, eb_finalizer *finalize);
void eb_cpu_fail_memory(eb_status *status, size_t bytes);

void eb_cpu_map(eb_device *device, int op, const void *args, int64_t segments, int64_t items, eb_accum *accs);
void eb_cpu_sort(eb_device *device, uint64_t *keys, uint32_t *values, int64_t segments, int64_t items, int bits);
void *eb_cpu_open_grower(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins);
void eb_cpu_grow(eb_device *device, void *opened, const eb_grow_round *round);
void eb_cpu_walk(eb_device *device, const eb_walk_job *job);
void eb_cpu_explain(eb_device *device, const eb_shap_job *job);
