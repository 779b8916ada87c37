#include "train/fit.h"

#include "comm/communicator.h"
#include "data/densify.h"
#include "math/ops.h"
#include "runtime/switches.h"

enum {
  MAX_BATCH_ROUNDS = 512,
  ROUND_ACCUMS = 3,   // for each tree: its peaks, totals and spreads
  NODES_PER_LEAF = 16 // room for a grower to split nodes that it may later drop
};
static const double BATCH_SECONDS = 0.1;
static const double COPIED_SHARE = 0.125; // of a GPU's free memory, for dense copies of sparse columns

// The user's parameters in the objective's units, with their tables on the device and the tightest caps on size.
static eb_tree_params device_params(eb_fit *fit) {
  eb_tree_params params = eb_params_in_units(&fit->device, &fit->objective, &fit->settings.params);
  params.max_leaves = EB_MIN(params.max_leaves, EB_MIN(EB_MAX_LEAVES, (int32_t)(fit->job.all_rows / params.min_rows)));
  if (params.max_depth < 31) params.max_leaves = EB_MIN(params.max_leaves, 1 << params.max_depth);
  params.max_leaves = EB_MAX(params.max_leaves, 2);
  params.max_depth = EB_MIN(params.max_depth, params.max_leaves - 1);
  return params;
}

// A class's hessian is at most a quarter of its largest gradient, so 12 bits for it are about as fine as 16 for that.
// The spare bits let the GPU count rows in the same sums. Weights would spread the hessians too far for this.
static eb_precision precision_for(const eb_objective *objective, const eb_fit_settings *settings) {
  const int32_t loss = objective->scored.loss, bits = settings->gradient_bits;
  const bool classes = eb_loss_has(loss, EB_PROBABILITY_HESSIAN);
  const bool bounded = classes && objective->rows_alike && !settings->gradient_sampling;
  return (eb_precision){bits, bounded ? EB_MIN(bits, EB_FINE_BITS) : bits,
                        objective->unit_hessian && !settings->gradient_sampling};
}

double eb_fit_bytes(const eb_dataset *dataset, int32_t outputs) {
  const double per_tree = sizeof(float) + sizeof(eb_gradient) + sizeof(uint32_t) + sizeof(uint16_t);
  // A label, and for dense columns a position in the GPU grower's list.
  const eb_bins *bins = &dataset->layout.host;
  const bool listed = !bins->paged && bins->group_count && bins->groups[0].tile;
  const double per_row = sizeof(float) + (listed ? eb_traits(&dataset->device)->row_list_bytes : 0);
  // Either grower indexes the sparse entries.
  double entries = 0;
  for (int32_t k = 0; k < bins->column_count; k++) entries += bins->columns[k].rows ? bins->columns[k].stored : 0;
  const double tables = bins->paged ? 0 : eb_large_factors(dataset);
  return dataset->rows * (outputs * per_tree + per_row + 2 * tables) + entries * sizeof(int32_t);
}

// Whether scores and labels stay in host memory. With paged bins, GPU memory is better spent on tiles, which every step
// reads, than on what a pointwise loss reads once a round.
static bool pages_labels(eb_fit *fit) {
  const eb_bins *bins = &fit->dataset->layout.host;
  const eb_fit_settings *settings = &fit->settings;
  const int32_t loss = settings->loss.loss;
  if (!bins->paged || !eb_is_pointwise(loss) || eb_loss_has(loss, EB_QUANTILE_LEAVES)) return false;
  const double bytes = eb_fit_bytes(fit->dataset, settings->loss.outputs) + (double)eb_tile_bytes(bins) * bins->rows;
  return eb_always_paged() || bytes > eb_available(&fit->device);
}

// The rows that a round works on.
static eb_objective *round_rows(eb_fit *fit) {
  return eb_rotates(&fit->rotation) ? &fit->rotation.sample : &fit->objective;
}

// The leaf update reads the gradients after the grower is done, so it cannot use the buffer that the grower overwrites.
static void open_leaf_update(eb_fit *fit) {
  const eb_fit_settings *settings = &fit->settings;
  if (fit->leaf_update.table) return;
  if (fit->grower)
    fit->gradients = eb_alloc(&fit->device, (int64_t)fit->job.trees * round_rows(fit)->rows, sizeof *fit->gradients);
  fit->leaf_update = eb_leaf_update_open(&fit->device, round_rows(fit), &fit->job.params);
  fit->leaf_update.gradients = fit->gradients;
  fit->leaf_update.packed = fit->packed;
  fit->leaf_update.columns = fit->job.bins.columns;
  fit->leaf_update.rows_alike =
      !fit->objective.scored.weights && settings->row_fraction == 1 && !settings->gradient_sampling;
}

