#include "comm/communicator.h"

#include "math/ops.h"

void eb_comm_close(eb_comm *comm, const eb_status *failure) {
  const eb_comm_engine *engine = comm->engine;
  comm->engine = NULL;
  if (engine && !eb_forked()) engine->close(comm, failure);
}

static bool exchanges(eb_device *device, int64_t count) {
  if (!device->comm || count == 0 || !eb_ok(device)) return false;
  if (!device->comm->engine) return eb_fail(&device->status, EB_ERROR_COMM, "The ranks no longer work together.");
  device->comm->bytes += count * (int64_t)sizeof(int64_t);
  return true;
}

static bool reduce_on_host(eb_device *device, int64_t *values, int64_t count, eb_reduce_op how) {
  if (exchanges(device, count)) device->comm->engine->reduce(device, values, count, how);
  return eb_ok(device);
}

static void reduce(eb_device *device, int64_t *values, int64_t count, eb_reduce_op how) {
  if (!exchanges(device, count)) return;
  const eb_comm_engine *engine = device->comm->engine;
  if (eb_traits(device)->in_place) {
    engine->reduce(device, values, count, how);
  } else if (engine->reduce_on_gpu) {
    engine->reduce_on_gpu(device, values, count, how);
  } else {
    int64_t *fetched = eb_host_alloc(device, count, sizeof *fetched);
    if (eb_fetch(device, fetched, values, count, sizeof *fetched)) engine->reduce(device, fetched, count, how);
    eb_send(device, values, fetched, count, sizeof *fetched);
    eb_release(device, fetched);
  }
}

void eb_allreduce_sum(eb_device *device, int64_t *values, int64_t count) { reduce(device, values, count, EB_SUM); }

static void reduce_accums(eb_device *device, eb_accum *accs, int64_t count, eb_reduce_op how) {
  if (!device->comm) return;
  const bool peaks = how == EB_MAXIMUM;
  const int64_t width = peaks ? EB_ACCUM_PEAKS : EB_ACCUM_SUMS;
  int64_t *values = eb_scratch(device, (size_t)(count * width) * sizeof *values);
  EB_MAP(device, move_accums, 1, count * width, NULL, accs, values, peaks, .back = false);
  reduce(device, values, count * width, how);
  EB_MAP(device, move_accums, 1, count * width, NULL, accs, values, peaks, .back = true);
}

void eb_allreduce_totals(eb_device *device, eb_accum *accs, int64_t count) {
  reduce_accums(device, accs, count, EB_SUM);
}

void eb_allreduce_peaks(eb_device *device, eb_accum *accs, int64_t count) {
  reduce_accums(device, accs, count, EB_MAXIMUM);
}

bool eb_host_allreduce_sum(eb_device *device, int64_t *values, int64_t count) {
  return reduce_on_host(device, values, count, EB_SUM);
}

bool eb_host_allreduce_max(eb_device *device, int64_t *values, int64_t count) {
  return reduce_on_host(device, values, count, EB_MAXIMUM);
}

// Maps a double's bits to an integer with the same order. It is its own inverse.
static int64_t in_order(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

bool eb_host_allreduce_max_doubles(eb_device *device, double *values, int64_t count) {
  int64_t *keys = device->comm ? eb_host_alloc(device, count, sizeof *keys) : NULL;
  if (!keys) return eb_ok(device);
  for (int64_t i = 0; i < count; i++) keys[i] = in_order((int64_t)eb_double_bits(values[i]));
  eb_host_allreduce_max(device, keys, count);
  for (int64_t i = 0; i < count; i++) keys[i] = in_order(keys[i]);
  memcpy(values, keys, (size_t)count * sizeof *keys);
  eb_release(device, keys);
  return eb_ok(device);
}

static eb_rank_range range_and_counts(eb_device *device, int64_t count, int64_t *out) {
  const int rank = device->comm ? device->comm->rank : 0, ranks = device->comm ? device->comm->ranks : 1;
  int64_t *counts = ranks > 1 ? eb_host_alloc(device, ranks, sizeof *counts) : &count;
  if (!counts) return (eb_rank_range){0, count};
  counts[rank] = count;
  eb_host_allreduce_sum(device, counts, ranks);
  eb_rank_range range = {0, 0};
  for (int k = 0; k < ranks; k++) {
    if (k == rank) range.first = range.all;
    if (out) out[k] = counts[k];
    range.all += counts[k];
  }
  if (ranks > 1) eb_release(device, counts);
  return range;
}

eb_rank_range eb_rank_range_of(eb_device *device, int64_t count) { return range_and_counts(device, count, NULL); }

// An all-gather made of an all-reduce: each rank writes its block among zeros, and the sum holds all blocks.
void *eb_allgather(eb_device *device, const void *block, int64_t bytes, eb_rank_range *range, int64_t *sizes) {
  const eb_rank_range own = range_and_counts(device, bytes, sizes);
  if (range) *range = own;
  const int64_t words = eb_divide_up(own.all, sizeof(int64_t));
  int64_t *all = eb_host_alloc(device, words, sizeof *all);
  if (all && bytes) memcpy((char *)all + own.first, block, (size_t)bytes);
  return eb_host_allreduce_sum(device, all, words) ? all : NULL;
}
