// Keeps a list of each node's rows, with their gradients beside them so that sums read those in order.
//
// A split copies its node's stretch to the other list, a piece at a time: left rows fill it from the front and right
// rows from the back. Pieces land in whatever order the threads finish, which integer sums do not notice.
#include "cpu/grower.h"

enum { PIECE = 1024, PIECES_A_TASK = 8, TASK_ROWS = PIECE * PIECES_A_TASK };

// The part of a stretch that is not filled yet.
typedef struct {
  _Alignas(64) eb_range gap;
} target;

typedef struct {
  const eb_column *column;
  uint8_t goes_left[EB_BINS];
} router;

static void open_router(router *r, const eb_tree *tree, int32_t id) {
  const eb_split split = tree->nodes[id].split;
  r->column = &tree->job->bins.columns[eb_key_column(split.key)];
  const bool is_factor = r->column->is_factor;
  const uint32_t bins = (uint32_t)EB_MAX(eb_column_bins(r->column), r->column->zero_bin);
  for (uint32_t bin = 0; bin <= bins; bin++) {
    r->goes_left[bin] = eb_goes_left(bin, split.rule, is_factor, split.missing_left);
  }
}

// Rows mostly ascend, so the search for each one gallops on from the last.
static void route_sparse(const router *r, const eb_entry *rows, int32_t count, uint8_t *left) {
  const eb_column *column = r->column;
  int64_t at = 0;
  for (int32_t i = 0; i < count; i++) {
    const int32_t row = rows[i].row;
    if (i && row < rows[i - 1].row) at = 0;
    while (at < column->stored && column->rows[at] < row) {
      int64_t stride = 1;
      while (at + 2 * stride < column->stored && column->rows[at + 2 * stride] < row) stride *= 2;
      at += stride;
    }
    left[i] = r->goes_left[at < column->stored && column->rows[at] == row ? column->bins[at] : column->zero_bin];
  }
}

// A loop of its own, so that many cache misses are under way at once.
static void route(const router *r, const eb_entry *rows, int32_t count, uint8_t *restrict left) {
  if (r->column->rows) {
    route_sparse(r, rows, count, left);
    return;
  }
  const uint8_t *bins = r->column->bins;
  for (int32_t i = 0; i < count; i++) left[i] = r->goes_left[bins[rows[i].row]];
}

static void deal(const eb_entry *rows, const uint8_t *left, int32_t count, eb_entry *list, target *to) {
  eb_entry lefts[PIECE], rights[PIECE];
  int64_t left_count = 0;
  for (int64_t i = 0; i < count; i++) {
    lefts[left_count] = rights[i - left_count] = rows[i];
    left_count += left[i];
  }
  const int32_t right_count = count - (int32_t)left_count;
  memcpy(list + __atomic_fetch_add(&to->gap.begin, (int32_t)left_count, __ATOMIC_RELAXED), lefts,
         (size_t)left_count * sizeof *list);
  memcpy(list + __atomic_sub_fetch(&to->gap.end, right_count, __ATOMIC_RELAXED), rights,
         (size_t)right_count * sizeof *list);
}

static int64_t tasks_for(eb_range range) { return eb_divide_up((int64_t)range.end - range.begin, TASK_ROWS); }

static eb_range task_range(eb_range range, int64_t task) {
  const int64_t begin = range.begin + task * TASK_ROWS;
  return (eb_range){(int32_t)begin, (int32_t)EB_MIN(begin + TASK_ROWS, range.end)};
}

typedef struct {
  target to;
  const eb_tree *tree;
} list_job;

static void list_task(void *context, int64_t task, int thread) {
  (void)thread;
  list_job *job = context;
  const eb_tree *tree = job->tree;
  const int32_t rows = tree->job->bins.rows;
  const uint32_t *packed = tree->job->packed + (int64_t)tree->index * rows;
  const eb_range range = task_range((eb_range){0, rows}, task);
  if (tree->nodes[0].sums.n == rows) {
    for (int32_t row = range.begin; row < range.end; row++) tree->lists[0][row] = (eb_entry){row, packed[row]};
    return;
  }
  for (int64_t first = range.begin; first < range.end; first += PIECE) {
    const int32_t count = (int32_t)EB_MIN(PIECE, range.end - first);
    eb_entry piece[PIECE];
    uint8_t drawn[PIECE];
    for (int32_t i = 0; i < count; i++) {
      piece[i] = (eb_entry){(int32_t)first + i, packed[first + i]};
      drawn[i] = packed[first + i] != EB_LEFT_OUT;
    }
    deal(piece, drawn, count, tree->lists[0], &job->to);
  }
}

void eb_list_rows(eb_tree *tree) {
  const eb_range all = {0, tree->job->bins.rows};
  const int32_t drawn = tree->nodes[0].sums.n;
  eb_cpu_run(eb_tree_team(tree, all.end), tasks_for(all), list_task, &(list_job){{all}, tree});
  tree->rows[0] = (eb_node_rows){{0, drawn}, {drawn, all.end}, false};
}

