// Sums and searches sparse columns, in time and memory that grow with their stored entries.
//
// A node's histogram is a sorted list of the bins in which it has rows, without zero bins. The smaller child's comes
// from its rows, and the larger one's by subtraction. The columns are cut into strips, one for each thread.
#include "cpu/grower.h"

#include <stdlib.h>

// From malloc(), since threads make them.
typedef struct {
  eb_bin_sums *bins;
  int64_t count;
} bin_list;

typedef struct {
  int32_t first_column, end_column;
  int64_t cell_count;
  uint32_t *row_starts, *row_cells; // each row's entries, as places in `cells`
  eb_bin_sums *cells;               // one for each bin; their sums are zero between uses
  uint64_t *touched;                // a bit for each cell
  bin_list *lists;                  // [node]
  eb_split splits[2 * EB_BATCH];
  size_t refused_bytes;
} strip;

struct eb_sparse {
  const eb_tree *tree;
  strip *strips;
  int32_t strip_count;
  int64_t entries, cell_count;
  const eb_family *families;
  int family_count;
};

static int32_t cells_of(const eb_column *column) { return column->rows ? eb_column_bins(column) + 1 : 0; }
static int32_t entries_of(const eb_column *column) { return column->rows ? column->stored : 0; }

static void index_strip(void *context, int64_t index, int thread) {
  (void)thread;
  const eb_sparse *sparse = context;
  const eb_bins *bins = &sparse->tree->job->bins;
  const strip *s = &sparse->strips[index];
  const eb_column *first = bins->columns + s->first_column, *end = bins->columns + s->end_column;
  // Counts sit two places on, so that filling leaves each row's start in its own place.
  for (const eb_column *column = first; column < end; column++) {
    for (int32_t k = 0; k < entries_of(column); k++) {
      s->row_starts[(int64_t)column->rows[k] + 2] += column->bins[k] != column->zero_bin;
    }
  }
  for (int64_t row = 0; row < bins->rows; row++) s->row_starts[row + 2] += s->row_starts[row + 1];
  uint32_t cell = 0;
  for (const eb_column *column = first; column < end; column++) {
    for (int32_t k = 0; k < entries_of(column); k++) {
      if (column->bins[k] == column->zero_bin) continue;
      s->row_cells[s->row_starts[column->rows[k] + 1]++] = cell + column->bins[k];
    }
    for (int32_t bin = 0; bin < cells_of(column); bin++) {
      s->cells[cell++].key = (uint32_t)((column - bins->columns) * EB_BINS + bin);
    }
  }
}

static void free_lists(void *lists, size_t bytes) {
  for (size_t i = 0; i < bytes / sizeof(bin_list); i++) free(((bin_list *)lists)[i].bins);
}

// Takes columns until their entries and cells reach `size`.
static void open_strip(eb_device *device, const eb_tree *tree, strip *s, int32_t first_column, int64_t size) {
  const eb_bins *bins = &tree->job->bins;
  int64_t entries = 0;
  s->first_column = s->end_column = first_column;
  for (; s->end_column < bins->column_count && entries + s->cell_count < size; s->end_column++) {
    entries += entries_of(&bins->columns[s->end_column]);
    s->cell_count += cells_of(&bins->columns[s->end_column]);
  }
  s->row_starts = eb_alloc(device, (int64_t)bins->rows + 2, sizeof *s->row_starts);
  s->row_cells = eb_alloc(device, entries, sizeof *s->row_cells);
  s->cells = eb_alloc(device, s->cell_count, sizeof *s->cells);
  s->touched = eb_alloc(device, eb_divide_up(s->cell_count, 64), sizeof *s->touched);
  s->lists = eb_alloc(device, tree->node_capacity, sizeof *s->lists);
  eb_cpu_on_release(s->lists, free_lists);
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
  // Every strip visits every row, so each needs an entry a row to be worth it. Its places must fit 32 bits.
  int64_t remaining = sparse->entries + sparse->cell_count;
  const int64_t size = EB_MIN(EB_MAX(remaining / tree->threads + 1, bins->rows), INT32_MAX);
  sparse->strips = eb_alloc(device, eb_divide_up(remaining, size), sizeof *sparse->strips);
  for (int32_t column = 0; remaining > 0 && column < bins->column_count && eb_ok(device); remaining -= size) {
    strip *s = &sparse->strips[sparse->strip_count++];
    open_strip(device, tree, s, column, size);
    column = s->end_column;
  }
  if (eb_ok(device)) eb_cpu_run(eb_tree_team(tree, sparse->entries), sparse->strip_count, index_strip, sparse);
  return sparse;
}

