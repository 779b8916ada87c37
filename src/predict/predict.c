#include "predict/predict.h"

#include "math/inverse_link.h"
#include "math/ops.h"

enum { PAGE_BYTES = 4096 };

int32_t eb_batch_rows(eb_device *device, const eb_request *request, int64_t bytes_per_row, int64_t steps_per_row) {
  const eb_backend_traits *traits = eb_traits(device);
  const int64_t threads = traits->host_threads && request->table.rows > EB_TILE ? eb_threads(device, INT32_MAX) : 1;
  const double room = device->cap < INFINITY ? eb_gpu_room(device, 0) / 2 : INFINITY;
  const int64_t by_bytes = (int64_t)fmin((double)traits->predict_bytes, room) / (bytes_per_row + 1);
  const int64_t by_steps = traits->predict_steps / (steps_per_row + 1);
  const int64_t tiles = EB_MAX(EB_MIN(by_bytes, by_steps) / EB_TILE, 1) * threads;
  return (int32_t)EB_MIN(EB_MIN(tiles, eb_divide_up(request->table.rows, EB_TILE)), INT32_MAX / EB_TILE) * EB_TILE;
}

static eb_walk_job forest_on_device(eb_device *device, const eb_request *request, bool with_values) {
  const eb_compiled_forest *model = request->model;
  const eb_forest *forest = &model->forest;
  const int32_t trees = request->rounds * forest->outputs, nodes = forest->tree_start[trees];
  return (eb_walk_job){.steps = eb_on_device(device, model->steps, nodes, sizeof(eb_step)),
                       .sets = eb_on_device(device, model->sets, nodes, sizeof(eb_bin_set)),
                       .values = with_values ? eb_on_device(device, forest->value, nodes, sizeof(double)) : NULL,
                       .base = eb_on_device(device, forest->base, forest->outputs, sizeof(double)),
                       .tree_start = eb_on_device(device, forest->tree_start, trees + 1, sizeof(int32_t)),
                       .trees = trees,
                       .outputs = forest->outputs,
                       .columns = model->column_count};
}

static void gather_codes(eb_device *device, const eb_request *request, int32_t first, int32_t rows, uint8_t *codes) {
  const int32_t columns = request->model->column_count, run = eb_traits(device)->cells_per_item;
  EB_MAP(device, gather_codes, columns, eb_divide_up(rows, run), NULL, request->bins, request->row_ids, columns, first,
         rows, run, codes);
}

// Queues the rows from `first` on, whose results start at `out`.
static void walk_batch(eb_device *device, const eb_request *request, eb_walk_job job, int32_t first, int32_t rows,
                       uint8_t *codes, void *out) {
  const int32_t chunk = eb_traits(device)->predict_chunk_rows;
  for (int64_t at = 0; at < rows && eb_ok(device); at += chunk) {
    job.rows = (int32_t)EB_MIN(rows - at, chunk);
    uint8_t *own_codes = codes + at * job.columns;
    job.codes = own_codes;
    job.scores = job.values ? (double *)out + at : NULL;
    job.leaves = job.values ? NULL : (int32_t *)out + at;
    if (request->bins) {
      gather_codes(device, request, first + (int32_t)at, job.rows, own_codes);
    } else {
      eb_send_codes(device, request->model, &request->table, first + (int32_t)at, job.rows, own_codes, at > 0);
      eb_join(device);
    }
    if (eb_ok(device)) device->backend->walk(device, &job);
  }
}

static void finish_scores(const eb_device *device, const eb_request *request, int32_t loss, double *scores,
                          int64_t begin, int64_t end) {
  const int32_t outputs = request->model->forest.outputs;
  const int64_t stride = request->table.rows;
  if (!request->offset && loss == EB_NO_LOSS) return;
#pragma omp parallel for num_threads(eb_threads(device, 8 * (end - begin) * outputs))
  for (int64_t row = begin; row < end; row++) {
    for (int32_t k = 0; request->offset && k < outputs; k++) {
      scores[k * stride + row] += request->offset[k * stride + row];
    }
    if (loss != EB_NO_LOSS) eb_inverse_link(loss, scores + row, stride, outputs);
  }
}

// While the GPU works, all threads touch the result's new pages, which one thread's copy would fault in one by one.
static void fetch_columns(eb_device *device, char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t bytes, int64_t columns) {
#pragma omp parallel for collapse(2) num_threads(eb_threads(device, columns *bytes / 8))
  for (int64_t k = 0; k < columns; k++) {
    for (int64_t at = 0; at < bytes; at += PAGE_BYTES) to[k * to_stride + at] = 0;
  }
  // Each fetch waits for the GPU, so columns without gaps between them go as one.
  const int64_t together = to_stride == bytes && from_stride == bytes ? columns : 1;
  for (int64_t k = 0; k < columns; k += together) {
    eb_fetch(device, to + k * to_stride, from + k * from_stride, together * bytes, 1);
  }
}

