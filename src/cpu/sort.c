// A stable radix sort, from the most significant digit. Each pass takes its digit from the range that its keys really
// span and makes about a bucket for each key, so doubles need two or three passes and not eight.
#include "cpu/cpu.h"

enum {
  FEW = 24,               // keys that are left to insertion
  COUNTED_SEGMENT = 1024, // the least in which distinct keys are counted first
  FIRST_BITS = 16,
  LATER_BITS = 12,
  LATER_COUNTS = (64 / LATER_BITS + 1) << LATER_BITS, // of all later passes under way, whose digits share 64 bits
  SHARING_KEYS = 1 << 14, // take as long to sort as the threads take to meet over a shared segment
  HUGE_SEGMENT = 1 << 22, // is sorted in steps even by one thread, so that it can be interrupted
  SHARED_BITS = 14,       // of a pass that threads share, and whose counts travel between them
  PLACED_AT_ONCE = 256,
  TASKS_PER_PART = 8,
  TABLE_BITS = 11 // for counting distinct keys, which may fill a quarter of it
};

typedef struct {
  uint64_t *keys;
  uint32_t *values; // can be NULL
} pairs;

typedef struct {
  uint64_t low, high;
} key_range;

// A key's bucket is (key - low) >> shift.
typedef struct {
  uint64_t low;
  int shift;
  uint32_t buckets;
} digit;

typedef struct {
  pairs data, spare;
  int64_t items, parts, counts_per_thread;
  eb_isa isa;
  uint32_t *counts;  // [thread][counts_per_thread]
  key_range *ranges; // [part]; the rest is for a long segment only
  int32_t *starts;   // [bucket], and then the end
  digit top;
} sort_job;

static pairs pairs_from(pairs all, int64_t first) {
  return (pairs){all.keys + first, all.values ? all.values + first : NULL};
}

static void copy_pairs(pairs to, pairs from, int64_t count) {
  memcpy(to.keys, from.keys, (size_t)count * sizeof *to.keys);
  if (to.values && from.values) memcpy(to.values, from.values, (size_t)count * sizeof *to.values);
}

EB_INLINE void find_range(const uint64_t *keys, int64_t count, key_range *range) {
  uint64_t low = UINT64_MAX, high = 0;
  for (int64_t i = 0; i < count; i++) {
    low = EB_MIN(low, keys[i]);
    high = EB_MAX(high, keys[i]);
  }
  *range = (key_range){low, high};
}
EB_FOR_EACH_ISA(find_range, (const uint64_t *keys, int64_t count, key_range *range), (keys, count, range))

static int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

static int bits_for(int64_t count, int most) { return EB_MIN(bit_length((uint64_t)count) + 1, most); }

static digit digit_for(key_range range, int bits) {
  const int shift = EB_MAX(bit_length(range.high - range.low) - bits, 0);
  return (digit){range.low, shift, (uint32_t)((range.high - range.low) >> shift) + 1};
}

static void count_digits(const uint64_t *keys, int64_t count, digit by, uint32_t *counts) {
  memset(counts, 0, by.buckets * sizeof *counts);
  for (int64_t i = 0; i < count; i++) counts[(keys[i] - by.low) >> by.shift]++;
}

// `offsets` holds where each bucket starts, and afterwards where it ends.
static void scatter(pairs to, pairs from, int64_t count, digit by, uint32_t *offsets) {
  for (int64_t i = 0; i < count; i++) {
    const uint64_t key = from.keys[i];
    const uint32_t offset = offsets[(key - by.low) >> by.shift]++;
    to.keys[offset] = key;
    if (from.values) to.values[offset] = from.values[i];
  }
}

// Swaps with the neighbour without a branch, since nearly sorted keys seldom go further.
static void insert_keys(uint64_t *keys, int64_t count) {
  uint64_t largest = keys[0], second = 0;
  for (int64_t i = 1; i < count; i++) {
    const uint64_t key = keys[i], smaller = EB_MIN(key, largest);
    largest = EB_MAX(key, largest);
    int64_t at = i - 1;
    if (key < second) {
      for (; at > 0 && key < keys[at - 1]; at--) keys[at] = keys[at - 1];
    }
    keys[at] = smaller;
    second = EB_MAX(second, smaller);
  }
  keys[count - 1] = largest;
}

static void insert_pairs(pairs data, int64_t count) {
  if (!data.values) {
    insert_keys(data.keys, count);
    return;
  }
  for (int64_t i = 1; i < count; i++) {
    const uint64_t key = data.keys[i];
    const uint32_t value = data.values[i];
    int64_t at = i;
    for (; at > 0 && key < data.keys[at - 1]; at--) {
      data.keys[at] = data.keys[at - 1];
      data.values[at] = data.values[at - 1];
    }
    data.keys[at] = key;
    data.values[at] = value;
  }
}

