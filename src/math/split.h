// What a split is worth, and which of two splits wins. Both growers search with these functions alone.
//
// A node tries, for each column that eb_may_use() allows, each position that has rows in the node (with extra_trees,
// only the position from eb_random_position()). A number's positions are its bins, from 1.
// A factor's are the levels that have rows in the node, from 1, by ascending eb_level_key(): see factor_split.h.
// Everything up to the position goes left. Missing values go right, and are tried left too if the node has any.
#pragma once

#include "math/bins.h"
#include "math/quantize.h"

enum { EB_MAX_LEAVES = 16384 };

typedef struct {
  int64_t g, h;
  int32_t n;
} eb_sums;

EB_INLINE eb_sums eb_sums_of(int64_t g, int64_t h, int32_t n) {
  const eb_sums sums = {g, h, n};
  return sums;
}
EB_INLINE eb_sums eb_sums_add(eb_sums a, eb_sums b) { return eb_sums_of(a.g + b.g, a.h + b.h, a.n + b.n); }
EB_INLINE eb_sums eb_sums_subtract(eb_sums a, eb_sums b) { return eb_sums_of(a.g - b.g, a.h - b.h, a.n - b.n); }

// The settings that shape a tree, in the units of the gradients. Pointers are to device memory.
typedef struct {
  int32_t max_depth, max_leaves, min_rows; // at least 1, 2 and 1
  double learning_rate, min_hessian, min_gain, l1, l2, max_step;
  int32_t features, tree_features, node_features; // in all, drawn by a tree, and drawn from those by a node
  int32_t sure_features;                          // of those that a tree draws, so many are always the same
  const int32_t *draw_order;                      // NULL, or each feature's place in an order that starts with those
  bool extra_trees;
  double copies;                // the rows that are copies of an average row, itself included
  const int8_t *monotone;       // -1, 0 or 1 for each feature; NULL for none
  int32_t set_words;            // 0 without interaction constraints
  const uint64_t *feature_sets; // [feature][set_words]: a bit for each interaction set that holds the feature
} eb_tree_params;

// The parameters in one tree's integer steps, which is how the search sees them.
typedef struct {
  eb_scales scales;
  double value_steps; // in one unit of a leaf's value
  float l1, l2, min_hessian, min_gain;
  float noise; // the gain that a random split has on average; 0 where there are no factors
  int32_t min_rows;
  bool plain; // no l1 and no bound on a leaf's value
} eb_limits;

// Exactly a / b. CUDA's own division branches to a slow path for operands near the ends of a float's range, and for a
// numerator of zero, which is common here. These are the steps of its fast path, and sums in integer steps keep to it.
EB_INLINE float eb_divide(float a, float b) {
#ifdef __CUDA_ARCH__
  float inverse;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
  inverse = fmaf(inverse, fmaf(-b, inverse, 1), inverse);
  const float quotient = a * inverse;
  return fmaf(fmaf(-b, quotient, a), inverse, quotient);
#else
  return a / b;
#endif
}

EB_INLINE float eb_capped_float(double value) { return (float)EB_CLAMP(value, -1e18, 1e18); }

EB_INLINE eb_limits eb_limits_for(const eb_tree_params *params, eb_scales scales) {
  eb_limits limits;
  limits.scales = scales;
  limits.value_steps = (double)scales.g / scales.h;
  limits.l1 = eb_capped_float(params->l1 * scales.g);
  limits.l2 = eb_capped_float(params->l2 * scales.h);
  // Without l2, a side with no hessian at all would have an infinite value.
  limits.min_hessian = eb_capped_float(EB_MAX(params->min_hessian * scales.h, limits.l2 < 1 ? 1.0 : 0.0));
  limits.min_gain = (float)EB_MIN(params->min_gain * scales.g * scales.g / scales.h, 1e38);
  limits.noise = 0;
  limits.min_rows = params->min_rows;
  limits.plain = params->l1 == 0 && params->max_step == INFINITY && !params->monotone;
  return limits;
}

