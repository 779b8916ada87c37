# The default fit's trials: each candidate on each held-out fold, with the features derived from that fold's training
# rows.

# The folds to try, from eval_sets(). There are none if the data is too small, or no fold's metric has a value.
trial_parts <- function(dataset, objective, settings, plan) {
  if (!is.null(settings$folds)) {
    return(fold_parts(dataset, resolve_folds(settings$folds, dataset), objective, settings, trial = TRUE))
  }
  if (sum_ranks(dataset$weighted_rows) < 10L) {
    return(list())
  }
  labels <- all_labels(dataset)
  # Periods differ far more than random folds do, however many rows they have.
  if (!is.null(labels$time)) plan[c("folds", "tried")] <- 5L
  folds <- from_first_rank(trial_folds(labels, plan))
  parts <- list()
  for (fold in folds[length(folds) > 1L || !is.null(labels$time)]) {
    if (!leaves_enough(labels$y, fold_training(labels, fold), objective)) next
    split <- split_fold(dataset, fold)
    parts <- c(parts, tryCatch(
      list(eval_sets(split$train, split$validation, objective, settings, trial = TRUE)),
      ember_error_undefined_metric = function(condition) NULL
    ))
    if (length(parts) == plan$tried) break
  }
  parts
}

# Sorting a million rows into strata would take longer than the trials, so a few folds' worth are drawn first.
trial_folds <- function(labels, plan) {
  if (plan$folds < 10L || !is.null(labels$time %||% labels$group %||% labels$originals)) {
    return(make_folds(labels, plan$folds))
  }
  rows <- weighted_rows(labels)
  drawn <- rows[sample.int(length(rows), 3L * (length(rows) %/% plan$folds), useHash = TRUE)]
  lapply(make_folds(list(y = take_rows(labels$y, drawn), rows = length(drawn)), 3L), function(fold) {
    list(test = sort(drawn[fold$test]))
  })
}

fold_training <- function(labels, fold) {
  fold$train %||% which(replace(rep_len((labels$weights %||% 1) > 0, labels$rows), fold$test, FALSE))
}

# Whether the `training` rows have what any fit of this objective needs: an event, or a count above zero.
leaves_enough <- function(y, training, objective) {
  if (inherits(y, "Surv")) {
    any(unclass(y)[training, ncol(y)] != 0)
  } else {
    !about_objective(objective$name)$positive || any(y[training] > 0)
  }
}

# What the stages of a default fit share. Beside its arguments it has
#   held        the held-out rows, and `sorted`, which puts scores that go fold after fold in their order
#   all_rows    the sets of a fit on all rows
#   proposals   with derived features, the families of each fold, and last those of all rows
#   best        the best trial that has ended
#   stretch, shift  from blend_stretch() and quantile_shifts(), and the held-out `scores` of that blend
new_search <- function(dataset, objective, settings, parts, facts) {
  rows <- held_places(parts, dataset)
  search <- list2env(mget(names(formals())))
  # In the order of the rows, which does not depend on how ranks share them.
  search$sorted <- order(rows)
  search$held <- take_training_rows(dataset, rows[search$sorted])
  delayedAssign("all_rows", unmeasured_sets(dataset, objective, settings), assign.env = search)
  search
}

unmeasured_sets <- function(dataset, objective, settings) {
  list(train = plan_metrics(eval_set("train", dataset, objective, settings), list()))
}

# `scores` are the link scores of the held-out rows, fold after fold.
held_metrics <- function(search, scores, settings = search$settings) {
  measure_scores(search$objective, search$held, held_order(search, scores), settings)
}

held_order <- function(search, scores) scores[search$sorted, , drop = FALSE]

# The first of them, as a number that is better when lower.
held_loss <- function(...) {
  values <- held_metrics(...)
  if (attr(values, "maximize")[[1L]]) -values[[1L]] else values[[1L]]
}

holdout_table <- function(values) new_table(list(metric = names(values), value = as.vector(values)))

measure_scores <- function(objective, rows, scores, settings) {
  score_metrics(objective, rows, scores, settings$metric, given_threads(settings$threads))
}

# No fold's proposals have seen the response of its held-out rows.
search_proposals <- function(search) {
  proposer <- new_proposer(search$dataset, search$objective, search$settings)
  parts <- c(search$parts, list(search$all_rows))
  pilots <- pilot_forests(search$dataset, lapply(parts, `[[`, "train"), search$settings)
  Map(pilots, parts, f = function(pilot, part) {
    propose_recipes(proposer, pilot, weighted_rows(part$train$labels))
  })
}

# The recipes of the named feature set among one fold's `families`.
set_recipes <- function(families, features) unlist(unname(families[feature_sets[[features]]]), recursive = FALSE)

