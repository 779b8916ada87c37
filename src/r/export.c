// Writes trees in LightGBM's text format, for R/export.R. LightGBM numbers splits from 0, and leaves from -1 downwards.
#include "r/forest.h"
#include "r/text.h"

// A split's decision_type. LightGBM sends a missing level right, so where we send it left the children are swapped
// and the set is inverted.
enum { IS_SET = 1, MISSING_LEFT = 2, NAN_IS_MISSING = 8 };
enum { USUAL_NODE_BYTES = 64 };

typedef enum { SPLITS, LEAVES, SETS, GROUPS } group;

typedef struct {
  const eb_forest *forest;
  const int *is_ordered;  // [features]
  SEXP codes;             // [features]: a factor's code for each level
  const uint8_t **tables; // the ranks of each
  uint32_t *words;        // room for any set of codes
  r_text text, sets;

  // The tree in hand.
  int32_t *nodes[GROUPS], counts[GROUPS], set_count;
  int32_t *numbers; // [nodes]: LightGBM's
  double base;      // the format has no base score, so each output's first tree carries it
  int64_t set_words;
} writer;

typedef enum { FEATURE, GAIN, THRESHOLD, DECISION, LEFT, RIGHT, EXACT_VALUE, VALUE, COVER, ROWS, SET_END } field;

EB_INLINE bool is_set(const eb_forest *forest, int32_t node) {
  return forest->input[node] >= 0 && forest->levels[eb_split_feature(forest, node)] > 0;
}

// Adds a split's set of codes to `sets`, as 32-bit words.
static void add_set(writer *job, int32_t node) {
  const int32_t feature = eb_split_feature(job->forest, node);
  const int *codes = INTEGER_RO(VECTOR_ELT(job->codes, feature));
  const int32_t table = job->forest->input[node] - job->forest->features;
  const eb_bin_set left = eb_left_codes(job->forest, node);
  int32_t used = 1;
  for (int32_t level = 0; level < job->forest->levels[feature]; level++) {
    const bool goes_left = eb_set_has(&left, table < 0 ? (uint32_t)level + 1 : job->tables[table][level]);
    const uint32_t held = goes_left != job->forest->missing_left[node], code = codes[level];
    job->words[code / 32] |= held << code % 32;
    used = EB_MAX(used, (int32_t)(held * (code / 32 + 1)));
  }
  for (int32_t word = 0; word < used; word++) {
    if (job->set_words++) r_text_add(&job->sets, " ");
    r_text_integer(&job->sets, job->words[word]);
    job->words[word] = 0;
  }
}

static void add_threshold(writer *job, int32_t node) {
  const double threshold = job->forest->threshold[node];
  if (is_set(job->forest, node)) r_text_integer(&job->text, job->set_count++);
  else r_text_exact(&job->text, job->is_ordered[job->forest->input[node]] ? floor(threshold) - 0.5 : threshold);
}

EB_INLINE void add_field(writer *job, field what, int32_t node) {
  const eb_forest *forest = job->forest;
  r_text *text = &job->text;
  const bool missing_left = forest->missing_left[node];
  switch (what) {
  case FEATURE: r_text_integer(text, eb_split_feature(forest, node)); break;
  case GAIN: r_text_rounded(text, forest->gain[node]); break;
  case THRESHOLD: add_threshold(job, node); break;
  case DECISION:
    r_text_integer(text, NAN_IS_MISSING + (is_set(forest, node) ? IS_SET : MISSING_LEFT * missing_left));
    break;
  case LEFT:
  case RIGHT:
    r_text_integer(text,
                   job->numbers[forest->left[node] + ((what == RIGHT) != (missing_left && is_set(forest, node)))]);
    break;
  case EXACT_VALUE: r_text_exact(text, forest->value[node] + job->base); break;
  case VALUE: r_text_rounded(text, forest->value[node] + job->base); break;
  case COVER: r_text_rounded(text, forest->cover[node]); break;
  case ROWS: r_text_integer(text, forest->rows[node]); break;
  case SET_END: add_set(job, node); r_text_integer(text, job->set_words);
  }
}

EB_INLINE void add_line(writer *job, const char *start, field what, group of) {
  r_text_add(&job->text, start);
  for (int32_t k = 0; k < job->counts[of]; k++) {
    if (k) r_text_add(&job->text, " ");
    add_field(job, what, job->nodes[of][k]);
  }
}

