// The gradients of LambdaRank.
#pragma once

#include "math/lambdarank_ops.h"
#include "runtime/device.h"

typedef struct {
  eb_ranking_gradient_args args;
  int key_bits;
} eb_ranking;

eb_ranking eb_ranking_open(eb_device *device, const eb_scored *scored, const eb_order *order);
void eb_ranking_gradients(eb_device *device, const eb_ranking *ranking, const eb_gradient_job *job, int32_t round,
                          eb_accum *peaks);
