// Arranges dense columns in panels, and sums rows into their histograms.
#include "cpu/panel.h"

static void add_lane(eb_panel *panel, const eb_column *column, int32_t index, const uint8_t *bytes) {
  panel->adjacent = !panel->lanes || (panel->adjacent && bytes == panel->bytes[0] + panel->lanes);
  for (int32_t lane = panel->lanes; lane < EB_LANES; lane++) panel->bytes[lane] = bytes;
  panel->column[panel->lanes++] = index;
  panel->bins = EB_MAX(panel->bins, eb_column_bins(column) + 1);
  panel->cells += eb_column_bins(column) + 1;
}

typedef struct {
  eb_panel last, *all;
  int32_t count;
} arrangement;

static void arrange(arrangement *a, const eb_tree *tree, bool all_columns, bool of_bundles) {
  const eb_bins *bins = of_bundles ? &tree->bundles->bins : &tree->job->bins;
  const bool *bundled = tree->bundles->bundled;
  // With few columns drawn, most of a tile's row would be fetched for nothing.
  const bool by_column = !of_bundles && tree->job->params.tree_features <= tree->job->params.features / 8;
  eb_panel *panel = &a->last;
  for (int32_t k = 0; k < bins->group_count; k++) {
    const eb_group *group = &bins->groups[k];
    const int32_t stride = by_column ? 1 : group->width;
    for (int pos = 0; group->tile && pos < EB_GROUP && group->column[pos] >= 0; pos++) {
      const int32_t index = group->column[pos];
      if (!of_bundles && ((bundled && bundled[index]) || (!all_columns && !eb_tree_may_use(tree, index)))) continue;
      if (!a->count || panel->lanes == EB_LANES || panel->stride != stride || panel->of_bundles != of_bundles) {
        *panel = (eb_panel){.stride = stride,
                            .offset = panel->offset + panel->bins,
                            .first_cell = panel->first_cell + panel->cells,
                            .of_bundles = of_bundles};
        a->count++;
      }
      if (!of_bundles) panel->draw_position[panel->lanes] = eb_column_position(tree, index);
      add_lane(panel, &bins->columns[index], index, by_column ? bins->columns[index].bins : group->tile + pos);
      if (a->all) a->all[a->count - 1] = *panel;
    }
  }
}

int32_t eb_arrange_panels(const eb_tree *tree, bool all_columns, eb_panel *panels) {
  arrangement a = {.all = panels};
  arrange(&a, tree, all_columns, false);
  arrange(&a, tree, all_columns, true);
  return a.count;
}

// It looks the bin up again: an address that was kept for it would cost every addition a quarter more.
__attribute__((noinline, cold)) static void spill(eb_panel_builder *s, int lane, int64_t at) {
  if (!s->spilled) memset(s->sums.bins, 0, (size_t)s->panel->bins * sizeof *s->sums.bins);
  s->spilled = true;
  uint64_t *sum64 = &s->sums.sums64[s->panel->bytes[lane][at]].lane[lane];
  eb_panel_bin *bin = &s->sums.bins[s->panel->bytes[lane][at]];
  bin->g[lane] += eb_sum64_g(*sum64, EB_SUM64_ROWS);
  bin->h[lane] += eb_sum64_h(*sum64);
  bin->n[lane] += EB_SUM64_ROWS;
  *sum64 = 0;
}

EB_INLINE void prefetch_row(const eb_panel *panel, int32_t row, int lanes, bool adjacent) {
  const int64_t at = (int64_t)row * panel->stride;
  __builtin_prefetch(panel->bytes[lanes - 1] + at);
  for (int lane = 0; !adjacent && lane < lanes - 1; lane += 4) __builtin_prefetch(panel->bytes[lane] + at);
}

EB_INLINE void add_lanes(eb_panel_builder *s, const eb_entry *rows, int32_t count, int lanes, bool adjacent) {
  const eb_panel panel = *s->panel;
  eb_sums64 *sums64 = s->sums.sums64;
  // Most of a small node's rows are among these.
  for (int32_t i = 0; i < EB_MIN(count, EB_AHEAD); i++) prefetch_row(&panel, rows[i].row, lanes, adjacent);
  for (int32_t i = 0; i < count; i++) {
    prefetch_row(&panel, rows[i + EB_AHEAD].row, lanes, adjacent);
    const int64_t at = (int64_t)rows[i].row * panel.stride;
    const uint64_t amount = eb_sum64_for(rows[i].packed);
    _Pragma("GCC unroll 16") for (int lane = 0; lane < lanes; lane++) {
      uint64_t *sum64 = &sums64[adjacent ? panel.bytes[0][at + lane] : panel.bytes[lane][at]].lane[lane];
      if (eb_sum64_add(sum64, amount)) spill(s, lane, at);
    }
  }
}

