// Runs tasks on OpenMP's threads, and decides when that is worth it.
#include "cpu/cpu.h"

#ifdef _OPENMP
#include <omp.h>
#endif

// In simple steps, each about a nanosecond or less.
enum { MIN_WORK = 1 << 15, MIN_WORK_WHEN_CROWDED = 1 << 23 };

// A parallel region ends only when each of its threads has had a core, which on a busy machine takes milliseconds.
// After such a wait, short regions stay on one thread for a while, and for longer each time that it happens again.
static struct { double until, patience; } crowded;

bool eb_cpu_worth_threads(int64_t work) {
  return work >= MIN_WORK_WHEN_CROWDED || (work >= MIN_WORK && eb_seconds() >= crowded.until);
}

int eb_cpu_threads(const eb_device *device, int64_t work) {
  return eb_cpu_worth_threads(work) ? eb_threads(device, INT64_MAX) : 1;
}

#ifdef _OPENMP

enum { MAX_QUEUES = 64 };
static const double LONG_WAIT = 1e-3; // seconds; a thread that is this late has lost its core

static void note_wait(double worked, double waited, double now) {
  if (waited < LONG_WAIT || waited < 4 * worked) return;
  const bool again = now - waited < crowded.until + 10 * waited;
  crowded.patience = again ? EB_MIN(2 * crowded.patience, 32.0) : 0.5;
  crowded.until = now + EB_MIN(crowded.patience * waited, 0.2);
}

typedef struct {
  _Alignas(64) int64_t next;
  int64_t end;
} task_queue;

// A thread starts on its own range of the tasks, whose data it probably has in its cache, and then steals from others.
static void run_in_parallel(int threads, int64_t first, int64_t count, eb_task *run, void *context) {
  task_queue queues[MAX_QUEUES];
  const int used = EB_MIN(threads, MAX_QUEUES);
  for (int i = 0; i < used; i++)
    queues[i] = (task_queue){eb_part_start(count, used, i), eb_part_start(count, used, i + 1)};
  const double start = eb_seconds();
  double worked = 0;
#pragma omp parallel num_threads(threads)
  {
    const int thread = omp_get_thread_num();
    const double began = thread ? 0 : eb_seconds();
    for (int i = 0; i < used; i++) {
      task_queue *queue = &queues[(thread + i) % used];
      while (__atomic_load_n(&queue->next, __ATOMIC_RELAXED) < queue->end) {
        const int64_t task = eb_atomic_add(&queue->next, 1);
        if (task < queue->end) run(context, first + task, thread);
      }
    }
    if (thread == 0) worked = eb_seconds() - began;
  }
  const double now = eb_seconds();
  note_wait(worked, now - start - worked, now);
}

#endif

static void run_range(int threads, int64_t first, int64_t count, eb_task *run, void *context) {
#ifdef _OPENMP
  if (threads > 1 && count > 1) {
    run_in_parallel(threads, first, count, run, context);
    return;
  }
#endif
  for (int64_t task = first; task < first + count; task++) run(context, task, 0);
}

void eb_cpu_run(int threads, int64_t count, eb_task *run, void *context) { run_range(threads, 0, count, run, context); }

void eb_cpu_run_waves(const eb_device *device, int threads, int64_t count, int64_t wave, eb_task *run, void *context) {
  for (int64_t first = 0; first < count; first += wave) {
    run_range(threads, first, EB_MIN(wave, count - first), run, context);
    eb_poll(device);
  }
}
