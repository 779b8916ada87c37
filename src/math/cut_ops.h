#include "math/tally.h"
#define EB_CUT_OPS(X)
