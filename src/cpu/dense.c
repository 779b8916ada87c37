// Sums and searches the dense columns of a step's nodes, in one parallel region.
//
// Large nodes keep their histogram, in a slot of a bounded pool, so that their larger child is had by subtraction.
// Other nodes are summed into a thread's own memory, searched there, and forgotten. Among ranks, every sum goes through
// the exchange, and a second region searches it.
#include "cpu/exchange.h"
#include "cpu/panel.h"

enum {
  KEEP_ROWS = 2048,     // below this, summing both children costs less than storing a histogram and subtracting
  MAX_KEEP_ROWS = 8192, // up to this, leaves under the average size cost more memory than they save time
  SHARE_ROWS = 2048,    // the least that is worth merging into a histogram that threads share
  TASKS_PER_THREAD = 4,
  SLICE_BINS = 32
};
#define POOL_BYTES ((int64_t)256 << 20)
_Static_assert((int)KEEP_ROWS >= (int)EB_SUM64_ROWS, "Only drained sums can be kept.");

// A node whose histogram is built from its rows. A task sums one share of those rows over one band of panels.
typedef struct {
  int32_t node;
  int32_t sibling; // to subtract it from, in the parent's slot; or -1
  int32_t shares;
  int32_t first_shared_band; // of its bands, if it has several shares
  int64_t first_word;        // in the exchange
} sum_job;

enum { MAX_SHARES = 256 };
enum { SLICE_EMPTY, SLICE_BUSY, SLICE_FILLED };

// How the threads that sum one band of one node divide its shares and merge their sums. All zero at first.
typedef struct {
  _Alignas(64) bool taken[MAX_SHARES];
  int32_t merged; // shares
  uint8_t slices[2][EB_BINS / SLICE_BINS];
} shared_band;

typedef struct {
  eb_sums64 sums64[EB_BINS];
  eb_panel_bin bins[EB_BINS];
} panel_memory;

struct eb_dense {
  const eb_tree *tree;
  eb_panel *panels;
  int32_t panel_count, panel_capacity;
  panel_memory *memory; // [panel of a band][thread]

  eb_panel_bin *pool;
  int64_t pool_bins, slot_bins;
  int32_t min_kept_rows, keep_rows, free_count;
  int32_t *free_slots;
  int32_t *slots; // [node], or -1

  sum_job jobs[2 * EB_BATCH];
  int32_t last_shares[2 * EB_BATCH]; // [job]: the index of its last share, among those of all jobs
  int job_count;
  int band;         // panels in a task: two share the cache lines of a tile, one gives more tasks
  eb_split *splits; // [job][panel][the node, its sibling]
  shared_band *shared_bands;
  eb_exchange exchange;
};

eb_dense *eb_dense_open(eb_device *device, const eb_tree *tree) {
  const eb_grow_job *job = tree->job;
  eb_dense *d = eb_alloc(device, 1, sizeof *d);
  if (!eb_ok(device)) return NULL;
  d->tree = tree;
  d->panel_capacity = eb_arrange_panels(tree, true, NULL);
  d->panels = eb_alloc(device, d->panel_capacity, sizeof *d->panels);
  d->memory = eb_alloc(device, (int64_t)EB_MIN(d->panel_capacity, 2) * tree->threads, sizeof *d->memory);
  d->slots = eb_alloc(device, tree->node_capacity, sizeof *d->slots);
  d->free_slots = eb_alloc(device, tree->node_capacity, sizeof *d->free_slots);
  d->splits = eb_alloc(device, (int64_t)d->panel_capacity * 4 * tree->batch, sizeof *d->splits);
  // A band is shared only if it holds more than an average task's work, which bounds how many are.
  d->shared_bands = eb_alloc(device, (int64_t)tree->threads * TASKS_PER_THREAD, sizeof *d->shared_bands);
  // Among ranks, a subtraction also saves an exchange.
  const int64_t average = job->all_rows / job->params.max_leaves;
  d->min_kept_rows = device->comm ? 1 : (int32_t)EB_CLAMP(average, KEEP_ROWS, MAX_KEEP_ROWS);
  // Room for any one histogram, and then for as many as there can be large leaves or as the cap allows.
  const int64_t largest = (int64_t)d->panel_capacity * EB_BINS;
  const int64_t rows = job->all_rows / (device->comm ? device->comm->ranks : 1); // all ranks keep the same nodes
  const int64_t cap = EB_MAX(POOL_BYTES, rows * d->panel_capacity * EB_LANES / 2);
  const int64_t leaves = EB_MIN(job->params.max_leaves, job->all_rows / EB_MIN(d->min_kept_rows, KEEP_ROWS));
  d->pool_bins = EB_MAX(largest, EB_MIN(largest * leaves, cap / (int64_t)sizeof *d->pool));
  d->pool = eb_alloc(device, d->pool_bins, sizeof *d->pool);
  if (eb_ok(device)) d->panel_count = eb_arrange_panels(tree, true, d->panels);
  return d;
}

