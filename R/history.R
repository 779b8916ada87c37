# The log of a running fit: an environment with the metrics of every batch so far, and
#   first       the rounds of the model that is continued, or 0
#   round       the last complete round, counting those
#   best_round  the first round with the best value of the first validation metric; without validation, `round`
#   latest      for each set, its metrics when it was last measured, by name
#   calls_r     whether a metric is an R function, which needs each round's scores

rounds_before <- function(init) if (is.null(init)) 0L else as.integer(init$best_round)

new_log <- function(fit, sets, init) {
  first <- rounds_before(init)
  log <- list2env(list(
    fit = fit, sets = sets, first = first, round = first, best_round = first, best = NULL, batches = list(),
    latest = list(), calls_r = any(vapply(sets, function(set) length(set$functions) > 0L, NA))
  ))
  # The model that is continued competes too, so that continuing never makes the validation metric worse.
  if (first > 0L && !is.null(sets$validation)) {
    log_values(log, "validation", first, fit_values(fit, sets$validation, .Call(ffi_fit_measure_start, fit)))
  }
  log
}

# `batch` comes from ffi_fit_advance().
log_batch <- function(log, batch) {
  rounds <- seq_len(nrow(batch$train))
  milestones <- log$sets$train$milestones
  measured <- if (is.null(milestones)) rounds else which((log$round - log$first + rounds) %in% milestones)
  values <- list(train = fit_values(log$fit, log$sets$train, batch$train[measured, , drop = FALSE]))
  if (!is.null(log$sets$validation)) values$validation <- fit_values(log$fit, log$sets$validation, batch$validation)
  suspendInterrupts({
    log_values(log, "train", log$round + measured, values$train)
    if (!is.null(values$validation)) log_values(log, "validation", log$round + rounds, values$validation)
    log$round <- log$round + length(rounds)
    if (is.null(values$validation)) log$best_round <- log$round
  })
}

# The scores are fetched only if a metric is an R function.
fit_values <- function(fit, set, sums) metric_values(set, sums, .Call(ffi_fit_scores, fit, set))

# `values` has a row for each of `rounds` and a column for each metric.
log_values <- function(log, set, rounds, values) {
  if (length(values) == 0L) {
    return()
  }
  log$batches[[length(log$batches) + 1L]] <- list(set = set, rounds = rounds, values = values)
  log$latest[[set]] <- stats::setNames(values[length(rounds), ], colnames(values))
  if (set == "validation") {
    losses <- if (log$sets$validation$maximize[[1L]]) -values[, 1L] else values[, 1L]
    losses[is.na(losses)] <- Inf
    if (is.null(log$best) || min(losses) < log$best) {
      log$best <- min(losses)
      log$best_round <- rounds[[which.min(losses)]]
    }
  }
}

log_history <- function(log) {
  column <- function(make) unlist(lapply(log$batches, make), use.names = FALSE)
  in_order(list(
    round = as.integer(column(function(batch) rep(batch$rounds, ncol(batch$values)))),
    set = as.character(column(function(batch) rep(batch$set, length(batch$values)))),
    metric = as.character(column(function(batch) rep(colnames(batch$values), each = length(batch$rounds)))),
    value = as.double(column(function(batch) batch$values))
  ))
}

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

latest_in_words <- function(log) {
  set <- if (is.null(log$latest$validation)) "train" else "validation"
  value <- log$latest[[set]][1L]
  if (is.null(value)) "" else paste0(set, " ", names(value), " ", format(value[[1L]], digits = 4L), " |")
}
