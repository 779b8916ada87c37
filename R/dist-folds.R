# Cross-validation and tuning on a crew of workers (R/workers.R), each with all of the bins on a device of its own.
# Folds, seeds and every decision stay with the caller, so the results are those of a local call.

# Which of `count` pieces of work fall to this worker.
own_share <- function(count) which((seq_len(count) - 1L) %% worker$ranks + 1L == worker$rank)

# Puts the workers' lists for their shares back in order.
join_shares <- function(shares) {
  turns <- sequence(lengths(shares))
  unlist(shares, recursive = FALSE)[order(turns)]
}

send_dataset <- function(crew, dataset, given) ask_workers(crew, keep_dataset, pack_dataset(dataset), given["threads"])

# ---- Folds: they keep in step, so the workers grow only the rounds that the caller is sure to need ----

# As boost_together() for one job, whose `finish(log, scores)` gets each fold's held_scores().
spread_folds <- function(crew, job, given, folds, finish) {
  log <- new_log(job)
  log$fits <- as.list(seq_along(job$parts))
  log$fetch_forest <- function(k, rounds) unlist(ask_workers(crew, fold_forest, k, rounds), recursive = FALSE)
  given$callbacks <- NULL
  log_folds(log, ask_workers(crew, open_folds, portable_settings(given), folds, job$seeds))
  progress <- round_progress(job$settings)
  most <- if (length(job$callbacks)) 1L else if (is.null(progress)) Inf else 100L
  run_rounds(list(log), progress = progress, function(logs) {
    last <- as.integer(log$round + min(rounds_left(log), most))
    log_folds(log, ask_workers(crew, grow_folds, last))
    log$round <- last
  })
  finish(log, join_shares(ask_workers(crew, score_folds, log$best_round)))
}

log_folds <- function(log, shares) {
  folds <- join_shares(shares)
  for (set in c("train", "validation")) {
    log_values(log, set, folds[[1L]][[set]]$rounds, lapply(folds, function(fold) fold[[set]]$values))
  }
}

open_folds <- function(given, folds, seeds) {
  mine <- own_share(length(seeds))
  if (!length(mine)) {
    return(list())
  }
  dataset <- worker$dataset
  settings <- fold_settings(given, dataset)
  parts <- fold_parts(dataset, folds, fit_objective(given, settings, dataset), settings, trial = FALSE, chosen = mine)
  worker$at_once <- fits_at_once(
    dataset, parts[[1L]]$train$objective$outputs, length(mine), .Call(ffi_threads, settings$threads)
  )
  if (worker$at_once > 1L) settings$threads <- 1L
  worker$log <- new_log(replace(new_job(settings, parts, seeds = seeds[mine]), "patience", Inf))
  worker$folds <- mine
  open_fits(worker$log)
  take_values(worker$log)
}

grow_folds <- function(last) {
  log <- worker$log
  if (is.null(log)) {
    return(list())
  }
  log$planned <- last
  run_rounds(list(log), function(logs) advance_jobs(logs, worker$at_once))
  take_values(log)
}

# For each fold and each set, the `rounds` and `values` that were logged since the last call.
take_values <- function(log) {
  batches <- split(log$batches, vapply(log$batches, `[[`, "", "set"))
  log$batches <- list()
  lapply(seq_along(log$fits), function(k) {
    lapply(batches, function(set) {
      list(rounds = unlist(lapply(set, `[[`, "rounds")), values = do.call(rbind, lapply(set, function(b) b$each[[k]])))
    })
  })
}

fold_forest <- function(fold, rounds) {
  if (fold %in% worker$folds) forest_so_far(worker$log, match(fold, worker$folds), rounds)
}

score_folds <- function(rounds) lapply(seq_along(worker$folds), held_scores, log = worker$log, rounds = rounds)

# ---- Candidates: each worker scores its share of them side by side ----

# As local_scorer(), for the candidates that have the settings `fixed` and one of `rows` each.
spread_scorer <- function(crew, fixed, rows, folds, seeds) {
  ask_workers(crew, keep_candidates, portable_settings(fixed), lapply(rows, portable_settings), folds, seeds)
  function(chosen, first, label) join_shares(ask_workers(crew, score_share, chosen, first))
}

keep_candidates <- function(fixed, rows, folds, seeds) {
  jobs <- candidate_jobs(worker$dataset, lapply(rows, function(row) c(fixed, row)), folds, seeds)
  worker$score <- local_scorer(worker$dataset, jobs)
  NULL
}

score_share <- function(chosen, first) {
  mine <- chosen[own_share(length(chosen))]
  if (length(mine)) worker$score(mine, first, "Candidates") else list()
}

refit_on_first <- function(given, call) if (worker$rank == 1L) fit_dataset(worker$dataset, NULL, given, call)

keep_dataset <- function(parcel, given) {
  worker$dataset <- unpack_dataset(parcel, worker$index, resolve_threads(given[["threads"]]))
  NULL
}