void eb_dense_begin(eb_dense *d) {
  const eb_tree *tree = d->tree;
  const eb_tree_params *params = &tree->job->params;
  if (params->tree_features < params->features) d->panel_count = eb_arrange_panels(tree, false, d->panels);
  d->slot_bins = d->panel_count ? d->panels[d->panel_count - 1].offset + d->panels[d->panel_count - 1].bins : 0;
  d->free_count = d->slot_bins ? (int32_t)EB_MIN(d->pool_bins / d->slot_bins, params->max_leaves) : 0;
  for (int32_t i = 0; i < d->free_count; i++) d->free_slots[i] = d->free_count - 1 - i;
  // When slots are short, only leaves with at least rows / slots rows keep a histogram, so the slots suffice.
  const bool short_of_slots = d->free_count && d->free_count < params->max_leaves;
  d->keep_rows = EB_MAX(d->min_kept_rows, short_of_slots ? tree->nodes[0].sums.n / d->free_count : 0);
}

void eb_dense_forget(eb_dense *d, int32_t id) {
  if (d->slots[id] >= 0) d->free_slots[d->free_count++] = d->slots[id];
  d->slots[id] = -1;
}

static eb_panel_bin *kept_histogram(const eb_dense *d, int32_t id, const eb_panel *panel) {
  return d->slots[id] < 0 ? NULL : d->pool + d->slots[id] * d->slot_bins + panel->offset;
}

static bool worth_keeping(const eb_dense *d, int32_t id) {
  return d->tree->nodes[id].sums.n >= d->keep_rows && eb_children_need_search(d->tree, id);
}

// Threads merge into different slices at once. A slice is held for a microsecond or two.
static void merge_panel(eb_isa isa, eb_panel_bin *to, const eb_panel_bin *from, int32_t bins, uint8_t *states,
                        int thread) {
  const int32_t slices = (int32_t)eb_divide_up(bins, SLICE_BINS);
  for (uint32_t left = (1U << slices) - 1, slice = (uint32_t)thread % slices; left; slice = (slice + 1) % slices) {
    if (!(left >> slice & 1) || __atomic_load_n(&states[slice], __ATOMIC_RELAXED) == SLICE_BUSY) continue;
    const uint8_t state = __atomic_exchange_n(&states[slice], SLICE_BUSY, __ATOMIC_ACQUIRE);
    if (state == SLICE_BUSY) continue;
    const int32_t first = (int32_t)slice * SLICE_BINS, count = EB_MIN(SLICE_BINS, bins - first);
    if (state == SLICE_FILLED) {
      eb_add_histogram(isa, to + first, from + first, count, 1);
    } else {
      memcpy(to + first, from + first, (size_t)count * sizeof *to);
    }
    __atomic_store_n(&states[slice], SLICE_FILLED, __ATOMIC_RELEASE);
    left ^= 1U << slice;
  }
}

static void search_panel(eb_dense *d, int index, int32_t panel_index, eb_histogram histogram) {
  const sum_job *o = &d->jobs[index];
  const eb_panel *panel = &d->panels[panel_index];
  eb_split *splits = d->splits + 2 * ((int64_t)index * d->panel_count + panel_index);
  splits[0].key = splits[1].key = 0;
  if (eb_needs_search(d->tree, o->node)) splits[0] = eb_search_panel(d->tree, o->node, panel, histogram);
  if (histogram.sums64) eb_clear_sums64(panel, histogram);
  if (o->sibling < 0) return;
  eb_panel_bin *rest = kept_histogram(d, o->sibling, panel);
  eb_add_histogram(d->tree->isa, rest, histogram.bins, panel->bins, -1);
  splits[1] = eb_search_panel(d->tree, o->sibling, panel, (eb_histogram){.bins = rest});
}

