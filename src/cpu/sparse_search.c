// Searches a node's list of sparse bins. Columns are too short to fill vectors, so the candidates of many columns are
// queued and scored together, and only the column that wins is searched in full.
//
// A bin stands for the cut on its side towards zero. What lies beyond that cut is all in the list, so it is summed from
// the column's end inwards, and the zero bin is never needed. A gain does not depend on which side is the left.
#include "cpu/grower.h"

enum { QUEUE = 256 };
enum { BINS_PER_DRAW = 32 }; // take as long to search as it takes to learn whether a node drew a column

typedef struct {
  const eb_tree *tree;
  int32_t id;
  eb_search search;
  eb_sums total;
  bool restricted;                // the node may not use all of the tree's columns
  const eb_bin_sums *begin, *end; // of the list
  eb_split best;                  // of the columns that were searched in full

  const eb_bin_sums *winner; // the first bin with the best of the scored gains, or NULL
  int32_t winning_gain;      // its bits, which are in the order of the gains since none is negative

  int count;
  int64_t g[QUEUE], h[QUEUE]; // beyond each candidate's cut
  int32_t n[QUEUE];
  const eb_bin_sums *bins[QUEUE];
} searcher;

static int32_t column_of(const eb_bin_sums *bin) { return (int32_t)(bin->key / EB_BINS); }

static const eb_bin_sums *column_end(const eb_bin_sums *bin, const eb_bin_sums *end) {
  return eb_first_bin_from(bin, end, (bin->key | (EB_BINS - 1)) + 1);
}

static uint32_t zero_key(const eb_tree *tree, int32_t column) {
  return (uint32_t)column * EB_BINS + tree->job->bins.columns[column].zero_bin;
}

static void search_in_full(searcher *s, const eb_bin_sums *first) {
  const eb_bin_sums *end = column_end(first, s->end), *bin;
  eb_sums zero = s->total;
  for (bin = first; bin < end; bin++) zero = eb_sums_subtract(zero, eb_sums_of_bin(bin));
  const uint32_t key = zero_key(s->tree, column_of(first));
  eb_bin_sums bins[EB_BINS];
  int count = 0;
  for (bin = first; bin < end && bin->key<key; count += bin++->n> 0) bins[count] = *bin;
  if (zero.n) bins[count++] = (eb_bin_sums){zero.g, zero.h, zero.n, key};
  for (; bin<end; count += bin++->n> 0) bins[count] = *bin;
  eb_search_column(s->tree, s->id, &s->search, bins, count, &s->best);
}

// Exact under 2^51. Only AVX-512 has an instruction for it.
EB_INLINE double as_double(int64_t sum) { return eb_bits_double(eb_double_bits(0x1.8p52) + (uint64_t)sum) - 0x1.8p52; }

EB_INLINE int32_t score_candidates(const searcher *s, bool plain, int32_t *restrict gains) {
  const double total_g = (double)s->total.g, total_h = (double)s->total.h;
  int32_t largest = 0;
  for (int i = 0; i < s->count; i++) {
    const double g = as_double(s->g[i]), h = as_double(s->h[i]);
    gains[i] = (int32_t)eb_float_bits(eb_gain(&s->search, plain, (float)g, (float)h, s->n[i], (float)(total_g - g),
                                              (float)(total_h - h), s->total.n - s->n[i], 0));
    largest = EB_MAX(largest, gains[i]);
  }
  return largest;
}

// Only a column that would win is asked whether the node may use it.
static void choose_winner(searcher *s, const int32_t *gains, int32_t least) {
  int32_t asked = -1;
  bool usable = true;
  for (int i = 0; i < s->count; i++) {
    if (gains[i] < EB_MAX(least, s->winning_gain) || (gains[i] == s->winning_gain && s->bins[i] > s->winner)) continue;
    if (s->restricted && column_of(s->bins[i]) != asked) {
      asked = column_of(s->bins[i]);
      usable = eb_node_may_use(s->tree, s->id, asked);
    }
    if (usable) s->winner = s->bins[i], s->winning_gain = gains[i];
  }
}

EB_INLINE void empty_queue(searcher *s) {
  int32_t gains[QUEUE];
  const int32_t largest = s->search.limits.plain ? score_candidates(s, true, gains) : score_candidates(s, false, gains);
  if (largest > 0 && largest >= s->winning_gain) choose_winner(s, gains, s->restricted ? 1 : largest);
  s->count = 0;
}
EB_FOR_EACH_ISA(empty_queue, (searcher * s), (s))

