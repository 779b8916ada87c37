// Writes trees in LightGBM's text format. LightGBM numbers splits from 0, and leaves from -1 downwards.
#include "r/forest.h"

#include <stdarg.h>
#include <stdio.h>

// A split's decision_type. LightGBM sends a missing level right, so where we send it left the children are swapped
// and the set is inverted.
enum { IS_SET = 1, MISSING_LEFT = 2, NAN_IS_MISSING = 8 };
// The most text for a tree's own lines, for a node, and for a word of a set.
enum { TREE_BYTES = 512, NODE_BYTES = 160, WORD_BYTES = 11 };

typedef enum { SPLITS, LEAVES, SETS, GROUPS } group;

typedef struct {
  const eb_forest *forest;
  const int *is_ordered;  // [features]
  SEXP codes;             // [features]: a factor's code for each level
  const uint8_t **tables; // the ranks of each
  int32_t *most_words;    // [features]: of a set
  uint32_t *words;        // room for any set of codes
  char *text, *end;       // room for any tree's text

  // The tree in hand.
  int32_t *nodes[GROUPS], counts[GROUPS], set_count, set_words;
  int32_t *numbers; // [nodes]: LightGBM's
  double base;      // the format has no base score, so each output's first tree carries it
} writer;

typedef enum { FEATURE, GAIN, THRESHOLD, DECISION, LEFT, RIGHT, EXACT_VALUE, VALUE, COVER, ROWS, SET_END, SET } field;

EB_INLINE bool is_set(const eb_forest *forest, int32_t node) {
  return forest->input[node] >= 0 && forest->levels[eb_split_feature(forest, node)] > 0;
}

__attribute__((format(printf, 2, 3))) static void add(writer *job, const char *format, ...) {
  va_list values;
  va_start(values, format);
  job->end += vsnprintf(job->end, TREE_BYTES, format, values);
  va_end(values);
}

// Puts a split's set of codes in `words`, and returns how many it takes.
static int32_t make_set(const writer *job, int32_t node) {
  const int32_t feature = eb_split_feature(job->forest, node), table = job->forest->input[node] - job->forest->features;
  const int *codes = INTEGER_RO(VECTOR_ELT(job->codes, feature));
  const eb_bin_set left = eb_left_codes(job->forest, node);
  int32_t used = 1;
  memset(job->words, 0, (size_t)job->most_words[feature] * sizeof *job->words);
  for (int32_t level = 0; level < job->forest->levels[feature]; level++) {
    const bool goes_left = eb_set_has(&left, table < 0 ? (uint32_t)level + 1 : job->tables[table][level]);
    const uint32_t held = goes_left != job->forest->missing_left[node], code = codes[level];
    job->words[code / 32] |= held << code % 32;
    used = EB_MAX(used, (int32_t)(held * (code / 32 + 1)));
  }
  return used;
}

static void add_threshold(writer *job, int32_t node) {
  const double threshold = job->forest->threshold[node];
  if (is_set(job->forest, node)) add(job, "%d", job->set_count++);
  else add(job, "%.17g", job->is_ordered[job->forest->input[node]] ? floor(threshold) - 0.5 : threshold);
}

static void add_field(writer *job, field what, int32_t node) {
  const eb_forest *forest = job->forest;
  const bool missing_left = forest->missing_left[node], swapped = missing_left && is_set(forest, node);
  switch (what) {
  case FEATURE: add(job, "%d", eb_split_feature(forest, node)); break;
  case GAIN: add(job, "%.7g", forest->gain[node]); break;
  case THRESHOLD: add_threshold(job, node); break;
  case DECISION: add(job, "%d", NAN_IS_MISSING + (is_set(forest, node) ? IS_SET : MISSING_LEFT * missing_left)); break;
  case LEFT:
  case RIGHT: add(job, "%d", job->numbers[forest->left[node] + ((what == RIGHT) != swapped)]); break;
  case EXACT_VALUE: add(job, "%.17g", forest->value[node] + job->base); break;
  case VALUE: add(job, "%.7g", forest->value[node] + job->base); break;
  case COVER: add(job, "%.7g", forest->cover[node]); break;
  case ROWS: add(job, "%d", forest->rows[node]); break;
  case SET_END: add(job, "%d", job->set_words += make_set(job, node)); break;
  case SET:
    for (int32_t used = make_set(job, node), word = 0; word < used; word++)
      add(job, word ? " %u" : "%u", job->words[word]);
  }
}

static void add_line(writer *job, const char *start, field what, group of) {
  add(job, "%s", start);
  for (int32_t k = 0; k < job->counts[of]; k++) {
    if (k) *job->end++ = ' ';
    add_field(job, what, job->nodes[of][k]);
  }
}

