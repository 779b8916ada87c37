# A weighted mean of a few models as one ordinary forest. Their rounds are dealt in turn, so that the first rounds of
# the blend are the mean of the first rounds of each.

# Adds the trial that most lowers the held-out loss of the mean, three times over, and keeps the best of those means.
blend_weights <- function(trials, dataset, parts, settings) {
  objective <- parts[[1L]]$train$objective
  rows <- unlist(lapply(parts, function(part) part$validation$places %||% seq_len(dataset$rows)))
  # In the order of the rows, which does not depend on how ranks share them.
  held <- take_training_rows(dataset, sort(rows))
  trial_scores <- lapply(trials, function(trial) trial$scores[order(rows), , drop = FALSE])
  loss_of <- function(picks) {
    scores <- Reduce(`+`, trial_scores[picks]) / length(picks)
    values <- measure_scores(objective, held, scores, settings)
    if (attr(values, "maximize")[[1L]]) -values[[1L]] else values[[1L]]
  }
  picks <- best <- which.min(vapply(trials, `[[`, 0, "loss"))
  least <- loss_of(picks)
  for (step in 2:3) {
    losses <- vapply(seq_along(trials), function(k) loss_of(c(picks, k)), 0)
    picks <- c(picks, order(losses)[[1L]])
    if (isTRUE(min(losses) < least)) {
      least <- min(losses)
      best <- picks
    }
  }
  tabulate(best, length(trials)) / length(best)
}

# Complete settings have 0 threads for all of them.
measure_scores <- function(objective, rows, scores, settings) {
  score_metrics(objective, rows, scores, settings$metric, if (settings$threads > 0L) settings$threads)
}

# `members` are settings, heaviest first. The model records the first's, which a continued fit goes on with.
fit_blend <- function(dataset, objective, members, weights, facts) {
  first <- members[[1L]]
  parts <- list(list(train = plan_metrics(eval_set("train", dataset, objective, first), list())))
  jobs <- lapply(members, new_job, parts = parts)
  forests <- boost_jobs(dataset, jobs, function(run, index) forest_so_far(run), label = "Fitting")
  forest <- blend_forests(forests, weights)
  rounds <- vapply(members, `[[`, 0L, "rounds")

  facts$settings <- replace(first[model_settings], "learning_rate", signif(first$learning_rate * weights[[1L]], 2L))
  facts$blend <- list2DF(c(list(weight = weights, rounds = rounds), lapply(kind_settings, function(name) {
    unlist(lapply(members, `[[`, name))
  })))
  history <- training_history(forest, dataset, objective, first)
  new_booster(list(forest = forest, rounds = sum(rounds), best_round = sum(rounds), history = history), facts)
}

blend_forests <- function(forests, weights) {
  weighted <- Map(function(forest, weight) {
    scaled <- c("base", "value", "gain")
    replace(forest, scaled, lapply(forest[scaled], `*`, weight))
  }, forests, weights)
  rounds <- vapply(forests, function(forest) (length(forest$tree_start) - 1L) %/% length(forest$base), 0L)
  take_rounds(Reduce(append_forest, weighted), order((sequence(rounds) - 0.5) / rep(rounds, rounds)))
}

# The metrics of a finished forest on its training rows, at the rounds where a plain fit would have measured them.
training_history <- function(forest, dataset, objective, settings) {
  rounds <- milestones((length(forest$tree_start) - 1L) %/% length(forest$base))
  scores <- 0
  values <- vector("list", length(rounds))
  for (k in seq_along(rounds)) {
    stretch <- take_rounds(forest, (c(0L, rounds)[[k]] + 1L):rounds[[k]])
    if (k > 1L) stretch$base[] <- 0
    scores <- scores + binned_scores(dataset, stretch, settings$threads)
    values[[k]] <- measure_scores(objective, dataset, scores, settings)
  }
  metrics <- names(values[[1L]])
  in_order(list(
    round = rep(rounds, each = length(metrics)), set = rep("train", length(rounds) * length(metrics)),
    metric = rep(metrics, length(rounds)), value = unlist(values, use.names = FALSE)
  ))
}
