#' Cross-validate a model
#'
#' Bins the data once and fits a model for each fold, side by side. The folds keep in step and stop together, when the
#' mean of their held-out metrics no longer improves. After the same [set.seed()], the result is identical on the CPU
#' and on any GPU, at any number of threads.
#'
#' A fold's trees, and its statistics for factors with many levels, never see its held-out responses. The cut points
#' come from the features of all rows, and a default `huber_delta` or `aft_scale` is shared too. A model given as `init`
#' is continued in every fold, so it should have been fitted to other rows.
#'
#' Each fold is the plain model that [emberboost()] fits when it is given `rounds`, with the same defaults. So the same
#' settings and `rounds = cv$best_round` fit that model to all rows.
#'
#' @inheritParams emberboost
#' @param folds One of:
#'   * A count, up to 1,000. Every fold gets its share of each class, or of each stretch of a numeric response. If there
#'     is a `group`, whatever the objective, each group's rows stay in one fold instead.
#'   * Each row's fold, as numbers or labels. With a formula it is looked up in `data` first.
#'   * A list of each fold's held-out row numbers.
#' @param ... The settings of [emberboost()], except `validation`. `rounds` is the most that are grown. Without it, the
#'   folds stop early, as a fit does on `validation`. A callback sees the folds' mean metrics, and `state$booster(fold)`
#'   gives it a fold's model.
#' @return A list of class `ember_cv`, with `print()`, `plot()` and `autoplot()` methods:
#'
#' | Field | Holds |
#' |---|---|
#' | `best_round`, `rounds` | The round with the best mean of the first metric, and the number grown |
#' | `history` | Each `metric` by `round` and `set`: its mean over the folds as `value`, and their `sd` |
#' | `scores` | Each `fold`'s held-out metrics at the best round |
#' | `predictions` | Each row's prediction by the fold that held it out, at the best round, as from `predict()` |
#' | `folds` | Each row's fold, from 1 |
#'
#' `predictions` and `folds` have a row for each row of the data as it was given. It is `NA` for one that was left out,
#' by a missing response, `subset` or a weight of zero.
#' @seealso [ember_tune()], `vignette("tuning", package = "emberboost")`
#' @examples
#' set.seed(1)
#' cv <- ember_cv(Species ~ ., iris, max_depth = 2)
#' cv
#' plot(cv)
#' table(iris$Species, colnames(cv$predictions)[max.col(cv$predictions)])
#'
#' # Leave out one month at a time.
#' ember_cv(Ozone ~ . - Month, airquality, folds = Month)
#' @export
ember_cv <- function(x, ...) UseMethod("ember_cv", if (missing(x)) named_input(...) else x)

#' @rdname ember_cv
#' @export
ember_cv.formula <- function(formula, data = NULL, weights = NULL, offset = NULL, group = NULL, subset = NULL, ...,
                             folds = 5) {
  given <- check_fold_settings(list(...))
  training <- training_from_formula(environment(), parent.frame(), given[["init"]]$schema)
  with_bins(training, given, cross_validate, formula_folds(environment(), parent.frame()))
}

#' @rdname ember_cv
#' @export
ember_cv.default <- function(x, y, weights = NULL, offset = NULL, group = NULL, ..., folds = 5) {
  given <- check_fold_settings(list(...))
  with_bins(training_from_arguments(x, y, weights, offset, group, given), given, cross_validate, folds)
}

#' @rdname ember_cv
#' @export
ember_cv.ember_dataset <- function(x, ..., folds = 5, dataset = x) {
  given <- check_fold_settings(list(...))
  check_dataset(dataset, "dataset")
  check_dataset_settings(dataset, given)
  cross_validate(dataset, given, folds)
}

check_fold_settings <- function(given) {
  for (name in intersect(names(given), peer_fold_names)) {
    stop_input("There is no setting {.arg {name}}: emberboost calls it {.arg folds}.")
  }
  given <- check_settings(given)
  if (!is.null(given[["validation"]])) stop_input("There is no {.arg validation} here: {.arg folds} takes its place.")
  given
}

formula_folds <- function(method, caller) {
  data <- formula_data(method$data, "data")
  env <- if (is.environment(data)) data else environment(method$formula) %||% caller
  evaluate_argument("folds", method, if (!is.environment(data)) data, caller, env)$value
}

# Gives `use(dataset, given, ...)`, on bins that last for this call alone.
with_bins <- function(training, given, use, ...) {
  dataset <- new_dataset(training, training_place(given))
  on.exit(free_dataset(dataset))
  use(dataset, given, ...)
}

# The defaults are those of a fit with `rounds`, so that the best round carries over to one.
fold_settings <- function(given, dataset) {
  settings <- complete_settings(replace(given, "rounds", given[["rounds"]] %||% 1L), dataset)
  if (is.null(given[["rounds"]])) stopping_settings(settings) else settings
}

cross_validate <- function(dataset, given, folds) {
  settings <- fold_settings(given, dataset)
  objective <- fit_objective(given, settings, dataset)
  folds <- resolve_folds(folds, dataset)
  facts <- booster_facts(dataset, objective, settings, quote(emberboost()))
  job <- new_job(settings, fold_parts(dataset, folds, objective, settings, trial = FALSE), booster_maker(facts))
  result <- boost_together(dataset, list(job), label = "Cross-validation", finish = function(log, index) {
    list(
      best_round = log$best_round, rounds = log$round, history = log_history(log, spread = TRUE),
      scores = fold_scores(log), predictions = out_of_fold(log, dataset)
    )
  })[[1L]]
  result$folds <- replace(rep(NA_integer_, dataset$source_count), source_rows(dataset), folds)
  structure(c(result, facts[c("objective", "settings", "device", "rows", "omitted")]), class = "ember_cv")
}

source_rows <- function(dataset) dataset$source_rows %||% seq_len(dataset$rows)

# The validation metrics at the best round, with a row for each fold.
best_values <- function(log) {
  batch <- Find(function(batch) batch$set == "validation" && log$best_round %in% batch$rounds, log$batches)
  do.call(rbind, lapply(batch$each, function(values) values[batch$rounds == log$best_round, , drop = FALSE]))
}

fold_scores <- function(log) {
  values <- best_values(log)
  new_table(list(fold = c(row(values)), metric = colnames(values)[c(col(values))], value = c(values)))
}

out_of_fold <- function(log, dataset) {
  objective <- log$sets$train$objective
  threads <- log$job$settings$threads
  offset <- total_offset(objective, dataset, NULL)
  if (!is.null(offset)) offset <- matrix(offset, dataset$rows)
  predictions <- matrix(NA_real_, dataset$source_count, objective$outputs)
  for (k in seq_along(log$fits)) {
    held <- log$job$parts[[k]]$validation
    scores <- binned_scores(held, forest_so_far(log, k, log$best_round), threads)
    if (!is.null(offset)) scores <- scores + offset[held$places, , drop = FALSE]
    predictions[source_rows(dataset)[held$places], ] <- inverse_link(objective, scores, if (threads > 0L) threads)
  }
  attributes(predictions) <- result_shape(list(objective = objective), "response", dataset$source_count)
  predictions
}
