// SHAP on the CPU: a task takes one group of rows, as the lanes of vector registers, through every tree.
#include "cpu/cpu.h"

#include "math/shap_walk.h"

enum { FEW_LANES = 3 };        // up to this many rows walk alone, rather than as a group that is mostly empty
enum { WAVE_STEPS = 1 << 22 }; // of one thread, between looks for an interrupt

EB_INLINE void walk_trees(const eb_shap_job *job, int64_t row, void *stack, int32_t lanes, bool pairs) {
  for (int32_t tree = 0; tree < job->tree_count; tree++) {
    eb_shap_walk walk = eb_start_walk(job, tree, row, stack);
    walk.lanes = lanes;
    walk.pairs = pairs;
    for (int32_t left = job->trees[tree].points; left; left -= walk.count, walk.points += walk.count) {
      walk.count = eb_pass_points(left);
      eb_walk_shap(walk, job->trees[tree].splits);
    }
  }
}

EB_INLINE void explain_group(const eb_shap_job *job, int64_t row, void *stack) {
  if (job->pairs) {
    walk_trees(job, row, stack, EB_SHAP_LANES, true);
  } else {
    walk_trees(job, row, stack, EB_SHAP_LANES, false);
  }
}
EB_FOR_EACH_ISA(explain_group, (const eb_shap_job *job, int64_t row, void *stack), (job, row, stack))

typedef struct {
  const eb_shap_job *job;
  char *stacks;
  eb_isa isa;
} shap_tasks;

static void run_task(void *context, int64_t task, int thread) {
  const shap_tasks *tasks = context;
  const eb_shap_job *job = tasks->job;
  void *stack = tasks->stacks + thread * eb_stack_bytes(job);
  if (job->rows - task * EB_SHAP_LANES > FEW_LANES) {
    explain_group_for[tasks->isa](job, task * EB_SHAP_LANES, stack);
  } else {
    for (int64_t row = task * EB_SHAP_LANES; row < job->rows; row++) walk_trees(job, row, stack, 1, job->pairs);
  }
}

void eb_cpu_explain(eb_device *device, const eb_shap_job *job) {
  const int threads = eb_cpu_threads(device, (int64_t)job->rows * job->tree_count * (job->levels + 1));
  eb_shap_job part = *job;
  shap_tasks tasks = {&part, eb_scratch(device, (size_t)(threads * eb_stack_bytes(job))), eb_cpu_isa()};
  const int64_t groups = eb_divide_up(job->rows, EB_SHAP_LANES);
  const int64_t steps_per_wave = WAVE_STEPS / eb_divide_up(groups, threads) / (job->pairs ? 1 + job->levels / 4 : 1);
  // Even one group of rows can take long over a large forest, so a wave takes only some of the rounds.
  for (const eb_shap_tree *end = job->trees + job->tree_count; tasks.stacks && part.trees < end;) {
    const eb_shap_tree *tree = part.trees;
    for (int64_t steps = 0; tree < end && (steps <= steps_per_wave || (tree - part.trees) % job->outputs); tree++) {
      steps += (int64_t)tree->splits * tree->points;
    }
    part.tree_count = (int32_t)(tree - part.trees);
    eb_cpu_run_waves(device, threads, groups, groups, run_task, &tasks);
    part.trees = tree;
  }
}
