// From scores to predictions, in the user's units.
#pragma once

#include "math/losses.h"

EB_INLINE void eb_softmax(double *scores, int64_t stride, int32_t outputs) {
  double top = scores[0], sum = 0;
  for (int32_t k = 1; k < outputs; k++) top = EB_MAX(top, scores[k * stride]);
  for (int32_t k = 0; k < outputs; k++) sum += scores[k * stride] = eb_exp(scores[k * stride] - top);
  for (int32_t k = 0; k < outputs; k++) scores[k * stride] /= sum;
}

// Quantiles are kept in ascending order. Sorting their predictions too never raises the summed pinball loss.
EB_INLINE void eb_uncross(double *scores, int64_t stride, int32_t outputs) {
  for (int32_t k = 1; k < outputs; k++) {
    const double score = scores[k * stride];
    int32_t pos = k;
    for (; pos > 0 && scores[(pos - 1) * stride] > score; pos--) scores[pos * stride] = scores[(pos - 1) * stride];
    scores[pos * stride] = score;
  }
}

// Turns one row's scores, which are `stride` apart, into its predictions.
EB_INLINE void eb_inverse_link(int32_t loss, double *scores, int64_t stride, int32_t outputs) {
  const eb_link link = eb_link_of(loss);
  if (link == EB_LOGIT) scores[0] = 1 / (1 + eb_exp(-scores[0]));
  if (link == EB_LOG || link == EB_LOG_TIME) scores[0] = eb_exp(scores[0]);
  if (link == EB_SOFTMAX) eb_softmax(scores, stride, outputs);
  if (loss == eb_quantile_loss) eb_uncross(scores, stride, outputs);
}