static void add_tree(writer *job, int32_t tree) {
  const eb_forest *forest = job->forest;
  int32_t *counts = memset(job->counts, 0, sizeof job->counts);
  job->end = job->text;
  job->set_words = job->set_count = 0;
  for (int32_t first = forest->tree_start[tree], node = first; node < forest->tree_start[tree + 1]; node++) {
    const group own = forest->input[node] < 0 ? LEAVES : SPLITS;
    job->numbers[node - first] = own == LEAVES ? -1 - counts[own] : counts[own];
    job->nodes[own][counts[own]++] = node;
    if (is_set(forest, node)) job->nodes[SETS][counts[SETS]++] = node;
  }
  add(job, "Tree=%d\nnum_leaves=%d\nnum_cat=%d", tree, counts[LEAVES], counts[SETS]);
  add_line(job, "\nsplit_feature=", FEATURE, SPLITS);
  add_line(job, "\nsplit_gain=", GAIN, SPLITS);
  add_line(job, "\nthreshold=", THRESHOLD, SPLITS);
  add_line(job, "\ndecision_type=", DECISION, SPLITS);
  add_line(job, "\nleft_child=", LEFT, SPLITS);
  add_line(job, "\nright_child=", RIGHT, SPLITS);
  add_line(job, "\nleaf_value=", EXACT_VALUE, LEAVES);
  add_line(job, "\nleaf_weight=", COVER, LEAVES);
  add_line(job, "\nleaf_count=", ROWS, LEAVES);
  add_line(job, "\ninternal_value=", VALUE, SPLITS);
  add_line(job, "\ninternal_weight=", COVER, SPLITS);
  add_line(job, "\ninternal_count=", ROWS, SPLITS);
  if (counts[SETS]) {
    add_line(job, "\ncat_boundaries=0 ", SET_END, SETS);
    add_line(job, "\ncat_threshold=", SET, SETS);
  }
  add(job, "\nis_linear=0\nshrinkage=1\n\n\n");
}

static void make_room(writer *job, int32_t trees) {
  const eb_forest *forest = job->forest;
  int32_t most_nodes = 0, most_words = 0;
  job->most_words = (int32_t *)S_alloc(forest->features, sizeof *job->most_words);
  for (int32_t f = 0; f < forest->features; f++) {
    for (int32_t k = 0; k < forest->levels[f]; k++)
      job->most_words[f] = EB_MAX(job->most_words[f], INTEGER_ELT(VECTOR_ELT(job->codes, f), k) / 32 + 1);
    most_words = EB_MAX(most_words, job->most_words[f]);
  }
  double most_bytes = 0;
  for (int32_t t = 0; t < trees; t++) {
    double bytes = 2 * TREE_BYTES;
    for (int32_t node = forest->tree_start[t]; node < forest->tree_start[t + 1]; node++)
      bytes += NODE_BYTES +
               (is_set(forest, node) ? (double)WORD_BYTES * job->most_words[eb_split_feature(forest, node)] : 0);
    most_bytes = fmax(most_bytes, bytes);
    most_nodes = EB_MAX(most_nodes, forest->tree_start[t + 1] - forest->tree_start[t]);
  }
  if (most_bytes > INT32_MAX) r_stop(EB_ERROR_MODEL, "A tree's sets of levels are too large for LightGBM's format.");
  job->text = R_alloc((size_t)most_bytes, 1);
  job->numbers = (int32_t *)R_alloc((size_t)most_nodes, sizeof *job->numbers);
  for (int g = 0; g < GROUPS; g++) job->nodes[g] = (int32_t *)R_alloc((size_t)most_nodes, sizeof(int32_t));
  job->words = (uint32_t *)R_alloc((size_t)most_words, sizeof *job->words);
  job->tables = (const uint8_t **)R_alloc((size_t)forest->tables, sizeof *job->tables);
  const uint8_t *ranks = forest->ranks;
  for (int32_t t = 0; t < forest->tables; ranks += forest->levels[forest->table_feature[t++]]) job->tables[t] = ranks;
}

// The text of each of a checked booster's first `count` trees.
SEXP ffi_export(SEXP pointer, SEXP count, SEXP base, SEXP is_ordered, SEXP codes) {
  writer job = {.forest = &r_model(pointer)->forest, .is_ordered = LOGICAL_RO(is_ordered), .codes = codes};
  SEXP trees = PROTECT(Rf_allocVector(STRSXP, Rf_asInteger(count)));
  make_room(&job, LENGTH(trees));
  for (int32_t tree = 0; tree < LENGTH(trees); tree++) {
    job.base = tree < job.forest->outputs ? REAL_ELT(base, tree) : 0;
    add_tree(&job, tree);
    SET_STRING_ELT(trees, tree, Rf_mkChar(job.text));
    R_CheckUserInterrupt();
  }
  UNPROTECT(1);
  return trees;
}
