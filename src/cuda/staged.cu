// Leads a staged grower. Each step sums this process's rows a page at a time, then adds the other ranks' sums.
#include "cuda/launcher.cuh"
#include "data/layout.h"
#include "comm/communicator.h"
#include "runtime/switches.h"

namespace eb {
namespace {

constexpr int MIN_PAGE_ROWS = 1024; // and a multiple, which keeps the buffers aligned

bool paging(eb_device *device, cudaError_t error) { return check(device, error, "paging bins"); }

Page page_in(const Launcher &launcher, int page, int buffer) {
  const int32_t first = page * launcher.g.page_rows;
  return {first, EB_MIN(launcher.g.page_rows, launcher.bins.rows - first), buffer * launcher.pages.buffer_bytes};
}

// The copy starts after the work that is queued now, and overlaps what is queued later.
void load_page(eb_device *device, const Launcher &launcher, int number, int buffer) {
  const WorkQueue &queue = queue_of(device);
  const Page page = page_in(launcher, number, buffer);
  paging(device, cudaEventRecord(queue.page_read, queue.stream));
  paging(device, cudaStreamWaitEvent(queue.ahead, queue.page_read));
  int64_t before = 0;
  for (const eb_group *group = launcher.bins.groups; group != launcher.bins.groups + launcher.bins.group_count;
       group++) {
    if (!group->tile) continue;
    paging(device, cudaMemcpyAsync(buffered_tile(launcher, before) + page.buffer,
                                   group->tile + int64_t{page.first} * group->width, size_t(page.rows) * group->width,
                                   cudaMemcpyHostToDevice, queue.ahead));
    before += group->width;
  }
  paging(device, cudaEventRecord(queue.page_loaded[buffer], queue.ahead));
}

// A pass begins with the pages that the last one left in the buffers, so only the others travel.
template <class Work> void for_each_page(eb_device *device, Launcher &launcher, Work work) {
  Pages &pages = launcher.pages;
  for (int k = 0; k < pages.count && eb_ok(device); k++) {
    const int page = (pages.next_page + k) % pages.count, buffer = (pages.next_buffer + k) % pages.buffers;
    if (pages.memory) paging(device, cudaStreamWaitEvent(stream_of(device), queue_of(device).page_loaded[buffer]));
    work(page_in(launcher, page, buffer), k == 0);
    if (k + pages.buffers < pages.count) load_page(device, launcher, (page + pages.buffers) % pages.count, buffer);
  }
  pages.next_page = (pages.next_page + pages.count - pages.buffers) % pages.count;
  pages.next_buffer = (pages.next_buffer + pages.count - pages.buffers) % pages.buffers;
}

// How many of a node's rows lie in a page is not known, so routing counts them before it lists them.
void sum_own_rows(eb_device *device, Launcher &launcher, Step step, bool root, bool any_tasks) {
  const Grower &g = launcher.g;
  const bool builds = any_tasks && g.dense_groups;
  for_each_page(device, launcher, [&](Page page, bool first) {
    step.page = page;
    if (builds && !root)
      launcher.route(device, {.turn = step.turn, .page = page, .only_counts = true, .keeps_sums = true});
    if (builds) chain(device, launcher.kernels.share_page[root], 1, THREADS, 0, g, step);
    if (!root) launcher.route(device, {.turn = step.turn, .page = page, .only_counts = false, .keeps_sums = !first});
    if (builds) launcher.build_dense(device, step, root);
  });
  launcher.build_sparse(device, step);
}

void add_other_ranks(eb_device *device, const Launcher &launcher, const Step &step, int tasks) {
  const Grower &g = launcher.g;
  if (!g.distributed || !tasks) return;
  chain(device, launcher.kernels.exchange[false], launcher.search_blocks, THREADS, 0, g, step);
  if (check_launch(device, "growing trees"))
    eb_allreduce_sum(device, g.exchange, tasks * g.column_cells * planes_of(g));
  if (eb_ok(device)) chain(device, launcher.kernels.exchange[true], launcher.search_blocks, THREADS, 0, g, step);
}

} // namespace

// `bytes` are for the buffers and the list.
void open_pages(eb_device *device, Launcher &launcher, double bytes) {
  Grower &g = launcher.g;
  Pages &pages = launcher.pages = {1, 1};
  const eb_bins &bins = launcher.bins;
  g.page_rows = bins.rows;
  const int64_t width = eb_tile_bytes(&bins);
  if (!bins.paged || !width || !bins.rows) return;

  const double listed = double(g.trees_at_once) * sizeof(ListedRow);
  const bool forced = eb_always_paged(), all_fit = !forced && bins.rows * (double(width) + listed) <= bytes;
  // Where paging is forced, as in tests, there are more pages than buffers.
  const double fitting = forced ? bins.rows / (PAGE_BUFFERS + 3.0) : bytes / (PAGE_BUFFERS * double(width) + listed);
  const int64_t most = INT32_MAX / g.trees_at_once / MIN_PAGE_ROWS;
  const int64_t units = all_fit ? eb_divide_up(bins.rows, MIN_PAGE_ROWS) : int64_t(fitting) / MIN_PAGE_ROWS;
  g.page_rows = int32_t(EB_CLAMP(units, 1, most) * MIN_PAGE_ROWS);
  pages.count = int32_t(eb_divide_up(bins.rows, g.page_rows));
  pages.buffers = EB_MIN(pages.count, PAGE_BUFFERS);
  pages.buffer_bytes = width * g.page_rows;
  pages.memory = allocate<uint8_t>(device, pages.buffers * pages.buffer_bytes);

  WorkQueue &queue = queue_of(device);
  if (!stream_ahead(device) || !paging(device, cudaEventCreateWithFlags(&queue.page_read, cudaEventDisableTiming)))
    return;
  for (int k = 0; k < pages.buffers && eb_ok(device); k++) {
    if (paging(device, cudaEventCreateWithFlags(queue.page_loaded + k, cudaEventDisableTiming)))
      load_page(device, launcher, k, k);
  }
}

void grow_in_stages(eb_device *device, Launcher &launcher) {
  Step step = launcher.root_step();
  Queue queue{};
  for (bool root = true; fetch_queue(device, launcher.g, step, queue); root = false) {
    sum_own_rows(device, launcher, step, root, queue.shared_tasks > 0);
    if (!root && !queue.unfinished_trees) return;
    add_other_ranks(device, launcher, step, queue.shared_tasks);
    if (eb_ok(device)) step = launcher.search_and_plan(device, step);
  }
}

} // namespace eb