bool eb_fit_open(eb_fit *fit, const eb_dataset *dataset, const eb_labels *labels, const eb_fit_settings *settings) {
  eb_device *device = &fit->device;
  fit->dataset = dataset;
  fit->settings = *settings;
  fit->settings.loss.learning_rate = settings->params.learning_rate;
  if (!eb_require(device, eb_fit_bytes(dataset, settings->loss.outputs), "This fit")) return false;
  eb_loss_settings loss = fit->settings.loss;
  loss.paged = pages_labels(fit);
  if (!eb_objective_open(device, &fit->objective, &loss, labels, NULL)) return false;

  if (!settings->gradient_sampling)
    eb_rotation_open(device, &fit->rotation, &fit->objective, settings->row_fraction, settings->seed);

  eb_grow_job *job = &fit->job;
  const int64_t trees = fit->objective.outputs, cells = trees * round_rows(fit)->rows;
  job->all_rows = round_rows(fit)->scored.all_rows;
  job->in_turns = eb_rotates(&fit->rotation);
  job->params = device_params(fit);
  job->precision = precision_for(&fit->objective, settings);
  job->seed = settings->seed;
  job->trees = (int32_t)trees;
  job->node_capacity = EB_MIN(NODES_PER_LEAF * job->params.max_leaves, UINT16_MAX);

  const int64_t round_nodes = trees * (2 * job->params.max_leaves - 1);
  const bool factors = eb_has_factors(dataset);
  const int64_t batch_nodes = factors ? eb_traits(device)->batch_nodes_with_factors : eb_traits(device)->batch_nodes;
  fit->batch_capacity =
      (int32_t)EB_CLAMP(EB_MIN(batch_nodes / round_nodes, settings->longest_batch), 1, MAX_BATCH_ROUNDS);
  fit->gradients = eb_alloc(device, cells, sizeof *fit->gradients);
  fit->spans = eb_alloc(device, fit->batch_capacity * trees, sizeof *fit->spans);
  fit->accs = eb_alloc(device, ROUND_ACCUMS * trees * (1 + fit->batch_capacity), sizeof *fit->accs);
  job->packed = fit->packed = eb_alloc(device, cells, sizeof *fit->packed);
  job->node_of = fit->node_of = eb_alloc(device, cells, sizeof *fit->node_of);
  job->leaf_of = eb_alloc(device, trees * job->node_capacity, sizeof *job->leaf_of);
  job->nodes = eb_alloc(device, fit->batch_capacity * round_nodes, sizeof *job->nodes);
  if (factors) job->level_sets = eb_alloc(device, fit->batch_capacity * round_nodes, sizeof *job->level_sets);
  fit->periods = eb_send_new(device, settings->periods, dataset->rows, sizeof *fit->periods);
  job->nodes_used = eb_alloc(device, 1, sizeof *job->nodes_used);
  if (settings->gradient_sampling && settings->row_fraction < 1) {
    fit->sampler = eb_sampler_open(device, &fit->objective.scored, settings->row_fraction, job->seed);
  }
  fit->caps = eb_caps_open(device, &fit->objective, job->precision, settings->params.learning_rate);
  fit->always_updates_leaves = eb_needs_leaf_update(&fit->objective, settings->gradient_bits);
  if (fit->always_updates_leaves) open_leaf_update(fit);
  return eb_ok(device);
}

// Ranks add up their histograms cell by cell, so each column must have the same position and shape on all of them.
static void check_same_columns(eb_device *device, const eb_bins *bins) {
  uint32_t hash = (uint32_t)bins->group_count;
  for (const eb_column *column = bins->columns; device->comm && column < bins->columns + bins->column_count; column++) {
    hash = eb_random(eb_random(hash, (uint32_t)column->feature), (uint32_t)eb_column_bins(column) << 1 | !column->rows);
  }
  int64_t ends[] = {hash, -(int64_t)hash};
  if (eb_host_allreduce_max(device, ends, 2) && ends[0] != -ends[1]) {
    eb_fail(&device->status, EB_ERROR_INPUT,
            "The ranks' datasets store their columns differently. Give `collective` to ember_dataset() too.");
  }
}

