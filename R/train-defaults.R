# What happens when `rounds` is not given. A few kinds of tree are tried on held-out rows, and the best, or a blend of
# the best, is fitted to all rows. Effort follows the data's size alone. docs/defaults.md has the method.

# `facts` come from booster_facts().
fit_by_default <- function(dataset, objective, settings, given, facts) {
  dataset <- with_copies(dataset, settings$threads)
  effort <- search_effort(facts$rows, ncol(dataset) * objective$outputs)
  has_metric <- objective$name != "custom" || !is.null(settings$metric)
  parts <- if (has_metric) trial_parts(dataset, objective, settings, effort)
  if (length(parts) == 0L) {
    settings[c("rounds", "patience")] <- list(100L, NULL)
    facts$chosen <- if (has_metric) "too few rows" else "no metric"
    return(boost(dataset, objective, settings, NULL, booster_maker(facts)))
  }

  # A blend has a rate of its own, and is not grown round by round.
  rate <- if (!is.null(given[["learning_rate"]]) || !is.null(settings$init)) settings$learning_rate
  may_blend <- !effort$large && is.null(rate) && length(settings$callbacks) == 0L
  candidates <- candidate_settings(settings, given, facts$rows, effort$large)
  may_blend <- may_blend && length(candidates) > 1L
  trials <- run_trials(dataset, candidates, parts, effort, max(effort$rate, rate), keep_scores = may_blend)
  weights <- if (may_blend) {
    blend_weights(trials, dataset, parts, settings)
  } else {
    as.double(seq_along(trials) == which.min(vapply(trials, `[[`, 0, "loss")))
  }

  used <- order(-weights)[seq_len(sum(weights > 0))]
  members <- final_settings(candidates[used], vapply(trials[used], `[[`, 0, "distance"), weights[used], effort, rate)
  facts$chosen <- "held out"
  if (length(members) > 1L) {
    return(fit_blend(dataset, objective, members, weights[used], facts))
  }
  facts$settings <- members[[1L]][model_settings]
  boost(dataset, objective, members[[1L]], NULL, booster_maker(facts))
}

# `width` is features times outputs, so that a round's work goes with rows times width. Gives
#   folds, tried   the rows are dealt into `folds`, and the first `tried` are held out in turn
#   large          whether the data is large, so that few kinds of tree are tried and none are blended
#   rate, rounds   the trials' learning rate, and their most rounds
#   final_rounds   the rounds that the model may spend on a lower rate than the trials'
search_effort <- function(rows, width) {
  work <- as.double(rows) * width
  large <- rows > 250000 || work > 2^25
  rate <- if (work > 2^18) 0.2 else 0.1
  list(
    folds = max(5L, rows %/% 100000L), tried = max(min(round(20000 / rows), round(2^21 / work), 5), 1),
    large = large, rate = rate, rounds = min(100 / rate, max(2 * rows, 100)),
    final_rounds = min(max(rows, 100), if (large) 1000 else 1500)
  )
}

# Deep or shallow, with the best thresholds of a few features or of all, or with random ones. More rows bear deeper
# trees. One kind has the best of all, since a node that lacks the one strong feature can only split on noise.
# Depths are capped because a card spends about the same time on each level, however many nodes it has.
tree_kinds <- function(rows, large) {
  size <- findInterval(rows, c(20000, 250000)) + 1L
  deep <- list(max_depth = c(6, 8, 10)[[size]], max_leaves = c(48, 96, 256)[[size]])
  shallow <- list(max_depth = c(3, 4, 6)[[size]], max_leaves = Inf)
  few <- list(extra_trees = FALSE, node_fraction = 0.3)
  all <- list(extra_trees = FALSE, node_fraction = 1)
  random <- list(extra_trees = TRUE, node_fraction = 1)
  shared <- list(row_fraction = 0.8, l2 = 3, min_rows = as.integer(min(max(rows %/% 20L, 1L), c(5L, 10L, 20L)[[size]])))
  kinds <- if (large) {
    list(c(deep, few), c(shallow, all))
  } else {
    list(c(deep, few), c(shallow, few), c(deep, all), c(shallow, random), c(deep, random))
  }
  lapply(kinds, c, shared)
}