// Each case is a loop with its lanes unrolled.
static void add_rows(eb_panel_builder *s, const eb_entry *rows, int32_t count) {
#define LANES_CASE(lanes)                      \
  case lanes:                                  \
    if (adjacent) {                            \
      add_lanes(s, rows, count, lanes, true);  \
    } else {                                   \
      add_lanes(s, rows, count, lanes, false); \
    }                                          \
    break;
  const bool adjacent = s->panel->adjacent;
  switch (s->panel->lanes) {
    // clang-format off
    LANES_CASE(1) LANES_CASE(2) LANES_CASE(3) LANES_CASE(4) LANES_CASE(5) LANES_CASE(6) LANES_CASE(7) LANES_CASE(8)
    LANES_CASE(9) LANES_CASE(10) LANES_CASE(11) LANES_CASE(12) LANES_CASE(13) LANES_CASE(14) LANES_CASE(15) LANES_CASE(16)
        // clang-format on
        default : break;
  }
}

void eb_sum_panels(eb_row_reader *reader, eb_panel_builder *builders, int count) {
  while (reader->wanted) {
    eb_entry block[EB_BLOCK + EB_AHEAD];
    const int32_t rows = eb_read_rows(reader, block);
    for (int i = 0; i < count; i++) add_rows(&builders[i], block, rows);
  }
}

EB_INLINE void drain_bins(eb_sums64 *restrict sums64, eb_panel_bin *restrict histogram, int32_t bins, bool add) {
  for (int32_t bin = 0; bin < bins; bin++) {
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
      const uint64_t sum64 = sums64[bin].lane[lane];
      const int32_t n = eb_sum64_n(sum64), g = eb_sum64_g(sum64, n), h = eb_sum64_h(sum64);
      histogram[bin].g[lane] = add ? histogram[bin].g[lane] + g : g;
      histogram[bin].h[lane] = add ? histogram[bin].h[lane] + h : h;
      histogram[bin].n[lane] = add ? histogram[bin].n[lane] + n : n;
      sums64[bin].lane[lane] = 0;
    }
  }
}

EB_INLINE void drain_sums64(const eb_panel_builder *s) {
  if (s->spilled) {
    drain_bins(s->sums.sums64, s->sums.bins, s->panel->bins, true);
  } else {
    drain_bins(s->sums.sums64, s->sums.bins, s->panel->bins, false);
  }
}
EB_FOR_EACH_ISA(drain_sums64, (const eb_panel_builder *s), (s))

void eb_drain_sums64(eb_isa isa, eb_panel_builder *builder) {
  drain_sums64_for[isa](builder);
  builder->sums.sums64 = NULL;
}

void eb_clear_sums64(const eb_panel *panel, eb_histogram histogram) {
  if (!histogram.rows) memset(histogram.sums64, 0, (size_t)panel->bins * sizeof *histogram.sums64);
  for (int lane = 0; histogram.rows && lane < panel->lanes; lane++) {
    const uint8_t *bytes = panel->bytes[lane];
    const int64_t stride = panel->stride;
    for (int32_t i = 0; i < histogram.row_count; i++)
      histogram.sums64[bytes[histogram.rows[i].row * stride]].lane[lane] = 0;
  }
}

EB_INLINE void add_bins(eb_panel_bin *restrict to, const eb_panel_bin *restrict from, int32_t bins, int sign) {
  for (int32_t bin = 0; bin < bins; bin++) {
    EB_LANE_LOOP for (int lane = 0; lane < EB_LANES; lane++) {
      to[bin].g[lane] += sign * from[bin].g[lane];
      to[bin].h[lane] += sign * from[bin].h[lane];
      to[bin].n[lane] += sign * from[bin].n[lane];
    }
  }
}
EB_FOR_EACH_ISA(add_bins, (eb_panel_bin * to, const eb_panel_bin *from, int32_t bins, int sign), (to, from, bins, sign))

void eb_add_histogram(eb_isa isa, eb_panel_bin *to, const eb_panel_bin *from, int32_t bins, int sign) {
  add_bins_for[isa](to, from, bins, sign);
}
