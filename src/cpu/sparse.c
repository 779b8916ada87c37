// Sums sparse columns, in time and memory that grow with their stored entries.
//
// A node's histogram is a sorted list of the bins in which it has rows, without zero bins. The smaller child's comes
// from its rows, and the larger one's by subtraction, which may leave some empty. The columns are cut into strips, one
// for each thread.
// Ranks exchange the bins in the parent's lists, which are the same on all of them however they cut their strips.
#include "cpu/exchange.h"
#include "cpu/sum64.h"

#include <stdlib.h>

enum { WORD = 64 };

typedef struct {
  eb_bin_sums *bins;
  int64_t count;
  int32_t rows; // that its node had when it was last without empty bins
  bool on_heap; // from eb_heap_alloc(), since threads make them; otherwise the strip's `root_bins`
} bin_list;

typedef struct {
  int32_t first_column, end_column;
  int64_t entries, cell_count;      // a cell is one bin of one column
  uint32_t *row_starts, *row_cells; // each row's entries
  uint32_t *keys;                   // [cell]
  uint64_t *sums64;                 // [cell]; these and the next three are zero between uses
  eb_sums *spills;                  // [cell]: what full sum64s held; seldom touched
  uint64_t *spilled, *touched;      // a bit for each cell
  bin_list *lists;                  // [node]
  eb_bin_sums *root_bins;           // [cell], where the root is summed by column; or NULL
  bool above_zero;                  // as in eb_search_list()
  eb_split splits[2 * EB_BATCH];
  int64_t first_words[EB_BATCH]; // of each family, in the exchange
  size_t refused_bytes;
} strip;

struct eb_sparse {
  const eb_tree *tree;
  strip *strips;
  int32_t strip_count;
  int64_t entries, cell_count;
  const eb_family *families;
  int family_count;
  eb_exchange exchange;
};

static int64_t words_of(const strip *s) { return eb_divide_up(s->cell_count, WORD); }
static int32_t cells_of(const eb_column *column) { return column->rows ? eb_column_bins(column) + 1 : 0; }
static int32_t entries_of(const eb_column *column) { return column->rows ? column->stored : 0; }

static void index_strip(void *context, int64_t index, int thread) {
  (void)thread;
  const eb_sparse *sparse = context;
  const eb_bins *bins = &sparse->tree->job->bins;
  strip *s = &sparse->strips[index];
  bool below_zero = false;
  const eb_column *first = bins->columns + s->first_column, *end = bins->columns + s->end_column;
  // Row r's count goes in row_starts[r + 2], so that after the fill below row_starts[r] is its start.
  for (const eb_column *column = first; column < end; column++) {
    for (int32_t k = 0; k < entries_of(column); k++) {
      s->row_starts[(int64_t)column->rows[k] + 2] += column->bins[k] != column->zero_bin;
      below_zero |= column->bins[k] < column->zero_bin;
    }
  }
  s->above_zero = !below_zero && !sparse->tree->device->comm;
  for (int64_t row = 0; row < bins->rows; row++) s->row_starts[row + 2] += s->row_starts[row + 1];
  uint32_t cell = 0;
  for (const eb_column *column = first; column < end; column++) {
    for (int32_t k = 0; k < entries_of(column); k++) {
      if (column->bins[k] == column->zero_bin) continue;
      s->row_cells[s->row_starts[column->rows[k] + 1]++] = cell + column->bins[k];
    }
    for (int32_t bin = 0; bin < cells_of(column); bin++) {
      s->keys[cell++] = (uint32_t)((column - bins->columns) * EB_BINS + bin);
    }
  }
}

static void drop_list(bin_list *list) {
  if (list->on_heap) eb_heap_free(list->bins);
  *list = (bin_list){0};
}

static void free_lists(void *lists, size_t bytes) {
  for (size_t i = 0; i < bytes / sizeof(bin_list); i++) drop_list((bin_list *)lists + i);
}

