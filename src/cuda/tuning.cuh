// The grower's tuned constants. They change its speed and never its trees.
#pragma once

namespace eb {

constexpr int THREADS = 512;
constexpr int ROUTE_THREADS = 256, ROUTE_BLOCKS = 4;
constexpr int MIN_CHUNK = 1024;
constexpr int KEEP_ROWS = 8192;
constexpr int FEW_ROWS = 1024;
constexpr int LOADS_IN_FLIGHT = 8;
constexpr int ROUTED_A_THREAD = 8;
constexpr int ROUTE_WORDS = 8192;

} // namespace eb
