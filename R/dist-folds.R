# Cross-validation and tuning on a pool of workers (R/dist-pool.R), each with all the bins on a device of its own.
# Folds, seeds and every decision stay with the caller, so the results are those of a local call.

# Which of `count` pieces of work fall to this worker.
own_share <- function(count) which((seq_len(count) - 1L) %% worker$ranks + 1L == worker$rank)

# Puts the workers' lists for their shares back in order.
join_shares <- function(shares) {
  turns <- sequence(lengths(shares))
  unlist(shares, recursive = FALSE)[order(turns)]
}

send_dataset <- function(pool, dataset, given) ask_workers(pool, keep_dataset, pack_dataset(dataset), given["threads"])

# ---- Folds: they keep in step, so the workers grow only the rounds that the caller is sure to need ----

# As boost_jobs() for one job, whose `finish(run, scores)` gets each fold's held_scores().
folds_on_workers <- function(pool, job, given, folds, finish) {
  run <- new_run(job)
  run$fits <- as.list(seq_along(job$parts))
  run$fetch_forest <- function(k, rounds) unlist(ask_workers(pool, fold_forest, k, rounds), recursive = FALSE)
  given$callbacks <- NULL
  record_folds(run, ask_workers(pool, open_folds, portable_settings(given), folds, job$seeds))
  progress <- round_progress(job$settings)
  most <- if (length(job$callbacks)) 1L else if (is.null(progress)) Inf else 100L
  run_rounds(list(run), progress = progress, function(runs) {
    last <- as.integer(run$round + min(rounds_left(run), most))
    record_folds(run, ask_workers(pool, grow_folds, last))
    run$round <- last
  })
  finish(run, join_shares(ask_workers(pool, score_folds, predicting_rounds(run))))
}

record_folds <- function(run, shares) {
  folds <- join_shares(shares)
  for (set in c("train", "validation")) {
    record_values(run, set, folds[[1L]][[set]]$rounds, lapply(folds, function(fold) fold[[set]]$values))
  }
}

open_folds <- function(given, folds, seeds) {
  mine <- own_share(length(seeds))
  if (!length(mine)) {
    return(list())
  }
  dataset <- worker$dataset
  settings <- fold_settings(given, dataset)
  objective <- fold_objective(given, settings, dataset, folds)
  parts <- fold_parts(dataset, folds, objective, settings, trial = FALSE, chosen = mine)
  worker$at_once <- fits_at_once(
    dataset, parts[[1L]]$train$objective$outputs, length(mine), .Call(ffi_threads, settings$threads)
  )
  worker$run <- new_run(replace(new_job(settings, parts, seeds = seeds[mine]), "patience", Inf))
  worker$folds <- mine
  open_fits(worker$run)
  take_values(worker$run)
}

grow_folds <- function(last) {
  run <- worker$run
  if (is.null(run)) {
    return(list())
  }
  run$planned <- last
  run_rounds(list(run), function(runs) advance_jobs(runs, worker$at_once))
  take_values(run)
}

# For each fold and each set, the `rounds` and `values` that were recorded since the last call.
take_values <- function(run) {
  batches <- split(run$batches, vapply(run$batches, `[[`, "", "set"))
  run$batches <- list()
  lapply(seq_along(run$fits), function(k) {
    lapply(batches, function(set) {
      list(rounds = unlist(lapply(set, `[[`, "rounds")), values = do.call(rbind, lapply(set, function(b) b$each[[k]])))
    })
  })
}

fold_forest <- function(fold, rounds) {
  if (fold %in% worker$folds) forest_so_far(worker$run, match(fold, worker$folds), rounds)
}

score_folds <- function(rounds) {
  lapply(seq_along(worker$folds), function(k) held_scores(k, worker$run, rounds[[worker$folds[[k]]]]))
}

# ---- Candidates: each worker scores its share of them side by side ----

# As local_scorer(), for the candidates that have the settings `fixed` and one of `rows` each.
worker_scorer <- function(pool, fixed, rows, folds, seeds) {
  ask_workers(pool, keep_candidates, portable_settings(fixed), lapply(rows, portable_settings), folds, seeds)
  function(chosen, first, label, rate_factor = 1) {
    join_shares(ask_workers(pool, score_share, chosen, first, rate_factor))
  }
}

keep_candidates <- function(fixed, rows, folds, seeds) {
  jobs <- candidate_jobs(worker$dataset, lapply(rows, function(row) c(fixed, row)), folds, seeds)
  worker$score <- local_scorer(worker$dataset, jobs)
  NULL
}

score_share <- function(chosen, first, rate_factor) {
  mine <- chosen[own_share(length(chosen))]
  if (length(mine)) worker$score(mine, first, "Candidates", rate_factor) else list()
}

refit_on_first <- function(given, call) if (worker$rank == 1L) fit_dataset(worker$dataset, NULL, given, call)

keep_dataset <- function(packed, given) {
  worker$dataset <- unpack_dataset(packed, worker$index, resolve_threads(given[["threads"]]))
  NULL
}
