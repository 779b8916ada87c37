// Sizes and allocates what the grower needs for one fit.
#include <initializer_list>

#include "cuda/grower.cuh"

namespace eb {
namespace {

// Sends the groups in slices, dense ones first, with what the search needs to know of each column.
void send_groups(eb_device *device, Grower &g, const eb_bins &bins) {
  const int64_t most = int64_t{bins.group_count} * EB_GROUP / g.places_a_block;
  auto *groups = static_cast<Slice *>(eb_host_alloc(device, most, sizeof(Slice)));
  auto *places = static_cast<Place *>(eb_host_alloc(device, most * EB_GROUP, sizeof(Place)));
  auto *group_of = static_cast<int32_t *>(eb_host_alloc(device, bins.column_count, sizeof(int32_t)));
  auto *starts = static_cast<int64_t *>(eb_host_alloc(device, most, sizeof(int64_t)));
  if (!eb_ok(device)) return;
  int64_t entries = 0;
  int32_t longest = 0, count = 0;
  const auto add_slice = [&](const eb_group &group, int first) {
    groups[count] = {group.tile ? group.tile + first : nullptr, EB_MIN(group.width, g.places_a_block), group.width};
    starts[count] = entries;
    for (int k = 0; k < EB_GROUP; k++) {
      Place &place = places[int64_t{count} * EB_GROUP + k];
      place.column = k < g.places_a_block ? group.column[first + k] : -1;
      if (place.column < 0) continue;
      const eb_column &column = bins.columns[place.column];
      place = {place.column, column.feature, eb_column_bins(&column), column.is_factor, column.zero_bin};
      group_of[place.column] = count;
      if (!group.tile) entries += column.stored, longest = EB_MAX(longest, column.stored);
    }
    count++;
    (group.tile ? g.dense_groups : g.sparse_groups)++;
  };
  for (const bool sparse : {false, true}) {
    for (const eb_group *group = bins.groups; group != bins.groups + bins.group_count; group++) {
      if (!group->tile != sparse) continue;
      for (int first = 0; first < group->width; first += g.places_a_block) add_slice(*group, first);
    }
  }
  g.job.bins.group_count = count;
  g.groups = send_new(device, groups, count);
  g.places = send_new(device, places, int64_t{count} * EB_GROUP);
  g.group_of = send_new(device, group_of, bins.column_count);
  if (!g.sparse_groups) return;
  g.entry_starts = send_new(device, starts + g.dense_groups, g.sparse_groups);
  g.entries = allocate<ListedRow>(device, entries);
  g.entry_ends = allocate<int32_t>(device, int64_t{g.build_blocks} * g.job.rules.max_leaves);
  if (longest > MOST_CHUNK_ROWS) g.spill = allocate<Histogram>(device, g.build_blocks);
}

// With 8 bits, |256 g + 1| <= 32,513 and 255 h + 1 <= 65,026, so 32-bit cells hold as many rows as the two remainders
// can count.
void choose_packing(Grower &g) {
  g.packs_counts = g.job.precision.bits <= 8 && !g.job.precision.unit_hessian;
  g.most_chunk_rows = g.packs_counts ? 255 * 256 - 1 : MOST_CHUNK_ROWS;
  g.min_chunk = g.job.shares_device ? SHARING_MIN_CHUNK : MIN_CHUNK;
  g.keep_rows = KEEP_ROWS;
}

// The pool must have a slot for each task that no block can hold. Further slots only save time, so they get about as
// much memory as the tiles have.
void size_pool(Grower &g) {
  constexpr int64_t BASE_BYTES = 192 << 20, LIST_BYTES = int64_t{2} << 30;
  const int64_t rows = g.job.bins.rows, groups = EB_MAX(g.dense_groups, 1), leaves = g.job.rules.max_leaves;
  const int64_t slot_bytes = 2 * groups * sizeof(Histogram), budget = BASE_BYTES + rows * groups * EB_GROUP;
  const int64_t needed = EB_MIN(rows / g.most_chunk_rows + 1, leaves);
  const int64_t fitting =
      EB_MIN(4 * budget / (needed * slot_bytes), LIST_BYTES / (rows * 8 + leaves * g.job.bins.group_count * 48));
  const int64_t launches = eb_divide_up(g.job.trees, EB_CLAMP(fitting, 1, g.build_blocks));
  g.trees_at_once = int(eb_divide_up(g.job.trees, launches));
  const int64_t useful = rows / g.keep_rows + EB_MIN(rows / g.min_chunk, g.build_blocks / groups / g.trees_at_once) + 1;
  const int64_t affordable = budget * EB_MIN(g.trees_at_once, 4) / g.trees_at_once / slot_bytes;
  g.slots = int(EB_MAX(EB_MIN(EB_MIN(useful, leaves / 2), affordable), needed));
}

void allocate_trees(eb_device *device, Grower &g) {
  const int64_t trees = g.trees_at_once;
  const int64_t ids = trees * g.job.node_capacity, leaves = trees * g.job.rules.max_leaves, rows = g.job.bins.rows;
  g.control = allocate<Control>(device, 1);
  g.whole_tasks = allocate<Task>(device, leaves);
  g.shared_tasks = allocate<Task>(device, trees * g.slots);
  g.parts = allocate<Part>(device, trees * (rows / g.min_chunk + g.slots));
  g.pool = allocate<Histogram>(device, 2 * trees * g.slots * g.dense_groups);
  g.states = allocate<TreeState>(device, trees);
  g.nodes = allocate<eb_node>(device, ids);
  g.routes = allocate<Route>(device, ids);
  g.slot_of = allocate<int32_t>(device, ids);
  g.sets = allocate<uint64_t>(device, ids * g.job.rules.set_words);
  g.planning = allocate<uint32_t>(device, PLAN_WORDS_A_NODE * ids);
  g.best = allocate<uint64_t>(device, leaves);
  g.splits = allocate<eb_split>(device, leaves * g.job.bins.group_count);
  g.cursors = allocate<int32_t>(device, leaves);
  g.planned = allocate<Task>(device, leaves);
  g.list = allocate<ListedRow>(device, g.dense_groups ? trees * rows : 0);
}

} // namespace

void prepare_grower(eb_device *device, Grower &g, const eb_bins &host_bins) {
  const eb_rules &rules = g.job.rules;
  g.plain = eb_limits_for(&rules, {1, 1}).plain;
  g.restricted = rules.node_features < rules.features || rules.set_words || rules.extra_trees;
  send_groups(device, g, host_bins);
  choose_packing(g);
  size_pool(g);
  allocate_trees(device, g);
}

} // namespace eb
