# The candidates of ember_tune(), as a data frame with a column for each setting that varies.

most_candidates <- 10000L

check_grid <- function(grid, given) {
  if (!is.list(grid) || !length(grid) || is.null(names(grid)) || !all(nzchar(names(grid)))) {
    stop_input("{.arg grid} must be a count, a data frame or a named list of settings, not {describe_value(grid)}.")
  }
  check_grid_names(names(grid), given)
  columns <- lapply(grid, function(values) {
    if (is.factor(values)) as.character(values) else if (is.function(values)) list(values) else values
  })
  for (name in names(columns)[!vapply(columns, function(values) is.list(values) || is.vector(values), NA)]) {
    stop_input("{.arg {name}} in {.arg grid} must be a plain vector or a list, not {describe_value(grid[[name]])}.")
  }
  count <- if (is.data.frame(grid)) nrow(grid) else prod(lengths(columns))
  if (count < 1 || count > most_candidates) {
    stop_input("{.arg grid} must have from 1 to {with_commas(most_candidates)} candidates, not {count}.")
  }
  if (!is.data.frame(grid)) columns <- Map(`[`, columns, expand.grid(lapply(columns, seq_along)))
  new_table(columns)
}

check_grid_names <- function(names, given) {
  check_settings(stats::setNames(vector("list", length(names)), names))
  if ("max_bins" %in% names) stop_input("{.arg max_bins} cannot vary in {.arg grid}: the data is binned once.")
  for (name in setdiff(names, c(model_settings, "objective", "rounds", "patience"))) {
    stop_input("{.arg {name}} cannot vary in {.arg grid}. Give it as an argument of its own.")
  }
  for (name in intersect(names, names(given))) stop_input("{.arg {name}} is both in {.arg grid} and an argument.")
  varying <- intersect(names, loss_settings)
  metric <- unname(resolve_metrics(given[["metric"]])[1L])[[1L]]
  follows_loss <- is.null(metric) || isTRUE(metric$name %in% objective_settings) && is.null(metric$parameter)
  if (length(varying) && follows_loss) {
    stop_input(c(
      "Candidates that differ in {.arg {varying[[1]]}} have losses that cannot be compared.",
      "Give a {.arg metric} that means the same for all of them, such as {.val mae}."
    ))
  }
}

# Each candidate's checked settings.
grid_rows <- function(grid) {
  lapply(seq_len(nrow(grid)), function(row) {
    tryCatch(
      check_settings(lapply(grid, `[[`, row)),
      ember_error_input = function(error) stop_input("In candidate {row} of {.arg grid}: {conditionMessage(error)}")
    )
  })
}

# The defaults, then a Latin hypercube: each setting's range is cut into a stretch for each candidate.
search_grid <- function(count, given, dataset) {
  others <- check_number(count, "grid", 1, most_candidates, whole = TRUE) - 1
  space <- Filter(is.function, lapply(setting_table, `[[`, "search"))
  space <- space[setdiff(names(space), c(names(given), if (!is.null(given[["max_depth"]])) "max_leaves"))]
  if (!length(space)) stop_input("Every setting that the search varies is given. Leave some out, or give a grid.")
  defaults <- fold_settings(given, dataset)[names(space)]
  positions <- lapply(space, function(value_at) (sample.int(others) - stats::runif(others)) / others)
  searched <- Map(function(value_at, at) value_at(at, dataset$weighted_rows), space, positions)
  grid <- new_table(Map(c, defaults, searched))
  new_table(lapply(grid, `[`, !duplicated(grid)))
}

# Candidates with the same objective share their folds' labels and plans.
candidate_jobs <- function(dataset, candidates, folds, seeds) {
  losses <- parts <- jobs <- list()
  for (given in candidates) {
    settings <- fold_settings(given, dataset)
    loss <- given[intersect(loss_settings, names(given))]
    known <- Position(function(other) identical(other, loss), losses, nomatch = length(losses) + 1L)
    if (known > length(losses)) {
      objective <- fold_objective(given, settings, dataset, folds)
      losses[[known]] <- loss
      parts[[known]] <- list(
        sets = fold_parts(dataset, folds, objective, settings, trial = TRUE),
        facts = booster_facts(dataset, objective, settings, quote(emberboost()))
      )
    }
    facts <- replace(parts[[known]]$facts, "settings", list(settings[model_settings]))
    jobs[[length(jobs) + 1L]] <- new_job(settings, parts[[known]]$sets, booster_maker(facts), seeds)
  }
  jobs
}

# A function that tries the `chosen` jobs on the `first` folds, and gives a list for each. Of `loss`, less is better.
# `rate_factor` multiplies their learning rate, and divides their rounds and patience.
# After all folds, the jobs with the least loss have the attribute `held_scores`, for calibrated_on_folds().
local_scorer <- function(dataset, jobs) {
  force(jobs)
  function(chosen, first, label, rate_factor = 1) {
    trials <- lapply(jobs[chosen], function(job) {
      job$settings$learning_rate <- job$settings$learning_rate * rate_factor
      job$settings$rounds <- as.integer(ceiling(job$settings$rounds / rate_factor))
      job$patience <- ceiling(job$patience / rate_factor)
      replace(job, c("parts", "seeds"), list(job$parts[first], job$seeds[first]))
    })
    leading <- list2env(list(loss = Inf, scores = list()))
    results <- boost_jobs(dataset, trials, label = label, finish = function(run, index) {
      if (length(first) == length(jobs[[1L]]$parts)) keep_if_leading(leading, run, index)
      values <- best_values(run)[, 1L]
      value <- Reduce(`+`, values) / length(values)
      spread <- sqrt(Reduce(`+`, (values - value)^2) / (length(values) - 1L))
      list(best_round = run$best_round, value = value, sd = spread, loss = run$best)
    })
    for (index in which(lengths(leading$scores) > 0L)) attr(results[[index]], "held_scores") <- leading$scores[[index]]
    results
  }
}

# Only the winner's scores are needed, and all candidates' could fill the memory. Ties are kept, since any may win.
keep_if_leading <- function(leading, run, index) {
  if (!can_calibrate_on_folds(run$sets$train$objective, run$job$settings) || !isTRUE(run$best <= leading$loss)) {
    return()
  }
  if (run$best < leading$loss) leading$scores <- list()
  leading$loss <- run$best
  leading$scores[[index]] <- do.call(rbind, lapply(seq_along(run$fits), held_scores, run, run$best_round))
}
