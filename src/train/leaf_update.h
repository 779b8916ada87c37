// Recomputes the values of trees that have been grown, within max_step and the monotone constraints.
#pragma once

#include "math/leaf_update_ops.h"
#include "objective/objective.h"

// Whether a fit's leaves need it: the loss has leaves of its own kind, or the gradients were rounded to few bits.
bool eb_needs_leaf_update(const eb_objective *objective, int32_t gradient_bits);

// Allocates for trees of up to params->max_leaves leaves. The caller then sets `columns`, `gradients` and `packed`.
eb_leaf_update_job eb_leaf_update_open(eb_device *device, const eb_objective *objective, const eb_tree_params *params);

// The scores do not hold the `grown` trees yet, and `peaks` are those of the gradients. It only queues work.
void eb_update_leaves(eb_device *device, const eb_leaf_update_job *leaf_update, const eb_grown *grown,
                      const eb_accum *peaks, int32_t round);
