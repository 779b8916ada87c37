#include "data/row_keys.h"

#include "math/ops.h"

static const uint64_t *all_keys(eb_device *device, const eb_dataset *dataset) {
  const eb_bins *bins = &dataset->layout.device;
  const int64_t rows = dataset->rows;
  uint64_t *keys = eb_alloc_bins(device, dataset->paged, rows, sizeof *keys);
  eb_clear(device, keys, rows, sizeof *keys);
  const int64_t run = eb_traits(device)->cells_per_item, stride = eb_traits(device)->items_per_sparse_column;
  EB_MAP(device, key_dense, 1, eb_divide_up(rows, run), NULL, bins->columns, keys, rows, run, bins->column_count);
  EB_MAP(device, key_sparse, bins->column_count, stride, NULL, bins->columns, keys, rows, stride, bins->column_count);
  for (int32_t f = 0; f < dataset->feature_count; f++) {
    const int32_t *codes = dataset->features[f].codes;
    if (codes) EB_MAP(device, key_codes, 1, rows, NULL, codes, keys, (int64_t)bins->column_count + f);
  }
  return keys;
}

const eb_keyed_row *eb_sample_row_keys(eb_device *device, const eb_dataset *dataset, double share, int64_t *count) {
  const uint64_t *keys = all_keys(device, dataset);
  eb_accum *acc = eb_alloc(device, 1, sizeof *acc), counted;
  EB_MAP(device, key_sample, 1, dataset->rows, acc, keys, share, NULL, NULL);
  if (!eb_fetch(device, &counted, acc, 1, sizeof counted)) return NULL;
  *count = counted.sum[0];
  eb_keyed_row *list = eb_alloc_bins(device, dataset->paged, *count, sizeof *list);
  eb_keyed_row *fetched = eb_host_alloc(device, *count, sizeof *fetched);
  EB_MAP(device, key_sample, 1, dataset->rows, NULL, keys, share, list, &acc->sum[1]);
  return eb_fetch(device, fetched, list, *count, sizeof *list) ? fetched : NULL;
}