// Stretch 2 i holds the drawn rows of family i's parent, and the next one those that are left out.
typedef struct {
  target to[2 * EB_BATCH];
  int64_t tasks_up_to[2 * EB_BATCH];
  const eb_tree *tree;
  const eb_family *families;
} move_job;

static eb_range *stretch_of(const eb_tree *tree, int32_t id, int stretch) {
  return stretch % 2 ? &tree->rows[id].left_out : &tree->rows[id].drawn;
}

static void move_task(void *context, int64_t task, int thread) {
  (void)thread;
  move_job *job = context;
  const eb_tree *tree = job->tree;
  int stretch = 0;
  while (task >= job->tasks_up_to[stretch]) stretch++;
  const int32_t id = job->families[stretch / 2].parent, parity = tree->nodes[id].depth & 1;
  const eb_range range =
      task_range(*stretch_of(tree, id, stretch), task - (stretch ? job->tasks_up_to[stretch - 1] : 0));
  router r;
  open_router(&r, tree, id);
  for (int64_t first = range.begin; first < range.end; first += PIECE) {
    const int32_t count = (int32_t)EB_MIN(PIECE, range.end - first);
    uint8_t left[PIECE];
    route(&r, tree->lists[parity] + first, count, left);
    deal(tree->lists[parity] + first, left, count, tree->lists[!parity], &job->to[stretch]);
  }
}

void eb_move_rows(eb_tree *tree, const eb_family *families, int count) {
  move_job job;
  job.tree = tree;
  job.families = families;
  int64_t tasks = 0, rows = 0;
  for (int stretch = 0; stretch < 2 * count; stretch++) {
    const eb_range range = job.to[stretch].gap = *stretch_of(tree, families[stretch / 2].parent, stretch);
    job.tasks_up_to[stretch] = tasks += tasks_for(range);
    rows += range.end - range.begin;
  }
  eb_cpu_run(eb_tree_team(tree, 4 * rows), tasks, move_task, &job);
  for (int stretch = 0; stretch < 2 * count; stretch++) {
    const int32_t id = families[stretch / 2].parent, middle = job.to[stretch].gap.begin;
    const eb_range range = *stretch_of(tree, id, stretch);
    *stretch_of(tree, tree->nodes[id].left, stretch) = (eb_range){range.begin, middle};
    *stretch_of(tree, tree->nodes[id].left + 1, stretch) = (eb_range){middle, range.end};
    tree->rows[id].moved = true;
  }
}

typedef struct {
  const eb_tree *tree;
  const int32_t *leaves;
} label_job;

// The rows of a last split were never moved, so they are routed here.
static void label_stretch(const label_job *job, int32_t id, eb_range range) {
  const eb_tree *tree = job->tree;
  const eb_entry *list = tree->lists[tree->nodes[id].depth & 1];
  uint16_t *node_of = tree->job->node_of + (int64_t)tree->index * tree->job->bins.rows;
  const int32_t child = tree->nodes[id].left;
  if (!child) {
    for (int32_t i = range.begin; i < range.end; i++) node_of[list[i].row] = (uint16_t)job->leaves[id];
    return;
  }
  const uint16_t leaves[2] = {(uint16_t)job->leaves[child + 1], (uint16_t)job->leaves[child]};
  router r;
  open_router(&r, tree, id);
  for (int64_t first = range.begin; first < range.end; first += PIECE) {
    const int32_t count = (int32_t)EB_MIN(PIECE, range.end - first);
    uint8_t left[PIECE];
    route(&r, list + first, count, left);
    for (int32_t i = 0; i < count; i++) node_of[list[first + i].row] = leaves[left[i]];
  }
}

// A task takes whatever lies in one stretch of the lists.
static void label_task(void *context, int64_t task, int thread) {
  (void)thread;
  const label_job *job = context;
  const eb_tree *tree = job->tree;
  const eb_range mine = task_range((eb_range){0, tree->job->bins.rows}, task);
  for (int stretch = 0; stretch < 2; stretch++) {
    const eb_range all = *stretch_of(tree, 0, stretch);
    for (int32_t at = EB_MAX(mine.begin, all.begin); at < EB_MIN(mine.end, all.end);) {
      int32_t id = 0;
      while (tree->rows[id].moved)
        id = tree->nodes[id].left + (at >= stretch_of(tree, tree->nodes[id].left, stretch)->end);
      const int32_t end = EB_MIN(mine.end, stretch_of(tree, id, stretch)->end);
      label_stretch(job, id, (eb_range){at, end});
      at = end;
    }
  }
}

void eb_label_rows(const eb_tree *tree, const int32_t *leaves) {
  const eb_range all = {0, tree->job->bins.rows};
  eb_cpu_run(eb_tree_team(tree, 2 * (int64_t)all.end), tasks_for(all), label_task, &(label_job){tree, leaves});
}
