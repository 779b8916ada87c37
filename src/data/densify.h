// Gives a fit on a GPU dense copies of its fuller sparse columns, which a GPU sums and routes far sooner.
#pragma once

#include "data/layout.h"

// The same columns in the same order, with copies that take at most this `share` of the free memory.
eb_layout eb_densify(eb_device *device, const eb_layout *layout, double share);
