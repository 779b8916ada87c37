// Grows the rounds of many small fits in step, so that a GPU runs them in the same launches.
#pragma once

#include "train/fit.h"

// Queues the next batch, of rounds[k] rounds, of each fit that can be a lane. eb_fit_advance() then completes the batch
// of every fit. Nothing may look for an interrupt meanwhile.
void eb_queue_in_lanes(eb_fit *const *fits, const int32_t *rounds, int count, int threads);
