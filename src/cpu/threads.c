// Runs tasks on OpenMP's threads, and decides when that is worth it.
//
// A parallel region ends only when each of its threads has had a core, which on a busy machine takes milliseconds. So
// a batch of rounds is one region, in which a crew of threads looks for tasks, and a job ends when its tasks are done.
#define _POSIX_C_SOURCE 200809L // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): asks for POSIX
#include "cpu/cpu.h"

#ifdef _OPENMP
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#endif

// In simple steps, each about a nanosecond or less.
enum { LEAST_WORK = 1 << 15, LEAST_WORK_IN_CREW = 1 << 14, LEAST_WORK_WHEN_CROWDED = 1 << 23 };
enum { MOST_QUEUES = 64 };

// The end of its tasks is in the high half, and the next one in the low, so that one addition takes a task.
typedef struct {
  _Alignas(64) uint64_t tasks;
} task_queue;

typedef struct {
  _Alignas(64) int64_t tasks;
} task_count;

// Whoever has taken a task may read `run` and `context`, since the job cannot end before it.
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): idle threads keep reading the first line
  int threads;
  bool dismissed;
  task_queue queues[MOST_QUEUES];
  task_count done[MOST_QUEUES]; // by the threads of each queue, in all jobs so far
  int64_t posted;
  eb_task *run;
  void *context;
} crew;

static _Thread_local crew *own_crew;

// Where other programs hold the cores, short regions stay on one thread for a while, and for longer each time that
// one waits again.
static struct { double until, patience; } crowded;

bool eb_cpu_worth_threads(int64_t work) {
  if (own_crew) return work >= LEAST_WORK_IN_CREW;
  return work >= LEAST_WORK_WHEN_CROWDED || (work >= LEAST_WORK && eb_seconds() >= crowded.until);
}

int eb_cpu_team(const eb_device *device, int64_t work) {
  return eb_cpu_worth_threads(work) ? eb_threads(device, INT64_MAX) : 1;
}

#ifdef _OPENMP

// In seconds.
static const double SPIN = 2e-5;      // before an idle helper offers its core to other threads
static const double LONG_WAIT = 1e-3; // before any thread sleeps; and to lose a core for so long is no accident
static const double LONGEST_UNPOLLED = 0.2;

static void note_wait(double worked, double waited, double now) {
  if (waited < LONG_WAIT || waited < 4 * worked) return;
  const bool again = now - waited < crowded.until + 10 * waited;
  crowded.patience = again ? EB_MIN(2 * crowded.patience, 32.0) : 0.5;
  crowded.until = now + EB_MIN(crowded.patience * waited, 0.2);
}

static void nap(double seconds) {
#ifdef _WIN32
  (void)seconds; // its sleeps last up to 16 ms
  sched_yield();
#else
  nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
#endif
}

static int queue_count(const crew *c) { return EB_MIN(c->threads, MOST_QUEUES); }
static bool has_task(uint64_t tasks) { return (uint32_t)tasks < tasks >> 32; }
static bool has_tasks(const task_queue *queue) { return has_task(__atomic_load_n(&queue->tasks, __ATOMIC_RELAXED)); }

static void post(crew *c, int64_t count, eb_task *run, void *context) {
  c->run = run;
  c->context = context;
  c->posted += count;
  const int64_t queues = EB_MIN(queue_count(c), count);
  for (int64_t i = 0; i < queues; i++) {
    const uint64_t first = (uint64_t)eb_part_start(count, queues, i),
                   end = (uint64_t)eb_part_start(count, queues, i + 1);
    __atomic_store_n(&c->queues[i].tasks, end << 32 | first, __ATOMIC_RELEASE);
  }
}

// A thread starts on its own stretch of the tasks, whose data it probably has in its cache, and then helps the others.
static void help(crew *c, int thread) {
  const int queues = queue_count(c);
  for (int i = 0; i < queues; i++) {
    task_queue *queue = &c->queues[(thread + i) % queues];
    int64_t done = 0;
    while (has_tasks(queue)) {
      const uint64_t tasks = __atomic_fetch_add(&queue->tasks, 1, __ATOMIC_ACQUIRE);
      if (!has_task(tasks)) break;
      c->run(c->context, (uint32_t)tasks, thread);
      done++;
    }
    if (done) __atomic_fetch_add(&c->done[thread % queues].tasks, done, __ATOMIC_RELEASE);
  }
}

