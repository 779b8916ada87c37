# What happens when `rounds` is not given.

# Small steps generalize better, and on small data their extra rounds cost little.
default_learning_rate <- function(rounds, rows) if (is.null(rounds) && rows < 50000) 0.05 else 0.1

# The settings for a fit that stops itself on validation rows. The cap ends fits whose loss falls for ever.
stopping_settings <- function(settings) {
  settings$rounds <- as.integer(min(max(100 / settings$learning_rate, 2000), 10000))
  if (is.null(settings$patience)) settings$patience <- as.integer(min(max(2.5 / settings$learning_rate, 20), 250))
  settings
}

# Gives list(rounds, how). Small data is parted several times, since one small held-out part says little.
choose_rounds <- function(dataset, objective, settings, as_booster) {
  if (objective$name == "custom" && is.null(settings$metric)) {
    return(list(rounds = 100L, how = "no metric"))
  }
  rows <- dataset$weighted_rows
  trial <- stopping_settings(settings)
  trial["callbacks"] <- list(NULL)
  earlier <- if (is.null(settings$init)) 0L else settings$init$best_round
  best <- integer()
  for (attempt in seq_len(if (rows < 10L) 0L else min(max(5000L %/% rows, 1L), 5L))) {
    held <- hold_out(dataset, if (rows > 5e5) 1e5 / rows else 0.2)
    if (is.null(held)) break
    parts <- split_dataset(dataset, held)
    fit <- tryCatch(
      boost(parts$train, objective, trial, parts$validation, as_booster, trial = TRUE),
      ember_error_undefined_metric = function(condition) NULL
    )
    best <- c(best, fit$best_round - earlier)
  }
  if (!length(best)) {
    return(list(rounds = 100L, how = "too few rows"))
  }
  list(rounds = max(as.integer(round(stats::median(best))), 1L), how = "held out")
}