// Takes columns until their entries and cells reach `size`.
static void open_strip(eb_device *device, const eb_tree *tree, strip *s, int32_t first_column, int64_t size) {
  const eb_bins *bins = &tree->job->bins;
  s->first_column = s->end_column = first_column;
  for (; s->end_column < bins->column_count && s->entries + s->cell_count < size; s->end_column++) {
    s->entries += entries_of(&bins->columns[s->end_column]);
    s->cell_count += cells_of(&bins->columns[s->end_column]);
  }
  s->row_starts = eb_alloc(device, (int64_t)bins->rows + 2, sizeof *s->row_starts);
  s->row_cells = eb_alloc(device, s->entries, sizeof *s->row_cells);
  s->keys = eb_alloc(device, s->cell_count, sizeof *s->keys);
  s->sums64 = eb_alloc(device, WORD * words_of(s), sizeof *s->sums64);
  s->spills = eb_host_alloc(device, s->cell_count, sizeof *s->spills);
  s->spilled = eb_alloc(device, words_of(s), sizeof *s->spilled);
  s->touched = eb_alloc(device, words_of(s), sizeof *s->touched);
  s->lists = eb_alloc(device, tree->node_capacity, sizeof *s->lists);
  eb_cpu_on_release(s->lists, free_lists);
  // Summing by row writes to scattered cells. Where cells have few entries each, the root is summed by column.
  if (s->cell_count > s->entries / 8) s->root_bins = eb_alloc(device, s->cell_count, sizeof *s->root_bins);
}

eb_sparse *eb_sparse_open(eb_device *device, const eb_tree *tree) {
  const eb_bins *bins = &tree->job->bins;
  eb_sparse *sparse = eb_alloc(device, 1, sizeof *sparse);
  if (!eb_ok(device)) return NULL;
  sparse->tree = tree;
  for (int32_t column = 0; column < bins->column_count; column++) {
    sparse->entries += entries_of(&bins->columns[column]);
    sparse->cell_count += cells_of(&bins->columns[column]);
  }
  // Every strip visits every row, so each needs an entry a row to be worth it. Its positions must fit 32 bits.
  int64_t remaining = sparse->entries + sparse->cell_count;
  const int64_t size = EB_MIN(EB_MAX(remaining / tree->threads + 1, bins->rows), INT32_MAX);
  sparse->strips = eb_alloc(device, eb_divide_up(remaining, size), sizeof *sparse->strips);
  for (int32_t column = 0; remaining > 0 && column < bins->column_count && eb_ok(device); remaining -= size) {
    strip *s = &sparse->strips[sparse->strip_count++];
    open_strip(device, tree, s, column, size);
    column = s->end_column;
  }
  if (eb_ok(device)) eb_cpu_run(eb_tree_threads(tree, sparse->entries), sparse->strip_count, index_strip, sparse);
  return sparse;
}

void eb_sparse_forget(eb_sparse *sparse, int32_t id) {
  for (int32_t i = 0; i < sparse->strip_count; i++) drop_list(&sparse->strips[i].lists[id]);
}

void eb_sparse_end(eb_sparse *sparse) {
  for (strip *s = sparse->strips; s < sparse->strips + sparse->strip_count; s++) {
    for (int32_t id = 0; id < sparse->tree->node_count; id++) drop_list(&s->lists[id]);
  }
}

static void report_refusals(const eb_sparse *sparse) {
  for (const strip *s = sparse->strips; s < sparse->strips + sparse->strip_count; s++) {
    if (s->refused_bytes) eb_cpu_fail_memory(&sparse->tree->device->status, s->refused_bytes);
  }
}

__attribute__((noinline, cold)) static void spill(const strip *s, uint32_t cell) {
  s->spills[cell] = eb_sums_add(s->spills[cell], eb_sum64_sums(s->sums64[cell], EB_SUM64_ROWS));
  s->spilled[cell / WORD] |= (uint64_t)1 << cell % WORD;
  s->sums64[cell] = 0;
}

