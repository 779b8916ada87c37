#include "math/tally.h"
#define EB_LEVEL_OPS(X)
