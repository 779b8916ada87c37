// Binary search, for each type that needs it.
#pragma once

#include "math/portable.h"

// `name` gives the position of the first of `count` ascending values that is at least `target`, or `count` if none is.
#define EB_DEFINE_BISECTION(name, Type)                               \
  EB_INLINE Type name(const Type values[], Type count, Type target) { \
    Type low = 0, high = count;                                       \
    while (low < high) {                                              \
      const Type middle = low + (high - low) / 2;                     \
      if (values[middle] < target) {                                  \
        low = middle + 1;                                             \
      } else {                                                        \
        high = middle;                                                \
      }                                                               \
    }                                                                 \
    return low;                                                       \
  }
EB_DEFINE_BISECTION(eb_find_row, int32_t)
EB_DEFINE_BISECTION(eb_first_reaching, int64_t)
EB_DEFINE_BISECTION(eb_first_key_from, uint64_t)
