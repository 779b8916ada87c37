#include "data/table.h"

#include "math/bins.h"

// Without a branch, since missing values come at random.
static int32_t within(int32_t code, int32_t levels) { return code & -((uint32_t)code - 1 < (uint32_t)levels); }

// NOLINTBEGIN(misc-no-recursion): one level deep, since no operand is derived
static void read_derived(const eb_input *input, int64_t first, int64_t count, double *out) {
  enum { BLOCK = 32 };
  double block[EB_MAX_OPERANDS][BLOCK], operands[EB_MAX_OPERANDS] = {0};
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = EB_MIN(BLOCK, count - done);
    for (int32_t k = 0; k < input->recipe->count; k++) {
      eb_input_read_rows(eb_operand(input, k), first + done, length, block[k]);
    }
    for (int64_t i = 0; i < length; i++) {
      for (int32_t k = 0; k < input->recipe->count; k++) operands[k] = block[k][i];
      out[done + i] = eb_derive(input->recipe, operands);
    }
  }
}

void eb_input_read(const eb_input *input, int64_t first, int64_t count, double *out) {
  if (count <= 0) return;
  if (input->type == EB_DERIVED) {
    read_derived(input, first, count, out);
  } else if (input->type == EB_DOUBLE) {
    memcpy(out, (const double *)input->values + first, (size_t)count * sizeof *out);
  } else if (input->recode) {
    const int32_t *values = (const int32_t *)input->values + first;
    for (int64_t i = 0; i < count; i++) out[i] = input->recode[within(values[i], input->own_levels)];
  } else if (input->type == EB_INT32) {
    const int32_t *values = (const int32_t *)input->values + first;
    for (int64_t i = 0; i < count; i++) out[i] = values[i] == INT32_MIN ? NAN : (double)values[i];
  } else if (input->type == EB_BIN8) {
    for (int64_t i = 0; i < count; i++) out[i] = input->meanings[((const uint8_t *)input->values)[first + i]];
  } else if (input->type == EB_BIN32) {
    for (int64_t i = 0; i < count; i++) out[i] = input->meanings[((const int32_t *)input->values)[first + i]];
  } else {
    const int64_t *values = (const int64_t *)input->values + first;
    for (int64_t i = 0; i < count; i++) out[i] = values[i] == INT64_MIN ? NAN : (double)values[i];
  }
  if (!input->levels) return;
  for (int64_t i = 0; i < count; i++) out[i] = out[i] >= 1 && out[i] <= input->levels ? out[i] : NAN;
}

void eb_input_read_rows(const eb_input *input, int64_t first, int64_t count, double *out) {
  if (!input->sparse) {
    eb_input_read(input, first, count, out);
    return;
  }
  memset(out, 0, (size_t)count * sizeof *out);
  int32_t k = eb_find_row(input->rows, input->stored, (int32_t)first);
  for (; k < input->stored && input->rows[k] < first + count; k++) {
    eb_input_read(input, k, 1, out + (input->rows[k] - first));
  }
}
// NOLINTEND(misc-no-recursion)

void eb_input_codes(const eb_input *input, int64_t first, int64_t count, int32_t *out) {
  if (input->type == EB_INT32 && !input->sparse) {
    const int32_t *values = (const int32_t *)input->values + first, *recode = input->recode;
    const int32_t levels = recode ? input->own_levels : input->levels;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = within(values[i], levels);
    for (int64_t i = 0; recode && i < count; i++) out[i] = recode[out[i]];
    return;
  }
  enum { BLOCK = 512 };
  double codes[BLOCK];
  for (int64_t done = 0; done < count; done += BLOCK) {
    const int64_t length = EB_MIN(BLOCK, count - done);
    eb_input_read_rows(input, first + done, length, codes);
    for (int64_t k = 0; k < length; k++) out[done + k] = isnan(codes[k]) ? 0 : (int32_t)codes[k];
  }
}