# Complete settings for each kind of tree that the user's own settings leave distinct. A continued model keeps its own.
candidate_settings <- function(settings, given, rows, large) {
  if (!is.null(settings$init)) {
    return(list(settings))
  }
  kept <- names(given)
  if (any(c("max_depth", "max_leaves") %in% kept)) kept <- c(kept, "max_depth", "max_leaves")
  if ("column_fraction" %in% kept) kept <- c(kept, "node_fraction")
  kinds <- lapply(tree_kinds(rows, large), function(kind) kind[setdiff(names(kind), kept)])
  lapply(unique(kinds), function(kind) replace(settings, names(kind), kind))
}

# The folds to try, from eval_sets(). There are none if the data is too small, or no fold's metric has a value.
trial_parts <- function(dataset, objective, settings, effort) {
  if (sum_ranks(dataset$weighted_rows) < 10L) {
    return(list())
  }
  labels <- all_labels(dataset)
  folds <- from_first_rank(assign_folds(labels, effort$folds))
  if (max(folds, na.rm = TRUE) < 2L) {
    return(list())
  }
  parts <- list()
  for (fold in seq_len(max(folds, na.rm = TRUE))) {
    held <- !is.na(folds) & folds == fold
    if (!leaves_enough(labels$y, !is.na(folds) & !held, objective)) next
    split <- split_dataset(dataset, own_part(held, dataset$rows))
    parts <- c(parts, tryCatch(
      list(eval_sets(split$train, split$validation, objective, settings, trial = TRUE)),
      ember_error_undefined_metric = function(condition) NULL
    ))
    if (length(parts) == effort$tried) break
  }
  parts
}

# Whether the `training` rows have what any fit of this objective needs: an event, or a count above zero.
leaves_enough <- function(y, training, objective) {
  if (inherits(y, "Surv")) {
    any(unclass(y)[training, ncol(y)] != 0)
  } else {
    !about_objective(objective$name)$positive || any(y[training] > 0)
  }
}

# For each candidate: its best `loss`, lower being better; the `distance` to it, as rounds times the learning rate; and
# with `keep_scores`, the link `scores` there of the held-out rows, fold after fold.
run_trials <- function(dataset, candidates, parts, effort, rate, keep_scores) {
  seeds <- draw_seeds(length(parts))
  jobs <- lapply(candidates, function(settings) {
    settings[c("learning_rate", "rounds", "callbacks")] <- list(rate, as.integer(effort$rounds), NULL)
    settings$patience <- settings$patience %||% 30L
    new_job(settings, parts, seeds = seeds)
  })
  boost_jobs(dataset, jobs, label = "Choosing settings", finish = function(run, index) {
    scores <- lapply(seq_along(if (keep_scores) parts), held_scores, run, run$best_round)
    list(loss = run$best, distance = (run$best_round - run$first) * rate, scores = do.call(rbind, scores))
  })
}

# The members' settings for all rows, which bear a fifth more boosting than a fold's. A member's rate times its weight
# is the same for all, so that a blend's trees are those of one model at that rate. `rate` is the user's, or NULL.
final_settings <- function(members, distances, weights, effort, rate) {
  distances <- 1.2 * distances
  if (is.null(rate)) {
    affordable <- sum(weights * distances) / effort$final_rounds
    rate <- signif(min(max(affordable, 0.02 * max(weights)), effort$rate * min(weights)), 2L)
  }
  Map(function(settings, distance, weight) {
    rounds <- as.integer(min(max(round(distance * weight / rate), 1), most_chosen_rounds))
    replace(settings, c("learning_rate", "rounds", "patience"), list(rate / weight, rounds, NULL))
  }, members, distances, weights)
}
