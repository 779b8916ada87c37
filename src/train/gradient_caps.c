#include "train/gradient_caps.h"

#include "comm/communicator.h"
#include "math/ops.h"

enum { DEEPEST_LEVEL = 4, LONGEST_INTERVAL = 64 };

// Caps start when these shares of the rows round to 2 steps or less. Small gradients are normal, but a hessian is a
// row's weight in the tree.
static const double COARSE_GRADIENTS = 0.9, COARSE_HESSIANS = 0.1;
// Below this peak a step of the hessians is small beside the default l2, and rounding them changes no leaf much.
static const float SMALL_PEAK_HESSIAN = 4096;
// Rounds between reviews, times the learning rate. Residuals shrink about fivefold in that time.
static const double REVIEW_DISTANCE = 1.6;

// Without either trait, only weights can make a row stand out.
eb_caps eb_caps_open(eb_device *device, const eb_objective *objective, eb_precision precision, double learning_rate) {
  const int32_t loss = objective->scored.loss, trees = objective->outputs;
  const bool unbounded = eb_loss_has(loss, EB_UNBOUNDED_GRADIENT);
  const bool spread = eb_loss_has(loss, EB_UNBOUNDED_HESSIAN) || !objective->rows_alike;
  const bool hessians = spread && !eb_loss_has(loss, EB_QUANTILE_LEAVES);
  if (precision.bits < EB_FINE_BITS || !(unbounded || hessians)) return (eb_caps){0};
  return (eb_caps){.checks_gradients = unbounded,
                   .checks_hessians = hessians,
                   .trees = trees,
                   .interval = (int32_t)EB_CLAMP(REVIEW_DISTANCE / learning_rate + 0.5, 1, LONGEST_INTERVAL),
                   .step = eb_power_of_two(6 - precision.bits), // which leaves a cap at 32 of the last level's steps
                   .states = eb_host_alloc(device, trees, sizeof(eb_cap_state)),
                   .host_shares = eb_host_alloc(device, trees, sizeof(eb_gradient)),
                   .shares = eb_alloc(device, trees, sizeof(eb_gradient)),
                   .peaks = eb_alloc(device, trees, sizeof(eb_accum)),
                   .fetched = eb_host_alloc(device, 3 * (int64_t)trees, sizeof(eb_accum))};
}

bool eb_caps_due(const eb_caps *caps, int32_t round) {
  return caps->trees && (caps->active || round % caps->interval == 0);
}

// Returns whether the tree's leaves need unrounded gradients.
static bool review_tree(const eb_caps *caps, int32_t tree) {
  const eb_accum *peaks = caps->fetched + tree, *totals = peaks + caps->trees, *spreads = totals + caps->trees;
  const double rows = (double)totals->sum[2];
  const bool gradients = caps->checks_gradients &&
                         (double)spreads->sum[EB_COARSE_GRADIENTS] > COARSE_GRADIENTS * rows && eb_peak(peaks, 0) > 0;
  const bool hessians = caps->checks_hessians && (double)spreads->sum[EB_COARSE_HESSIANS] > COARSE_HESSIANS * rows &&
                        eb_peak(peaks, 1) > SMALL_PEAK_HESSIAN;
  eb_cap_state *state = caps->states + tree;
  if (state->level) {
    const bool deeper = (state->on_hessians ? hessians : gradients) && state->level < DEEPEST_LEVEL;
    *state = (eb_cap_state){.next_level = deeper ? state->level + 1 : 1};
    return true;
  }
  if (gradients || hessians) *state = (eb_cap_state){.level = EB_MAX(state->next_level, 1), .on_hessians = hessians};
  return gradients || hessians;
}

void eb_caps_review(eb_device *device, eb_caps *caps, const eb_accum *accs) {
  caps->active = false;
  if (!eb_fetch(device, caps->fetched, accs, 3 * (int64_t)caps->trees, sizeof *accs)) return;
  for (int32_t tree = 0; tree < caps->trees; tree++) {
    caps->active |= review_tree(caps, tree);
    const eb_cap_state state = caps->states[tree];
    double share = 1;
    for (int32_t level = 0; level < state.level; level++) share *= caps->step;
    caps->host_shares[tree] = state.on_hessians ? (eb_gradient){1, (float)share} : (eb_gradient){(float)share, 1};
  }
  if (caps->active) eb_send(device, caps->shares, caps->host_shares, caps->trees, sizeof *caps->shares);
}

void eb_caps_pack(eb_device *device, const eb_caps *caps, const eb_gradient *gradients, const eb_packing *packing,
                  eb_accum *peaks, eb_accum *totals) {
  const eb_capping capping = {gradients, caps->peaks, caps->shares, *packing};
  eb_map(device, eb_capped_peaks_id, &capping, caps->trees, packing->rows, peaks);
  eb_allreduce_peaks(device, peaks, caps->trees);
  eb_map(device, eb_quantize_capped_id, &capping, caps->trees, packing->rows, totals);
}
