// The grower for GPUs with 99 KB of shared memory a block.
#define EB_BLOCK_COLUMNS 32
#include "cuda/kernels.cuh"

eb::Kernels eb::full_group_kernels(bool factors) { return factors ? these_kernels<true>() : these_kernels<false>(); }
