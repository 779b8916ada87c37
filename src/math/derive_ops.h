// Derived features: each row's value from a few of its other features. docs/defaults.md says how they are proposed.
#pragma once

#include "math/accumulator.h"

enum { EB_MAX_OPERANDS = 64 };

typedef enum { EB_PRODUCT, EB_RATIO, EB_WEIGHTED_SUM, EB_CROSS, EB_RECIPE_KINDS } eb_recipe_kind;

// One operand of a sum. It is clamped, and is `fill` if it is missing.
typedef struct {
  double low, high, fill, weight;
} eb_term;

typedef struct {
  int32_t kind, count;
  const int32_t *operands; // [count] features, from 1
  // For a sum, an eb_term for each operand. For a cross, [levels][count]: the combination that each level
  // stands for, in ascending order, with -Inf for a missing value.
  const double *table;
  int32_t levels;
} eb_recipe;

EB_INLINE int64_t eb_recipe_table_size(const eb_recipe *recipe) {
  if (recipe->kind == EB_CROSS) return (int64_t)recipe->levels * recipe->count;
  return recipe->kind == EB_WEIGHTED_SUM ? (int64_t)(sizeof(eb_term) / sizeof(double)) * recipe->count : 0;
}

// Below zero if the combination comes before the operands, and zero if it equals them.
EB_INLINE int eb_compare_combination(const double *combination, const double *operands, int32_t count) {
  for (int32_t k = 0; k < count; k++) {
    const double value = operands[k] == operands[k] ? operands[k] : -INFINITY;
    if (combination[k] != value) return combination[k] < value ? -1 : 1;
  }
  return 0;
}

// From 1, or missing for a combination that training did not have.
EB_INLINE double eb_cross_level(const eb_recipe *recipe, const double *operands) {
  for (int64_t low = 0, high = recipe->levels; low < high;) {
    const int64_t middle = (low + high) / 2;
    const int order = eb_compare_combination(recipe->table + middle * recipe->count, operands, recipe->count);
    if (order == 0) return (double)middle + 1;
    if (order < 0) low = middle + 1;
    else high = middle;
  }
  return NAN;
}

EB_INLINE double eb_derive(const eb_recipe *recipe, const double *operands) {
  if (recipe->kind == EB_PRODUCT) return operands[0] * operands[1];
  if (recipe->kind == EB_RATIO) return operands[0] / operands[1];
  if (recipe->kind == EB_CROSS) return eb_cross_level(recipe, operands);
  double total = 0;
  for (int32_t k = 0; k < recipe->count; k++) {
    const eb_term *term = (const eb_term *)recipe->table + k;
    total += term->weight * (operands[k] == operands[k] ? EB_CLAMP(operands[k], term->low, term->high) : term->fill);
  }
  return total;
}

// Where derived values go, as [recipe][stride]. One pointer is set: a factor's codes have 0 for missing.
typedef struct {
  double *values;
  int32_t *codes;
  uint8_t *narrow_codes;
  int64_t stride;
} eb_derived_output;

// Segments are recipes, whose operands count the columns of `block`. Items are its rows.
typedef struct {
  const eb_recipe *recipes;
  const double *block; // [column][block_rows]
  int64_t block_rows, first_row;
  eb_derived_output to;
} eb_derive_rows_args;

EB_INLINE void eb_derive_rows_op(const eb_derive_rows_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  const eb_recipe *recipe = a->recipes + segment;
  double operands[EB_MAX_OPERANDS];
  operands[0] = operands[1] = 0;
  for (int32_t k = 0; k < recipe->count; k++) operands[k] = a->block[(recipe->operands[k] - 1) * a->block_rows + row];
  const double value = eb_derive(recipe, operands);
  const int64_t at = segment * a->to.stride + a->first_row + row;
  if (a->to.values) a->to.values[at] = value;
  if (a->to.codes) a->to.codes[at] = value == value ? (int32_t)value : 0;
  if (a->to.narrow_codes) a->to.narrow_codes[at] = value == value ? (uint8_t)value : 0;
  (void)acc;
}

#define EB_DERIVE_OPS(X) X(derive_rows)
