// Searches a node's list of sparse bins. Columns are too short to fill vectors, so the candidates of many columns are
// queued and scored together, and only the column that wins is searched in full.
#include "cpu/grower.h"

enum { QUEUE = 512 };

// A column's bins that have rows in the node, and what the node has outside them.
typedef struct {
  const eb_bin_sums *bins;
  int count;
  eb_sums zero;
} listed_column;

typedef struct {
  const eb_tree *tree;
  int32_t id;
  eb_search search;
  eb_sums total;
  eb_split best;

  int count, column_count;
  double g[QUEUE + EB_BINS], h[QUEUE + EB_BINS]; // of each candidate's left side
  int32_t n[QUEUE + EB_BINS];
  listed_column columns[QUEUE];
  int ends[QUEUE]; // of each column's candidates
} searcher;

static uint32_t zero_key(const eb_tree *tree, uint32_t key) {
  return key - key % EB_BINS + tree->job->bins.columns[key / EB_BINS].zero_bin;
}

static void search_in_full(searcher *s, const listed_column *column) {
  const uint32_t key = zero_key(s->tree, column->bins->key);
  eb_bin_sums bins[EB_BINS];
  int from = 0, to = 0;
  while (from < column->count && column->bins[from].key < key) bins[to++] = column->bins[from++];
  if (column->zero.n) bins[to++] = (eb_bin_sums){column->zero.g, column->zero.h, column->zero.n, key};
  while (from < column->count) bins[to++] = column->bins[from++];
  eb_search_column(s->tree, s->id, &s->search, bins, to, &s->best);
}

// Gains are not negative, so their bits are in their order.
EB_INLINE int32_t score_candidates(const searcher *s, bool plain, int32_t *restrict gains) {
  const double total_g = (double)s->total.g, total_h = (double)s->total.h;
  int32_t largest = 0;
  for (int i = 0; i < s->count; i++) {
    gains[i] = (int32_t)eb_float_bits(eb_gain(&s->search, plain, (float)s->g[i], (float)s->h[i], s->n[i],
                                              (float)(total_g - s->g[i]), (float)(total_h - s->h[i]),
                                              s->total.n - s->n[i], 0));
    largest = EB_MAX(largest, gains[i]);
  }
  return largest;
}

EB_INLINE void empty_queue(searcher *s) {
  int32_t gains[QUEUE + EB_BINS];
  const int32_t largest = s->search.limits.plain ? score_candidates(s, true, gains) : score_candidates(s, false, gains);
  if (largest > 0 && eb_bits_float((uint32_t)largest) >= eb_key_gain(s->best.key)) {
    int winner = 0, column = 0;
    while (gains[winner] != largest) winner++;
    while (s->ends[column] <= winner) column++;
    search_in_full(s, &s->columns[column]);
  }
  s->count = s->column_count = 0;
}
EB_FOR_EACH_ISA(empty_queue, (searcher * s), (s))

// A bin below zero stands for the cut after it, and a bin above zero for the cut before it.
static void queue_column(searcher *s, const listed_column *column) {
  const uint32_t key = zero_key(s->tree, column->bins->key);
  eb_sums left = {0, 0, 0};
  int i = 0, at = s->count;
  for (; i < column->count && column->bins[i].key < key; i++, at++) {
    left = eb_sums_add(left, eb_sums_of_bin(&column->bins[i]));
    s->g[at] = (double)left.g, s->h[at] = (double)left.h, s->n[at] = left.n;
  }
  for (left = eb_sums_add(left, column->zero); i < column->count; i++, at++) {
    s->g[at] = (double)left.g, s->h[at] = (double)left.h, s->n[at] = left.n;
    left = eb_sums_add(left, eb_sums_of_bin(&column->bins[i]));
  }
  s->columns[s->column_count] = *column;
  s->ends[s->column_count++] = s->count = at;
  if (at >= QUEUE) empty_queue_for[s->tree->isa](s);
}

// One side of any split has only listed rows, so a column with too few of them is of no use to descendants either.
eb_split eb_search_list(const eb_tree *tree, int32_t id, eb_bin_sums *list, int64_t *length) {
  const eb_rules *rules = &tree->job->rules;
  const bool sampled = rules->tree_features < rules->features && id == 0;
  const bool restricted = rules->node_features < rules->tree_features || rules->set_words;
  searcher s;
  s.tree = tree, s.id = id, s.search = eb_node_search(tree, id), s.total = tree->nodes[id].sums;
  s.best = (eb_split){.key = 0};
  s.count = s.column_count = 0;
  eb_bin_sums *kept = list;
  for (const eb_bin_sums *bin = list, *end = list + *length; bin < end;) {
    const int32_t index = (int32_t)(bin->key / EB_BINS);
    listed_column column = {kept, 0, s.total};
    for (; bin < end && (int32_t)(bin->key / EB_BINS) == index; bin++) {
      const eb_bin_sums sums = kept[column.count] = *bin;
      column.zero = eb_sums_subtract(column.zero, eb_sums_of_bin(&sums));
      column.count += sums.n > 0;
    }
    if (s.total.n - column.zero.n < rules->min_rows || (sampled && !eb_tree_may_use(tree, index))) continue;
    kept += column.count;
    if (restricted && !eb_node_may_use(tree, id, index)) continue;
    if (column.bins->key % EB_BINS == 0 || rules->extra_trees || eb_direction(tree, index) != 0) {
      search_in_full(&s, &column);
    } else {
      queue_column(&s, &column);
    }
  }
  empty_queue_for[tree->isa](&s);
  *length = kept - list;
  return s.best;
}
