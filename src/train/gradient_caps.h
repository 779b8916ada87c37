// Keeps a few huge gradients from rounding all others to zero.
//
// A tree's rows share one scale, which its largest gradient sets. Every so often a fit counts the rows that round to
// almost zero. While they are too many, leaf values come from unrounded gradients, and every second tree is shaped with
// the large ones capped, which gives the others a finer scale.
#pragma once

#include "objective/objective.h"

// Each level of a cap is lower than the last by a constant factor. Level 0 is no cap.
typedef struct {
  int32_t level, next_level;
  bool on_hessians; // otherwise on gradients
} eb_cap_state;

typedef struct {
  bool checks_gradients, checks_hessians;
  bool active; // the last review found coarse rows, or its round had a cap
  int32_t trees, interval;
  double step;              // from one level to the next
  eb_cap_state *states;     // host memory, [tree]
  eb_gradient *host_shares; // [tree]: the caps, as shares of the peaks
  eb_gradient *shares;      // the same on the device
  eb_accum *peaks;          // [tree]: of the gradients without caps
  eb_accum *fetched;
} eb_caps;

eb_caps eb_caps_open(eb_device *device, const eb_objective *objective, eb_precision precision, double learning_rate);

// Whether the fit's round of this number, from 0, needs a review.
bool eb_caps_due(const eb_caps *caps, int32_t round);
// Sets `active` for this round, and the caps for the next. `accs` has the round's peaks, totals and spreads.
void eb_caps_review(eb_device *device, eb_caps *caps, const eb_accum *accs);

// As the quantize operation, under the caps. It first fills in packing->peaks, which are zero.
void eb_caps_pack(eb_device *device, const eb_caps *caps, const eb_gradient *gradients, const eb_packing *packing,
                  eb_accum *peaks, eb_accum *totals);
