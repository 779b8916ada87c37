// The boosting loop. R asks for rounds a batch at a time, and between batches shows progress and decides to stop.
#pragma once

#include "data/level_tables.h"
#include "objective/objective.h"
#include "predict/forest.h"
#include "train/gradient_caps.h"
#include "train/leaf_update.h"
#include "train/rotation.h"
#include "train/sampling.h"

typedef struct {
  eb_loss_settings loss;
  eb_tree_params params; // in the user's units, with pointers to host memory; either cap may be INT32_MAX
  double row_fraction;
  bool gradient_sampling;
  int32_t gradient_bits;
  // Host memory, as in eb_folding. The originals are NULL or each feature's, and must last until the first round.
  const int32_t *const *originals;
  const int32_t *periods;
  uint32_t seed;
  int32_t first_round;   // the rounds of a model that is continued, so that random numbers do not repeat
  int32_t longest_batch; // the most rounds that will be asked for at once
} eb_fit_settings;

// The rounds of one batch, on the host. Tree t of it is nodes[spans[t].first ...].
typedef struct eb_batch {
  int32_t rounds;
  eb_tree_span *spans;
  eb_tree_node *nodes;
  eb_bin_set *level_sets; // as in eb_grow_job
  struct eb_batch *next;
} eb_batch;

// How far the next round is queued. Its trees come last.
typedef enum { EB_ROUND_NEW, EB_ROUND_PACKED, EB_ROUND_PREPARED } eb_round_stage;

typedef struct {
  eb_device device;
  const eb_dataset *dataset;
  eb_fit_settings settings;
  eb_objective objective;
  const int32_t *periods; // device memory, as in eb_folding
  eb_level_tables level_tables;
  bool has_columns; // `layout` is made in the first round
  eb_layout layout;
  eb_grow_job job;
  void *grower;
  eb_sampler sampler;
  eb_rotation rotation;
  eb_caps caps;
  bool always_updates_leaves;     // otherwise leaves keep the grower's values unless the caps are active
  eb_leaf_update_job leaf_update; // its table is NULL until it is needed
  eb_gradient *gradients;
  uint32_t *packed;  // as in eb_grow_job, for the rows that a round works on
  uint16_t *node_of; // likewise
  eb_grown pending;  // trees that the training scores do not hold yet

  // The last batch, in device memory until the next one starts: its trees are job.nodes[spans[round][tree]].
  int32_t batch_capacity;
  eb_tree_span *spans;
  eb_accum *accs;

  // NULL, or queues work on `pending`, the trees of a batch's round `slot`, as soon as they are grown.
  void (*after_round)(void *after_round_context, int32_t slot);
  void *after_round_context;

  int32_t rounds, queued; // in the batches so far, and in the next
  eb_round_stage stage;
  int64_t nodes;
  double seconds_per_round, queued_seconds; // the second is the time of those queued in lanes
  eb_batch *first_batch, *last_batch;
} eb_fit;

// The least device memory that a fit takes: the part that grows with the data, whatever the settings.
double eb_fit_bytes(const eb_dataset *dataset, int32_t outputs);

// The caller opens fit->device on the dataset's device first, and closes it to free the fit. The dataset outlives it.
bool eb_fit_open(eb_fit *fit, const eb_dataset *dataset, const eb_labels *labels, const eb_fit_settings *settings);

// The length of the next batch: at least one round, at most `rounds`, and about as many as take a tenth of a second.
int32_t eb_fit_batch_rounds(const eb_fit *fit, int32_t rounds);
// Queues the first `rounds` rounds of that batch, but for those that are queued already.
void eb_fit_queue(eb_fit *fit, int32_t rounds);
// Lanes take the next round in stages. This one queues its gradients.
void eb_fit_pack_round(eb_fit *fit);
// This one queues all but its trees, and opens the grower.
void eb_fit_prepare_round(eb_fit *fit);
// Whether preparing the next round waits for the device, to review its gradients: see train/gradient_caps.h.
bool eb_fit_reviews_round(const eb_fit *fit);
// Grows that batch, or what is left of it.
bool eb_fit_advance(eb_fit *fit, int32_t rounds);
// Adds all trees so far to the scores of `objective`.
void eb_fit_settle_scores(eb_fit *fit);

// Sets the counts of a forest of the first `rounds` rounds, and gives the lengths of its node vectors and its ranks.
void eb_fit_measure_forest(const eb_fit *fit, int32_t rounds, eb_forest *forest, int64_t *nodes, int64_t *level_ranks);
// Fills the vectors that the caller has since allocated.
void eb_fit_write_forest(const eb_fit *fit, eb_forest *forest);
