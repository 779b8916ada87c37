// Where a dataset's bins lie: on its device or, when a GPU has no room for them, paged on the host.
#include "data/dataset.h"

#include "math/ops.h"
#include "runtime/switches.h"

// Estimates of a fit's memory: for each row, and beside the rows for the smallest grower and a batch of trees.
static const double FIT_ROW_BYTES = 30, FIT_BYTES = 144 << 20;

int32_t eb_columns_for(int32_t feature_bins) {
  return (int32_t)EB_MAX(eb_divide_up(feature_bins - 1, EB_COLUMN_CUTS), 1);
}

int32_t eb_feature_columns(const eb_feature *feature) {
  return feature->levels > EB_DIRECT_LEVELS ? 0 : eb_columns_for(feature->cuts.count + 1);
}

bool eb_has_factors(const eb_dataset *dataset) {
  for (int32_t f = 0; f < dataset->feature_count; f++) {
    if (dataset->features[f].levels) return true;
  }
  return false;
}

bool eb_dataset_start(eb_dataset *dataset, int32_t rows, int32_t features) {
  eb_device *device = &dataset->device;
  eb_host_open(&dataset->host, device->threads, device->poll);
  if (features > EB_MAX_COLUMNS) {
    return eb_fail(&device->status, EB_ERROR_INPUT, "There are %d features, and the limit is %d.", features,
                   EB_MAX_COLUMNS);
  }
  dataset->rows = rows;
  dataset->feature_count = features;
  dataset->features = eb_host_alloc(device, features, sizeof *dataset->features);
  return eb_ok(device);
}

void eb_dataset_close(eb_dataset *dataset) {
  eb_device_close(&dataset->host);
  eb_device_close(&dataset->device);
}

eb_bin_bytes eb_dataset_bytes(const eb_dataset *dataset, int32_t max_bins) {
  eb_bin_bytes bytes = {0};
  for (const eb_feature *feature = dataset->features; feature < dataset->features + dataset->feature_count; feature++) {
    const bool known = feature->levels || feature->cuts.values;
    const double columns = known ? eb_feature_columns(feature) : eb_columns_for(max_bins);
    const double indices = feature->sparse || columns == 0 ? sizeof(int32_t) : 0;
    *(feature->levels ? &bytes.factors : &bytes.numbers) += feature->stored * (columns + indices);
    bytes.tiles += feature->sparse ? 0 : feature->stored * columns;
  }
  return bytes;
}

// The last tile is padded to a power of two.
static double resident_bytes(const eb_dataset *dataset, int32_t max_bins) {
  const eb_bin_bytes bytes = eb_dataset_bytes(dataset, max_bins);
  return bytes.numbers + bytes.factors + bytes.tiles + fmin(bytes.tiles + 2.0 * dataset->rows, 15.0 * dataset->rows);
}

static bool gpu_holds(eb_device *device, double bytes) { return eb_gpu_room(device, bytes) >= bytes; }

void eb_dataset_place(eb_dataset *dataset, int32_t max_bins, double workspace) {
  const double beside = fmax(FIT_ROW_BYTES * dataset->rows + FIT_BYTES, workspace);
  dataset->paged = eb_always_paged() || !gpu_holds(&dataset->device, resident_bytes(dataset, max_bins) + beside);
}

static int64_t index_count(const eb_feature *feature) {
  return feature->sparse || !eb_feature_columns(feature) ? feature->stored : 0;
}

void eb_dataset_allocate(eb_dataset *dataset, const int32_t *listed, int32_t count) {
  int64_t bin_count = 0, indices = 0;
  bool indexed = false;
  for (int32_t k = 0; k < count; k++) {
    const eb_feature *feature = &dataset->features[listed ? listed[k] : k];
    bin_count += (int64_t)eb_feature_columns(feature) * feature->stored;
    indices += index_count(feature);
    indexed |= feature->sparse || !eb_feature_columns(feature);
  }
  uint8_t *bins = eb_alloc_bins(&dataset->device, dataset->paged, bin_count, 1);
  int32_t *index = indexed ? eb_alloc_bins(&dataset->device, dataset->paged, indices, sizeof *index) : NULL;
  for (int32_t k = 0; k < count && eb_ok(&dataset->device); k++) {
    eb_feature *feature = &dataset->features[listed ? listed[k] : k];
    feature->bins = bins;
    feature->rows = feature->sparse ? index : NULL;
    feature->codes = eb_feature_columns(feature) ? NULL : index;
    bins += (int64_t)eb_feature_columns(feature) * feature->stored;
    if (index) index += index_count(feature);
  }
}