// The CPU writes straight into the result. A GPU writes a batch's columns into its own memory first.
static void walk(eb_device *device, const eb_request *request, bool scores, int32_t loss, char *result) {
  const int64_t rows = request->table.rows, size = scores ? sizeof(double) : sizeof(int32_t);
  if (!rows || !eb_compile_forest(device, request->model)) return;
  eb_walk_job job = forest_on_device(device, request, scores);
  const bool in_place = eb_traits(device)->in_place;
  const int64_t width = scores ? job.outputs : job.trees;
  const int32_t batch = eb_batch_rows(device, request, job.columns + (in_place ? 0 : width * size), job.trees);
  uint8_t *codes = eb_alloc(device, (int64_t)batch * job.columns, 1);
  char *held = in_place ? NULL : eb_alloc(device, batch * width, (size_t)size);
  job.stride = in_place ? rows : EB_MIN(batch, rows);
  for (int64_t first = 0; first < rows && eb_ok(device); first += batch) {
    const int32_t count = (int32_t)EB_MIN(rows - first, batch);
    walk_batch(device, request, job, (int32_t)first, count, codes, in_place ? result + first * size : held);
    if (held) fetch_columns(device, result + first * size, rows * size, held, job.stride * size, count * size, width);
    if (scores && eb_ok(device)) finish_scores(device, request, loss, (double *)result, first, first + count);
    if (first + count < rows) eb_poll(device);
  }
}

void eb_predict_scores(eb_device *device, const eb_request *request, int32_t loss, double *scores) {
  walk(device, request, true, loss, (char *)scores);
}

void eb_predict_leaves(eb_device *device, const eb_request *request, int32_t *leaves) {
  walk(device, request, false, EB_NO_LOSS, (char *)leaves);
}

// Rough costs in seconds; docs/prediction.md has the measurements. Coding the values takes the same on both devices,
// and the codes reach a GPU meanwhile.
static const double start_cuda = 0.5, use_gpu = 1e-3, gpu_byte = 1e-10;
static const double cpu_level = 0.9e-9, cpu_split = 3e-9; // for one row on one thread
static const double gpu_threads = 200;                    // what an H200 is worth

bool eb_gpu_is_faster(const eb_device *host, const eb_request *request, eb_result result) {
  const eb_forest *forest = &request->model->forest;
  const int32_t trees = request->rounds * forest->outputs;
  const double nodes = forest->tree_start[trees], rows = request->table.rows, depth = log2(nodes / trees);
  const double players = EB_MIN(forest->features, nodes / 2), sums = 8.0 * forest->outputs * players;
  const struct {
    double seconds_per_row, bytes_per_row, bytes_per_node;
  } costs[] = {[EB_SCORES] = {cpu_level * trees * depth, 8.0 * forest->outputs, 16},
               [EB_LEAVES] = {cpu_level * trees * (depth + 1), 4.0 * trees, 8},
               [EB_SHAP] = {cpu_split * nodes / 2, sums, 32},
               [EB_PAIRS] = {cpu_split * nodes / 2 * depth / 2, sums * players / 2, 32}};
  // On the CPU, a few rows' SHAP values cost nearly as much as a whole group's.
  const double one_thread =
      (result >= EB_SHAP ? EB_MAX(rows, EB_SHAP_LANES / 2.0) : rows) * costs[result].seconds_per_row;
  const double bytes = rows * costs[result].bytes_per_row + nodes * costs[result].bytes_per_node;
  const double overhead = (eb_cuda_started() ? 0 : start_cuda) + use_gpu + bytes * gpu_byte;
  if (overhead >= one_thread) return false;
  const int64_t tasks = eb_divide_up(request->table.rows, result >= EB_SHAP ? EB_SHAP_LANES : EB_TILE);
  const double on_cpu = one_thread / (double)EB_MIN(eb_threads(host, INT32_MAX), tasks);
  if (overhead + one_thread / gpu_threads >= on_cpu) return false;
  // Asking the driver takes time, so only now. It lists the fastest card first.
  eb_status absence = {EB_OK, ""};
  const double slowdown = eb_count_gpus(&absence) ? eb_gpu_slowdown(0, result >= EB_SHAP ? EB_SHAP_DOUBLES : 0) : 1;
  return overhead + one_thread / gpu_threads * slowdown < on_cpu;
}
