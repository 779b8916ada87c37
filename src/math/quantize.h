// Rounds gradients and hessians to integers, at random and without bias, and draws each tree's uniform row sample.
//
// With b bits each, |g| <= 2^(b-1) - 1 and 0 <= h <= 2^b - 1. So 32-bit sums hold 65,535 rows at 16 bits, and 64-bit
// sums hold every dataset (under 2^31 rows).
#pragma once

#include "math/random.h"
#include "math/accumulator.h"

// Times the row's weight. A negative h leaves the row out of the tree: it is routed, but neither summed nor counted.
typedef struct __attribute__((aligned(8))) {
  float g, h;
} eb_gradient;

// A packed row is g << 16 | h, or this, which no gradient rounds to.
#define EB_LEFT_OUT 0x80000000U

EB_INLINE int32_t eb_packed_g(uint32_t packed) { return (int32_t)packed >> 16; }
EB_INLINE uint32_t eb_packed_h(uint32_t packed) { return packed & 0xffff; }

// From this many bits on, rounding costs no accuracy.
enum { EB_FINE_BITS = 12 };

typedef struct {
  int32_t bits, hessian_bits;
  bool unit_hessian; // every hessian is exactly 1, so a sum of them is a count
} eb_precision;

// Integer steps in one unit of gradient and of hessian.
typedef struct {
  float g, h;
} eb_scales;

EB_INLINE int32_t eb_largest_g(eb_precision precision) { return (1 << (precision.bits - 1)) - 1; }
EB_INLINE int32_t eb_largest_h(eb_precision precision) {
  return precision.unit_hessian ? 1 : (1 << precision.hessian_bits) - 1;
}

// The value that the largest integer stands for; never zero. With fine steps the peak is rounded up to three
// significant bits, so that most rounds keep the last one's scales: see eb_objective_pack().
EB_INLINE float eb_full_scale(eb_precision precision, const eb_accum *peaks, int which) {
  const uint32_t dropped = precision.bits >= EB_FINE_BITS ? 0x1fffff : 0, largest_finite = 0x7f7fffff;
  const uint32_t slack = dropped & 15; // so that a peak of 1/4, give or take its rounding, stays there
  const uint32_t raised = (peaks->peak[which] + dropped - slack) & ~dropped;
  return EB_MAX(eb_bits_float(EB_MIN(raised, largest_finite)), 1e-30F);
}

// `peaks` holds the largest |g| and h of the tree's rows.
EB_INLINE eb_scales eb_scales_for(eb_precision precision, const eb_accum *peaks) {
  eb_scales scales;
  scales.g = (float)eb_largest_g(precision) / eb_full_scale(precision, peaks, 0);
  scales.h = precision.unit_hessian ? 1.0F : (float)eb_largest_h(precision) / eb_full_scale(precision, peaks, 1);
  return scales;
}

// Rounds up with the probability of the fraction, given 15 random bits. NaN gives -largest.
EB_INLINE int32_t eb_round_at_random(float value, uint32_t noise, int32_t largest) {
  const float limit = (float)largest;
  const float above = value > -limit ? value : -limit, inside = above < limit ? above : limit;
  return ((int32_t)(inside * 32768.0F) + (int32_t)noise) >> 15;
}

// How one round's gradients become packed rows.
typedef struct {
  uint32_t *packed;        // [tree][rows]
  const eb_accum *peaks;   // [tree]: what to scale by
  int64_t rows, first_row; // this rank's rows, and its first among those of all ranks
  eb_precision precision;
  uint32_t seed;
  int32_t round;
  uint32_t keep_up_to; // a row is drawn when its random number is at most this
} eb_packing;

