// The grower for cards with 64 KB of shared memory a block, such as the T4.
#define EB_PLACES 16
#include "cuda/kernels.cuh"

eb::Kernels eb::half_group_kernels(bool factors) { return factors ? these_kernels<true>() : these_kernels<false>(); }
