# The loop over batches of rounds. The core grows and measures trees; between batches R keeps the history, shows
# progress, runs callbacks and decides when to stop.

# Fits up to `settings$rounds` rounds, and returns `as_booster(list(forest, rounds, best_round, history))`.
# A `trial` fit, which only serves to find the best round, leaves its training rows unmeasured.
boost <- function(dataset, objective, settings, validation = NULL, as_booster = identity, trial = FALSE) {
  callbacks <- check_callbacks(settings$callbacks)
  patience <- check_patience(settings$patience, validation)
  sets <- watched_sets(dataset, validation, objective, settings, trial)
  if (objective$name == "custom") {
    objective <- start_custom_objective(objective, sets$train$labels, dataset$y, !is.null(settings$init))
  }

  fit <- .Call(ffi_fit_new)
  on.exit(.Call(ffi_fit_close, fit))
  .Call(ffi_fit_open, fit, dataset$pointer, sets$train$labels, objective, core_settings(settings, objective))
  .Call(ffi_fit_watch, fit, sets$train, sets$validation)

  log <- new_log(fit, sets, settings$init)
  booster <- function() as_booster(rounds_so_far(fit, log, settings$init))
  recoverably(run_rounds(fit, log, settings, patience, callbacks, booster), log, booster)
}

# The settings as ffi_fit_open() reads them. Draws the fit's seed.
core_settings <- function(settings, objective) {
  for (name in c("max_step", "l1", "l2", "min_gain", "min_hessian")) {
    settings[[name]] <- c(settings[[name]], objective[[name]], if (name == "max_step") Inf else 0)[[1L]]
  }
  settings$monotone <- if (any(settings$monotone != 0)) as.integer(settings$monotone)
  settings$interactions <- if (length(settings$interactions)) lapply(settings$interactions, as.integer)
  settings$gradient_sampling <- settings$sampling == "gradient"
  settings$first_round <- rounds_before(settings$init)
  settings$seed <- sample.int(.Machine$integer.max, 1L)
  settings
}

run_rounds <- function(fit, log, settings, patience, callbacks, booster) {
  planned <- log$first + as.double(settings$rounds)
  train <- log$sets$train
  custom <- train$objective$name == "custom"
  longest_batch <- if (custom || length(callbacks) || log$calls_r) 1L else .Machine$integer.max
  bar <- if (isTRUE(settings$verbose)) start_progress(settings$rounds)
  repeat {
    last <- min(planned, log$best_round + patience)
    if (log$round >= last) break
    if (custom && log$round > log$first) {
      .Call(ffi_fit_give, fit, custom_gradients(train$objective, .Call(ffi_fit_scores, fit, train), train$y))
    }
    log_batch(log, .Call(ffi_fit_advance, fit, min(last - log$round, longest_batch)))
    if (!is.null(bar)) cli::cli_progress_update(id = bar, set = log$round - log$first, status = latest_in_words(log))
    if (length(callbacks) && asks_to_stop(callbacks, log, planned, booster)) break
  }
}

rounds_so_far <- function(fit, log, init) {
  forest <- .Call(ffi_fit_forest, fit, log$round - log$first)
  history <- log_history(log)
  if (!is.null(init)) {
    forest <- append_forest(head_forest(init$forest, log$first), forest)
    history <- continue_history(init, history)
  }
  list(forest = forest, rounds = log$round, best_round = log$best_round, history = history)
}

# cli shows the bar only once the fit has run for a while, and removes it when the calling function exits.
start_progress <- function(rounds, envir = parent.frame()) {
  cli::cli_progress_bar(
    total = rounds, auto_terminate = FALSE, current = FALSE, .envir = envir,
    format = "Round {cli::pb_current}/{cli::pb_total} {cli::pb_bar} {cli::pb_status}ETA {cli::pb_eta}"
  )
}

check_patience <- function(patience, validation) {
  if (!is.null(patience) && is.null(validation)) {
    stop_input("{.arg patience} needs rows to watch. Give {.arg validation} too, such as {.code validation = 0.2}.")
  }
  as.double(patience %||% Inf)
}

check_callbacks <- function(callbacks) {
  if (is.function(callbacks)) callbacks <- list(callbacks)
  if (!is.null(callbacks) && !(is.list(callbacks) && all(vapply(callbacks, is.function, NA)))) {
    stop_input("{.arg callbacks} must be a function or a list of functions, not {describe_value(callbacks)}.")
  }
  if (!all(vapply(callbacks, takes_arguments, NA, count = 1L))) {
    stop_input("Each of {.arg callbacks} must take one argument, as in {.code function(state)}.")
  }
  callbacks
}

takes_arguments <- function(fn, count) {
  arguments <- names(formals(args(fn)))
  length(arguments) >= count || "..." %in% arguments
}

# Every callback runs, even after one has asked to stop.
asks_to_stop <- function(callbacks, log, planned, booster) {
  running <- TRUE
  on.exit(running <- FALSE)
  state <- c(list(round = log$round, rounds = planned, best_round = log$best_round), log$latest)
  state$booster <- function() {
    if (!running) stop_input("{.code state$booster()} works only while its callback runs.")
    booster()
  }
  any(vapply(callbacks, function(callback) isTRUE(callback(state)), NA))
}