// The value, before the learning rate, that minimizes g w + (h + l2) w^2 / 2 + l1 |w| within [low, high].
EB_INLINE double eb_leaf_value(const eb_tree_params *params, double g, double h, double low, double high) {
  const double pull = EB_CLAMP(g, -params->l1, params->l1) - g, weight = h + params->l2;
  const double value = weight > 0 ? pull / weight : 0;
  return EB_CLAMP(value, low, high);
}

// What all of one node's candidates share.
typedef struct {
  eb_limits limits;
  float mean;             // the node's gradient for each unit of hessian
  float share, l2_cost;   // for the plain gain
  float value, low, high; // for the bounded gain: the node's own value and its bounds
} eb_search;

EB_INLINE float eb_bounded_value(const eb_search *s, float g, float h) {
  const float value = eb_divide(EB_CLAMP(g, -s->limits.l1, s->limits.l1) - g, h + s->limits.l2);
  return EB_CLAMP(value, s->low, s->high);
}

EB_INLINE eb_search eb_search_for(const eb_limits *limits, eb_sums total, float low, float high) {
  const float g = (float)total.g, h = (float)total.h, l2 = limits->l2;

  eb_search s;
  s.limits = *limits;
  s.share = eb_divide(1, h + 2 * l2);
  s.mean = eb_divide(g, h + l2);
  s.l2_cost = s.mean * g * (l2 * s.share);
  s.low = eb_capped_float(low * limits->value_steps);
  s.high = eb_capped_float(high * limits->value_steps);
  s.value = eb_bounded_value(&s, g, h);
  return s;
}

// gl^2 / a + gr^2 / b - g^2 / (h + l2), with a and b each side's h + l2, arranged so that no large squares cancel.
EB_INLINE float eb_plain_gain(const eb_search *s, float gl, float hl, float gr, float hr) {
  const float a = (hl + s->limits.l2) * s->share, b = (hr + s->limits.l2) * s->share;
  const float contrast = gl * b - gr * a;
  return eb_divide(contrast * s->share * contrast, a * b) - s->l2_cost;
}

// Twice the fall in one side's objective when its value moves from the node's to its own.
EB_INLINE float eb_side_gain(const eb_search *s, float g, float h, float value) {
  return (s->value - value) * (2 * g + (h + s->limits.l2) * (s->value + value)) +
         2 * s->limits.l1 * (fabsf(s->value) - fabsf(value));
}

// The same gain for any l1 and bounds. Zero where the values run against a monotone feature's direction.
EB_INLINE float eb_bounded_gain(const eb_search *s, float gl, float hl, float gr, float hr, float monotone) {
  const float left = eb_bounded_value(s, gl, hl), right = eb_bounded_value(s, gr, hr);
  const float l2_cost = s->limits.l2 * s->value * s->value + 2 * s->limits.l1 * fabsf(s->value);
  const float gain = eb_side_gain(s, gl, hl, left) + eb_side_gain(s, gr, hr, right) - l2_cost;
  return (right - left) * monotone < 0 ? 0 : gain;
}

// A candidate's gain, or 0 if it is not allowed. Each float is one conversion of that side's exact integer sum.
// `plain` is limits.plain, passed apart so that a loop can be compiled for each value.
EB_INLINE float eb_gain(const eb_search *s, bool plain, float gl, float hl, int32_t nl, float gr, float hr, int32_t nr,
                        float monotone) {
  const float gain = plain ? eb_plain_gain(s, gl, hl, gr, hr) : eb_bounded_gain(s, gl, hl, gr, hr, monotone);
  const bool allowed =
      (EB_MIN(nl, nr) >= s->limits.min_rows) & (EB_MIN(hl, hr) >= s->limits.min_hessian) & (gain > s->limits.min_gain);
  return allowed ? gain : 0;
}

EB_INLINE float eb_gain_of(const eb_search *search, eb_sums total, eb_sums left, float monotone) {
  const eb_sums right = eb_sums_subtract(total, left);
  return eb_gain(search, search->limits.plain, (float)left.g, (float)left.h, left.n, (float)right.g, (float)right.h,
                 right.n, monotone);
}

