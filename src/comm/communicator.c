#include "comm/communicator.h"

#include "math/ops.h"

void eb_team_close(eb_team *team, const eb_status *failure) {
  const eb_engine *engine = team->engine;
  team->engine = NULL;
  if (engine && !eb_forked()) engine->close(team, failure);
}

static bool exchanges(eb_device *device, int64_t count) {
  if (!device->team || count == 0 || !eb_ok(device)) return false;
  if (!device->team->engine) return eb_fail(&device->status, EB_ERROR_TEAM, "The ranks no longer work together.");
  device->team->bytes += count * (int64_t)sizeof(int64_t);
  return true;
}

static bool reduce_on_host(eb_device *device, int64_t *values, int64_t count, eb_reduction how) {
  if (exchanges(device, count)) device->team->engine->reduce(device, values, count, how);
  return eb_ok(device);
}

static void reduce(eb_device *device, int64_t *values, int64_t count, eb_reduction how) {
  if (!exchanges(device, count)) return;
  const eb_engine *engine = device->team->engine;
  if (eb_traits(device)->in_place) {
    engine->reduce(device, values, count, how);
  } else if (engine->reduce_on_card) {
    engine->reduce_on_card(device, values, count, how);
  } else {
    int64_t *fetched = eb_host_alloc(device, count, sizeof *fetched);
    if (eb_fetch(device, fetched, values, count, sizeof *fetched)) engine->reduce(device, fetched, count, how);
    eb_send(device, values, fetched, count, sizeof *fetched);
    eb_release(device, fetched);
  }
}

void eb_sum_across(eb_device *device, int64_t *values, int64_t count) { reduce(device, values, count, EB_SUM); }

static void reduce_tallies(eb_device *device, eb_tally *tallies, int64_t count, eb_reduction how) {
  if (!device->team) return;
  const bool peaks = how == EB_MAXIMUM;
  const int64_t width = peaks ? EB_TALLY_PEAKS : EB_TALLY_SUMS;
  int64_t *values = eb_scratch(device, (size_t)(count * width) * sizeof *values);
  EB_MAP(device, move_tallies, 1, count * width, NULL, tallies, values, peaks, .back = false);
  reduce(device, values, count * width, how);
  EB_MAP(device, move_tallies, 1, count * width, NULL, tallies, values, peaks, .back = true);
}

void eb_totals_across(eb_device *device, eb_tally *tallies, int64_t count) {
  reduce_tallies(device, tallies, count, EB_SUM);
}

void eb_peaks_across(eb_device *device, eb_tally *tallies, int64_t count) {
  reduce_tallies(device, tallies, count, EB_MAXIMUM);
}

bool eb_host_sum_across(eb_device *device, int64_t *values, int64_t count) {
  return reduce_on_host(device, values, count, EB_SUM);
}

bool eb_host_max_across(eb_device *device, int64_t *values, int64_t count) {
  return reduce_on_host(device, values, count, EB_MAXIMUM);
}

// Between the bits of a double and an integer that sorts as it does, in either direction.
static int64_t in_order(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

bool eb_host_largest_across(eb_device *device, double *values, int64_t count) {
  int64_t *keys = device->team ? eb_host_alloc(device, count, sizeof *keys) : NULL;
  if (!keys) return eb_ok(device);
  for (int64_t i = 0; i < count; i++) keys[i] = in_order((int64_t)eb_double_bits(values[i]));
  eb_host_max_across(device, keys, count);
  for (int64_t i = 0; i < count; i++) keys[i] = in_order(keys[i]);
  memcpy(values, keys, (size_t)count * sizeof *keys);
  eb_release(device, keys);
  return eb_ok(device);
}

static eb_share share_and_counts(eb_device *device, int64_t count, int64_t *out) {
  const int rank = device->team ? device->team->rank : 0, ranks = device->team ? device->team->ranks : 1;
  int64_t *counts = ranks > 1 ? eb_host_alloc(device, ranks, sizeof *counts) : &count;
  if (!counts) return (eb_share){0, count};
  counts[rank] = count;
  eb_host_sum_across(device, counts, ranks);
  eb_share share = {0, 0};
  for (int k = 0; k < ranks; k++) {
    if (k == rank) share.first = share.all;
    if (out) out[k] = counts[k];
    share.all += counts[k];
  }
  if (ranks > 1) eb_release(device, counts);
  return share;
}

eb_share eb_share_of(eb_device *device, int64_t count) { return share_and_counts(device, count, NULL); }

// Each rank writes its block among zeros, so a sum gathers them, and an engine needs no second kind of call.
void *eb_gather(eb_device *device, const void *block, int64_t bytes, eb_share *share, int64_t *sizes) {
  const eb_share place = share_and_counts(device, bytes, sizes);
  if (share) *share = place;
  const int64_t words = eb_divide_up(place.all, sizeof(int64_t));
  int64_t *all = eb_host_alloc(device, words, sizeof *all);
  if (all && bytes) memcpy((char *)all + place.first, block, (size_t)bytes);
  return eb_host_sum_across(device, all, words) ? all : NULL;
}
