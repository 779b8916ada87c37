#include "data/quantile_summary.h"

#include "runtime/device.h"

// A position among one summary's entries.
typedef struct {
  const eb_summary_entry *next, *end;
  double scale, passed, total; // `passed` is the last entry's `through`
} cursor;

static cursor start_of(const eb_summary_entry *entries, int64_t count, double scale) {
  return (cursor){entries, count ? entries + count : entries, scale, 0, count ? entries[count - 1].through * scale : 0};
}

// Adds the bounds that the cursor's summary gives for a value that is not past its next entry.
static void add_bounds(eb_summary_entry *entry, cursor *from) {
  entry->before += from->next == from->end ? from->total : from->next->before * from->scale;
  for (; from->next != from->end && from->next->value == entry->value; from->next++) {
    from->passed = from->next->through * from->scale;
  }
  entry->through += from->passed;
}

static int64_t merge(cursor a, cursor b, eb_summary_entry *out) {
  int64_t count = 0;
  while (a.next != a.end || b.next != b.end) {
    const bool from_a = b.next == b.end || (a.next != a.end && a.next->value < b.next->value);
    eb_summary_entry entry = {.value = from_a ? a.next->value : b.next->value};
    add_bounds(&entry, &a);
    add_bounds(&entry, &b);
    out[count++] = entry;
  }
  return count;
}

// The weight that cuts are shared out over, in which no value counts for more than two bins. A column that is mostly
// zeros thus keeps its detail among the other values.
static double capped_weight(const eb_summary_entry *entries, int64_t count, int32_t max_bins) {
  const double total = entries[count - 1].through;
  double capped = total;
  for (int pass = 0; pass < 4; pass++) {
    double excess = 0;
    for (int64_t k = 0; k < count; k++)
      excess += EB_MAX(entries[k].through - entries[k].before - 2 * capped / max_bins, 0);
    if (excess == 0) break;
    capped = total - excess;
  }
  return capped;
}

static int64_t prune(eb_summary_entry *entries, int64_t count, int32_t max_bins) {
  if (count <= (int64_t)EB_EXACT_PER_BIN * max_bins) return count;
  const double widest = capped_weight(entries, count, max_bins) / (EB_GAPS_PER_BIN * max_bins);
  int64_t kept = 1;
  for (int64_t k = 1; k < count; k++) {
    if (k + 1 == count || entries[k + 1].before - entries[kept - 1].through > widest) entries[kept++] = entries[k];
  }
  return kept;
}

bool eb_summary_merge(eb_quantile_summary *summary, const eb_summary_entry *entries, int64_t count, double scale,
                      int32_t max_bins) {
  if (count == 0 || isnan(entries->value)) return true;
  eb_summary_entry *merged = eb_heap_alloc((size_t)(summary->count + count) * sizeof *merged);
  if (!merged) return false;
  count = merge(start_of(summary->entries, summary->count, 1), start_of(entries, count, scale), merged);
  count = prune(merged, count, max_bins);
  eb_summary_entry *kept = eb_heap_alloc((size_t)count * sizeof *kept);
  if (kept) {
    eb_heap_free(summary->entries);
    *summary = (eb_quantile_summary){memcpy(kept, merged, (size_t)count * sizeof *kept), count};
  }
  eb_heap_free(merged);
  return kept;
}

void eb_summary_scale(eb_quantile_summary *summary, double scale) {
  for (int64_t k = 0; k < summary->count; k++) {
    summary->entries[k].before *= scale;
    summary->entries[k].through *= scale;
  }
}

// The middle of what the weight up to a cut after entry k can be.
static double weight_through(const eb_quantile_summary *summary, int64_t k) {
  if (k < 0) return 0;
  const eb_summary_entry *entry = summary->entries + k;
  return k + 1 < summary->count ? (entry->through + entry[1].before) / 2 : entry->through;
}

void eb_summary_write(const eb_quantile_summary *summary, bool counts, double *values, uint32_t *weights) {
  double heaviest = 0x1p-900;
  for (int64_t k = 0; k < summary->count; k++) {
    heaviest = fmax(heaviest, weight_through(summary, k) - weight_through(summary, k - 1));
  }
  const double scale = counts && heaviest <= 0x1p31 ? 1 : 0x1p31 / heaviest;
  for (int64_t k = 0; k < summary->count; k++) {
    values[k] = summary->entries[k].value;
    weights[k] =
        (uint32_t)fmax(floor(weight_through(summary, k) * scale) - floor(weight_through(summary, k - 1) * scale), 1);
  }
}
