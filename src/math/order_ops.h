// Rows in an order that stays through a fit: by descending time for "cox", and by group for "lambdarank".
#pragma once

#include "math/accumulator.h"

// The first `count` positions hold the rows whose weight is above zero, and the others follow them. A position lies
// in the run first[position] .. end[position] - 1 of tied times, or of one group.
typedef struct {
  int32_t count;
  const uint32_t *row;
  const int32_t *first, *end;

  // For "cox" with strata or start times, and otherwise NULL. Rows then go by stratum, whatever their weight.
  const int32_t *stratum_first; // the first position of the stratum
  const int32_t *until;         // the first position after those whose times lie in the row's own interval
  // With start times, rows have a second order: by stratum, and then by descending start.
  const int32_t *entry;    // the row's place in that
  const int32_t *late_end; // the place after the stratum's rows that start at the row's time or later
} eb_order;

// Bits that sort as the floats do.
EB_INLINE uint32_t eb_sortable_bits(float value) {
  const uint32_t bits = eb_float_bits(value);
  return bits ^ ((0U - (bits >> 31)) | 0x80000000U);
}

EB_INLINE float eb_sortable_float(uint32_t bits) { return eb_bits_float(bits ^ (((bits >> 31) - 1U) | 0x80000000U)); }

typedef struct {
  uint32_t *row;
} eb_number_rows_args;

EB_INLINE void eb_number_rows_op(const eb_number_rows_args *a, int64_t segment, int64_t row, eb_accum *acc) {
  (void)segment, (void)acc;
  a->row[row] = (uint32_t)row;
}

// A run's keys agree in all but their lowest `free_bits`.
typedef struct {
  const uint64_t *keys;
  int32_t *first, *end;
  int64_t rows;
  int32_t free_bits;
} eb_find_runs_args;

// How far the run of `position` reaches in one direction. Strides double and then halve, so short runs cost little.
EB_INLINE int64_t eb_run_edge(const eb_find_runs_args *a, int64_t position, int64_t direction) {
  const uint64_t run = a->keys[position] >> a->free_bits;
  bool growing = true;
  for (int64_t stride = 1; stride > 0; stride = growing ? stride * 2 : stride / 2) {
    const int64_t next = position + direction * stride;
    if (next >= 0 && next < a->rows && a->keys[next] >> a->free_bits == run) {
      position = next;
    } else {
      growing = false;
    }
  }
  return position;
}

EB_INLINE void eb_find_runs_op(const eb_find_runs_args *a, int64_t segment, int64_t position, eb_accum *acc) {
  (void)segment, (void)acc;
  a->first[position] = (int32_t)eb_run_edge(a, position, -1);
  a->end[position] = (int32_t)eb_run_edge(a, position, 1) + 1;
}

#define EB_ORDER_OPS(X) X(number_rows) X(find_runs)
