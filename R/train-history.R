# A run is the state of a job from new_job() while it grows: an environment with the `job`, its open `fits`, the metrics
# of every batch so far as their mean over the fits, and
#   first       the rounds of the model that is continued, or 0
#   round       the last complete round, counting those, and `planned`, the last that there may be
#   best_round  the first round with the best value of the first validation metric; without validation, `round`
#   best        that value, negated if more is better
#   fold_rounds  for a job whose folds are `in_time_order`, the best round of each fold together with those before it
#   latest      for each set, its metrics when it was last measured, by name
#   calls_r     whether a function of the user's runs after each round
#   stopped     whether a callback has asked to stop
#   fetch_forest  where the fits are on workers, a function that stands in for forest_so_far()

new_run <- function(job) {
  first <- rounds_before(job$settings$init)
  sets <- job$parts[[1L]]
  custom <- sets$train$objective$name == "custom"
  list2env(list(
    job = job, fits = list(), sets = sets, first = first, round = first, best_round = first, best = NULL,
    planned = first + as.double(job$settings$rounds), batches = list(), latest = list(), stopped = FALSE,
    custom = custom,
    calls_r = custom || length(c(job$callbacks, sets$train$functions, sets$validation$functions)) > 0L
  ))
}

# The model that is continued competes too, so that continuing never makes the validation metric worse.
record_start <- function(run) {
  if (run$first > 0L && !is.null(run$sets$validation)) {
    sums <- lapply(run$fits, function(fit) .Call(ffi_fit_measure_start, fit))
    record_values(run, "validation", run$first, fit_values(run, "validation", sums))
  }
}

# `batch` is this job's part of what ffi_fits_advance() gave.
record_batch <- function(run, batch) {
  rounds <- seq_len(nrow(batch[[1L]]$train))
  milestones <- run$sets$train$milestones
  measured <- if (is.null(milestones)) rounds else which((run$round - run$first + rounds) %in% milestones)
  train <- fit_values(run, "train", lapply(batch, function(sums) sums$train[measured, , drop = FALSE]))
  validation <- fit_values(run, "validation", lapply(batch, `[[`, "validation"))
  suspendInterrupts({
    record_values(run, "train", run$round + measured, train)
    record_values(run, "validation", run$round + rounds, validation)
    run$round <- run$round + length(rounds)
    if (is.null(validation)) run$best_round <- run$round
  })
}

# Each fit's metrics on one set, or NULL if it has none. The scores are fetched only if a metric is an R function.
fit_values <- function(run, name, sums) {
  if (length(run$sets[[name]]$maximize) == 0L) {
    return(NULL)
  }
  lapply(seq_along(sums), function(k) {
    set <- run$job$parts[[k]][[name]]
    metric_values(set, sums[[k]], .Call(ffi_fit_scores, run$fits[[k]], set))
  })
}

# For each fit, `each` has a matrix with a row for each of `rounds` and a column for each metric.
record_values <- function(run, set, rounds, each) {
  if (length(each[[1L]]) == 0L) {
    return()
  }
  values <- Reduce(`+`, each) / length(each)
  # While the run holds the list too, R would copy all of it to add one element.
  batches <- run$batches
  run$batches <- NULL
  batches[[length(batches) + 1L]] <- list(set = set, rounds = rounds, values = values, each = each)
  run$batches <- batches
  run$latest[[set]] <- stats::setNames(values[length(rounds), ], colnames(values))
  if (set != "validation") {
    return()
  }
  losses <- first_losses(run, values)
  if (isTRUE(run$job$in_time_order)) {
    record_fold_rounds(run, rounds, each)
  } else if (is.null(run$best) || min(losses) < run$best) {
    run$best <- min(losses)
    run$best_round <- rounds[[which.min(losses)]]
  }
}

first_losses <- function(run, values) {
  losses <- if (run$sets$validation$maximize[[1L]]) -values[, 1L] else values[, 1L]
  replace(losses, is.na(losses), Inf)
}

# No later fold has a say in a fold's round. The job goes on until every such mean has stalled, so each takes the round
# at which it first did.
record_fold_rounds <- function(run, rounds, each) {
  totals <- Reduce(`+`, lapply(each, first_losses, run = run), accumulate = TRUE)
  run$totals <- rbind(run$totals, matrix(unlist(totals), ncol = length(each)))
  run$measured <- c(run$measured, rounds)
  run$fold_rounds <- run$measured[apply(run$totals, 2L, function(losses) {
    best <- match(cummin(losses), losses)
    best[[match(TRUE, seq_along(best) - best >= run$job$patience, length(best))]]
  })]
  run$best_round <- run$fold_rounds[[length(each)]]
}

# For each fold, the round at which it predicts its held-out rows.
predicting_rounds <- function(run) run$fold_rounds %||% rep(run$best_round, length(run$fits))

# With `spread`, a column `sd` has each value's standard deviation over the fits.
run_history <- function(run, spread = FALSE) {
  column <- function(make) unlist(lapply(run$batches, make), use.names = FALSE)
  history <- list(
    round = as.integer(column(function(batch) rep(batch$rounds, ncol(batch$values)))),
    set = as.character(column(function(batch) rep(batch$set, length(batch$values)))),
    metric = as.character(column(function(batch) rep(colnames(batch$values), each = length(batch$rounds)))),
    value = as.double(column(function(batch) batch$values))
  )
  if (spread) {
    squares <- column(function(batch) Reduce(`+`, lapply(batch$each, function(values) (values - batch$values)^2)))
    history$sd <- sqrt(squares / (length(run$job$parts) - 1L))
  }
  in_order(history)
}

empty_history <- function() list2DF(list(round = integer(), set = character(), metric = character(), value = double()))

# A data frame by round, then set, then the order in which the metrics were given.
in_order <- function(history) {
  rows <- order(history$round, history$set == "validation")
  list2DF(lapply(history, `[`, rows))
}

# The new rows replace the old ones where both measured the round that the fit continued from.
continue_history <- function(init, history) {
  old <- init$history %||% history[0L, ]
  replaced <- old$round == rounds_before(init) & old$set == "validation" &
    old$metric %in% history$metric[history$set == "validation"]
  in_order(Map(c, old[old$round <= rounds_before(init) & !replaced, names(history)], history))
}

latest_in_words <- function(run) {
  set <- if (is.null(run$latest$validation)) "train" else "validation"
  value <- run$latest[[set]][1L]
  if (is.null(value)) "" else paste0(set, " ", names(value), " ", format(value[[1L]], digits = 4L), " |")
}