// Adds a histogram to the job's cells in the exchange or, with `back`, fills it from them.
static void exchange_panel(const eb_dense *d, const sum_job *o, const eb_panel *panel, eb_panel_bin *bins, bool back) {
  const int64_t words = eb_cell_words(d->tree, o->node);
  int64_t *cell = d->exchange.words + o->first_word + panel->first_cell * words;
  if (back) memset(bins, 0, (size_t)panel->bins * sizeof *bins);
  for (int lane = 0; lane < panel->lanes; lane++) {
    const eb_panel_bin *last = bins + eb_column_bins(&d->tree->job->bins.columns[panel->column[lane]]);
    for (eb_panel_bin *bin = bins; bin <= last; bin++, cell += words) {
      if (back) {
        const eb_sums sums = eb_cell_sums(cell, words);
        bin->g[lane] = (double)sums.g, bin->h[lane] = (double)sums.h, bin->n[lane] = sums.n;
      } else {
        eb_add_to_cell(cell, words, eb_sums_of((int64_t)bin->g[lane], (int64_t)bin->h[lane], bin->n[lane]));
      }
    }
  }
}

static void search_exchanged(void *context, int64_t task, int thread) {
  eb_dense *d = context;
  const int index = (int)(task % d->job_count);
  const int32_t panel = (int32_t)(task / d->job_count);
  eb_panel_bin *kept = kept_histogram(d, d->jobs[index].node, &d->panels[panel]);
  eb_panel_bin *bins = kept ? kept : d->memory[thread].bins;
  exchange_panel(d, &d->jobs[index], &d->panels[panel], bins, true);
  search_panel(d, index, panel, (eb_histogram){.bins = bins});
}

static bool take_share(shared_band *m, int32_t share) {
  return !__atomic_exchange_n(&m->taken[share], 1, __ATOMIC_RELAXED);
}

// Sums share `first`, and then those after it until one is taken, so that a thread merges once. Returns how many.
static int32_t sum_shares(const eb_dense *d, const sum_job *o, shared_band *m, int32_t first,
                          eb_panel_builder *builders, int count) {
  const int32_t rows = eb_own_rows(d->tree, o->node);
  eb_row_reader reader = {.tree = d->tree, .node = o->node, .skip = (int32_t)eb_part_start(rows, o->shares, first)};
  int32_t share = first;
  do {
    reader.wanted = (int32_t)(eb_part_start(rows, o->shares, share + 1) - eb_part_start(rows, o->shares, share));
    eb_sum_panels(&reader, builders, count);
  } while (++share < o->shares && take_share(m, share));
  return share - first;
}

// Tasks run band after band, so that a thread tends to meet the same columns in every step.
static void run_task(void *context, int64_t task, int thread) {
  eb_dense *d = context;
  const eb_tree *tree = d->tree;
  const int32_t all_shares = d->last_shares[d->job_count - 1] + 1, band = (int32_t)(task / all_shares);
  const int index = eb_find_row(d->last_shares, d->job_count, (int32_t)(task % all_shares));
  const sum_job *o = &d->jobs[index];
  const int32_t share = (int32_t)(task % all_shares) - (d->last_shares[index] + 1 - o->shares);
  shared_band *m = o->shares > 1 ? &d->shared_bands[o->first_shared_band + band] : NULL;
  if (m && !take_share(m, share)) return;

  const int32_t first_panel = band * d->band, count = EB_MIN(d->band, d->panel_count - first_panel);
  const eb_panel *panels = d->panels + first_panel;
  eb_panel_builder builders[2];
  for (int i = 0; i < count; i++) {
    eb_panel_bin *kept = m ? NULL : kept_histogram(d, o->node, &panels[i]);
    panel_memory *own = &d->memory[i * tree->threads + thread];
    builders[i] = (eb_panel_builder){&panels[i], {.bins = kept ? kept : own->bins, .sums64 = own->sums64}, false};
  }
  const int32_t shares = sum_shares(d, o, m, share, builders, count);
  const bool exchanged = tree->device->comm;
  const bool drain = exchanged || tree->nodes[o->node].sums.n >= EB_SUM64_ROWS || o->sibling >= 0;
  for (int i = 0; i < count; i++) {
    eb_histogram *sums = &builders[i].sums;
    if (drain) eb_drain_sums64(tree->isa, &builders[i]);
    if (exchanged) {
      exchange_panel(d, o, &panels[i], sums->bins, false);
    } else if (m) {
      eb_panel_bin *kept = kept_histogram(d, o->node, &panels[i]);
      merge_panel(tree->isa, kept, sums->bins, panels[i].bins, m->slices[i], thread);
      sums->bins = kept;
    }
  }
  if (exchanged || (m && __atomic_add_fetch(&m->merged, shares, __ATOMIC_ACQ_REL) < o->shares)) return;
  // A tiny node has fewer values than a column has bins, so its rows are quicker to go through.
  eb_entry few[EB_BINS + EB_AHEAD];
  const int32_t rows = tree->nodes[o->node].sums.n;
  if (!drain && rows * panels->lanes <= panels->bins) {
    eb_read_rows(&(eb_row_reader){.tree = tree, .node = o->node, .wanted = rows}, few);
    for (int i = 0; i < count; i++) builders[i].sums.rows = few, builders[i].sums.row_count = rows;
  }
  for (int i = 0; i < count; i++) search_panel(d, index, first_panel + i, builders[i].sums);
}

