// Exclusive feature bundling. Neighbouring dense columns of which at most one is nonzero in any row, such as a factor's
// indicators, are packed into one byte a row. No conflict is allowed, so the trees do not change.
#include "cpu/grower.h"

#include "data/layout.h"

enum {
  MIN_COLUMNS = 4, // in a bundle
  MIN_SAVED = 8,   // columns in all, and at least an eighth of them, since the rest fill their panels less well
  PART_ROWS = 1 << 14
};

typedef struct {
  const eb_column *column;
  const uint8_t *others; // the bundle so far, or its first column
  uint8_t others_zero;
  uint8_t *bundle;
  uint8_t codes; // that the bundle has used
  bool clash;
} addition;

static int64_t part_end(const addition *a, int64_t part) { return EB_MIN((part + 1) * PART_ROWS, a->column->stored); }

static void check_part(void *context, int64_t part, int thread) {
  (void)thread;
  addition *a = context;
  if (__atomic_load_n(&a->clash, __ATOMIC_RELAXED)) return;
  const uint8_t *bins = a->column->bins, zero = a->column->zero_bin, *others = a->others, others_zero = a->others_zero;
  uint8_t clash = 0;
  for (int64_t row = part * PART_ROWS, end = part_end(a, part); row < end; row++) {
    clash |= (bins[row] != zero) & (others[row] != others_zero);
  }
  if (clash) __atomic_store_n(&a->clash, true, __ATOMIC_RELAXED);
}

// Each bin but the zero bin takes the next code. The first column overwrites what an abandoned bundle left.
static void add_part(void *context, int64_t part, int thread) {
  (void)thread;
  const addition *a = context;
  const uint8_t *restrict bins = a->column->bins, zero = a->column->zero_bin, codes = a->codes, kept = codes ? 255 : 0;
  uint8_t *restrict bundle = a->bundle;
  for (int64_t row = part * PART_ROWS, end = part_end(a, part); row < end; row++) {
    const uint8_t code = (uint8_t)(codes + bins[row] + (bins[row] < zero));
    bundle[row] = (bundle[row] & kept) | (bins[row] == zero ? 0 : code);
  }
}

static void run_parts(const eb_device *device, eb_task *run, addition *a) {
  eb_cpu_run(eb_cpu_threads(device, a->column->stored / 8), eb_divide_up(a->column->stored, PART_ROWS), run, a);
}

static bool has_room_for(const eb_column *column, int32_t codes) {
  return !column->rows && !column->is_factor && column->zero_bin && codes + eb_column_bins(column) < EB_BINS;
}

// Most columns clash at once, so threads are called only after the first part.
static bool clashes(const eb_device *device, const eb_column *column, const uint8_t *others, uint8_t others_zero) {
  addition a = {.column = column, .others = others, .others_zero = others_zero};
  check_part(&a, 0, 0);
  if (!a.clash) run_parts(device, check_part, &a);
  return a.clash;
}

static bool may_start(const eb_device *device, const eb_column *first) {
  return has_room_for(first, 0) && has_room_for(first + 1, eb_column_bins(first)) &&
         !clashes(device, first + 1, first->bins, first->zero_bin);
}

// Adds columns from `first` for as long as they fit, and returns the one after the last.
static int32_t fill_bundle(const eb_device *device, const eb_bins *bins, int32_t first, uint8_t *bytes,
                           eb_column *bundle, uint32_t *keys) {
  int32_t index = first, codes = 0;
  for (; index < bins->column_count; index++) {
    const eb_column *column = &bins->columns[index];
    if (!has_room_for(column, codes) || (codes && clashes(device, column, bytes, 0))) break;
    run_parts(device, add_part, &(addition){.column = column, .bundle = bytes, .codes = (uint8_t)codes});
    for (int32_t bin = 0; bin <= eb_column_bins(column); bin++) {
      if (bin != column->zero_bin) keys[++codes] = (uint32_t)(index * EB_BINS + bin);
    }
  }
  *bundle = (eb_column){.bins = bytes, .stored = bins->rows, .feature_bins = codes};
  return index;
}

eb_bundles eb_find_bundles(eb_device *device, const eb_bins *bins) {
  const eb_bundles none = {.keys = NULL};
  int32_t dense = 0;
  for (int32_t index = 0; index < bins->column_count; index++) dense += !bins->columns[index].rows;
  // A rank sees only its own rows, and all must sum the same columns.
  if (device->comm || dense <= MIN_SAVED) return none;
  const int64_t most = dense / MIN_COLUMNS + 1;
  eb_column *bundles = eb_host_alloc(device, most, sizeof *bundles);
  uint32_t *keys = eb_host_alloc(device, most * EB_BINS, sizeof *keys);
  bool *bundled = eb_host_alloc(device, bins->column_count, sizeof *bundled);
  uint8_t *bytes = NULL;
  int32_t count = 0, saved = 0;
  for (int32_t first = 0, end; first + MIN_COLUMNS <= bins->column_count && eb_ok(device); first = end) {
    end = first + 1;
    if (!may_start(device, &bins->columns[first])) continue;
    if (!bytes) bytes = eb_alloc(device, bins->rows, 1);
    if (bytes) end = fill_bundle(device, bins, first, bytes, &bundles[count], keys + (int64_t)count * EB_BINS);
    eb_poll(device);
    if (end - first < MIN_COLUMNS) continue;
    memset(bundled + first, true, (size_t)(end - first));
    saved += end - first - 1;
    count++;
    bytes = NULL;
  }
  const bool pays = eb_ok(device) && saved >= EB_MAX(MIN_SAVED, dense / 8);
  const eb_layout empty = {.host.rows = bins->rows, .device.rows = bins->rows};
  const eb_bundles found = {eb_layout_extend(device, &empty, bundles, pays ? count : 0).device, keys, bundled};
  for (int32_t i = 0; i < count; i++) eb_release(device, bundles[i].bins);
  EB_RELEASE(device, bytes, bundles, pays ? NULL : keys, pays ? NULL : bundled);
  return pays ? found : none;
}