static void drop_list(bin_list *list) {
  free(list->bins);
  *list = (bin_list){NULL, 0};
}

void eb_sparse_forget(eb_sparse *sparse, int32_t id) {
  for (int32_t i = 0; i < sparse->strip_count; i++) drop_list(&sparse->strips[i].lists[id]);
}

void eb_sparse_end(eb_sparse *sparse) {
  for (strip *s = sparse->strips; s < sparse->strips + sparse->strip_count; s++) {
    for (int32_t id = 0; id < sparse->tree->node_count; id++) drop_list(&s->lists[id]);
    if (s->refused_bytes) eb_cpu_fail_memory(&sparse->tree->device->status, s->refused_bytes);
  }
}

static void sum_rows(const strip *s, const eb_entry *rows, int32_t count) {
  const uint32_t *starts = s->row_starts, *row_cells = s->row_cells;
  eb_bin_sums *cells = s->cells;
  uint64_t *touched = s->touched;
  for (int64_t i = 0; i < count; i++) {
    __builtin_prefetch(starts + rows[i + EB_AHEAD / 4].row);
    __builtin_prefetch(row_cells + starts[rows[i + EB_AHEAD / 8].row]);
    const int64_t g = eb_packed_g(rows[i].packed), h = eb_packed_h(rows[i].packed);
    for (uint32_t k = starts[rows[i].row], end = starts[rows[i].row + 1]; k < end; k++) {
      const uint32_t cell = row_cells[k];
      cells[cell].g += g;
      cells[cell].h += h;
      cells[cell].n++;
      touched[cell / 64] |= (uint64_t)1 << cell % 64;
    }
  }
}

static bin_list collect_cells(strip *s) {
  const int64_t words = eb_divide_up(s->cell_count, 64);
  size_t bytes = sizeof(eb_bin_sums);
  for (int64_t word = 0; word < words; word++) {
    if (s->touched[word]) bytes += sizeof(eb_bin_sums) * (size_t)__builtin_popcountll(s->touched[word]);
  }
  bin_list list = {malloc(bytes), 0};
  if (!list.bins) s->refused_bytes = bytes;
  for (int64_t word = 0; word < words && list.bins; word++) {
    for (; s->touched[word]; s->touched[word] &= s->touched[word] - 1) {
      eb_bin_sums *cell = &s->cells[64 * word + __builtin_ctzll(s->touched[word])];
      list.bins[list.count++] = *cell;
      *cell = (eb_bin_sums){.key = cell->key};
    }
  }
  return list;
}

// Bins that lose all their rows stay, until search_list() drops them.
static void subtract_list(bin_list from, bin_list part) {
  int64_t at = 0;
  for (const eb_bin_sums *bin = part.bins; bin < part.bins + part.count; bin++) {
    while (at < from.count && from.bins[at].key < bin->key) at++;
    if (at == from.count || from.bins[at].key != bin->key) continue;
    from.bins[at].g -= bin->g;
    from.bins[at].h -= bin->h;
    from.bins[at].n -= bin->n;
  }
}

