#include "data/layout.h"

#include "math/ops.h"

int64_t eb_tile_bytes(const eb_bins *bins) {
  int64_t bytes = 0;
  for (int32_t k = 0; k < bins->group_count; k++) bytes += bins->groups[k].tile ? bins->groups[k].width : 0;
  return bytes;
}

// Groups the listed columns, all dense or all sparse, and returns the position after the last group.
static eb_group *fill_groups(eb_group *group, const int32_t *listed, int32_t count) {
  for (int32_t first = 0; first < count; first += EB_GROUP, group++) {
    const int32_t used = EB_MIN(count - first, EB_GROUP);
    *group = (eb_group){.width = eb_group_width(used)};
    for (int32_t k = 0; k < EB_GROUP; k++) group->column[k] = k < used ? listed[first + k] : -1;
  }
  return group;
}

static int32_t list_columns(const eb_column *columns, int32_t total, const bool *grouped, bool sparse,
                            int32_t *listed) {
  int32_t count = 0;
  for (int32_t column = 0; column < total; column++) {
    if (!grouped[column] && (columns[column].rows != NULL) == sparse) listed[count++] = column;
  }
  return count;
}

static void allocate_tiles(eb_device *device, eb_group *groups, const eb_group *end, const eb_bins *bins) {
  const int64_t rows = bins->rows;
  int64_t width = 0;
  for (const eb_group *group = groups; group < end; group++) width += group->width;
  uint8_t *tile = eb_alloc_bins(device, bins->paged, width * rows, 1);
  for (eb_group *group = groups; tile && group < end; tile += group->width * rows, group++) group->tile = tile;
}

// The host fills paged tiles, since a GPU would reach each byte across the bus.
static void fill_tiles(eb_device *device, const eb_layout *layout, int64_t first, int64_t count) {
  const bool paged = layout->host.paged;
  if (paged && !eb_wait(device)) return;
  eb_device host;
  eb_host_open(&host, device->threads, device->poll);
  const eb_bins *bins = paged ? &layout->host : &layout->device;
  EB_MAP(paged ? &host : device, bin_tile, count, bins->rows, NULL, bins->columns, bins->groups + first);
}

eb_layout eb_layout_regroup(eb_device *device, const eb_layout *base, const eb_column *all, int32_t total) {
  const eb_bins *old = &base->host;
  eb_group *groups = eb_host_alloc(device, total / EB_GROUP + 2, sizeof *groups), *fresh = groups;
  int32_t *listed = eb_host_alloc(device, total, sizeof *listed);
  bool *grouped = eb_host_alloc(device, total, sizeof *grouped);
  if (!eb_ok(device)) return *base;

  // A dense group that is not full is packed again, since one more group would cost a whole pass.
  for (const eb_group *group = old->groups; group != old->groups + old->group_count; group++) {
    if (!group->tile || group->column[EB_GROUP - 1] < 0) continue;
    for (int32_t k = 0; k < EB_GROUP; k++) grouped[group->column[k]] = true;
    *fresh++ = *group;
  }
  eb_group *tiled = fill_groups(fresh, listed, list_columns(all, total, grouped, false, listed));
  allocate_tiles(device, fresh, tiled, old);
  const eb_group *end = fill_groups(tiled, listed, list_columns(all, total, grouped, true, listed));
  EB_RELEASE(device, listed, grouped);

  eb_layout layout = {.host = {all, groups, old->rows, total, (int32_t)(end - groups), old->paged}};
  layout.device = layout.host;
  layout.device.columns = eb_send_new(device, all, total, sizeof *all);
  layout.device.groups = eb_send_new(device, groups, end - groups, sizeof *groups);
  if (!eb_ok(device)) return *base;
  fill_tiles(device, &layout, fresh - groups, tiled - fresh);
  return layout;
}

eb_layout eb_layout_extend(eb_device *device, const eb_layout *base, const eb_column *columns, int32_t count) {
  const eb_bins *old = &base->host;
  if (count == 0) return *base;
  if (count > EB_MAX_COLUMNS - old->column_count) {
    eb_fail(&device->status, EB_ERROR_INPUT, "The features need more than %d columns of bins, which is the limit.",
            EB_MAX_COLUMNS);
  }
  const int32_t total = eb_ok(device) ? old->column_count + count : 0;
  eb_column *all = eb_host_alloc(device, total, sizeof *all);
  if (!all) return *base;
  for (int32_t k = 0; k < total; k++) all[k] = k < old->column_count ? old->columns[k] : columns[k - old->column_count];
  return eb_layout_regroup(device, base, all, total);
}
