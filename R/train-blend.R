# A weighted mean of a few models as one ordinary forest. Their rounds are dealt in turn, so that the first rounds of
# the blend are the mean of the first rounds of each.

# Adds the trial that most lowers the loss of the mean of the held-out scores, `picks` times over. It goes on even
# where the loss rises, since stopping at the least would fit the held-out rows' noise.
blend_weights <- function(trials, search, picks) {
  picked <- which.min(vapply(trials, `[[`, 0, "loss"))
  total <- trials[[picked]]$scores
  while (length(picked) < picks && length(trials) > 1L) {
    losses <- vapply(trials, function(trial) held_loss(search, (total + trial$scores) / (length(picked) + 1L)), 0)
    picked <- c(picked, order(losses)[[1L]])
    total <- total + trials[[picked[[length(picked)]]]]$scores
  }
  tabulate(picked, length(trials)) / length(picked)
}

# A mean of models is less sure than each of them, so its distance from the base score is stretched: by half of what
# suits the held-out rows best, under the objective's own loss.
blend_stretch <- function(trials, weights, search) {
  own <- resolve_metrics(own_metric(search$objective))
  if (!length(own) || !own[[1L]]$row_by_row) {
    return(1)
  }
  settings <- replace(search$settings, "metric", list(NULL))
  changes <- c(0, -1, 1, -2, 2, -4, 4, -6, 6, 9, 12) / 50
  loss_at <- function(stretch) held_loss(search, blend_scores(trials, weights, stretch), settings)
  losses <- vapply(1 + changes, loss_at, 0)
  1 + changes[[order(losses)[[1L]]]] / 2
}

blend_scores <- function(trials, weights, stretch) {
  base <- rep(trials[[1L]]$base, each = nrow(trials[[1L]]$scores))
  scores <- Reduce(`+`, Map(function(trial, weight) trial$scores * weight, trials[weights > 0], weights[weights > 0]))
  base + stretch * (scores - base)
}

# `members` come heaviest first. The model records the first's settings, which a continued fit goes on with.
fit_blend <- function(search, members) {
  settings <- lapply(members, `[[`, "settings")
  weights <- vapply(members, `[[`, 0, "weight")
  blend <- blend_models(grow_members(search, members), weights, ncol(search$dataset))
  blend$forest$value <- blend$forest$value * search$stretch
  blend$forest$base <- blend$forest$base + search$shift
  first <- settings[[1L]]
  facts <- search$facts
  facts$settings <- replace(first[model_settings], "learning_rate", signif(first$learning_rate * weights[[1L]], 2L))
  facts$derived <- blend$derived
  if (length(members) > 1L) {
    column <- function(name) unlist(lapply(settings, `[[`, name))
    facts$blend <- list2DF(c(
      list(weight = weights), lapply(stats::setNames(nm = c("rounds", kind_settings)), column),
      list(features = vapply(members, `[[`, "", "features"))
    ))
  }
  blend$history <- with_datasets(search, list(blend$derived), function(datasets) {
    training_history(blend$forest, datasets[[1L]], search$objective, first)
  })
  new_booster(blend, facts)
}

# Each member's `forest` and `derived`.
grow_members <- function(search, members) {
  features <- vapply(members, `[[`, "", "features")
  derived <- lapply(members[!duplicated(features)], `[[`, "derived")
  with_datasets(search, derived, function(datasets) {
    jobs <- Map(members, datasets[match(features, unique(features))], f = function(member, dataset) {
      new_job(member$settings, list(on_dataset(search$all_rows, dataset, member$settings$threads)))
    })
    boost_jobs(widest(datasets), jobs, label = "Fitting", finish = function(run, index) {
      list(forest = forest_so_far(run), derived = members[[index]]$derived)
    })
  })
}

# `models` and `own` are as for on_shared_features(). Gives the `forest`, `derived`, `rounds` and `best_round` of their
# weighted mean.
blend_models <- function(models, weights, own) {
  shared <- on_shared_features(lapply(models, without_unused_recipes), own)
  forest <- blend_forests(shared$forests, weights)
  list(forest = forest, derived = shared$derived, rounds = forest_rounds(forest), best_round = forest_rounds(forest))
}

blend_forests <- function(forests, weights) {
  weighted <- Map(function(forest, weight) {
    scaled <- c("base", "value", "gain")
    replace(forest, scaled, lapply(forest[scaled], `*`, weight))
  }, forests, weights)
  rounds <- vapply(forests, forest_rounds, 0L)
  take_rounds(Reduce(append_forest, weighted), order((sequence(rounds) - 0.5) / rep(rounds, rounds)))
}

# The metrics of a finished forest on its training rows, at the rounds where a plain fit would have measured them.
training_history <- function(forest, dataset, objective, settings) {
  rounds <- milestones(forest_rounds(forest))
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
