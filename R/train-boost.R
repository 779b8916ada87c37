# The loop over batches of rounds. The core grows and measures trees; between batches R keeps the history, shows
# progress, runs callbacks and decides when to stop.

# Fits up to `settings$rounds` rounds, and returns `as_booster(list(forest, rounds, best_round, history))`.
# A `trial` fit, which only serves to find the best round, leaves its training rows unmeasured.
boost <- function(dataset, objective, settings, validation = NULL, as_booster = identity, trial = FALSE) {
  run <- new_run(new_job(settings, list(eval_sets(dataset, validation, objective, settings, trial)), as_booster))
  on.exit(close_fits(run))
  open_fits(run)
  progress <- round_progress(settings)
  recoverably(run_rounds(list(run), advance_jobs, progress), function() if (run$round > run$first) model_so_far(run))
  model_so_far(run)
}

# Fits with the same settings that keep in step, and stop on the mean of their validation metrics: one plain fit, or the
# folds of a cross-validation. Each of `parts` comes from eval_sets(), and may serve many jobs.
new_job <- function(settings, parts, as_booster = identity, seeds = draw_seeds(length(parts))) {
  trees <- as.double(settings$rounds) * parts[[1L]]$train$objective$outputs
  if (trees > .Machine$integer.max && is.null(settings$patience) && !length(settings$callbacks)) {
    stop_input("{.arg rounds} asks for {format(trees)} trees, but a model holds at most 2,147,483,647 nodes.")
  }
  if (!is.null(settings$patience) && is.null(parts[[1L]]$validation)) {
    stop_input("{.arg patience} needs rows to watch. Give {.arg validation} too, such as {.code validation = 0.2}.")
  }
  list(
    settings = settings, parts = parts, callbacks = check_callbacks(settings$callbacks),
    patience = as.double(settings$patience %||% Inf), as_booster = as_booster, seeds = seeds
  )
}

draw_seeds <- function(count) from_first_rank(sample.int(.Machine$integer.max, count, replace = TRUE))

# The caller has arranged to call close_fits().
open_fits <- function(run) {
  job <- run$job
  make_room(job$parts[[1L]], length(job$parts))
  for (k in seq_along(job$parts)) {
    sets <- job$parts[[k]]
    objective <- sets$train$objective
    if (objective$name == "custom") {
      objective <- start_custom_objective(objective, sets$train$labels, sets$train$y, !is.null(job$settings$init))
    }
    fit <- run$fits[[k]] <- .Call(ffi_fit_new)
    settings <- with_derived_constraints(job$settings, sets$train$derived)
    settings <- core_settings(settings, job$seeds[[k]], sets$train)
    .Call(ffi_fit_open, fit, sets$train$pointer, sets$train$labels, objective, settings)
    .Call(ffi_fit_set_evals, fit, sets$train, sets$validation)
  }
  record_start(run)
}

close_fits <- function(run) for (fit in run$fits) .Call(ffi_fit_close, fit)

# The settings as ffi_fit_open() reads them.
core_settings <- function(settings, seed, train) {
  settings$max_step <- settings$max_step %||% Inf
  settings$monotone <- if (any(settings$monotone != 0)) as.integer(settings$monotone)
  settings$interactions <- if (length(settings$interactions)) lapply(settings$interactions, as.integer)
  settings$gradient_sampling <- settings$sampling == "gradient"
  settings$draw_order <- if (length(settings$sure_features)) {
    order(union(settings$sure_features, seq_len(train$features))) - 1L
  }
  settings$first_round <- rounds_before(settings$init)
  settings$longest_batch <- min(settings$rounds, settings$patience)
  settings$seed <- seed
  settings$copies <- train$copies$factor %||% 1
  settings$originals <- feature_originals(train$copies, train$features)
  settings$periods <- train$periods
  settings$comm <- comm_pointer()
  settings
}

# The one loop over rounds, for a plain fit, for jobs side by side and for folds on workers. `advance(runs)` grows a
# batch in each. It returns as soon as any of them has ended.
run_rounds <- function(runs, advance, progress = NULL) {
  while (all(vapply(runs, rounds_left, 0) > 0)) {
    advance(runs)
    if (!is.null(progress)) progress(runs[[1L]])
    for (run in runs) run$stopped <- asks_to_stop(run)
  }
}

# The rounds that the job is sure to need, so that where it stops does not depend on the lengths of its batches.
rounds_left <- function(run) {
  if (run$stopped) 0 else min(run$planned, max(run$best_round, run$fold_rounds) + run$job$patience) - run$round
}

# One batch of each job. `at_once` is from fits_at_once().
advance_jobs <- function(runs, at_once = 0L) {
  rounds <- vapply(runs, function(run) as.integer(if (run$calls_r) 1 else rounds_left(run)), 0L)
  for (run in runs) give_gradients(run)
  batches <- .Call(ffi_fits_advance, lapply(runs, `[[`, "fits"), rounds, at_once)
  for (k in seq_along(runs)) record_batch(runs[[k]], batches[[k]])
}

# A fit opens with its first round's gradients.
give_gradients <- function(run) {
  for (k in seq_len(if (run$custom && run$round > run$first) length(run$fits) else 0L)) {
    train <- run$job$parts[[k]]$train
    scores <- .Call(ffi_fit_scores, run$fits[[k]], train)
    .Call(ffi_fit_give, run$fits[[k]], custom_gradients(train$objective, scores, train$y))
  }
}

# The first `rounds` rounds of the job's fit `k`, counting those of a model that it continues.
forest_so_far <- function(run, k = 1L, rounds = run$round) {
  if (!is.null(run$fetch_forest)) {
    return(run$fetch_forest(k, rounds))
  }
  forest <- .Call(ffi_fit_forest, run$fits[[k]], rounds - run$first)
  init <- run$job$settings$init
  if (is.null(init)) forest else append_forest(head_forest(init$forest, run$first), forest)
}

model_so_far <- function(run, k = 1L) {
  history <- run_history(run)
  init <- run$job$settings$init
  if (!is.null(init)) history <- continue_history(init, history)
  grown <- list(forest = forest_so_far(run, k), rounds = run$round, best_round = run$best_round, history = history)
  run$job$as_booster(grown)
}

# NULL, or a function that shows how far a run is. cli shows the bar only once the fit has run for a while, and removes
# it when the calling function exits.
round_progress <- function(settings, envir = parent.frame()) {
  if (!isTRUE(settings$verbose)) {
    return(NULL)
  }
  bar <- start_bar(
    "Round {cli::pb_current}/{cli::pb_total} {cli::pb_bar} {cli::pb_status}ETA {cli::pb_eta}", settings$rounds, envir
  )
  function(run) cli::cli_progress_update(id = bar, set = run$round - run$first, status = latest_in_words(run))
}

start_bar <- function(format, total, envir = parent.frame()) {
  cli::cli_progress_bar(total = total, auto_terminate = FALSE, current = FALSE, .envir = envir, format = format)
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

# Every callback runs, even after one has asked to stop.
asks_to_stop <- function(run) {
  if (length(run$job$callbacks) == 0L) {
    return(FALSE)
  }
  running <- TRUE
  on.exit(running <- FALSE)
  state <- c(list(round = run$round, rounds = run$planned, best_round = run$best_round), run$latest)
  state$booster <- function(fold = 1L) {
    if (!running) stop_input("{.code state$booster()} works only while its callback runs.")
    model_so_far(run, check_number(fold, "fold", 1, length(run$fits), whole = TRUE))
  }
  on_any_rank(locally(vapply(run$job$callbacks, function(callback) isTRUE(callback(state)), NA)))
}
