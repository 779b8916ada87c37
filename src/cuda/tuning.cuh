// The grower's tuned constants, which change its speed and never its trees. They were chosen on an H200, with the cases
// of bench/race. Other GPUs get the same values.
#pragma once

namespace eb {

// Two blocks share a multiprocessor, so one sums rows while the other searches. With one, "tall" at depth 10 takes 9%
// longer.
constexpr int THREADS = 512, SEARCH_BLOCKS = 2;
// For each lane that sums rows. With one, the root of "tall" takes 6% longer.
constexpr int LOADS_IN_FLIGHT = 2;

// Routing is bound by latency: with two blocks a processor "tall" takes 10% longer. At fewer than 64 registers it
// spills.
constexpr int ROUTE_THREADS = 256, ROUTE_BLOCKS = 4, ROUTED_PER_THREAD = 8;
// The fewest rows for a block. With 256, "small" takes 10% longer.
constexpr int MIN_ROUTED = 512;
// The most shared memory that routing takes for its table, which leaves the rest as cache.
constexpr int ROUTE_WORDS = 8192;

// The fewest rows of shared tasks that a block takes. 512 is no faster on "small", and 2,048 is slower.
constexpr int MIN_CHUNK = 1024;
// The most rows of a group for each multiprocessor, at which one block there beats two. At depth 6 it saves 14% on
// 300,000 rows, 10% on a million and 3% on two million.
constexpr int MAX_ROWS_APART = 16384;
// Fixed costs, in rows: of adding a block's sums to a shared histogram, and of searching a whole task.
constexpr int TASK_GAP = 2048, SEARCH_ROWS = 3072;
// The fewest rows in a node that is stored for subtraction. Its histogram has the bytes of 3,072 rows of a tile, and is
// both written and read. With 8,192, "wide" at depth 10 takes 5% longer.
constexpr int KEEP_ROWS = 4096;
// Up to this many rows, a pass over the cells costs more than the atomics that it would save.
constexpr int FEW_ROWS = 2048;

// Up to this cap on depth, the graph lists the steps one after another. Deeper caps are seldom reached.
constexpr int MAX_LISTED_STEPS = 10;
// The steps in one turn of a graph's loop, an even number. A turn costs about as much as a step with nothing to do.
constexpr int STEPS_PER_LOOP = 4;
// A leaf is deferred if its gain is under this share of the last tree's weakest. Without that, 255 leaves take up to
// 14% longer.
constexpr float DEFER_SHARE = 0.9F;

// A larger fit keeps its own stream and grids, since it fills the card by itself.
constexpr int MAX_LANE_ROWS = 1 << 19;

// A tree's columns are gathered if that leaves at most this share of the tiles, and saves this many cells. With several
// trees a round the saving must be larger, since they then grow one after another.
constexpr double MAX_DRAWN_SHARE = 0.65, MIN_SAVED_CELLS = 1 << 22, MIN_SAVED_CELLS_APART = 1 << 26;

} // namespace eb
