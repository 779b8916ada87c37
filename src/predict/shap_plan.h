// A model's trees as math/shap.h walks them.
#pragma once

#include "predict/compiled_forest.h"

typedef struct eb_shap_plan {
  eb_shap_tree *trees;
  eb_shap_split *splits;
  eb_abscissa *points;
  int32_t point_count;
  int32_t *levels; // [trees]: of splits that have a split below them
  double *means;   // [trees]: over the training rows
  double *units;   // [outputs]: what 1 stands for in a fixed-point sum
} eb_shap_plan;

// The model's plan, which is built on first use. NULL if the device has failed.
const eb_shap_plan *eb_plan_shap(eb_device *device, eb_compiled_forest *model);