EB_INLINE void sum_rows(const strip *s, const eb_entry *rows, int32_t count, bool mark) {
  const uint32_t *starts = s->row_starts, *cells = s->row_cells;
  uint64_t *sums64 = s->sums64, *touched = s->touched;
  for (int32_t i = 0; i < count; i++) {
    __builtin_prefetch(starts + rows[i + EB_AHEAD / 4].row);
    const uint32_t *ahead = starts + rows[i + EB_AHEAD / 8].row;
    for (int64_t k = 0; k < 4; k++) __builtin_prefetch(cells + ahead[0] + (ahead[1] - ahead[0]) * k / 3);
    const uint32_t *soon = starts + rows[i + 2].row;
    for (uint32_t k = soon[0]; k < soon[1]; k++) __builtin_prefetch(sums64 + cells[k]);
    const uint64_t amount = eb_sum64_for(rows[i].packed);
    for (const uint32_t *cell = cells + starts[rows[i].row], *end = cells + starts[rows[i].row + 1]; cell < end;
         cell++) {
      if (mark) touched[*cell / WORD] |= (uint64_t)1 << *cell % WORD;
      if (eb_sum64_add(&sums64[*cell], amount)) spill(s, *cell);
    }
  }
}

// Marks the cells that have rows, and counts them. With `marked`, sum_rows() has done the marking.
EB_INLINE void count_cells(const strip *s, bool marked, size_t *count) {
  for (int64_t word = 0, words = words_of(s); word < words; word++) {
    uint64_t bits = s->touched[word] | s->spilled[word];
    for (uint64_t bit = 0; !marked && bit < WORD; bit++) bits |= (uint64_t)(s->sums64[WORD * word + bit] != 0) << bit;
    if (bits) s->touched[word] = bits;
    *count += (size_t)__builtin_popcountll(bits);
  }
}
EB_FOR_EACH_ISA(count_cells, (const strip *s, bool marked, size_t *count), (s, marked, count))

EB_INLINE eb_sums take_cell(const strip *s, int64_t cell) {
  eb_sums sums = eb_sum64_sums(s->sums64[cell], eb_sum64_n(s->sums64[cell]));
  s->sums64[cell] = 0;
  if (s->spilled[cell / WORD] >> cell % WORD & 1) {
    sums = eb_sums_add(sums, s->spills[cell]);
    s->spills[cell] = eb_sums_of(0, 0, 0);
    s->spilled[cell / WORD] ^= (uint64_t)1 << cell % WORD;
  }
  return sums;
}

static bin_list new_list(strip *s, size_t room) {
  const bin_list list = {.bins = eb_heap_alloc(room * sizeof *list.bins), .on_heap = true};
  if (!list.bins) s->refused_bytes = room * sizeof *list.bins;
  if (list.bins) eb_ask_for_huge_pages((char *)list.bins, room * sizeof *list.bins);
  return list;
}

// Each column in turn borrows the strip's first cells.
static bin_list list_by_column(const eb_tree *tree, const strip *s) {
  const uint32_t *packed = tree->job->packed + (int64_t)tree->index * tree->job->bins.rows;
  uint64_t *sums64 = s->sums64;
  eb_bin_sums *next = s->root_bins;
  for (int32_t index = s->first_column; index < s->end_column; index++) {
    const eb_column column = tree->job->bins.columns[index];
    if (!column.rows || !eb_tree_may_use(tree, index)) continue;
    for (int32_t k = 0; k < column.stored; k++) {
      const uint32_t row = packed[column.rows[k]];
      const uint64_t amount = eb_sum64_for(row) & -(uint64_t)(row != EB_LEFT_OUT);
      if (eb_sum64_add(&sums64[column.bins[k]], amount)) spill(s, column.bins[k]);
    }
    for (int32_t bin = 0; bin < cells_of(&column); bin++) {
      const eb_sums sums = take_cell(s, bin);
      *next = (eb_bin_sums){sums.g, sums.h, sums.n, (uint32_t)(index * EB_BINS + bin)};
      next += (sums.n > 0) & (bin != column.zero_bin);
    }
  }
  return (bin_list){.bins = s->root_bins, .count = next - s->root_bins};
}