// Queues `count` bins, `step` apart. A new column restarts the sums without a branch, since many have only a few bins.
EB_INLINE void queue_bins(searcher *s, const eb_bin_sums *first, int64_t count, int step) {
  eb_sums beyond = {0, 0, 0};
  int32_t column = -1;
  for (int64_t done = 0; done < count;) {
    const int64_t end = EB_MIN(s->count + count - done, QUEUE);
    for (int64_t at = s->count; at < end; at++, done++) {
      const eb_bin_sums *bin = first + done * step;
      const int64_t same = -(int64_t)(column_of(bin) == column);
      column = column_of(bin);
      beyond = eb_sums_add(eb_sums_of(beyond.g & same, beyond.h & same, beyond.n & (int32_t)same), eb_sums_of_bin(bin));
      s->g[at] = beyond.g, s->h[at] = beyond.h, s->n[at] = beyond.n, s->bins[at] = bin;
    }
    s->count = (int)end;
    if (end == QUEUE) empty_queue_for[s->tree->isa](s);
  }
}

// With extra_trees, a column has one candidate.
static void queue_random_cut(searcher *s, const eb_bin_sums *first, const eb_bin_sums *end) {
  const eb_column *column = &s->tree->job->bins.columns[column_of(first)];
  int32_t lowest = EB_BINS, highest = 0, listed = 0;
  for (const eb_bin_sums *bin = first; bin < end; listed += bin++->n) {
    if (!bin->n) continue;
    highest = (int32_t)(bin->key % EB_BINS);
    lowest = EB_MIN(lowest, highest);
  }
  if (listed < s->total.n) lowest = EB_MIN(lowest, column->zero_bin), highest = EB_MAX(highest, column->zero_bin);
  const int32_t position = eb_random_position(s->tree->nodes[s->id].path, column, lowest, highest);
  const eb_bin_sums *cut = eb_first_bin_from(first, end, first->key - first->key % EB_BINS + (uint32_t)position + 1);
  const bool below = position < column->zero_bin;
  eb_sums beyond = {0, 0, 0};
  for (const eb_bin_sums *bin = below ? first : cut; bin < (below ? cut : end); bin++) {
    beyond = eb_sums_add(beyond, eb_sums_of_bin(bin));
  }
  s->g[s->count] = beyond.g, s->h[s->count] = beyond.h, s->n[s->count] = beyond.n, s->bins[s->count] = first;
  if (++s->count == QUEUE) empty_queue_for[s->tree->isa](s);
}

static void search_each_column(searcher *s) {
  const eb_tree *tree = s->tree;
  for (const eb_bin_sums *first = s->begin, *end; first < s->end; first = end) {
    const int32_t column = column_of(first);
    end = column_end(first, s->end);
    const bool in_full = first->key % EB_BINS == 0 || eb_direction(tree, column) != 0;
    if (s->restricted && (in_full || end - first >= BINS_PER_DRAW) && !eb_node_may_use(tree, s->id, column)) continue;
    if (in_full) {
      search_in_full(s, first);
    } else if (tree->job->params.extra_trees) {
      queue_random_cut(s, first, end);
    } else {
      const eb_bin_sums *above = eb_first_bin_from(first, end, zero_key(tree, column));
      queue_bins(s, first, above - first, 1);
      queue_bins(s, end - 1, end - above, -1);
    }
  }
}

eb_split eb_search_list(const eb_tree *tree, int32_t id, const eb_bin_sums *list, int64_t count, bool above_zero) {
  const eb_tree_params *params = &tree->job->params;
  if (!count) return (eb_split){.key = 0};
  searcher s;
  s.tree = tree, s.id = id, s.search = eb_node_search(tree, id), s.total = tree->nodes[id].sums;
  s.restricted = params->node_features < params->tree_features || params->set_words;
  s.begin = list, s.end = list + count, s.best = (eb_split){.key = 0};
  s.winner = NULL, s.winning_gain = s.count = 0;
  const bool skips_columns = s.restricted && count / BINS_PER_DRAW > column_of(s.end - 1) - column_of(list);
  if (above_zero && !skips_columns && !params->extra_trees && !params->monotone) {
    queue_bins(&s, s.end - 1, count, -1);
  } else {
    search_each_column(&s);
  }
  empty_queue_for[tree->isa](&s);
  if (s.winner) {
    while (s.winner > list && column_of(s.winner - 1) == column_of(s.winner)) s.winner--;
    search_in_full(&s, s.winner);
  }
  return s.best;
}

// Each split has a side made only of listed rows. A column with fewer than min_rows of them can never split again.
int64_t eb_prune_list(const eb_tree *tree, int32_t id, eb_bin_sums *list, int64_t count) {
  const eb_tree_params *params = &tree->job->params;
  const bool sampled = params->tree_features < params->features && id == 0;
  eb_bin_sums *kept = list;
  for (const eb_bin_sums *bin = list, *end = list + count; bin < end;) {
    const int32_t column = column_of(bin);
    eb_bin_sums *next = kept;
    int32_t rows = 0;
    for (; bin < end && column_of(bin) == column; bin++) {
      const eb_bin_sums sums = *next = *bin;
      rows += sums.n;
      next += sums.n > 0;
    }
    if (rows >= params->min_rows && (!sampled || eb_tree_may_use(tree, column))) kept = next;
  }
  return kept - list;
}
