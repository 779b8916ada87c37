// Sizes and allocates what the grower needs for one fit.
#include <initializer_list>
#include <type_traits>

#include "cuda/launcher.cuh"
#include "comm/communicator.h"

namespace eb {
namespace {

int block_columns_for(const Grower &g, const eb_group &group) {
  return group.tile ? g.block_columns : g.sparse_block_columns;
}
int slices_of(const Grower &g, const eb_group &group) {
  return int(eb_divide_up(group.width, block_columns_for(g, group)));
}

// One block does all of a sparse slice's work, so with few sparse groups the slices are made narrower. Not in a
// distributed fit, where each slice needs room in the pool.
void choose_sparse_columns(Grower &g, const eb_bins &bins) {
  int64_t columns = 0;
  for (int k = 0; k < bins.group_count; k++) columns += bins.groups[k].tile ? 0 : bins.groups[k].width;
  g.sparse_block_columns = g.block_columns;
  while (!g.distributed && g.sparse_block_columns > 1 &&
         columns <= int64_t{g.build_blocks} * g.sparse_block_columns / 2)
    g.sparse_block_columns /= 2;
}

void count_groups(Grower &g, const eb_bins &bins) {
  choose_sparse_columns(g, bins);
  for (int k = 0; k < bins.group_count; k++)
    (bins.groups[k].tile ? g.dense_groups : g.sparse_groups) += slices_of(g, bins.groups[k]);

  g.pooled_groups = g.dense_groups + (g.distributed ? g.sparse_groups : 0);
  for (const eb_column *column = bins.columns; column != bins.columns + bins.column_count; column++) {
    g.column_cells += eb_column_bins(column) + 1;
    g.has_large_factors |= column->is_factor && column->feature_bins > EB_DIRECT_LEVELS;
  }
}

// Every block of a shared task adds a whole histogram to the stored one, so up to some size one block a multiprocessor
// beats two. Chained blocks start wherever there is room first, so each then asks for over half of the shared memory.
void keep_blocks_apart(eb_device *device, Launcher &launcher, const eb_bins &bins) {
  const int64_t processors = attribute(device, cudaDevAttrMultiProcessorCount);
  const int words = int(attribute(device, cudaDevAttrMaxSharedMemoryPerMultiprocessor) / sizeof(int32_t) / 2);
  const eb_grow_job &job = launcher.g.job;
  const int64_t copies = int64_t{bins.group_count} * job.trees;
  const bool few_tasks = copies * (job.params.max_leaves / 2) <= processors;
  if (copies * bins.rows > processors * (few_tasks ? MAX_ROWS_APART : MIN_CHUNK)) return;
  if (!queue_of(device).chains || words > int(shared_limit(device) / sizeof(int32_t))) return;
  launcher.build_words = EB_MAX(launcher.build_words, words);
  launcher.g.build_blocks = int(processors);
}

// Sends the groups in slices, dense ones first, with what the search needs to know of each column.
void send_groups(eb_device *device, Launcher &launcher, const eb_bins &bins) {
  Grower &g = launcher.g;
  const int64_t slices = g.dense_groups + g.sparse_groups, columns = g.job.bins.column_count;
  auto *groups = static_cast<Slice *>(eb_host_alloc(device, slices, sizeof(Slice)));
  auto *infos = static_cast<ColumnInfo *>(eb_host_alloc(device, slices * EB_GROUP, sizeof(ColumnInfo)));
  auto *info_of = static_cast<int32_t *>(eb_host_alloc(device, columns, sizeof(int32_t)));
  auto *starts = static_cast<int64_t *>(eb_host_alloc(device, slices, sizeof(int64_t)));
  if (!eb_ok(device)) return;
  int64_t entries = 0, width = 0;
  int32_t count = 0;
  uint32_t cells = 0;
  const auto add_slice = [&](const eb_group &group, int first) {
    const uint8_t *tile = launcher.pages.memory ? buffered_tile(launcher, width) : group.tile;
    groups[count] = {group.tile ? tile + first : nullptr, EB_MIN(group.width, g.block_columns), group.width};
    starts[count] = entries;
    for (int k = 0; k < EB_GROUP; k++) {
      const int32_t at = count * EB_GROUP + k, column = k < block_columns_for(g, group) ? group.column[first + k] : -1;
      infos[at] = column_info_for(bins.columns, column, cells);
      if (column < 0) continue;
      info_of[column] = at;
      cells += infos[at].bins + 1;
      if (!group.tile) entries += bins.columns[column].stored;
    }
    count++;
  };
  for (const bool sparse : {false, true}) {
    for (const eb_group *group = bins.groups; group != bins.groups + bins.group_count; group++) {
      if (!group->tile != sparse) continue;
      for (int slice = 0; slice < slices_of(g, *group); slice++)
        add_slice(*group, slice * block_columns_for(g, *group));
      if (!sparse) width += group->width;
    }
  }
  g.ends_narrow = g.dense_groups > 1 && 2 * groups[g.dense_groups - 1].width <= g.block_columns;
  g.groups = send_new(device, groups, slices);
  g.infos = send_new(device, infos, slices * EB_GROUP);
  g.info_of = send_new(device, info_of, columns);
  g.entry_starts = send_new(device, starts + g.dense_groups, g.sparse_groups);
}

// Chooses F of counts.cuh: the largest with which 32-bit cells hold as many rows as their remainders can count. A chunk
// gives each warp fewer rows than even the smallest F can count.
void choose_packing(Grower &g) {
  constexpr int MIN_FACTOR = 16;
  const int64_t largest_g = eb_largest_g(g.job.precision), largest_h = eb_largest_h(g.job.precision);
  g.packing_factor = 1;
  for (int64_t factor = MIN_FACTOR; factor <= 256 && !g.job.precision.unit_hessian; factor *= 2) {
    const int64_t rows = 255 * factor - 1;
    if (rows * (largest_g * factor + 1) > INT32_MAX || rows * (largest_h * 255 + 1) > UINT32_MAX) break;
    g.packing_factor = int32_t(factor);
    g.packed_rows = int32_t(rows);
  }
  g.max_chunk_rows = g.packed_rows ? WARPS * 248 * MIN_FACTOR : MAX_NARROW_ROWS;
}

void take_trees_at_once(Grower &g, int64_t most) {
  const int64_t launches = eb_divide_up(g.job.trees, EB_CLAMP(most, 1, g.build_blocks));
  g.trees_at_once = int(eb_divide_up(g.job.trees, launches));
}

// How many trees' lists and splits fit in `bytes`, and have positions that 32 bits can count.
int64_t trees_with_lists(const Grower &g, double bytes) {
  const double listed = g.job.bins.paged ? 0 : double(g.job.bins.rows) * sizeof(ListedRow);
  const double splits = double(g.job.params.max_leaves) * double(splits_per_node(g) + 1) * sizeof(eb_split);
  return int64_t(fmin(bytes, 2e9) / (listed + splits));
}

// The pool must have a slot for each task that no block can hold. Further slots only save time, so they get about as
// much memory as the tiles have.
void size_pool(Launcher &launcher, double free_bytes) {
  constexpr int64_t BASE_BYTES = 192 << 20;
  Grower &g = launcher.g;
  const int64_t rows = g.job.bins.rows, groups = EB_MAX(g.dense_groups, 1), leaves = g.job.params.max_leaves;
  const int64_t slot_bytes = 2 * groups * sizeof(Histogram), needed = EB_MIN(rows / g.max_chunk_rows + 1, leaves);
  const int64_t budget = int64_t(fmin(double(BASE_BYTES + rows * groups * EB_GROUP), free_bytes / 8));
  const int64_t fitting = EB_MIN(4 * budget / (needed * slot_bytes), trees_with_lists(g, free_bytes / 4));
  take_trees_at_once(g, launcher.drawn.group_count ? 1 : fitting);
  const int64_t useful = rows / KEEP_ROWS + EB_MIN(rows / MIN_CHUNK, g.build_blocks / groups / g.trees_at_once) + 1;
  const int64_t affordable = budget * EB_MIN(g.trees_at_once, 4) / g.trees_at_once / slot_bytes;
  g.slots = int(EB_MAX(EB_MIN(EB_MIN(useful, leaves), affordable), needed));
}

// A staged step splits no more leaves than have slots for both children, and each further step is another pass over
// the pages. Ranks take the least of what each can afford.
void size_staged_pool(eb_device *device, Grower &g, double free_bytes) {
  constexpr int64_t ENOUGH_FOR_PER_TREE = 64;
  constexpr double MAX_BYTES = 8e9;
  const int64_t leaves = g.job.params.max_leaves, exchanged = g.distributed ? g.column_cells * planes_of(g) : 0;
  const int64_t slot_bytes = 2 * int64_t{EB_MAX(g.pooled_groups, 1)} * sizeof(Histogram) + exchanged * sizeof(int64_t);
  int64_t negated[] = {-int64_t(fmin(free_bytes / 2, MAX_BYTES)) / slot_bytes, -trees_with_lists(g, free_bytes / 4),
                       -g.build_blocks};
  eb_host_allreduce_max(device, negated, 3);
  const int64_t slots = -negated[0], listed = EB_MIN(-negated[1], -negated[2]);
  take_trees_at_once(g, EB_MIN(slots / EB_MIN(leaves, ENOUGH_FOR_PER_TREE), listed));
  // With ids to spare, a step's nodes all have one depth. Those at the cap are never summed, and so need no slot.
  const int depth = 8 * leaves <= g.job.node_capacity ? EB_MIN(g.job.params.max_depth - 1, 30) : 30;
  const int64_t enough = EB_MIN(leaves, int64_t{1} << depth);
  g.slots = int(EB_MAX(EB_MIN(slots / g.trees_at_once, enough), 2));
  if (g.slots < enough) g.max_splits = g.slots / 2;
}

// Allocates all that does not depend on the rows of a page, and returns the bytes taken.
double allocate_trees(eb_device *device, Grower &g, const eb_bins &bins) {
  double bytes = 0;
  const auto take = [&](auto *&memory, int64_t count) {
    memory = allocate<std::remove_reference_t<decltype(*memory)>>(device, count);
    bytes += double(count) * sizeof *memory;
  };
  const int64_t trees = g.trees_at_once, slots = trees * g.slots;
  const int64_t ids = trees * g.job.node_capacity, leaves = trees * g.job.params.max_leaves;
  take(g.nowhere, ROUTED_PER_THREAD * ROUTE_THREADS);
  take(g.control, 1);
  take(g.whole_tasks, leaves);
  take(g.shared_tasks, slots);
  take(g.pool, 2 * slots * g.pooled_groups);
  take(g.states, trees);
  take(g.nodes, ids);
  take(g.routes, ids);
  take(g.slot_of, ids);
  take(g.sets, ids * g.job.params.set_words);
  take(g.planning, PLAN_WORDS_PER_NODE * ids);
  take(g.best, leaves);
  take(g.splits, leaves * splits_per_node(g));
  take(g.cursors, leaves);
  take(g.planned, leaves);
  if (g.job.level_sets) take(g.factor_scratch, g.build_blocks);
  if (g.staged) take(g.counts, leaves);
  if (g.distributed) take(g.exchange, slots * g.column_cells * planes_of(g));
  if (!g.sparse_groups) return bytes;

  int64_t entries = 0, longest = 0;
  for (const eb_column *column = bins.columns; column != bins.columns + bins.column_count; column++) {
    if (column->rows) entries += column->stored, longest = EB_MAX(longest, column->stored);
  }
  take(g.entries, entries);
  take(g.entry_ends, int64_t{g.build_blocks} * g.job.params.max_leaves);
  if (longest > MAX_NARROW_ROWS && !g.distributed) take(g.spill, g.build_blocks);
  return bytes;
}

} // namespace

void prepare_grower(eb_device *device, Launcher &launcher) {
  Grower &g = launcher.g;
  const eb_tree_params &params = g.job.params;
  g.plain = eb_limits_for(&params, {1, 1}).plain;
  g.distributed = device->comm;
  g.staged = g.distributed || launcher.bins.paged;
  // Without a cap, the driver and other programs may need some of the GPU too.
  const double free_bytes = fmax(eb_available(device), 0) * g.job.memory_share * (device->cap < INFINITY ? 0.99 : 0.9);
  const eb_bins bins = open_drawing(device, launcher, free_bytes);
  const int32_t offered = launcher.drawn.group_count ? params.tree_features : params.features;
  g.restricted = params.node_features < offered || params.set_words || params.extra_trees;
  keep_blocks_apart(device, launcher, bins);
  count_groups(g, bins);
  choose_packing(g);
  g.max_splits = params.max_leaves;
  g.staged ? size_staged_pool(device, g, free_bytes) : size_pool(launcher, free_bytes);
  const double tables =
      double(g.dense_groups + g.sparse_groups) * EB_GROUP * 2 * sizeof(ColumnInfo); // that are sent below
  open_pages(device, launcher, free_bytes - allocate_trees(device, g, bins) - tables);
  g.list = allocate<ListedRow>(device, g.dense_groups ? int64_t{g.trees_at_once} * g.page_rows : 0);
  send_groups(device, launcher, bins);
}

} // namespace eb
