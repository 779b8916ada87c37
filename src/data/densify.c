#include "data/densify.h"

#include "math/ops.h"
#include "runtime/switches.h"

// A dense copy pays for a column that stores at least one row in SHARE. Where the sparse columns are few and short, all
// are copied, which saves the sparse kernel's launches.
enum { SHARE = 256, FEW_COLUMNS = 1 << 12, FEW_CELLS = 1 << 28 };
static const double HISTOGRAM_BYTES = 32 << 10; // what a grower keeps for a dense column, beside its bins

static bool is_copied(const eb_column *column, int64_t least) { return column->rows && column->stored >= least; }

static int64_t count_copied(const eb_bins *bins, int64_t least) {
  int64_t count = 0;
  for (int32_t k = 0; k < bins->column_count; k++) count += is_copied(bins->columns + k, least);
  return count;
}

// The fewest entries of a column that is copied.
static int64_t min_copied(const eb_bins *bins, double bytes) {
  const int64_t sparse = count_copied(bins, 0);
  const double per_column = 2.0 * bins->rows + HISTOGRAM_BYTES, regrouped = 2.0 * EB_GROUP * bins->rows;
  int64_t least = sparse <= FEW_COLUMNS && sparse * bins->rows <= FEW_CELLS ? 0 : eb_divide_up(bins->rows, SHARE);
  while (least <= bins->rows && regrouped + per_column * (double)count_copied(bins, least) > bytes)
    least = 2 * least + 1;
  return least;
}

eb_layout eb_densify(eb_device *device, const eb_layout *layout, double share) {
  const eb_bins *bins = &layout->host;
  // Pages have no room for copies, and ranks must store their columns alike.
  if (bins->paged || device->comm || !count_copied(bins, 0) || eb_keep_sparse()) return *layout;
  const int64_t least = min_copied(bins, share * eb_available(device)), count = count_copied(bins, least),
                rows = bins->rows;
  if (count == 0) return *layout;
  eb_column *columns = eb_host_alloc(device, bins->column_count, sizeof *columns);
  eb_column *copied = eb_host_alloc(device, count, sizeof *copied), *next = copied;
  uint8_t *dense = eb_alloc(device, count * rows, 1);
  if (!eb_ok(device)) return *layout;

  int32_t longest = 0;
  for (int32_t k = 0; k < bins->column_count; k++) {
    eb_column *column = columns + k;
    *column = bins->columns[k];
    if (!is_copied(column, least)) continue;
    longest = EB_MAX(longest, column->stored);
    *next = *column;
    column->bins = dense + (next++ - copied) * rows;
    column->rows = NULL;
    column->stored = bins->rows;
  }
  const eb_column *sent = eb_send_new(device, copied, count, sizeof *copied);
  EB_MAP(device, bin_zeros, count, rows, NULL, sent, dense, rows);
  EB_MAP(device, bin_stored, count, longest, NULL, sent, dense, rows);
  return eb_layout_regroup(device, layout, columns, bins->column_count);
}
