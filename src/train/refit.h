// New values for a forest's trees, a round at a time, from other rows than those that they were grown on.
#pragma once

#include "predict/forest.h"
#include "train/leaf_update.h"

typedef struct {
  eb_device device;
  const eb_forest *forest;
  const double *weights; // the caller's
  eb_objective objective;
  eb_leaf_update_job leaf_update;
  eb_grown pending;
  eb_gradient *gradients;
  eb_accum *peaks;
  uint16_t *node_of;
  eb_tree_span *spans;
  eb_tree_node *nodes, *host_nodes; // one round's
  int32_t *counts;                  // [part][counts_apart]: the rows in each node, of a thread's part
  int64_t parts, counts_apart;
} eb_refit;

// The caller opens refit->device first, and closes it to free the refit. Of the `params`, which are in the user's
// units, only learning_rate, l1, l2, max_step and monotone count. The new base score is refit->objective.base.
bool eb_refit_open(eb_refit *refit, const eb_forest *forest, const eb_labels *labels, const eb_loss_settings *loss,
                   const eb_tree_params *params);

// Rounds go in order. `leaves` is [outputs][rows], counting a tree's nodes from 1. Writes the round's part of `values`,
// which is as long as the forest's.
bool eb_refit_round(eb_refit *refit, int32_t round, const int32_t *leaves, double *values);
