#include "data/derive.h"

#include "math/ops.h"

enum { BLOCK_CELLS = 1 << 21 }; // of operands on the device at a time

// Some rows of each feature that is an operand.
typedef struct {
  const eb_input **inputs;
  int32_t columns;
  int64_t first_row, rows;
} operand_block;

static void fill_block(const void *source, int64_t first, int64_t count, void *out) {
  const operand_block *block = source;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    const int64_t column = (first + done) / block->rows, row = (first + done) % block->rows;
    length = EB_MIN(count - done, block->rows - row);
    eb_input_read_rows(block->inputs[column], block->first_row + row, length, (double *)out + done);
  }
}

// From 1. An input that the block lacks is added.
static int32_t column_in_block(operand_block *block, const eb_input *input) {
  int32_t column = 0;
  while (column < block->columns && block->inputs[column] != input) column++;
  if (column == block->columns) block->inputs[block->columns++] = input;
  return column + 1;
}

// Recipes in device memory, and what they point to.
typedef struct {
  const eb_recipe *recipes;
  int32_t *operands;
  double *tables;
} sent_recipes;

// Their operands count the columns of `block`, which this lists.
static sent_recipes send_recipes(eb_device *device, const eb_input *const *inputs, int32_t count,
                                 operand_block *block) {
  int64_t table_size = 0;
  for (int32_t j = 0; j < count; j++) table_size += eb_recipe_table_size(inputs[j]->recipe);
  int32_t *operands = eb_alloc(device, (int64_t)count * EB_MAX_OPERANDS, sizeof *operands);
  double *tables = eb_alloc(device, table_size, sizeof *tables);
  eb_recipe *recipes = eb_host_alloc(device, count, sizeof *recipes);
  int32_t *host_operands = eb_host_alloc(device, (int64_t)count * EB_MAX_OPERANDS, sizeof *host_operands);
  double *host_tables = eb_host_alloc(device, table_size, sizeof *host_tables);
  for (int64_t j = 0, at = 0; j < count && eb_ok(device); j++) {
    const eb_recipe *own = inputs[j]->recipe;
    const int64_t size = eb_recipe_table_size(own);
    for (int32_t k = 0; k < own->count; k++) {
      host_operands[j * EB_MAX_OPERANDS + k] = column_in_block(block, eb_operand(inputs[j], k));
    }
    if (size) memcpy(host_tables + at, own->table, (size_t)size * sizeof *own->table);
    recipes[j] = (eb_recipe){own->kind, own->count, operands + j * EB_MAX_OPERANDS, tables + at, own->levels};
    at += size;
  }
  eb_send(device, operands, host_operands, (int64_t)count * EB_MAX_OPERANDS, sizeof *operands);
  eb_send(device, tables, host_tables, table_size, sizeof *tables);
  const sent_recipes sent = {eb_send_new(device, recipes, count, sizeof *recipes), operands, tables};
  EB_RELEASE(device, recipes, host_operands, host_tables);
  return sent;
}

void eb_derive_inputs(eb_device *device, const eb_input *const *inputs, int32_t count, int32_t rows,
                      eb_derived_output to) {
  operand_block block = {.inputs = eb_host_alloc(device, (int64_t)count * EB_MAX_OPERANDS, sizeof(eb_input *))};
  const sent_recipes sent = send_recipes(device, inputs, count, &block);
  if (!eb_ok(device)) return;

  const int64_t step = EB_CLAMP(BLOCK_CELLS / EB_MAX(block.columns, 1), 1, rows);
  double *values = eb_alloc(device, step * block.columns, sizeof *values);
  for (; block.first_row < rows && eb_ok(device); block.first_row += step) {
    block.rows = EB_MIN(step, rows - block.first_row);
    eb_send_filled(device, values, block.rows * block.columns, sizeof *values, fill_block, &block, false);
    EB_MAP(device, derive_rows, count, block.rows, NULL, sent.recipes, values, block.rows, block.first_row, to);
  }
  EB_RELEASE(device, (const void *)block.inputs, sent.recipes, sent.operands, sent.tables, values);
}
