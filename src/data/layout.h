// Arranges byte columns in the groups that growers read.
#pragma once

#include "runtime/device.h"

EB_BEGIN_C

// The same tables twice. The bins that they point to are in device memory only, or paged.
typedef struct {
  eb_bins host, device;
} eb_layout;

// The columns of `base`, whose bins and full groups are shared, followed by `count` more.
// For the first columns, pass a base that is zero but for `rows` and `paged`.
eb_layout eb_layout_extend(eb_device *device, const eb_layout *base, const eb_column *columns, int32_t count);

// Lays out `all` columns, which it keeps. The full dense groups of `base` are shared, so their columns must not differ.
eb_layout eb_layout_regroup(eb_device *device, const eb_layout *base, const eb_column *all, int32_t total);

// The bytes of a tile's row for a group of so many columns.
static inline int32_t eb_group_width(int64_t columns) {
  return columns > 16 ? 32 : columns > 8 ? 16 : columns > 4 ? 8 : 4;
}

// The bytes of one row, over all dense groups. The tables of `bins` are on the host.
int64_t eb_tile_bytes(const eb_bins *bins);

EB_END_C
