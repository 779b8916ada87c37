#include "train/lanes.h"

static bool can_be_lane(const eb_fit *fit) {
  const eb_backend *backend = fit->device.backend;
  return eb_ok(&fit->device) && backend->can_be_lane(fit->grower);
}

// A fit learns its columns and opens its grower alone, on a thread.
static void open_growers(eb_fit *const *fits, int count, int threads) {
  int unopened = 0;
  for (int k = 0; k < count; k++) unopened += !fits[k]->grower;
  if (!unopened) return;
  (void)threads;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int k = 0; k < count; k++) {
    if (!fits[k]->grower && eb_device_enter(&fits[k]->device)) eb_fit_prepare_round(fits[k]);
  }
}

// Launches all lanes' gradients at once if any lane will read its own back, and so would launch them alone.
static void pack_together(eb_fit *const *fits, const int32_t *rounds, int count, void *lanes) {
  bool waits = false;
  for (int k = 0; k < count; k++) {
    if (fits[k]->queued == rounds[k]) continue;
    eb_fit_pack_round(fits[k]);
    waits |= eb_fit_reviews_round(fits[k]);
  }
  if (waits) fits[0]->device.backend->launch_lanes(lanes);
}

// Queues rounds until half of the fits have all of theirs. Each is charged the whole time of the rounds that it took
// part in, so that all choose batches of the same length.
static void queue_until_half(eb_fit *const *fits, const int32_t *rounds, int count) {
  eb_device *devices[EB_MAX_LANES];
  void *growers[EB_MAX_LANES];
  int32_t before[EB_MAX_LANES], steps = 0;
  for (int k = 0; k < count; k++) {
    devices[k] = &fits[k]->device;
    growers[k] = fits[k]->grower;
    before[k] = fits[k]->queued;
  }
  const eb_backend *backend = fits[0]->device.backend;
  const double start = eb_seconds();
  void *lanes = backend->open_lanes(devices, growers, count);
  if (!lanes) return;
  for (int left = count; 2 * left > count; steps++) {
    left = 0;
    pack_together(fits, rounds, count, lanes);
    for (int k = 0; k < count; k++) {
      eb_fit_queue(fits[k], EB_MIN(fits[k]->queued + 1, rounds[k]));
      left += eb_ok(devices[k]) && fits[k]->queued < rounds[k];
    }
    backend->launch_lanes(lanes);
  }
  backend->close_lanes(lanes);
  const double per_step = (eb_seconds() - start) / EB_MAX(steps, 1);
  for (int k = 0; k < count; k++) fits[k]->queued_seconds += per_step * (fits[k]->queued - before[k]);
}

// Those that are left share the card anew. The last goes on alone, in eb_fit_advance().
static void queue_together(eb_fit **fits, int32_t *rounds, int count) {
  while (count > 1) {
    queue_until_half(fits, rounds, count);
    int left = 0;
    for (int k = 0; k < count; k++) {
      if (!eb_ok(&fits[k]->device) || fits[k]->queued == rounds[k]) continue;
      fits[left] = fits[k];
      rounds[left++] = rounds[k];
    }
    count = left;
  }
}

void eb_queue_in_lanes(eb_fit *const *fits, const int32_t *rounds, int count, int threads) {
  if (!fits[0]->device.backend->open_lanes) return;
  open_growers(fits, count, threads);
  int all = 0, taken = 0;
  for (int k = 0; k < count; k++) all += can_be_lane(fits[k]);
  if (all < 2) return;
  const int64_t size = eb_divide_up(all, eb_divide_up(all, EB_MAX_LANES)); // so that no set of lanes is nearly empty
  eb_fit *chosen[EB_MAX_LANES];
  int32_t chosen_rounds[EB_MAX_LANES];
  for (int k = 0; k < count; k++) {
    if (!can_be_lane(fits[k])) continue;
    chosen[taken] = fits[k];
    chosen_rounds[taken++] = rounds[k];
    if (--all && taken < size) continue;
    queue_together(chosen, chosen_rounds, taken);
    taken = 0;
  }
}
