// The order in which a factor's levels are tried, and the toll on its gains.
//
// Sorting levels by their gradients finds a gain even in pure noise, and the more so the more levels there are. Left
// alone, a large factor would crowd out the features that matter. So its gains pay a toll of about what chance gives.
// A toll also leaves a real effect short by about that much, so it falls for a column whose splits have beaten chance.
#pragma once

#include "math/order_ops.h"
#include "math/split.h"

// Sums over the splits on one column in one output's earlier trees, each in units of its tree's noise.
typedef struct {
  int64_t gain, chance;
} eb_factor_record;

// These were chosen on bench/truth.R and on real tables with large factors; docs/factors.md has the measurements.
#define EB_NUMBER_CHANCE 5.0F // what chance gives the best threshold of a number, which pays no toll
#define EB_FULL_TOLL 1.5F     // times chance, since the best of many nodes and columns is luckier than the average
#define EB_RECORD_PRIOR 1000  // of chance, before a record counts for much
#define EB_MAX_SURPLUS 2.5F
#define EB_FULL_LEVEL 100.0F // rows

// Sorts a level by how far its mean gradient is from the node's, with its bin in the low byte.
EB_INLINE uint32_t eb_level_key(const eb_search *s, float g, float h, uint32_t bin) {
  const float order = (g - s->mean * h) / (h + s->limits.l2 + 1);
  return (eb_sortable_bits(order) & ~(uint32_t)(EB_BINS - 1)) | bin;
}

// What chance gives, in units of the noise. For equal sides that is 2 / pi for each level.
EB_INLINE float eb_chance_gain(int32_t left_levels, int32_t levels) {
  const float chance = 1.27F * sqrtf((float)(left_levels * (levels - left_levels)));
  return EB_MAX(chance, EB_NUMBER_CHANCE);
}

// The toll for each unit of chance, in a node where `levels` levels have `rows` rows. A good record lowers it a little
// for thin levels, and lifts it from full ones, where a split on noise does little harm.
EB_INLINE float eb_toll_rate(const eb_limits *limits, eb_factor_record record, int32_t rows, int32_t levels) {
  const float ratio = (float)EB_MAX(record.gain - record.chance, 0) / (float)(record.chance + EB_RECORD_PRIOR);
  const float surplus = EB_MIN(ratio, EB_MAX_SURPLUS), trust = surplus * (float)rows / (EB_FULL_LEVEL * (float)levels);
  return EB_FULL_TOLL * limits->noise / (1 + 0.15F * surplus + trust * trust * (trust * trust));
}

EB_INLINE float eb_tolled_gain(const eb_search *s, float gain, float rate, int32_t left_levels, int32_t levels) {
  const float left_over = gain - rate * (eb_chance_gain(left_levels, levels) - EB_NUMBER_CHANCE);
  return left_over > s->limits.min_gain ? left_over : 0;
}