// Marking cells costs more than looking at them all afterwards, unless the node has few entries.
static bin_list list_bins(const eb_tree *tree, strip *s, int32_t id) {
  if (id == 0 && s->root_bins) return list_by_column(tree, s);
  eb_row_reader reader = {.tree = tree, .node = id, .wanted = eb_own_rows(tree, id)};
  const bool mark = (double)s->entries * reader.wanted / EB_MAX(tree->job->bins.rows, 1) < (double)s->cell_count / 2;
  while (reader.wanted) {
    eb_entry block[EB_BLOCK + EB_AHEAD];
    const int32_t count = eb_read_rows(&reader, block);
    mark ? sum_rows(s, block, count, true) : sum_rows(s, block, count, false);
  }
  size_t room = 1;
  count_cells_for[tree->isa](s, mark, &room);
  bin_list list = new_list(s, room);
  for (int64_t word = 0, words = words_of(s); word < words && list.bins; word++) {
    for (; s->touched[word]; s->touched[word] &= s->touched[word] - 1) {
      list.bins[list.count++].key = (uint32_t)(WORD * word + __builtin_ctzll(s->touched[word]));
    }
  }
  // In a loop of their own, many of the cells' cache misses are under way at once.
  for (int64_t i = 0; i < list.count; i++) {
    const uint32_t cell = list.bins[i].key, ahead = list.bins[EB_MIN(i + EB_AHEAD, list.count - 1)].key;
    __builtin_prefetch(s->sums64 + ahead);
    __builtin_prefetch(s->keys + ahead);
    const eb_sums sums = take_cell(s, cell);
    list.bins[i] = (eb_bin_sums){sums.g, sums.h, sums.n, s->keys[cell]};
  }
  return list;
}

// Subtracts `part` from `from`, and drops from `part` the bins that `from` has already dropped.
static void subtract_list(bin_list from, bin_list *part) {
  eb_bin_sums *at = from.bins, *end = from.count ? at + from.count : at;
  int64_t kept = 0;
  for (int64_t i = 0; i < part->count; i++) {
    const eb_bin_sums bin = part->bins[i];
    at += eb_first_bin_from(at, end, bin.key) - at;
    __builtin_prefetch(at + EB_MIN(end - at, EB_AHEAD));
    if (at == end || at->key != bin.key) continue;
    at->g -= bin.g;
    at->h -= bin.h;
    at++->n -= bin.n;
    part->bins[kept++] = bin;
  }
  part->count = kept;
}

// Empty bins cost less to search than to drop, until half of the rows are gone. Ranks would have to exchange them.
static bool needs_pruning(const eb_tree *tree, int32_t id, const bin_list *list) {
  const eb_tree_params *params = &tree->job->params;
  if (id == 0 && params->tree_features < params->features) return true;
  if (!eb_children_need_search(tree, id)) return false;
  return list->rows ? tree->device->comm || tree->nodes[id].sums.n < list->rows / 2 : params->min_rows > 1;
}

static eb_split search_node(const eb_tree *tree, const strip *s, int32_t id) {
  eb_split best = {.key = 0};
  if (id < 0) return best;
  bin_list *list = &s->lists[id];
  const bool prunes = list->count && needs_pruning(tree, id, list);
  if (prunes) list->count = eb_prune_list(tree, id, list->bins, list->count);
  if (prunes || !list->rows) list->rows = tree->nodes[id].sums.n;
  if (list->count && eb_needs_search(tree, id)) best = eb_search_list(tree, id, list->bins, list->count, s->above_zero);
  if (!list->count || !eb_children_need_search(tree, id)) drop_list(list);
  eb_bin_sums *smaller = prunes && list->on_heap ? realloc(list->bins, (size_t)list->count * sizeof *smaller) : NULL;
  if (smaller) list->bins = smaller;
  return best;
}

// The bins in which the smaller node can have rows, and the key of each.
static int64_t possible_bins(const strip *s, eb_family family) {
  return family.parent < 0 ? s->cell_count : s->lists[family.parent].count;
}
static uint32_t possible_key(const strip *s, eb_family family, int64_t at) {
  return family.parent < 0 ? s->keys[at] : s->lists[family.parent].bins[at].key;
}

