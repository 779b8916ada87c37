// Makes a loop of each operation in math/ops.h, and shares a map's items among the threads.
#include "cpu/cpu.h"

#include "math/ops.h"

enum { PARTS_PER_THREAD = 8, MAX_HELD = 64 };
static const double PART_NANOSECONDS = 4e3; // the least that is worth another core's cache misses
static const double WAVE_NANOSECONDS = 5e7; // of one thread, between looks for an interrupt

typedef void item_loop(const void *args, int64_t segment, int64_t first, int64_t end, eb_accum *acc);

// Nothing else can point to the local copies, so the compiler keeps them in registers.
#define DEFINE_LOOP(name)                                                                                         \
  EB_INLINE void name##_loop(const void *args, int64_t segment, int64_t first, int64_t end, eb_accum *acc) {      \
    const eb_##name##_args local = *(const eb_##name##_args *)args;                                               \
    eb_accum totals = {{0}, {0}};                                                                                 \
    EB_INDEPENDENT for (int64_t item = first; item < end; item++) eb_##name##_op(&local, segment, item, &totals); \
    *acc = totals;                                                                                                \
  }                                                                                                               \
  EB_FOR_EACH_ISA(name##_loop, (const void *args, int64_t segment, int64_t first, int64_t end, eb_accum *acc),    \
                  (args, segment, first, end, acc))
EB_OPS(DEFINE_LOOP)

#define LIST_LOOP(name) name##_loop_for,
static item_loop *const *const loops[EB_OP_COUNT] = {EB_OPS(LIST_LOOP)};

// Threads that all added to one accumulator would queue for its cache line, so each holds its totals until its segment
// changes.
typedef struct {
  _Alignas(64) int64_t segment;
  eb_accum acc;
} held_accum;

typedef struct {
  item_loop *loop;
  const void *args;
  int64_t segments, items, parts;
  eb_accum *accs;
  held_accum *held;   // [thread], for the first MAX_HELD
  double nanoseconds; // an item, as the first part measured it
} map_job;

static void merge_accum(eb_accum *to, const eb_accum *from) {
  for (int i = 0; i < EB_ACCUM_SUMS; i++) {
    if (from->sum[i]) eb_atomic_add(&to->sum[i], from->sum[i]);
  }
  for (int i = 0; i < EB_ACCUM_PEAKS; i++) {
    uint32_t seen = __atomic_load_n(&to->peak[i], __ATOMIC_RELAXED);
    while (seen < from->peak[i] &&
           !__atomic_compare_exchange_n(&to->peak[i], &seen, from->peak[i], true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
  }
}

static void hold_accum(const map_job *job, int thread, int64_t segment, const eb_accum *acc) {
  held_accum *held = thread < MAX_HELD ? &job->held[thread] : NULL;
  if (held && held->segment != segment) {
    merge_accum(&job->accs[held->segment], &held->acc);
    *held = (held_accum){.segment = segment};
  }
  merge_accum(held ? &held->acc : &job->accs[segment], acc);
}

// A part is a stretch of the segments laid end to end.
static void map_part(void *context, int64_t part, int thread) {
  map_job *job = context;
  const double start = part ? 0 : eb_seconds();
  const int64_t total = job->segments * job->items, end = eb_part_start(total, job->parts, part + 1);
  int64_t at = eb_part_start(total, job->parts, part);
  for (int64_t segment = at / job->items; at < end; segment++) {
    const int64_t segment_start = segment * job->items, stop = EB_MIN(end, segment_start + job->items);
    eb_accum acc;
    job->loop(job->args, segment, at - segment_start, stop - segment_start, &acc);
    if (job->accs) hold_accum(job, thread, segment, &acc);
    at = stop;
  }
  if (!part) job->nanoseconds = (eb_seconds() - start) * 1e9 / (double)end;
}

void eb_cpu_map(eb_device *device, int op, const void *args, int64_t segments, int64_t items, eb_accum *accs) {
  // An item may be one addition or a whole ranking group, so the time of an operation's last run decides on threads.
  static _Thread_local double nanoseconds[EB_OP_COUNT]; // fits may work side by side
  const int64_t total = segments * items;
  if (total <= 0) return;
  const double work = (double)total * EB_MAX(nanoseconds[op] > 0 ? nanoseconds[op] : 100, 1.0);
  const int threads = eb_cpu_threads(device, (int64_t)EB_MIN(work, 1e18));
  const int64_t wave = threads > 1 ? (int64_t)fmin(threads * PARTS_PER_THREAD, 1 + work / PART_NANOSECONDS) : 1;
  const int64_t waves = 1 + (int64_t)EB_MIN(work / threads / WAVE_NANOSECONDS, 1e6),
                parts = EB_MIN(total, waves * wave);
  held_accum held[MAX_HELD];
  const int holders = accs ? EB_MIN(threads, MAX_HELD) : 0;
  memset(held, 0, (size_t)holders * sizeof *held);
  map_job job = {.loop = loops[op][eb_cpu_isa()],
                 .args = args,
                 .segments = segments,
                 .items = items,
                 .parts = parts,
                 .accs = accs,
                 .held = held};
  if (work < WAVE_NANOSECONDS / 8) {
    eb_cpu_run(threads, parts, map_part, &job);
  } else {
    eb_cpu_run_waves(device, threads, parts, wave, map_part, &job);
  }
  for (int i = 0; i < holders; i++) merge_accum(&accs[held[i].segment], &held[i].acc);
  nanoseconds[op] = job.nanoseconds;
}