// Sorts the keys into buckets of at most FEW keys, or of equal ones. Insertion sort finishes those.
static void sort_roughly(eb_isa isa, pairs data, pairs spare, int64_t count, int max_bits, uint32_t *counts) {
  if (count <= FEW) return;
  key_range range;
  find_range_for[isa](data.keys, count, &range);
  if (range.low == range.high) return;
  const digit by = digit_for(range, bits_for(count, max_bits));
  count_digits(data.keys, count, by, counts);
  uint32_t start = 0, fullest = 0;
  for (uint32_t bucket = 0; bucket < by.buckets; bucket++) {
    const uint32_t size = counts[bucket];
    counts[bucket] = start;
    start += size;
    fullest = EB_MAX(fullest, size);
  }
  scatter(spare, data, count, by, counts);
  copy_pairs(data, spare, count);
  if (fullest <= FEW || !by.shift) return;
  start = 0;
  for (uint32_t bucket = 0; bucket < by.buckets; start = counts[bucket++]) {
    const uint32_t size = counts[bucket] - start;
    if (size > FEW) sort_roughly(isa, pairs_from(data, start), spare, size, LATER_BITS, counts + by.buckets);
  }
}

static uint32_t *counts_of(const sort_job *job, int64_t thread) {
  return job->counts + thread * job->counts_per_thread;
}

static void sort_pairs(const sort_job *job, pairs data, pairs spare, int64_t count, int thread);

// Flags, counts and codes have few distinct values, and passes over equal keys stall on their one counter. Returns
// false, with nothing changed, once there are too many.
static bool sort_by_counting(const sort_job *job, uint64_t *keys, pairs spare, int64_t count, int thread) {
  enum { SLOTS = 1 << TABLE_BITS };
  const int bits = bits_for(count / 32, TABLE_BITS);
  const uint32_t slots = 1U << bits;
  uint64_t table[SLOTS], distinct[SLOTS / 4];
  uint32_t times[SLOTS], offsets[SLOTS / 4], found = 0, spare_offsets[SLOTS / 4];
  memset(times, 0, slots * sizeof *times);
  for (int64_t i = 0; i < count; i++) {
    uint32_t slot = (uint32_t)((keys[i] ^ keys[i] >> 32) * 0x9e3779b97f4a7c15U >> (64 - bits));
    while (times[slot] && table[slot] != keys[i]) slot = (slot + 1) & (slots - 1);
    if (times[slot]++) continue;
    if (found == slots / 4) return false;
    distinct[found] = table[slot] = keys[i];
    offsets[found++] = slot;
  }
  sort_pairs(job, (pairs){distinct, offsets}, (pairs){spare.keys, spare_offsets}, found, thread);
  for (uint32_t k = 0; k < found; keys += times[offsets[k++]]) {
    for (uint32_t i = 0; i < times[offsets[k]]; i++) keys[i] = distinct[k];
  }
  return true;
}

static void sort_pairs(const sort_job *job, pairs data, pairs spare, int64_t count, int thread) {
  if (count < 2 ||
      (!data.values && count >= COUNTED_SEGMENT && sort_by_counting(job, data.keys, spare, count, thread))) {
    return;
  }
  sort_roughly(job->isa, data, spare, count, FIRST_BITS, counts_of(job, thread));
  insert_pairs(data, count);
}

static void sort_segment(void *context, int64_t segment, int thread) {
  const sort_job *job = context;
  sort_pairs(job, pairs_from(job->data, segment * job->items), pairs_from(job->spare, thread * job->items), job->items,
             thread);
}

static pairs part_of(const sort_job *job, int64_t part, int64_t *count) {
  const int64_t first = eb_part_start(job->items, job->parts, part);
  *count = eb_part_start(job->items, job->parts, part + 1) - first;
  return pairs_from(job->data, first);
}

static void range_part(void *context, int64_t part, int thread) {
  (void)thread;
  const sort_job *job = context;
  int64_t count;
  const pairs data = part_of(job, part, &count);
  find_range_for[job->isa](data.keys, count, &job->ranges[part]);
}

static void count_part(void *context, int64_t part, int thread) {
  (void)thread;
  const sort_job *job = context;
  int64_t count;
  const pairs data = part_of(job, part, &count);
  count_digits(data.keys, count, job->top, counts_of(job, part));
}

