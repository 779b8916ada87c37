#include "objective/cox.h"

#include "math/ops.h"

eb_cox eb_cox_open(eb_device *device, const eb_order *order, int64_t rows) {
  const int64_t risks = order->entry ? 2 * rows : rows;
  // The scan adds fewer than 2^(exponent + 1) limbs, each below 2^bits, so its total is below 2^63.
  const int32_t bits = EB_MIN(62 - eb_exponent((double)(EB_LIMBS * risks)), 48);
  int64_t *limbs = eb_alloc(device, EB_LIMBS * risks, sizeof *limbs);
  eb_accum *largest = eb_alloc(device, 2, sizeof *largest);
  if (!largest) return (eb_cox){0};
  return (eb_cox){{eb_alloc(device, risks, sizeof(float)), largest, limbs, risks, bits},
                  {eb_alloc(device, rows, sizeof(float)), largest + 1, limbs, rows, bits}};
}

void eb_scan_running_sums(eb_device *device, const eb_running_sums *sums) {
  eb_map(device, eb_cut_limbs_id, sums, 1, sums->count, NULL);
  eb_scan(device, sums->limbs, EB_LIMBS * sums->count);
}

void eb_cox_gradients(eb_device *device, const eb_cox *cox, const eb_order *order, const eb_gradient_job *job,
                      eb_accum *peaks) {
  const eb_cox_gradient_args args = {*job, *order, cox->risks, cox->hazards};
  const int64_t rows = job->scored.rows;
  eb_clear(device, cox->risks.largest, 2, sizeof(eb_accum));
  eb_map(device, eb_cox_risk_id, &args, 1, rows, cox->risks.largest);
  eb_scan_running_sums(device, &cox->risks);
  eb_map(device, eb_cox_hazard_id, &args, 1, rows, cox->hazards.largest);
  eb_scan_running_sums(device, &cox->hazards);
  eb_map(device, eb_cox_gradient_id, &args, 1, rows, peaks);
}
