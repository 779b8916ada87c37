// Runs a finished forest over a dataset, of which only the bins are left. Continued fits and folds need these scores.
#pragma once

#include "data/dataset.h"
#include "predict/forest.h"

// Writes scores[output][row], base included, to host memory. The forest is a checked one, with the dataset's features.
// `row_ids` is NULL for all of the dataset's `rows`, or lists that many, from 1. Fails the device if one of its
// thresholds is not among the dataset's cuts.
void eb_score_binned(eb_device *device, const eb_dataset *dataset, const eb_forest *forest, const int32_t *row_ids,
                     int32_t rows, double *scores);

// leaves[trees][rows], counting a tree's nodes from 1.
void eb_binned_leaves(eb_device *device, const eb_dataset *dataset, const eb_forest *forest, int32_t *leaves);