static void give_strip(void *context, int64_t index, int thread) {
  (void)thread;
  const eb_sparse *sparse = context;
  strip *s = &sparse->strips[index];
  for (int64_t i = 0; i < sparse->family_count && !s->refused_bytes; i++) {
    const eb_family family = sparse->families[i];
    const int64_t possible = possible_bins(s, family), words = eb_cell_words(sparse->tree, family.small);
    if (!possible) continue;
    bin_list own = list_bins(sparse->tree, s, family.small);
    for (int64_t k = 0, at = 0; k < own.count; k++) {
      while (at < possible && possible_key(s, family, at) < own.bins[k].key) at++;
      if (at == possible || possible_key(s, family, at) != own.bins[k].key) continue;
      eb_add_to_cell(sparse->exchange.words + s->first_words[i] + at * words, words, eb_sums_of_bin(&own.bins[k]));
    }
    drop_list(&own);
  }
}

static bin_list exchanged_bins(const eb_sparse *sparse, strip *s, int64_t i) {
  const eb_family family = sparse->families[i];
  const int64_t possible = possible_bins(s, family), words = eb_cell_words(sparse->tree, family.small);
  const int64_t *cells = sparse->exchange.words + s->first_words[i];
  size_t room = 1;
  for (int64_t at = 0; at < possible; at++) room += eb_cell_sums(cells + at * words, words).n > 0;
  bin_list list = new_list(s, room);
  for (int64_t at = 0; at < possible && list.bins; at++) {
    const eb_sums sums = eb_cell_sums(cells + at * words, words);
    if (sums.n) list.bins[list.count++] = (eb_bin_sums){sums.g, sums.h, sums.n, possible_key(s, family, at)};
  }
  return list;
}

static bool exchange_families(eb_sparse *sparse, int threads) {
  eb_device *device = sparse->tree->device;
  int64_t words = 0;
  for (int i = 0; i < sparse->family_count; i++) {
    for (strip *s = sparse->strips; s < sparse->strips + sparse->strip_count; s++) {
      s->first_words[i] = words;
      words += possible_bins(s, sparse->families[i]) * eb_cell_words(sparse->tree, sparse->families[i].small);
    }
  }
  if (eb_exchange_begin(device, &sparse->exchange, words)) eb_cpu_run(threads, sparse->strip_count, give_strip, sparse);
  report_refusals(sparse);
  return eb_host_allreduce_sum(device, sparse->exchange.words, words);
}

static void search_strip(void *context, int64_t index, int thread) {
  (void)thread;
  const eb_sparse *sparse = context;
  const eb_tree *tree = sparse->tree;
  strip *s = &sparse->strips[index];
  for (int64_t i = 0; i < sparse->family_count; i++) {
    const eb_family family = sparse->families[i];
    if (!s->refused_bytes && (family.parent < 0 || s->lists[family.parent].count)) {
      s->lists[family.small] = tree->device->comm ? exchanged_bins(sparse, s, i) : list_bins(tree, s, family.small);
    }
    if (family.parent >= 0) {
      s->lists[family.large] = s->lists[family.parent];
      s->lists[family.parent] = (bin_list){0};
      subtract_list(s->lists[family.large], &s->lists[family.small]);
    }
    s->splits[2 * i] = search_node(tree, s, family.small);
    s->splits[2 * i + 1] = search_node(tree, s, family.large);
  }
}

void eb_sparse_search(eb_sparse *sparse, const eb_family *families, int count) {
  if (!sparse->strip_count) return;
  const eb_tree *tree = sparse->tree;
  sparse->families = families;
  sparse->family_count = count;
  const int threads = eb_tree_threads(tree, sparse->entries + sparse->cell_count);
  if (tree->device->comm && !exchange_families(sparse, threads)) return;
  eb_cpu_run(threads, sparse->strip_count, search_strip, sparse);
  report_refusals(sparse);
  for (int i = 0; i < 2 * count; i++) {
    const int32_t id = i % 2 ? families[i / 2].large : families[i / 2].small;
    for (const strip *s = sparse->strips; id >= 0 && s < sparse->strips + sparse->strip_count; s++) {
      if (s->splits[i].key > tree->nodes[id].split.key) tree->nodes[id].split = s->splits[i];
    }
  }
}