bool eb_dataset_finish(eb_dataset *dataset) {
  eb_device *device = &dataset->device;
  int64_t count = 0;
  for (int32_t f = 0; f < dataset->feature_count; f++) count += eb_feature_columns(&dataset->features[f]);
  eb_column *columns = eb_host_alloc(device, count, sizeof *columns), *next = columns;
  if (!columns) return false;
  for (int32_t f = 0; f < dataset->feature_count; f++) {
    const eb_feature *feature = &dataset->features[f];
    const int32_t zero = eb_feature_bin(feature->cuts.values, feature->cuts.count, 0);
    for (int32_t k = 0; k < eb_feature_columns(feature); k++) {
      *next++ = (eb_column){.bins = feature->bins + (int64_t)k * feature->stored,
                            .rows = feature->rows,
                            .stored = feature->stored,
                            .feature = f,
                            .first_bin = k * EB_COLUMN_CUTS,
                            .feature_bins = feature->levels ? feature->levels : feature->cuts.count + 1,
                            .zero_bin = eb_column_bin(zero, k * EB_COLUMN_CUTS),
                            .is_factor = feature->levels > 0};
    }
  }
  const eb_bins none = {.rows = dataset->rows, .paged = dataset->paged};
  dataset->layout = eb_layout_extend(device, &(eb_layout){none, none}, columns, (int32_t)EB_MIN(count, INT32_MAX));
  eb_release(device, columns);
  // Fits run on queues of their own, so the bins must be whole by now. It also reports any kernel's failure here.
  return eb_wait(device);
}

// ---- Moving ----

static void copy_bins(eb_dataset *dataset, const eb_feature *old) {
  for (const eb_feature *to = dataset->features; to < dataset->features + dataset->feature_count; to++, old++) {
    eb_copy(&dataset->device, to->bins, old->bins, (int64_t)eb_feature_columns(to) * to->stored, 1);
    eb_copy(&dataset->device, to->sparse ? to->rows : to->codes, to->sparse ? old->rows : old->codes, index_count(to),
            sizeof(int32_t));
  }
}

static void release_tables(eb_device *device, const eb_layout *layout) {
  EB_RELEASE(device, layout->host.columns, layout->host.groups, layout->device.columns, layout->device.groups);
}

// Moves the bins between the GPU and the host. A failure leaves them as they were, and interrupts are held off.
static void move_bins(eb_dataset *dataset, eb_status *status) {
  eb_device *device = &dataset->device;
  eb_feature *old = dataset->features;
  const eb_layout old_layout = dataset->layout;
  device->poll = NULL;
  dataset->paged = !dataset->paged;
  dataset->features = eb_host_alloc(device, dataset->feature_count, sizeof *old);
  if (dataset->features) {
    memcpy(dataset->features, old, (size_t)dataset->feature_count * sizeof *old);
    eb_dataset_allocate(dataset, NULL, dataset->feature_count);
    copy_bins(dataset, old);
    eb_dataset_finish(dataset);
  }
  const bool moved = eb_ok(device);
  eb_release(device, moved ? old : dataset->features);
  eb_release_bins(device, moved != dataset->paged);
  if (moved) {
    release_tables(device, &old_layout);
  } else {
    *status = device->status;
    device->status.code = EB_OK;
    dataset->paged = !dataset->paged;
    dataset->features = old;
    dataset->layout = old_layout;
  }
  eb_wait(device);
}

void eb_dataset_make_room(eb_dataset *train, eb_dataset *validation, double fit_bytes, eb_status *status) {
  eb_device *device = &train->device;
  if (!eb_device_enter(device)) return;
  const double needed = fit_bytes + FIT_BYTES;
  if (train->paged) {
    // A fit on resident bins needs more, for its row list. Allow for that, or the bins would be paged again.
    const double back = resident_bytes(train, 0) + fit_bytes;
    if (!eb_always_paged() && eb_gpu_room(device, 0) >= needed + back) move_bins(train, status);
  }
  eb_dataset *const in_turn[] = {validation, train};
  for (int k = 0; k < 2 && status->code == EB_OK; k++) {
    if (!in_turn[k]->paged && !gpu_holds(device, needed)) move_bins(in_turn[k], status);
  }
}