// Builds the fit's columns in its first round, since those of large factors depend on the first gradients.
static void learn_columns(eb_fit *fit, const eb_gradient *gradients, const eb_accum *peaks) {
  eb_device *device = &fit->device;
  const eb_folding folding = {.key = eb_random(fit->job.seed, EB_FOR_FOLDS),
                              .first_row = (uint32_t)fit->objective.scored.first_row,
                              .periods = fit->periods};
  fit->layout = eb_level_tables_learn(device, &fit->level_tables, fit->dataset, gradients, peaks, fit->job.trees,
                                      folding, fit->settings.originals);
  if (device->own_memory) fit->layout = eb_densify(device, &fit->layout, COPIED_SHARE * fit->job.memory_share);
  check_same_columns(device, &fit->layout.host);
  fit->has_columns = true;
  if (fit->job.level_sets)
    fit->job.factor_records =
        eb_alloc(device, (int64_t)fit->job.trees * fit->layout.host.column_count, sizeof(eb_factor_record));
  fit->job.bins = fit->layout.device;
  fit->leaf_update.columns = fit->job.bins.columns;
}

// The columns are learned from all rows.
static void start_rotation(eb_fit *fit) {
  eb_device *device = &fit->device;
  eb_gradient *gradients = NULL;
  eb_accum *peaks = eb_alloc(device, fit->job.trees, sizeof *peaks);
  if (eb_large_factors(fit->dataset)) {
    gradients = eb_alloc(device, (int64_t)fit->job.trees * fit->dataset->rows, sizeof *gradients);
    eb_objective_gradients(device, &fit->objective, NULL, fit->settings.first_round, gradients, peaks);
  }
  learn_columns(fit, gradients, peaks);
  eb_release(device, gradients);
  if (eb_ok(device)) eb_rotation_start(device, &fit->rotation, &fit->layout, &fit->job);
}

// After the first round's gradients. Later ones are stored only if something but the grower reads them.
static void open_grower(eb_fit *fit) {
  eb_device *device = &fit->device;
  if (eb_objective_can_pack(device, &fit->objective) && !fit->sampler.accs && !fit->leaf_update.table) {
    eb_release(device, fit->gradients);
    fit->gradients = NULL;
  }
  // Once they are packed. A sample's are too few for a grower that takes all rows.
  fit->job.spent = fit->leaf_update.table || fit->job.packed != fit->packed ? NULL : fit->gradients;
  const eb_layout *layout = eb_rotates(&fit->rotation) ? &fit->rotation.table : &fit->layout;
  if (eb_ok(device)) fit->grower = device->backend->open_grower(device, &fit->job, &layout->host);
}

// Slot -1 keeps the peaks of the round before the batch.
static eb_accum *accums_of(const eb_fit *fit, int64_t slot) {
  return fit->accs + ROUND_ACCUMS * (slot + 1) * fit->job.trees;
}

static void store_gradients(eb_fit *fit, int32_t round, eb_accum *peaks) {
  eb_objective_gradients(&fit->device, round_rows(fit), &fit->pending, round, fit->gradients, peaks);
  if (!fit->has_columns) learn_columns(fit, fit->gradients, peaks);
  eb_sample_gradients(&fit->device, &fit->sampler, round, fit->gradients, peaks);
}

static void store_uncapped_gradients(eb_fit *fit, int32_t round) {
  open_leaf_update(fit);
  eb_clear(&fit->device, fit->caps.peaks, fit->job.trees, sizeof *fit->caps.peaks);
  store_gradients(fit, round, fit->caps.peaks);
}

static void pack_gradients(eb_fit *fit, int32_t round, int32_t slot) {
  eb_device *device = &fit->device;
  const eb_grow_job *job = &fit->job;
  const eb_scored *scored = &round_rows(fit)->scored;
  eb_accum *peaks = accums_of(fit, slot), *totals = peaks + job->trees;
  const bool drawn_already = fit->settings.gradient_sampling || eb_rotates(&fit->rotation);
  const double uniform_fraction = drawn_already ? 1 : fit->settings.row_fraction;
  const eb_packing packing = {.packed = fit->packed,
                              .peaks = peaks,
                              .rows = scored->rows,
                              .first_row = scored->first_row,
                              .precision = job->precision,
                              .seed = job->seed,
                              .round = round,
                              .keep_up_to = (uint32_t)(uniform_fraction * UINT32_MAX)};
  if (fit->caps.active) {
    store_uncapped_gradients(fit, round);
    eb_caps_pack(device, &fit->caps, fit->gradients, &packing, peaks, totals);
  } else if (fit->gradients) {
    store_gradients(fit, round, peaks);
    EB_MAP(device, quantize, job->trees, scored->rows, totals, fit->gradients, packing);
  } else {
    eb_objective_pack(device, round_rows(fit), &fit->pending, &packing, accums_of(fit, slot - 1), peaks, totals);
  }
  fit->pending.spans = NULL;
  eb_allreduce_totals(device, totals, job->trees);
}

