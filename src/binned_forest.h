// Runs a finished forest over a dataset, of which only the bins are left. A continued fit starts from these scores.
#ifndef EB_BINNED_FOREST_H
#define EB_BINNED_FOREST_H

#include "dataset.h"
#include "forest.h"

// Writes scores[output][row], base included, to host memory. The forest is a checked one, with the dataset's features.
// Fails the device if one of its thresholds is not among the dataset's cuts.
void eb_score_binned(eb_device *device, const eb_dataset *dataset, const eb_forest *forest, double *scores);

#endif