// The accumulator gets the sums of g, h and rows, which are the root's.
EB_INLINE void eb_pack_row(const eb_packing *p, eb_scales scales, int64_t tree, int64_t row, eb_gradient gradient,
                           eb_accum *acc) {
  const uint32_t global_row = (uint32_t)p->first_row + (uint32_t)row;
  const uint32_t noise = eb_random(eb_tree_key(p->seed, EB_FOR_ROUNDING, p->round, (int32_t)tree), global_row);
  const uint32_t draw = eb_random(eb_tree_key(p->seed, EB_FOR_ROWS, p->round, (int32_t)tree), global_row);
  const bool kept = (gradient.h >= 0) & (draw <= p->keep_up_to);
  const int32_t g = eb_round_at_random(gradient.g * scales.g, noise >> 17, eb_largest_g(p->precision));
  const int32_t h = eb_round_at_random(gradient.h * scales.h, noise & 0x7fff, eb_largest_h(p->precision));
  p->packed[tree * p->rows + row] = kept ? (uint32_t)g << 16 | (uint32_t)h : EB_LEFT_OUT;
  acc->sum[0] += kept ? g : 0;
  acc->sum[1] += kept ? h : 0;
  acc->sum[2] += kept;
}

// Segments are trees and items are rows.
typedef struct {
  const eb_gradient *gradients;
  eb_packing packing;
} eb_quantize_args;

EB_INLINE void eb_quantize_op(const eb_quantize_args *a, int64_t tree, int64_t row, eb_accum *acc) {
  const eb_packing *p = &a->packing;
  eb_pack_row(p, eb_scales_for(p->precision, p->peaks + tree), tree, row, a->gradients[tree * p->rows + row], acc);
}

// Sums the squares of the packed gradients, and counts the rows whose gradient or hessian rounds to 2 or less.
enum { EB_SQUARES, EB_COARSE_GRADIENTS, EB_COARSE_HESSIANS };
typedef struct {
  const uint32_t *packed;
  int64_t rows;
} eb_packed_spread_args;

EB_INLINE void eb_packed_spread_op(const eb_packed_spread_args *a, int64_t tree, int64_t row, eb_accum *acc) {
  const uint32_t packed = a->packed[tree * a->rows + row];
  const int32_t kept = packed != EB_LEFT_OUT, square = eb_packed_g(packed) * eb_packed_g(packed);
  acc->sum[EB_SQUARES] += square & -kept;
  acc->sum[EB_COARSE_GRADIENTS] += square <= 4;
  acc->sum[EB_COARSE_HESSIANS] += kept & (eb_packed_h(packed) <= 2);
}

// Packs gradients under caps: see train/gradient_caps.h.
typedef struct {
  const eb_gradient *gradients;
  const eb_accum *peaks;     // [tree]: of those gradients
  const eb_gradient *shares; // [tree]: the caps, as shares of those peaks
  eb_packing packing;
} eb_capping;
typedef eb_capping eb_capped_peaks_args, eb_quantize_capped_args;

// A row above the cap on hessians loses weight, and so keeps its Newton step.
EB_INLINE eb_gradient eb_capped_gradient(const eb_capping *a, int64_t tree, int64_t row) {
  const float max_g = eb_peak(a->peaks + tree, 0) * a->shares[tree].g;
  const float max_h = eb_peak(a->peaks + tree, 1) * a->shares[tree].h;
  const eb_gradient own = a->gradients[tree * a->packing.rows + row];
  const float g = own.h > max_h ? own.g * (max_h / own.h) : own.g;
  const eb_gradient capped = {EB_CLAMP(g, -max_g, max_g), EB_MIN(own.h, max_h)};
  return capped;
}

EB_INLINE void eb_capped_peaks_op(const eb_capping *a, int64_t tree, int64_t row, eb_accum *peaks) {
  const eb_gradient capped = eb_capped_gradient(a, tree, row);
  eb_accum_peak(peaks, 0, capped.g);
  eb_accum_peak(peaks, 1, EB_MAX(capped.h, 0.0F));
}

EB_INLINE void eb_quantize_capped_op(const eb_capping *a, int64_t tree, int64_t row, eb_accum *acc) {
  const eb_packing *p = &a->packing;
  eb_pack_row(p, eb_scales_for(p->precision, p->peaks + tree), tree, row, eb_capped_gradient(a, tree, row), acc);
}

#define EB_QUANTIZE_OPS(X) X(quantize) X(packed_spread) X(capped_peaks) X(quantize_capped)
