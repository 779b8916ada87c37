#include "objective/row_order.h"

#include "math/ops.h"

enum { SCRAMBLE_BITS = 16, GROUP_KEY_BITS = 32 + SCRAMBLE_BITS };

typedef struct {
  const eb_labels *labels;
  int64_t first_row; // among the rows of all ranks
} key_source;

static void fill_time_keys(const void *source, int64_t first, int64_t count, void *out) {
  const eb_labels *labels = ((const key_source *)source)->labels;
  uint64_t *keys = out;
  for (int64_t row = first; row < first + count; row++) {
    const uint64_t bits = eb_double_bits(labels->y[row] + 0.0); // adding zero makes -0 into 0
    const uint64_t descending = bits >> 63 ? bits : bits ^ INT64_MAX;
    *keys++ = labels->weights && labels->weights[row] == 0 ? UINT64_MAX : descending;
  }
}

static void fill_group_keys(const void *source, int64_t first, int64_t count, void *out) {
  const eb_labels *labels = ((const key_source *)source)->labels;
  const int64_t first_row = ((const key_source *)source)->first_row;
  uint64_t *keys = out;
  for (int64_t row = first; row < first + count; row++) {
    const uint64_t group = labels->weights && labels->weights[row] == 0 ? UINT32_MAX : (uint32_t)labels->groups[row];
    *keys++ = group << SCRAMBLE_BITS | eb_random(EB_FOR_OBJECTIVE, (uint32_t)(first_row + row)) >> (32 - SCRAMBLE_BITS);
  }
}

static eb_order order_by(eb_device *device, key_source source, int32_t count, eb_filler *fill_keys, int bits,
                         int32_t free_bits) {
  const int64_t rows = source.labels->rows;
  uint64_t *keys = eb_alloc(device, rows, sizeof *keys);
  uint32_t *row = eb_alloc(device, rows, sizeof *row);
  int32_t *first = eb_alloc(device, rows, sizeof *first), *end = eb_alloc(device, rows, sizeof *end);
  eb_send_filled(device, keys, rows, sizeof *keys, fill_keys, &source, false);
  EB_MAP(device, number_rows, 1, rows, NULL, row);
  eb_sort(device, keys, row, 1, rows, bits);
  EB_MAP(device, find_runs, 1, rows, NULL, keys, first, end, rows, free_bits);
  eb_release(device, keys);
  return (eb_order){.count = count, .row = row, .first = first, .end = end};
}

static eb_order send_risk_sets(eb_device *device, const eb_labels *labels, int32_t count) {
  const int32_t *columns[7] = {0};
  for (int64_t k = 0; k < labels->risk_columns; k++) {
    columns[k] = eb_send_new(device, labels->risk_sets + k * labels->rows, labels->rows, sizeof(int32_t));
  }
  return (eb_order){count,     (const uint32_t *)columns[0], columns[1], columns[2], columns[3], columns[4], columns[5],
                    columns[6]};
}

eb_order eb_order_by_time(eb_device *device, const eb_labels *labels, int32_t count) {
  if (labels->risk_sets) return send_risk_sets(device, labels, count);
  return order_by(device, (key_source){labels, 0}, count, fill_time_keys, 64, 0);
}

eb_order eb_order_by_group(eb_device *device, const eb_labels *labels, int32_t count, int64_t first_row) {
  return order_by(device, (key_source){labels, first_row}, count, fill_group_keys, GROUP_KEY_BITS, SCRAMBLE_BITS);
}