// Turns each part's counts into its positions within the buckets, and leaves each bucket's size in the next one's
// start.
static void place_buckets(void *context, int64_t task, int thread) {
  (void)thread;
  const sort_job *job = context;
  const int64_t first = task * PLACED_AT_ONCE, buckets = EB_MIN(PLACED_AT_ONCE, job->top.buckets - first);
  uint32_t sizes[PLACED_AT_ONCE] = {0};
  for (int64_t part = 0; part < job->parts; part++) {
    uint32_t *counts = counts_of(job, part) + first;
    for (int64_t bucket = 0; bucket < buckets; bucket++) {
      sizes[bucket] += counts[bucket];
      counts[bucket] = sizes[bucket] - counts[bucket];
    }
  }
  memcpy(job->starts + first + 1, sizes, (size_t)buckets * sizeof *sizes);
}

static void scatter_part(void *context, int64_t part, int thread) {
  (void)thread;
  const sort_job *job = context;
  int64_t count;
  const pairs data = part_of(job, part, &count);
  uint32_t *offsets = counts_of(job, part);
  for (uint32_t bucket = 0, buckets = job->top.buckets; bucket < buckets; bucket++) {
    offsets[bucket] += (uint32_t)job->starts[bucket];
  }
  scatter(job->spare, data, count, job->top, offsets);
}

// A task takes the buckets that start in its stretch of the segment.
static void sort_buckets(void *context, int64_t task, int thread) {
  const sort_job *job = context;
  const int32_t buckets = (int32_t)job->top.buckets;
  const int64_t tasks = TASKS_PER_PART * job->parts, end = eb_part_start(job->items, tasks, task + 1);
  int32_t bucket = eb_find_row(job->starts, buckets, (int32_t)eb_part_start(job->items, tasks, task));
  for (; bucket < buckets && job->starts[bucket] < end; bucket++) {
    const int64_t first = job->starts[bucket], count = job->starts[bucket + 1] - first;
    if (!count) continue;
    copy_pairs(pairs_from(job->data, first), pairs_from(job->spare, first), count);
    sort_pairs(job, pairs_from(job->data, first), pairs_from(job->spare, first), count, thread);
  }
}

// The threads share the first pass, and then its buckets.
static void sort_long_segment(const eb_device *device, sort_job *job, int threads) {
  eb_cpu_run(threads, job->parts, range_part, job);
  key_range range = job->ranges[0];
  for (int64_t part = 1; part < job->parts; part++) {
    range = (key_range){EB_MIN(range.low, job->ranges[part].low), EB_MAX(range.high, job->ranges[part].high)};
  }
  if (range.low == range.high) return;
  job->top = digit_for(range, SHARED_BITS);
  eb_cpu_run(threads, job->parts, count_part, job);
  eb_cpu_run(threads, eb_divide_up(job->top.buckets, PLACED_AT_ONCE), place_buckets, job);
  job->starts[0] = 0;
  for (uint32_t bucket = 0; bucket < job->top.buckets; bucket++) job->starts[bucket + 1] += job->starts[bucket];
  eb_cpu_run_waves(device, threads, job->parts, job->parts, scatter_part, job);
  const int64_t tasks = TASKS_PER_PART * job->parts;
  eb_cpu_run_waves(device, threads, tasks, job->items / threads < HUGE_SEGMENT ? tasks : threads, sort_buckets, job);
}

void eb_cpu_sort(eb_device *device, uint64_t *keys, uint32_t *values, int64_t segments, int64_t items, int bits) {
  (void)bits;
  if (segments < 1 || items < 2) return;
  const int threads = eb_cpu_threads(device, segments * items * 8);
  const int64_t apart = eb_divide_up(segments, threads) * items, together = segments * (items / threads + SHARING_KEYS);
  const bool shared = items >= HUGE_SEGMENT || together < apart;
  sort_job job = {.data = {keys, values}, .items = items, .parts = threads, .isa = eb_cpu_isa()};
  job.counts_per_thread = (1 << bits_for(items, FIRST_BITS)) + LATER_COUNTS;
  const int64_t spare = shared ? items : threads * items, starts = shared ? (1 << SHARED_BITS) + 1 : 0;
  const int64_t counts = starts + threads * job.counts_per_thread;
  job.ranges = eb_scratch(device, threads * sizeof *job.ranges + (size_t)spare * sizeof *keys +
                                      (size_t)(counts + (values ? spare : 0)) * sizeof *values);
  if (!eb_ok(device)) return;
  job.spare.keys = (uint64_t *)(job.ranges + threads);
  job.starts = (int32_t *)(job.spare.keys + spare);
  job.counts = (uint32_t *)job.starts + starts;
  job.spare.values = values ? (uint32_t *)job.starts + counts : NULL;
  if (!shared) {
    eb_cpu_run(threads, segments, sort_segment, &job);
    return;
  }
  for (int64_t segment = 0; segment < segments; segment++) {
    job.data = pairs_from((pairs){keys, values}, segment * items);
    sort_long_segment(device, &job, threads);
  }
}