bool eb_fit_reviews_round(const eb_fit *fit) { return eb_caps_due(&fit->caps, fit->rounds + fit->queued); }

// Factor splits need the spread of the packed gradients in every round, and the caps need it now and then.
static void measure_spread(eb_fit *fit) {
  eb_device *device = &fit->device;
  if (!eb_fit_reviews_round(fit) && !fit->job.level_sets) return;
  eb_accum *spreads = accums_of(fit, fit->queued) + 2 * (int64_t)fit->job.trees;
  const int64_t rows = round_rows(fit)->rows;
  EB_MAP(device, packed_spread, fit->job.trees, rows, spreads, fit->packed, rows);
  eb_allreduce_totals(device, spreads, fit->job.trees);
}

static int32_t next_round(const eb_fit *fit) { return fit->settings.first_round + fit->rounds + fit->queued; }

// The pending trees stay whole until the first round here has added them to the scores.
static void start_batch(eb_fit *fit) {
  eb_device *device = &fit->device;
  const int64_t trees = fit->job.trees;
  if (fit->last_batch)
    eb_copy(device, fit->accs, accums_of(fit, fit->last_batch->rounds - 1), trees, sizeof *fit->accs);
  eb_clear(device, fit->job.nodes_used, 1, sizeof *fit->job.nodes_used);
  eb_clear(device, accums_of(fit, 0), ROUND_ACCUMS * trees * fit->batch_capacity, sizeof *fit->accs);
}

void eb_fit_pack_round(eb_fit *fit) {
  eb_device *device = &fit->device;
  if (fit->stage != EB_ROUND_NEW || !eb_ok(device)) return;
  fit->stage = EB_ROUND_PACKED;
  eb_range_begin(device, "gradients");
  if (!fit->queued) start_batch(fit);
  if (eb_rotates(&fit->rotation) && !fit->has_columns) start_rotation(fit);
  if (eb_rotates(&fit->rotation)) eb_rotation_take_turn(device, &fit->rotation);
  pack_gradients(fit, next_round(fit), fit->queued);
  measure_spread(fit);
  eb_range_end(device);
}

void eb_fit_prepare_round(eb_fit *fit) {
  eb_fit_pack_round(fit);
  if (fit->stage != EB_ROUND_PACKED) return;
  fit->stage = EB_ROUND_PREPARED;
  const bool was_active = fit->caps.active;
  if (eb_fit_reviews_round(fit)) eb_caps_review(&fit->device, &fit->caps, accums_of(fit, fit->queued));
  if (fit->caps.active && !was_active) store_uncapped_gradients(fit, next_round(fit));
  if (eb_rotates(&fit->rotation)) eb_rotation_spread(&fit->device, &fit->rotation);
  if (!fit->grower) open_grower(fit);
}

static void queue_round(eb_fit *fit) {
  eb_device *device = &fit->device;
  const eb_grow_job *job = &fit->job;
  const int32_t slot = fit->queued;
  const eb_accum *peaks = accums_of(fit, slot), *totals = peaks + job->trees;
  const eb_grow_round round = {next_round(fit), peaks, totals, totals + job->trees,
                               fit->spans + (int64_t)job->trees * slot};
  eb_rotation *rotation = eb_rotates(&fit->rotation) ? &fit->rotation : NULL;
  eb_fit_prepare_round(fit);
  fit->stage = EB_ROUND_NEW;
  fit->queued++;

  eb_range_begin(device, "grow");
  if (eb_ok(device)) device->backend->grow(device, fit->grower, &round);
  const eb_grown grown = {.node_of = fit->node_of,
                          .leaf_of = job->leaf_of,
                          .nodes = job->nodes,
                          .spans = round.spans,
                          .rows = round_rows(fit)->rows,
                          .node_capacity = job->node_capacity};
  if (fit->always_updates_leaves || fit->caps.active) {
    if (rotation) eb_rotation_collect(device, rotation);
    eb_update_leaves(device, &fit->leaf_update, &grown, fit->caps.active ? fit->caps.peaks : peaks, round.round);
  }
  if (rotation) {
    eb_rotation_keep(device, rotation, job, round.spans);
  } else {
    fit->pending = grown;
  }
  if (!eb_traits(device)->fuses_gradients) eb_objective_advance(device, &fit->objective, &fit->pending);
  eb_range_end(device);
  if (fit->after_round) fit->after_round(fit->after_round_context, slot);
}

