// Turns the caller's values into a model's codes. The host does it for both devices: it has to read every value
// anyway, and a GPU then receives one byte for eight.
#include "runtime/simd.h"

#include "predict/compiled_forest.h"

enum { CELLS_PER_CUT = 8 };

// A value's cell in the grid. It is monotone whatever the rounding, which is all that the search relies on.
EB_INLINE int32_t cell_of(const eb_code_column *column, double value) {
  const double pos = (value - column->low) * column->scale, last = column->cells - 1;
  const double above_zero = pos > 0 ? pos : 0;
  return (int32_t)(above_zero < last ? above_zero : last);
}

void eb_set_cuts(eb_device *host, eb_code_column *column, const double *cuts, int32_t count) {
  const int32_t padded = 3 * count;
  column->cells = CELLS_PER_CUT * count;
  column->cuts = eb_host_alloc(host, padded + eb_divide_up(column->cells, sizeof(double)), sizeof(double));
  if (!column->cuts) return;
  column->start = (uint8_t *)(column->cuts + padded);
  for (int32_t k = 0; k < padded; k++) column->cuts[k] = k < count ? cuts[k] : INFINITY;

  column->low = cuts[count > 1 && isinf(cuts[0])];
  column->scale = column->cells / (cuts[count - 1 - (count > 1 && isinf(cuts[count - 1]))] - column->low);
  if (!(column->scale > 0 && isfinite(column->scale))) column->scale = 0;
  column->jump = column->zero_code = 1;
  for (int32_t k = 0; k < count; k++) column->zero_code += cuts[k] < 0;
  for (int32_t cell = 0, k = 0; cell < column->cells; cell++) {
    column->start[cell] = (uint8_t)k;
    while (k < count && cell_of(column, cuts[k]) == cell) k++;
    while (k - column->start[cell] >= 2 * column->jump) column->jump *= 2;
  }
}

// A loop for each stage, so that no value waits for another's loads.
EB_INLINE void code_numbers(const eb_code_column *shared, const double *values, int32_t count, uint8_t *codes) {
  const eb_code_column column = *shared;
  int32_t below[EB_TILE];
  for (int32_t i = 0; i < count; i++) below[i] = cell_of(&column, values[i]);
  for (int32_t i = 0; i < count; i++) below[i] = column.start[below[i]];
  for (int32_t jump = column.jump; jump; jump /= 2) {
    const double *cuts = column.cuts + jump - 1;
    for (int32_t i = 0; i < count; i++) below[i] += jump & -(int32_t)(cuts[below[i]] < values[i]);
  }
  EB_INDEPENDENT
  for (int32_t i = 0; i < count; i++) codes[i] = (uint8_t)(isnan(values[i]) ? 0 : below[i] + 1);
}

// Codes at most a tile of values: those from `first` on among the ones that the input stores.
EB_INLINE void code_values(const eb_code_column *column, const eb_input *input, int64_t first, int32_t count,
                           uint8_t *codes) {
  if (column->cuts) {
    double converted[EB_TILE];
    const bool in_place = input->type == EB_DOUBLE;
    if (!in_place) eb_input_read(input, first, count, converted);
    code_numbers(column, in_place ? (const double *)input->values + first : converted, count, codes);
  } else if (input->levels) {
    int32_t levels[EB_TILE];
    eb_input_codes(input, first, count, levels);
    for (int32_t i = 0; i < count; i++) {
      const int32_t known = levels[i] > 0;
      codes[i] = (uint8_t)(column->level_ranks ? column->level_ranks[levels[i] - known] & -known : levels[i]);
    }
  }
}
EB_FOR_EACH_ISA(code_values,
                (const eb_code_column *column, const eb_input *input, int64_t first, int32_t count, uint8_t *codes),
                (column, input, first, count, codes))

typedef struct {
  const eb_compiled_forest *model;
  const eb_table *table;
  int32_t first, rows;
  eb_isa isa;
} code_source;

static void code_sparse(const code_source *source, const eb_code_column *column, const eb_input *input, int32_t first,
                        int32_t count, uint8_t *codes) {
  const int32_t begin = eb_find_row(input->rows, input->stored, first);
  int32_t end = begin;
  while (end < input->stored && input->rows[end] - first < count) end++;

  memset(codes, column->zero_code, (size_t)count);
  if (begin == end) return;
  uint8_t stored[EB_TILE] = {0};
  code_values_for[source->isa](column, input, begin, end - begin, stored);
  for (int32_t k = begin; k < end; k++) codes[input->rows[k] - first] = stored[k - begin];
}

// An element is one column of one tile. Taking all the tiles of a column together reads its values in one run.
static void fill_codes(const void *context, int64_t first, int64_t count, void *out) {
  const code_source *source = context;
  const int32_t columns = source->model->column_count;
  for (int64_t k = 0; k < EB_MIN(count, columns); k++) {
    const eb_code_column *column = &source->model->columns[(first + k) % columns];
    const eb_input *input = &source->table->inputs[column->feature];
    for (int64_t at = k, row = (first + k) / columns * EB_TILE; at < count; at += columns, row += EB_TILE) {
      const int32_t begin = source->first + (int32_t)row, rows = (int32_t)EB_MIN(source->rows - row, EB_TILE);
      uint8_t *codes = (uint8_t *)out + at * EB_TILE;
      if (input->sparse) {
        code_sparse(source, column, input, begin, rows, codes);
      } else {
        code_values_for[source->isa](column, input, begin, rows, codes);
      }
      memset(codes + rows, 0, (size_t)(EB_TILE - rows));
    }
  }
}

void eb_send_codes(eb_device *device, const eb_compiled_forest *model, const eb_table *table, int32_t first,
                   int32_t rows, uint8_t *to, bool ahead) {
  const code_source source = {model, table, first, rows, eb_cpu_isa()};
  eb_send_filled(device, to, eb_divide_up(rows, EB_TILE) * model->column_count, EB_TILE, fill_codes, &source, ahead);
}