# Gives `use(datasets)`, with a dataset for each list of recipes in `derived`.
with_datasets <- function(search, derived, use) {
  made <- list()
  on.exit(lapply(made, free_dataset))
  use(lapply(derived, function(recipes) {
    if (!length(recipes)) {
      return(search$dataset)
    }
    made[[length(made) + 1L]] <<- derived_dataset(search$dataset, recipes, search$settings$threads)
    made[[length(made)]]
  }))
}

# The sets of eval_sets(), on the bins of a dataset with the same rows.
on_dataset <- function(sets, dataset, threads) {
  for (name in names(sets)) sets[[name]][c("pointer", "features")] <- list(dataset$pointer, ncol(dataset))
  sets$train[c("copies", "derived")] <- list(copies_for_factors(dataset, threads), dataset[["derived"]])
  sets
}

widest <- function(datasets) datasets[[which.max(vapply(datasets, ncol, 0L))]]

# Feature sets are tried together while their bins take less than this.
most_trial_bytes <- 2^30

# Each of the candidates that has features to try, with its best `loss`, lower being better; the `distance` to it, as
# rounds times the learning rate; the link `scores` there of the held-out rows, fold after fold; and its `base` score.
run_trials <- function(search, candidates, plan, rate) {
  seeds <- draw_seeds(length(search$parts))
  if (length(plan$kinds) > 1L) search$proposals <- search_proposals(search)
  derived <- lapply(stats::setNames(nm = names(plan$kinds)), function(features) {
    lapply(seq_along(search$parts), function(k) set_recipes(search$proposals[[k]], features))
  })
  derived <- derived[names(derived) == "own" | !duplicated(derived) & vapply(derived, has_recipes, NA)]
  columns <- vapply(derived, function(folds) sum(lengths(folds) + ncol(search$dataset)), 0)
  waves <- split(derived, (cumsum(columns) * 2 * search$dataset$rows) %/% most_trial_bytes)
  trials <- lapply(unname(waves), function(wave) {
    chosen <- Filter(function(candidate) candidate$features %in% names(wave), candidates)
    with_datasets(search, unlist(wave, recursive = FALSE), function(datasets) {
      each <- split(datasets, rep(names(wave), each = length(seeds)))
      jobs <- lapply(chosen, function(candidate) {
        settings <- candidate$settings
        settings[c("learning_rate", "rounds", "callbacks")] <- list(rate, as.integer(plan$rounds), NULL)
        settings$patience <- settings$patience %||% plan$patience
        new_job(settings, Map(on_dataset, search$parts, each[[candidate$features]], settings$threads), seeds = seeds)
      })
      boost_jobs(widest(datasets), jobs, label = "Trying kinds of tree", finish = function(run, index) {
        end_trial(search, run, chosen[[index]], wave[[chosen[[index]]$features]])
      })
    })
  })
  unlist(trials, recursive = FALSE)
}

has_recipes <- function(folds) any(lengths(folds) > 0L)

# `derived` has each fold's recipes.
end_trial <- function(search, run, candidate, derived) {
  forests <- lapply(seq_along(run$fits), forest_so_far, run = run, rounds = run$best_round)
  scores <- Map(binned_scores, lapply(run$job$parts, `[[`, "validation"), forests, candidate$settings$threads)
  trial <- c(candidate, list(
    loss = run$best, distance = (run$best_round - run$first) * run$job$settings$learning_rate,
    scores = do.call(rbind, scores), base = forests[[1L]]$base
  ))
  if (is.null(search$best) || trial$loss < search$best$loss) {
    models <- Map(function(forest, recipes) list(forest = forest, derived = recipes), forests, derived)
    search$best <- c(replace(trial, "settings", list(run$job$settings)), list(models = models))
  }
  trial
}

# The mean of the best trial's fold models, or NULL before any has ended.
trial_booster <- function(search) {
  best <- search$best
  if (is.null(best) || !is.null(best$settings$init)) {
    return(NULL)
  }
  facts <- search$facts
  facts[c("chosen", "settings")] <- list("cut short", best$settings[model_settings])
  facts$holdout <- holdout_table(held_metrics(search, best$scores))
  facts$settings$learning_rate <- facts$settings$learning_rate / length(best$models)
  blend <- blend_models(best$models, rep(1 / length(best$models), length(best$models)), ncol(search$dataset))
  facts$derived <- blend$derived
  new_booster(c(blend, list(history = empty_history())), facts)
}

# Gives each member the recipes that all rows propose for its feature set.
with_final_features <- function(search, members) {
  lapply(members, function(member) {
    member$derived <- set_recipes(search$proposals[[length(search$parts) + 1L]], member$features)
    member
  })
}