static void add_job(eb_dense *d, int32_t id, int32_t sibling) {
  d->jobs[d->job_count++] = (sum_job){.node = id, .sibling = sibling};
}

static void add_family_jobs(eb_dense *d, eb_family family) {
  const bool subtract = family.parent >= 0 && d->slots[family.parent] >= 0;
  d->slots[family.small] = -1;
  if (family.large >= 0) {
    d->slots[family.large] = d->slots[family.parent];
    d->slots[family.parent] = -1;
    if (!subtract) add_job(d, family.large, -1);
  }
  if (subtract || eb_needs_search(d->tree, family.small)) add_job(d, family.small, subtract ? family.large : -1);
}

// Cuts the jobs into tasks, and returns the number of threads to run them.
static int plan_tasks(eb_dense *d) {
  const bool exchanged = d->tree->device->comm; // shares then meet in the exchange, and need no slot
  int64_t rows = 0;
  int32_t all_shares = 0, shared_bands = 0;
  for (int i = 0; i < d->job_count; i++) rows += eb_own_rows(d->tree, d->jobs[i].node);
  const int threads = eb_tree_threads(d->tree, EB_LANES * (rows * d->panel_count + 4 * d->slot_bins * d->job_count));
  const int64_t wanted = threads > 1 ? (int64_t)threads * TASKS_PER_THREAD : 1;
  d->band = (int64_t)d->job_count * d->panel_count >= 2 * wanted || rows >= (int64_t)SHARE_ROWS * wanted ? 2 : 1;
  const int64_t bands = eb_divide_up(d->panel_count, d->band);
  for (sum_job *o = d->jobs; o < d->jobs + d->job_count; o++) {
    const int64_t own = eb_own_rows(d->tree, o->node);
    int64_t shares = EB_MIN(eb_divide_up(own * wanted, EB_MAX(rows, 1) * bands), own / SHARE_ROWS);
    if (d->free_count && ((shares > 1 && !exchanged) || worth_keeping(d, o->node))) {
      d->slots[o->node] = d->free_slots[--d->free_count];
    } else if (!exchanged) {
      shares = 1;
    }
    o->shares = (int32_t)EB_CLAMP(shares, 1, MAX_SHARES);
    o->first_shared_band = shared_bands;
    shared_bands += o->shares > 1 ? (int32_t)bands : 0;
    all_shares += o->shares;
    d->last_shares[o - d->jobs] = all_shares - 1;
  }
  memset(d->shared_bands, 0, (size_t)shared_bands * sizeof *d->shared_bands);
  return threads;
}

static void collect(eb_dense *d, int32_t id, const eb_split *splits) {
  eb_split *best = &d->tree->nodes[id].split;
  for (int64_t panel = 0; panel < d->panel_count; panel++) {
    if (splits[2 * panel].key > best->key) *best = splits[2 * panel];
  }
  if (!worth_keeping(d, id)) eb_dense_forget(d, id);
}

static bool begin_exchange(eb_dense *d) {
  const eb_panel *last = &d->panels[d->panel_count - 1];
  int64_t words = 0;
  for (sum_job *o = d->jobs; o < d->jobs + d->job_count; o++) {
    o->first_word = words;
    words += (last->first_cell + last->cells) * eb_cell_words(d->tree, o->node);
  }
  return eb_exchange_begin(d->tree->device, &d->exchange, words);
}

void eb_dense_search(eb_dense *d, const eb_family *families, int count) {
  d->job_count = 0;
  for (int i = 0; i < count; i++) add_family_jobs(d, families[i]);
  if (!d->panel_count) return;
  const int threads = plan_tasks(d);
  eb_device *device = d->tree->device;
  if (device->comm && !begin_exchange(d)) return;
  eb_cpu_run(threads, (d->last_shares[d->job_count - 1] + 1) * eb_divide_up(d->panel_count, d->band), run_task, d);
  if (device->comm) {
    if (!eb_host_allreduce_sum(device, d->exchange.words, d->exchange.count)) return;
    eb_cpu_run(threads, (int64_t)d->job_count * d->panel_count, search_exchanged, d);
  }
  for (int i = 0; i < d->job_count; i++) {
    const eb_split *splits = d->splits + 2 * (int64_t)i * d->panel_count;
    collect(d, d->jobs[i].node, splits);
    if (d->jobs[i].sibling >= 0) collect(d, d->jobs[i].sibling, splits + 1);
  }
}