// The larger key wins: by gain, then the first column, the first position, and missing values on the right.
EB_INLINE uint64_t eb_split_key(float gain, int32_t column, int32_t position, bool missing_left) {
  const uint32_t pos = (uint32_t)column << 9 | (uint32_t)position << 1 | (uint32_t)missing_left;
  return gain > 0 ? (uint64_t)eb_float_bits(gain) << 32 | ~pos : 0;
}
EB_INLINE float eb_key_gain(uint64_t key) { return eb_bits_float((uint32_t)(key >> 32)); }
EB_INLINE int32_t eb_key_column(uint64_t key) { return (int32_t)(~(uint32_t)key >> 9); }
EB_INLINE int32_t eb_key_position(uint64_t key) { return (int32_t)(~(uint32_t)key >> 1 & 255); }
EB_INLINE bool eb_key_missing_left(uint64_t key) { return !(key & 1); }

typedef struct {
  uint64_t key; // 0: there is no split
  eb_sums left;
  uint32_t last_left; // a number's last bin that goes left
  bool missing_left;
  uint8_t seen_levels; // a factor's levels with rows in the node
  eb_bin_set levels;   // a factor's; those without rows in the node go with the missing values
} eb_split;

// Completes a winning candidate, but for its `levels`. `values` sums the positions up to the key's.
EB_INLINE eb_split eb_split_for(uint64_t key, eb_sums total, eb_sums values, eb_sums missing) {
  const eb_sums left = eb_key_missing_left(key) ? eb_sums_add(values, missing) : values;
  const uint32_t last_left = values.n + missing.n == total.n ? EB_BINS - 1 : (uint32_t)eb_key_position(key);
  // If the node has no missing values, later ones follow its larger child.
  const bool missing_left = missing.n ? eb_key_missing_left(key) : values.n > total.n - values.n;
  const eb_split split = {.key = key,
                          .left = left,
                          .last_left = last_left,
                          .missing_left = missing_left,
                          .seen_levels = 0,
                          .levels = {{0, 0, 0, 0, 0, 0, 0, 0}}};
  return split;
}

// The tree draws the features whose position is under tree_features. `tree_key` is for EB_FOR_TREE_FEATURES.
EB_INLINE uint32_t eb_draw_position(const eb_tree_params *params, uint32_t tree_key, int32_t feature) {
  if (params->tree_features == params->features) return (uint32_t)feature;
  const uint32_t place = (uint32_t)(params->draw_order ? params->draw_order[feature] : feature);
  const uint32_t sure = (uint32_t)params->sure_features;
  return place < sure ? place : sure + eb_shuffled(tree_key, place - sure, (uint32_t)params->features - sure);
}

// `sets` are a node's set_words of interaction sets.
EB_INLINE bool eb_shares_a_set(const eb_tree_params *params, const uint64_t *sets, int32_t feature) {
  bool shares = params->set_words == 0;
  for (int32_t word = 0; word < params->set_words; word++) {
    shares |= (sets[word] & params->feature_sets[(int64_t)feature * params->set_words + word]) != 0;
  }
  return shares;
}

// `path` is the node's own key.
EB_INLINE bool eb_may_use(const eb_tree_params *params, uint32_t tree_key, uint32_t path, const uint64_t *sets,
                          int32_t feature) {
  uint32_t pos = eb_draw_position(params, tree_key, feature);
  if (pos >= (uint32_t)params->tree_features) return false;
  if (params->node_features < params->tree_features) {
    pos = eb_shuffled(eb_random(path, EB_FOR_NODE_FEATURES), pos, (uint32_t)params->tree_features);
    if (pos >= (uint32_t)params->node_features) return false;
  }
  return eb_shares_a_set(params, sets, feature);
}

// The one position that extra_trees tries in a column: from the `first` that has rows in the node to before the `last`.
// If they are the same it is that one, which can still part the values from the missing ones.
EB_INLINE int32_t eb_random_position(uint32_t path, const eb_column *column, int32_t first, int32_t last) {
  const uint32_t key = eb_random(path, EB_FOR_THRESHOLD) + (uint32_t)column->first_bin;
  return first + (int32_t)eb_below(eb_random(key, (uint32_t)column->feature), (uint32_t)EB_MAX(last - first, 1));
}