void eb_fit_settle_scores(eb_fit *fit) {
  if (eb_rotates(&fit->rotation)) eb_rotation_settle(&fit->device, &fit->rotation);
  eb_objective_advance(&fit->device, &fit->objective, &fit->pending);
}

static void check_gradients(eb_fit *fit, int32_t rounds) {
  eb_device *device = &fit->device;
  const int64_t per_round = ROUND_ACCUMS * (int64_t)fit->job.trees;
  eb_accum *accs = eb_host_alloc(device, rounds * per_round, sizeof *accs);
  eb_fetch(device, accs, accums_of(fit, 0), rounds * per_round, sizeof *accs);
  for (int64_t k = 0; k < rounds * per_round && eb_ok(device); k++) {
    if (isfinite(eb_peak(accs + k, 0)) && isfinite(eb_peak(accs + k, 1))) continue;
    eb_fail(&device->status, EB_ERROR_INPUT,
            "The fit diverged: the gradients of round %d are not finite. Lower `learning_rate`, or set `l2` or "
            "`max_step`.",
            fit->settings.first_round + fit->rounds + (int)(k / per_round) + 1);
  }
  eb_release(device, accs);
}

// While a GPU works the host would idle, so it faults in the pages that the batch's nodes will likely fill.
static int64_t reserve_nodes(eb_fit *fit, int32_t rounds, eb_tree_node **nodes) {
  if (!fit->device.backend->wait || !fit->rounds) return 0;
  const int64_t count = fit->nodes / fit->rounds * rounds * 9 / 8;
  *nodes = eb_host_alloc(&fit->device, count, sizeof **nodes);
  for (int64_t k = 0; *nodes && k < count; k += 64) (*nodes)[k].parent = -1;
  return count;
}

static void keep_batch(eb_fit *fit, int32_t rounds) {
  eb_device *device = &fit->device;
  const int64_t trees = (int64_t)rounds * fit->job.trees;
  int64_t nodes = 0;
  eb_batch *batch = eb_host_alloc(device, 1, sizeof *batch);
  if (!batch) return;
  const int64_t reserved = reserve_nodes(fit, rounds, &batch->nodes);
  check_gradients(fit, rounds);
  batch->spans = eb_host_alloc(device, trees, sizeof *batch->spans);
  if (!eb_fetch(device, batch->spans, fit->spans, trees, sizeof *batch->spans)) return;
  for (int64_t tree = 0; tree < trees; tree++) nodes += batch->spans[tree].count;
  if (nodes > INT32_MAX - fit->nodes) {
    eb_fail(&device->status, EB_ERROR_INPUT, "A model holds at most 2,147,483,647 nodes: use fewer or smaller trees.");
    return;
  }
  batch->rounds = rounds;
  if (nodes > reserved) {
    eb_release(device, batch->nodes);
    batch->nodes = eb_host_alloc(device, nodes, sizeof *batch->nodes);
  }
  if (fit->job.level_sets) {
    batch->level_sets = eb_host_alloc(device, nodes, sizeof *batch->level_sets);
    eb_fetch(device, batch->level_sets, fit->job.level_sets, nodes, sizeof *batch->level_sets);
  }
  if (!eb_fetch(device, batch->nodes, fit->job.nodes, nodes, sizeof *batch->nodes)) return;
  *(fit->last_batch ? &fit->last_batch->next : &fit->first_batch) = batch;
  fit->last_batch = batch;
  fit->rounds += rounds;
  fit->nodes += nodes;
}

int32_t eb_fit_batch_rounds(const eb_fit *fit, int32_t rounds) {
  const double affordable = fit->seconds_per_round > 0 ? BATCH_SECONDS / fit->seconds_per_round : 1;
  return (int32_t)EB_CLAMP(affordable, 1, EB_MIN(rounds, fit->batch_capacity));
}

void eb_fit_queue(eb_fit *fit, int32_t rounds) {
  while (fit->queued < rounds && eb_ok(&fit->device)) queue_round(fit);
}

bool eb_fit_advance(eb_fit *fit, int32_t rounds) {
  eb_device *device = &fit->device;
  if (!eb_device_enter(device)) return false;
  const double start = eb_seconds() - fit->queued_seconds;
  rounds = eb_fit_batch_rounds(fit, rounds);
  eb_fit_queue(fit, rounds);
  fit->queued = 0;
  fit->queued_seconds = 0;
  keep_batch(fit, rounds);
  fit->seconds_per_round = (eb_seconds() - start) / rounds;
  return eb_host_allreduce_max_doubles(device, &fit->seconds_per_round, 1); // so that all ranks choose the same batch
}