static void add_count(r_text *text, const char *start, int32_t count) {
  r_text_add(text, start);
  r_text_integer(text, count);
}

static void add_tree(writer *job, int32_t tree) {
  const eb_forest *forest = job->forest;
  int32_t *counts = memset(job->counts, 0, sizeof job->counts);
  job->sets.size = 0;
  job->set_words = job->set_count = 0;
  for (int32_t first = forest->tree_start[tree], node = first; node < forest->tree_start[tree + 1]; node++) {
    const group own = forest->input[node] < 0 ? LEAVES : SPLITS;
    job->numbers[node - first] = own == LEAVES ? -1 - counts[own] : counts[own];
    job->nodes[own][counts[own]++] = node;
    if (is_set(forest, node)) job->nodes[SETS][counts[SETS]++] = node;
  }
  add_count(&job->text, "Tree=", tree);
  add_count(&job->text, "\nnum_leaves=", counts[LEAVES]);
  add_count(&job->text, "\nnum_cat=", counts[SETS]);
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
    r_text_add(&job->text, "\ncat_threshold=");
    r_text_append(&job->text, job->sets.bytes, job->sets.size);
  }
  r_text_add(&job->text, "\nis_linear=0\nshrinkage=1\n\n\n");
}

static void make_room(writer *job, int32_t trees) {
  const eb_forest *forest = job->forest;
  int32_t most_nodes = 0, top_code = 0;
  for (int32_t t = 0; t < trees; t++)
    most_nodes = EB_MAX(most_nodes, forest->tree_start[t + 1] - forest->tree_start[t]);
  for (int32_t f = 0; f < forest->features; f++) {
    for (int32_t k = 0; k < forest->levels[f]; k++)
      top_code = EB_MAX(top_code, INTEGER_ELT(VECTOR_ELT(job->codes, f), k));
  }
  r_text_grow(&job->text, (size_t)forest->tree_start[trees] * USUAL_NODE_BYTES);
  job->numbers = (int32_t *)R_alloc((size_t)most_nodes, sizeof *job->numbers);
  for (int g = 0; g < GROUPS; g++) job->nodes[g] = (int32_t *)R_alloc((size_t)most_nodes, sizeof(int32_t));
  job->words = (uint32_t *)S_alloc(top_code / 32 + 1, sizeof *job->words);
  job->tables = (const uint8_t **)R_alloc((size_t)forest->tables, sizeof *job->tables);
  const uint8_t *ranks = forest->ranks;
  for (int32_t t = 0; t < forest->tables; ranks += forest->levels[forest->table_feature[t++]]) job->tables[t] = ranks;
}

static SEXP write_trees(eb_device *host, const SEXP *arguments) {
  SEXP base = arguments[2], header = arguments[5];
  writer job = {.forest = &r_model(arguments[0])->forest,
                .is_ordered = LOGICAL_RO(arguments[3]),
                .codes = arguments[4],
                .text = {.host = host},
                .sets = {.host = host}};
  const int32_t trees = Rf_asInteger(arguments[1]);
  make_room(&job, trees);
  r_text head = {.host = host};
  r_text_add(&head, CHAR(STRING_ELT(header, 0)));
  for (int32_t tree = 0; tree < trees; tree++) {
    const size_t before = job.text.size;
    job.base = tree < job.forest->outputs ? REAL_ELT(base, tree) : 0;
    add_tree(&job, tree);
    r_text_add(&head, tree ? " " : "\ntree_sizes=");
    r_text_integer(&head, (int64_t)(job.text.size - before));
    R_CheckUserInterrupt();
  }
  r_text_add(&head, "\n\n");
  r_text_add(&job.text, "end of trees\n\npandas_categorical:null\n");
  return r_write_draft(arguments[6], arguments[7], (const r_text[]){head, job.text}, 2);
}

// Drafts a file of the `header` and the first `count` trees of a checked booster.
SEXP ffi_export(SEXP pointer, SEXP count, SEXP base, SEXP is_ordered, SEXP codes, SEXP header, SEXP draft, SEXP path) {
  return r_with_texts(write_trees, (const SEXP[]){pointer, count, base, is_ordered, codes, header, draft, path});
}