// A helper whose core another program wants would hold up more tasks than it does, so it rests for a while.
static void stand_by(crew *c, int thread) {
  const task_queue *own = &c->queues[thread % queue_count(c)];
  double idle_since = eb_seconds(), rests_until = 0;
  while (!__atomic_load_n(&c->dismissed, __ATOMIC_RELAXED)) {
    const double now = eb_seconds();
    if (now < rests_until) {
      nap(LONG_WAIT);
    } else if (has_tasks(own)) {
      help(c, thread);
      idle_since = eb_seconds();
    } else if (now - idle_since > LONG_WAIT) {
      nap(LONG_WAIT / 10);
    } else if (now - idle_since > SPIN) {
      sched_yield();
      const double lost = eb_seconds() - now;
      if (lost > LONG_WAIT) rests_until = now + 16 * lost;
    }
  }
}

static bool all_done(const crew *c) {
  int64_t done = 0;
  for (int i = 0; i < queue_count(c); i++) done += __atomic_load_n(&c->done[i].tasks, __ATOMIC_ACQUIRE);
  return done == c->posted;
}

static void lead_job(crew *c, int64_t count, eb_task *run, void *context) {
  own_crew = NULL; // tasks post no jobs
  post(c, count, run, context);
  help(c, 0);
  for (const double since = eb_seconds(); !all_done(c);) {
    if (eb_seconds() - since > LONG_WAIT) nap(LONG_WAIT / 20);
  }
  own_crew = c;
}

// Without `lead`, it lasts for the job that has been posted.
static void open_region(crew *c, void (*lead)(void *), void *context) {
  const double start = eb_seconds();
  double worked = 0;
#pragma omp parallel num_threads(c->threads)
  {
    const int thread = omp_get_thread_num();
    const double began = thread ? 0 : eb_seconds();
    if (!lead) {
      help(c, thread);
    } else if (thread) {
      stand_by(c, thread);
    } else {
      own_crew = c;
      lead(context);
      own_crew = NULL;
      __atomic_store_n(&c->dismissed, true, __ATOMIC_RELAXED);
    }
    if (thread == 0) worked = eb_seconds() - began;
  }
  const double now = eb_seconds();
  note_wait(worked, now - start - worked, now);
}

static bool may_spin(void) {
  const char *policy = getenv("OMP_WAIT_POLICY");
  return !policy || strcasecmp(policy, "passive") != 0;
}

#endif

void eb_cpu_with_crew(eb_device *device, double seconds, void (*work)(void *), void *context) {
#ifdef _OPENMP
  const bool suits = !device->team && seconds < LONGEST_UNPOLLED && may_spin();
  crew c = {.threads = suits ? eb_cpu_team(device, (int64_t)(1e9 * seconds)) : 1};
  if (c.threads > 1) {
    void (*const poll)(void) = device->poll;
    device->poll = NULL;
    open_region(&c, work, context);
    device->poll = poll;
    return;
  }
#endif
  (void)device, (void)seconds;
  work(context);
}

void eb_cpu_run(int threads, int64_t count, eb_task *run, void *context) {
#ifdef _OPENMP
  if (threads > 1 && count > 1) {
    if (own_crew && own_crew->threads == threads) {
      lead_job(own_crew, count, run, context);
    } else {
      crew c = {.threads = threads};
      post(&c, count, run, context);
      open_region(&c, NULL, NULL);
    }
    return;
  }
#endif
  (void)threads;
  for (int64_t task = 0; task < count; task++) run(context, task, 0);
}

typedef struct {
  eb_task *run;
  void *context;
  int64_t first;
} later_tasks;

static void run_later(void *context, int64_t task, int thread) {
  const later_tasks *tasks = context;
  tasks->run(tasks->context, tasks->first + task, thread);
}

void eb_cpu_run_waves(const eb_device *device, int threads, int64_t count, int64_t wave, eb_task *run, void *context) {
  for (later_tasks tasks = {run, context, 0}; tasks.first < count; tasks.first += wave) {
    eb_cpu_run(threads, EB_MIN(wave, count - tasks.first), run_later, &tasks);
    eb_poll(device);
  }
}
