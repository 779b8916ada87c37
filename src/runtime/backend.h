// What a back end provides. The core calls these through runtime/device.h, which skips them once the device has failed.
// Work runs in the order of the calls; only `wait` waits for it.
#pragma once

#include "math/accumulator.h"
#include "math/shap.h"
#include "math/tree.h"
#include "math/walk.h"
#include "runtime/status.h"

EB_BEGIN_C

typedef struct eb_device eb_device;

// The most that `stage` is asked for.
#define EB_STAGE_BYTES ((size_t)16 << 20)

// Fits that share their launches. Their growers fill the 64 KB of a GPU's constant memory.
enum { EB_MAX_LANES = 112 };

// How the core should size and arrange work for a back end. None of these changes a result.
typedef struct {
  bool in_place;        // its memory is the host's, so the caller's vectors are read and written without copies
  bool host_threads;    // it works on the host's threads, and the sizes marked "per thread" are for each of them
  bool fuses_gradients; // one pass adds the last trees to the scores, computes the gradients and packs them

  int32_t cells_per_item;          // in maps over bytes: enough for a vector loop, or 1 for a GPU thread
  int32_t items_per_sparse_column; // that share its entries in a map
  int32_t gradient_run;            // EB_GRADIENT_RUN, as its maps are compiled
  int32_t softmax_run;             // EB_SOFTMAX_RUN, likewise
  int32_t sample_run;              // EB_SAMPLE_RUN, likewise

  int32_t sparse_ratio; // a column stays sparse if it stores at most one row in this many
  int64_t chunk_cells;  // values that are sorted and binned at once, per thread

  int32_t row_list_bytes;                        // that its grower takes for each row of dense, resident bins
  int64_t batch_nodes, batch_nodes_with_factors; // tree nodes in one batch of rounds
  int64_t metric_cells;                          // validation scores that are measured at once

  int64_t predict_bytes, predict_steps; // the memory and the work of one batch of predictions, per thread
  int32_t predict_chunk_rows;           // rows that it starts on while the host encodes the next
} eb_backend_traits;

typedef struct {
  eb_backend_traits traits;
  // Makes the device current; called whenever R enters the core. NULL where there is nothing to do.
  void (*enter)(eb_device *device);
  void (*leave)(eb_device *device); // frees the `context` that `enter` made, after all memory is released
  void *(*allocate)(eb_device *device, size_t bytes); // zeroed; fails the device and returns NULL if it cannot
  void (*release)(eb_device *device, void *memory);   // called on a failed device too
  // Host memory with any contents that the device can address. NULL where `allocate` gives that anyway.
  void *(*allocate_paged)(eb_device *device, size_t bytes);
  void (*release_paged)(eb_device *device, void *memory);
  size_t (*available)(eb_device *device); // what `allocate` could still give; NULL where the host's memory is used
  void (*clear)(eb_device *device, void *memory, size_t bytes);
  void (*copy)(eb_device *device, void *to, const void *from, size_t bytes);
  // Host memory to fill, whose contents `send` then moves to `to`. On the CPU it is `to` itself.
  void *(*stage)(eb_device *device, void *to, size_t bytes);
  // With `ahead`, the move and queued work do not wait for each other until `join`. NULL if `stage` returns `to`.
  void (*send)(eb_device *device, void *to, size_t bytes, bool ahead);
  void (*join)(eb_device *device);
  void (*wait)(eb_device *device); // NULL where work is done when its call returns
  // For a library that adds work of its own: the queue, as a CUDA stream, and whether it holds any. NULL as `wait` is.
  void *(*queue)(eb_device *device);
  bool (*busy)(eb_device *device);
  void (*fetch)(eb_device *device, void *host, const void *from, size_t bytes);
  // `op` is an eb_op. See runtime/device.h for these three.
  void (*map)(eb_device *device, int op, const void *args, int64_t segments, int64_t items, eb_accum *accs);
  void (*sort)(eb_device *device, uint64_t *keys, uint32_t *values, int64_t segments, int64_t items, int bits);
  void (*scan)(eb_device *device, int64_t *values, int64_t count);
  // A grower's memory comes from eb_alloc() and eb_host_alloc(). `host_bins` is job->bins with its column and group
  // tables, but not the bins that they point to, in host memory.
  void *(*open_grower)(eb_device *device, const eb_grow_job *job, const eb_bins *host_bins);
  void (*grow)(eb_device *device, void *grower, const eb_grow_round *round);
  // Between the opening and the closing, the work of these devices waits for `launch_lanes`, which shares launches
  // among them. A failure of one fails all. NULL where each fit has a thread instead. See cuda/lanes.cuh.
  bool (*can_be_lane)(const void *grower);
  void *(*open_lanes)(eb_device *const *devices, void *const *growers, int count);
  void (*launch_lanes)(void *lanes);
  void (*close_lanes)(void *lanes);
  // Predictions and explanations from a finished forest.
  void (*walk)(eb_device *device, const eb_walk_job *job);
  void (*explain)(eb_device *device, const eb_shap_job *job);
  // Opens a named range for profilers, or with NULL closes one. NULL where there are none.
  void (*range)(const char *name);
} eb_backend;

extern const eb_backend eb_cpu_backend;
extern const eb_backend eb_cuda_backend; // in a CUDA build

const eb_backend *eb_backend_for(int index); // of a device

typedef struct {
  char name[256];
  char uuid[33];         // in hexadecimal: the same in every process, whatever GPUs each is shown
  char bus_id[32];       // on PCI. The MIG slices of one card share it
  char architecture[32]; // NVIDIA's compute capability, such as "9.0", or AMD's name, such as "gfx90a"
  int driver;            // its version, as CUDA or HIP numbers it
  int processors;        // multiprocessors, or compute units
  int floats_per_double; // how many operations on floats take the time of one on doubles
  size_t memory;
  eb_status problem; // why it cannot be used, with the remedy
} eb_gpu;

int eb_cuda_count_gpus(eb_status *problem);
void eb_cuda_describe_gpu(int index, eb_gpu *gpu);
bool eb_cuda_start_gpu(int index, eb_status *problem);

EB_END_C
