# Runs many jobs over one dataset. One small fit leaves most of a card or of many cores idle, so fits work side by side:
# a thread each, or on a card as lanes of the same launches. What a job gives depends on its settings and seeds alone.

# The open fits take at most this much memory together, and half of what is free. One job is opened whatever it needs.
open_fits_bytes <- 2^32

# Above this many bins times outputs, one fit keeps all threads or a card busy, and a round outlasts a wait for Ctrl-C.
most_cells_side_by_side <- 2^26

# About so many small fits fill a card.
fits_on_a_card <- 100L

# A fit has work for one thread for every so many bins. Further threads do more for other fits.
cells_a_thread <- 2^21

# Gives `finish(run, index)` for each job from new_job(), called while its fits are still open. A job that ends makes
# room for the next.
boost_jobs <- function(dataset, jobs, finish = function(run, index) model_so_far(run), label = "Fits") {
  settings <- jobs[[1L]]$settings
  sizes <- vapply(jobs, function(job) length(job$parts), 0L)
  outputs <- jobs[[1L]]$parts[[1L]]$train$objective$outputs
  at_once <- fits_at_once(dataset, outputs, sum(sizes), .Call(ffi_threads, settings$threads))
  # Several fits for each thread even out batches of different lengths.
  most_fits <- if (at_once > 0L) max(3L * c(at_once, sizes), if (dataset$index >= 0L) fits_on_a_card) else 1L
  shares <- sizes * pmax(memory_shares(dataset, jobs), 1 / most_fits)
  format <- paste(label, "{cli::pb_current}/{cli::pb_total} {cli::pb_bar} round {cli::pb_status}")
  bar <- if (isTRUE(settings$verbose)) start_bar(format, length(jobs))
  progress <- if (!is.null(bar)) {
    function(run) cli::cli_progress_update(id = bar, set = started - length(running), status = run$round)
  }

  results <- vector("list", length(jobs))
  runs <- list()
  on.exit(for (run in runs) close_fits(run))
  running <- integer()
  started <- 0L
  while (started < length(jobs) || length(running)) {
    while (started < length(jobs) && (!length(running) || sum(shares[c(running, started + 1L)]) <= 1 + 1e-9)) {
      started <- started + 1L
      running <- c(running, started)
      runs[[length(running)]] <- new_run(jobs[[started]])
      open_fits(runs[[length(running)]])
    }
    run_rounds(runs, function(runs) advance_jobs(runs, at_once), progress)
    ended <- vapply(runs, rounds_left, 0) <= 0
    for (k in which(ended)) {
      results[running[[k]]] <- list(finish(runs[[k]], running[[k]]))
      close_fits(runs[[k]])
    }
    runs <- runs[!ended]
    running <- running[!ended]
  }
  results
}

# The threads that work on fits side by side, or 0 if the fits take their turns. A card's lanes need only one.
fits_at_once <- function(dataset, outputs, fits, threads) {
  cells <- prod(dim(dataset))
  shared_better <- dataset$index < 0L && (threads == 1L || fits < min(threads, cells / cells_a_thread))
  # Ranks must take their fits in the same order.
  in_turn <- fits == 1L || !is.null(current_comm())
  if (in_turn || cells * outputs > most_cells_side_by_side || shared_better) 0L else threads
}

# For each job, roughly the share of the memory for open fits that one of its fits takes: what it keeps for each row,
# its validation scores for a batch of rounds, and its histograms.
memory_shares <- function(dataset, jobs) {
  outputs <- max(vapply(jobs, function(job) job$parts[[1L]]$train$objective$outputs, 0))
  room <- .Call(ffi_fit_room, dataset$pointer, outputs)
  leaves <- vapply(jobs, function(job) {
    min(job$settings$max_leaves, 2^job$settings$max_depth, dataset$rows / job$settings$min_rows, leaf_limit)
  }, 0)
  score_bytes <- min(2^25, 2^22 + 128 * outputs * dataset$rows)
  bytes <- 2 * room[["a_fit"]] + score_bytes + 4096 * outputs * leaves * ncol(dataset)
  bytes / max(min(open_fits_bytes, room[["free"]] / 2), 1)
}
