// A panel is up to 16 dense columns that are summed and searched together. Its histograms lie bin after bin, with a
// lane for each column, so that a search takes all the columns in one vector.
#pragma once

#include "cpu/grower.h"
#include "cpu/sum64.h"

enum { EB_LANES = 16 };

// Before a loop over the lanes. Compilers would otherwise unroll it first, and then miss that it is a vector.
#ifdef __clang__
#define EB_LANE_LOOP _Pragma("clang loop unroll(disable) vectorize_width(16)")
#else
#define EB_LANE_LOOP _Pragma("GCC unroll 4")
#endif

typedef struct {
  const uint8_t *bytes[EB_LANES]; // a row's bin is bytes[lane][row * stride]; spare lanes repeat the last
  int32_t column[EB_LANES];
  uint32_t draw_position[EB_LANES]; // of its feature, in the tree's draw; 0 in spare lanes
  int32_t lanes, stride;
  int32_t bins;              // of its widest column, with the missing bin
  int64_t offset;            // of its bins in a node's histogram
  int64_t first_cell, cells; // the same without padding, as ranks exchange them
  bool of_bundles;           // which `column` then counts
  bool adjacent;             // the lanes are consecutive bytes of one tile
} eb_panel;

// Doubles hold these integers exactly, and unlike 64-bit integers they turn into floats in every vector unit.
typedef struct {
  double g[EB_LANES], h[EB_LANES];
  int32_t n[EB_LANES];
} eb_panel_bin;

typedef struct {
  uint64_t lane[EB_LANES];
} eb_sums64;

// Deals the dense columns that the tree drew into panels, and returns how many. With NULL it only counts.
int32_t eb_arrange_panels(const eb_tree *tree, bool all_columns, eb_panel *panels);

// One panel's sums for a node: in `sums64` if that is set, and otherwise in `bins`.
typedef struct {
  eb_panel_bin *bins;
  eb_sums64 *sums64;
  const eb_entry *rows; // NULL, or all of the node's, where they are quicker to go through than its bins
  int32_t row_count;
} eb_histogram;

// A panel's histogram while it is built. Rows go into the sum64s, which start at zero and spill into the bins when
// full. With fewer than EB_SUM64_ROWS rows nothing spills.
typedef struct {
  const eb_panel *panel;
  eb_histogram sums;
  bool spilled; // until then the bins are uninitialized
} eb_panel_builder;

void eb_sum_panels(eb_row_reader *reader, eb_panel_builder *builders, int count);
// Leaves the sums in the bins, and the sum64s zeroed and unset.
void eb_drain_sums64(eb_isa isa, eb_panel_builder *builder);
void eb_clear_sums64(const eb_panel *panel, eb_histogram histogram);
// Adds `sign` times one histogram to another.
void eb_add_histogram(eb_isa isa, eb_panel_bin *to, const eb_panel_bin *from, int32_t bins, int sign);

eb_split eb_search_panel(const eb_tree *tree, int32_t id, const eb_panel *panel, eb_histogram histogram);

// The sums of a lane's bins from `first` to `last`.
EB_INLINE eb_sums eb_sum_lane(eb_histogram histogram, int lane, int32_t first, int32_t last) {
  if (histogram.sums64) {
    uint64_t sum64 = 0;
    for (int32_t bin = first; bin <= last; bin++) sum64 += histogram.sums64[bin].lane[lane];
    return eb_sum64_sums(sum64, eb_sum64_n(sum64));
  }
  eb_sums sums = {0, 0, 0};
  for (const eb_panel_bin *bin = histogram.bins + first; bin <= histogram.bins + last; bin++) {
    sums = eb_sums_add(sums, eb_sums_of((int64_t)bin->g[lane], (int64_t)bin->h[lane], bin->n[lane]));
  }
  return sums;
}

// factor_search.c: improves on `best` from the factor in one lane.
void eb_search_factor(const eb_tree *tree, int32_t id, const eb_search *search, int32_t column, eb_histogram histogram,
                      int lane, eb_split *best);
