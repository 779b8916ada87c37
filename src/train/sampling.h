// Draws each tree's rows by the size of their gradients.
#pragma once

#include "math/sampling_ops.h"
#include "runtime/device.h"

typedef struct {
  eb_accum *accs; // NULL where rows are not drawn this way
  eb_sizing *chances;
  const eb_scored *scored;
  double fraction;
  uint32_t seed;
} eb_sampler;

eb_sampler eb_sampler_open(eb_device *device, const eb_scored *scored, double fraction, uint32_t seed);

// Leaves rows out of gradients[trees][rows], scales up the others, and replaces `peaks` by theirs. It only queues work.
void eb_sample_gradients(eb_device *device, const eb_sampler *sampler, int32_t round, eb_gradient *gradients,
                         eb_accum *peaks);
