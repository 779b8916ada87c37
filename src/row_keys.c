#include "row_keys.h"

#include "math/ops.h"

enum { CPU_RUN = 1024, CARD_SPARSE_THREADS = 256 };

const uint64_t *eb_row_keys(eb_device *device, const eb_dataset *dataset) {
  const eb_bins *bins = &dataset->layout.device;
  const int64_t rows = dataset->rows;
  const bool cpu = device->index == EB_CPU;
  uint64_t *keys = eb_alloc_bins(device, dataset->paged, rows, sizeof *keys);
  eb_clear(device, keys, rows, sizeof *keys);
  const int64_t run = cpu ? CPU_RUN : 1, stride = cpu ? 1 : CARD_SPARSE_THREADS;
  EB_MAP(device, key_dense, 1, eb_divide_up(rows, run), NULL, bins->columns, keys, rows, run, bins->column_count);
  EB_MAP(device, key_sparse, bins->column_count, stride, NULL, bins->columns, keys, rows, stride, bins->column_count);
  for (int32_t f = 0; f < dataset->feature_count; f++) {
    const int32_t *codes = dataset->features[f].codes;
    if (codes) EB_MAP(device, key_codes, 1, rows, NULL, codes, keys, (int64_t)bins->column_count + f);
  }
  if (cpu || dataset->paged) return eb_wait(device) ? keys : NULL;
  uint64_t *fetched = eb_host_alloc(device, rows, sizeof *fetched);
  return eb_fetch(device, fetched, keys, rows, sizeof *keys) ? fetched : NULL;
}
