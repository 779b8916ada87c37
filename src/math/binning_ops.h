#include "math/tally.h"
#define EB_BINNING_OPS(X)
