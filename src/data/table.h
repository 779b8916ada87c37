// The caller's features, read in place whatever their type.
#pragma once

#include "math/derive_ops.h"

EB_BEGIN_C

// Missing is NaN, INT32_MIN or INT64_MIN. EB_BIN8 and EB_BIN32 are bins that stand for the values in `meanings`.
// The `values` of EB_DERIVED are the table's inputs, which its `recipe` reads. Such inputs follow all others.
typedef enum { EB_DOUBLE, EB_INT32, EB_INT64, EB_BIN8, EB_BIN32, EB_DERIVED } eb_type;

typedef struct {
  eb_type type;
  const void *values;
  bool sparse;         // only `stored` rows have a value; the others are zero
  const int32_t *rows; // those rows, ascending from 0
  int32_t stored;
  int32_t levels; // 0 for a number or an ordered factor; otherwise values are codes from 1 to this
  const double *meanings;
  const int32_t *recode; // NULL, or for an EB_INT32 factor with levels of its own, the code of each: 0, and then
  int32_t own_levels;    // this many more
  const eb_recipe *recipe;
} eb_input;

static inline const eb_input *eb_operand(const eb_input *derived, int32_t k) {
  return (const eb_input *)derived->values + (derived->recipe->operands[k] - 1);
}

typedef struct {
  const eb_input *inputs;
  int32_t rows, features;
} eb_table;

// Converts values first .. first + count - 1 (of the stored ones, if sparse). A code out of range is missing.
void eb_input_read(const eb_input *input, int64_t first, int64_t count, double *out);
// Converts rows first .. first + count - 1, with zeros where a sparse input stores nothing.
void eb_input_read_rows(const eb_input *input, int64_t first, int64_t count, double *out);
// A factor's codes for those rows, with 0 for missing.
void eb_input_codes(const eb_input *input, int64_t first, int64_t count, int32_t *out);

EB_END_C
