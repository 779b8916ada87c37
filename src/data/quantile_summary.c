#include "data/quantile_summary.h"

#include "runtime/device.h"

// A place among one digest's marks.
typedef struct {
  const eb_mark *next, *end;
  double scale, passed, total; // `passed` is the last mark's `through`
} cursor;

static cursor start_of(const eb_mark *marks, int64_t count, double scale) {
  return (cursor){marks, count ? marks + count : marks, scale, 0, count ? marks[count - 1].through * scale : 0};
}

// Adds the bounds that the cursor's digest gives for a value that is not past its next mark.
static void add_bounds(eb_mark *mark, cursor *from) {
  mark->before += from->next == from->end ? from->total : from->next->before * from->scale;
  for (; from->next != from->end && from->next->value == mark->value; from->next++) {
    from->passed = from->next->through * from->scale;
  }
  mark->through += from->passed;
}

static int64_t merge(cursor a, cursor b, eb_mark *out) {
  int64_t count = 0;
  while (a.next != a.end || b.next != b.end) {
    const bool from_a = b.next == b.end || (a.next != a.end && a.next->value < b.next->value);
    eb_mark mark = {.value = from_a ? a.next->value : b.next->value};
    add_bounds(&mark, &a);
    add_bounds(&mark, &b);
    out[count++] = mark;
  }
  return count;
}

// The weight that cuts are shared out over, in which no value counts for more than two bins. A column that is mostly
// zeros thus keeps its detail among the other values.
static double capped_weight(const eb_mark *marks, int64_t count, int32_t max_bins) {
  const double total = marks[count - 1].through;
  double capped = total;
  for (int pass = 0; pass < 4; pass++) {
    double excess = 0;
    for (int64_t k = 0; k < count; k++) excess += EB_MAX(marks[k].through - marks[k].before - 2 * capped / max_bins, 0);
    if (excess == 0) break;
    capped = total - excess;
  }
  return capped;
}

static int64_t prune(eb_mark *marks, int64_t count, int32_t max_bins) {
  if (count <= (int64_t)EB_EXACT_A_BIN * max_bins) return count;
  const double widest = capped_weight(marks, count, max_bins) / (EB_GAPS_A_BIN * max_bins);
  int64_t kept = 1;
  for (int64_t k = 1; k < count; k++) {
    if (k + 1 == count || marks[k + 1].before - marks[kept - 1].through > widest) marks[kept++] = marks[k];
  }
  return kept;
}

bool eb_digest_merge(eb_digest *digest, const eb_mark *marks, int64_t count, double scale, int32_t max_bins) {
  if (count == 0 || isnan(marks->value)) return true;
  eb_mark *merged = eb_heap_alloc((size_t)(digest->count + count) * sizeof *merged);
  if (!merged) return false;
  count = merge(start_of(digest->marks, digest->count, 1), start_of(marks, count, scale), merged);
  count = prune(merged, count, max_bins);
  eb_mark *kept = eb_heap_alloc((size_t)count * sizeof *kept);
  if (kept) {
    eb_heap_free(digest->marks);
    *digest = (eb_digest){memcpy(kept, merged, (size_t)count * sizeof *kept), count};
  }
  eb_heap_free(merged);
  return kept;
}

void eb_digest_scale(eb_digest *digest, double scale) {
  for (int64_t k = 0; k < digest->count; k++) {
    digest->marks[k].before *= scale;
    digest->marks[k].through *= scale;
  }
}

// The middle of what the weight up to a cut after mark k can be.
static double rank_after(const eb_digest *digest, int64_t k) {
  if (k < 0) return 0;
  const eb_mark *mark = digest->marks + k;
  return k + 1 < digest->count ? (mark->through + mark[1].before) / 2 : mark->through;
}

void eb_digest_write(const eb_digest *digest, bool counts, double *values, uint32_t *weights) {
  double heaviest = 0x1p-900;
  for (int64_t k = 0; k < digest->count; k++) {
    heaviest = fmax(heaviest, rank_after(digest, k) - rank_after(digest, k - 1));
  }
  const double scale = counts && heaviest <= 0x1p31 ? 1 : 0x1p31 / heaviest;
  for (int64_t k = 0; k < digest->count; k++) {
    values[k] = digest->marks[k].value;
    weights[k] = (uint32_t)fmax(floor(rank_after(digest, k) * scale) - floor(rank_after(digest, k - 1) * scale), 1);
  }
}