// `zero` is what the node has outside the listed bins.
static void search_with_zero(const eb_tree *tree, int32_t id, const eb_search *search, const eb_bin_sums *listed,
                             int count, eb_sums zero, eb_split *best) {
  const uint32_t column = listed->key / EB_BINS, key = column * EB_BINS + tree->job->bins.columns[column].zero_bin;
  eb_bin_sums bins[EB_BINS];
  int from = 0, to = 0;
  while (from < count && listed[from].key < key) bins[to++] = listed[from++];
  if (zero.n) bins[to++] = (eb_bin_sums){zero.g, zero.h, zero.n, key};
  while (from < count) bins[to++] = listed[from++];
  eb_search_column(tree, id, search, bins, to, best);
}

// One side of any split has only listed rows, so a column with too few of them is dropped for all descendants.
static eb_split search_list(const eb_tree *tree, int32_t id, bin_list *list) {
  const eb_search search = eb_node_search(tree, id);
  const eb_sums total = tree->nodes[id].sums;
  const bool sampled = tree->job->rules.tree_features < tree->job->rules.features;
  eb_split best = {.key = 0};
  eb_bin_sums *kept = list->bins;
  for (const eb_bin_sums *bin = list->bins, *end = bin + list->count; bin < end;) {
    const int32_t column = (int32_t)(bin->key / EB_BINS);
    eb_sums listed = {0, 0, 0};
    int count = 0;
    for (; bin < end && (int32_t)(bin->key / EB_BINS) == column; bin++) {
      listed = eb_sums_add(listed, eb_sums_of(bin->g, bin->h, bin->n));
      kept[count] = *bin;
      count += kept[count].n > 0;
    }
    if (listed.n < tree->limits.min_rows || (sampled && !eb_tree_may_use(tree, column))) continue;
    if (eb_node_may_use(tree, id, column)) {
      search_with_zero(tree, id, &search, kept, count, eb_sums_subtract(total, listed), &best);
    }
    kept += count;
  }
  const int64_t before = list->count;
  list->count = kept - list->bins;
  eb_bin_sums *smaller =
      list->count < before / 2 ? realloc(list->bins, (size_t)(list->count + 1) * sizeof *kept) : NULL;
  if (smaller) list->bins = smaller;
  return best;
}

static eb_split search_node(const eb_tree *tree, const strip *s, int32_t id) {
  eb_split best = {.key = 0};
  if (id < 0) return best;
  if (s->lists[id].count && eb_needs_search(tree, id)) best = search_list(tree, id, &s->lists[id]);
  if (!eb_children_need_search(tree, id)) drop_list(&s->lists[id]);
  return best;
}

static void search_strip(void *context, int64_t index, int thread) {
  (void)thread;
  const eb_sparse *sparse = context;
  const eb_tree *tree = sparse->tree;
  strip *s = &sparse->strips[index];
  for (int64_t i = 0; i < sparse->family_count; i++) {
    const eb_family family = sparse->families[i];
    if (!s->refused_bytes && (family.parent < 0 || s->lists[family.parent].count)) {
      eb_row_reader reader = {.tree = tree, .node = family.small, .wanted = tree->nodes[family.small].sums.n};
      eb_entry block[EB_BLOCK + EB_AHEAD];
      while (reader.wanted) sum_rows(s, block, eb_read_rows(&reader, block));
      s->lists[family.small] = collect_cells(s);
    }
    if (family.parent >= 0) {
      s->lists[family.large] = s->lists[family.parent];
      s->lists[family.parent] = (bin_list){NULL, 0};
      if (s->lists[family.small].count) subtract_list(s->lists[family.large], s->lists[family.small]);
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
  eb_cpu_run(eb_tree_team(tree, sparse->entries + sparse->cell_count), sparse->strip_count, search_strip, sparse);
  for (int i = 0; i < 2 * count; i++) {
    const int32_t id = i % 2 ? families[i / 2].large : families[i / 2].small;
    for (const strip *s = sparse->strips; id >= 0 && s < sparse->strips + sparse->strip_count; s++) {
      if (s->splits[i].key > tree->nodes[id].split.key) tree->nodes[id].split = s->splits[i];
    }
  }
}
