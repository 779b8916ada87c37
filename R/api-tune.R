#' Choose settings by cross-validation
#'
#' Bins the data once, cross-validates candidate settings side by side, and refits the best to all rows. All candidates
#' get the same folds and random numbers, and each stops on its own. After the same [set.seed()], the result is
#' identical on the CPU and on any GPU, at any number of threads.
#'
#' @section The search:
#' Without a grid, the first candidate is the default of a plain fit, and the others are spread evenly over this space.
#' Settings that you give are kept, and are not searched.
#'
#' | Setting | From | To |
#' |---|---|---|
#' | `max_leaves` (unless `max_depth` is given) | 3 | 256, or fewer on small data |
#' | `min_rows` | 1 | 100, or fewer on small data |
#' | `l2` | 0.1 | 30 |
#' | `row_fraction` | 0.5 | 1 |
#' | `node_fraction` | 0.2 | 1 |
#' | `extra_trees` | `TRUE` for a quarter | |
#'
#' A lower `learning_rate` is nearly always a little better and slower, so it is not searched: it is 0.05, or 0.1 from
#' 50,000 rows on or with `rounds`. All candidates are first tried on one or two folds, at twice that rate unless
#' `rounds` or a rate is given. Only the best quarter, and the default, go on to all folds. Above 20,000 rows that share
#' falls with the square root of the rows, to a sixteenth at 320,000.
#'
#' @inheritSection ember_cv On several workers
#' @inheritParams ember_cv
#' @param grid The number of candidates to search, or the candidates themselves, of which none is dropped: a data frame
#'   with a row for each, or a named list whose values are tried in all combinations. A setting whose value is a vector,
#'   such as `monotone`, takes a list. To compare objectives, give a `metric` that suits them all.
#' @param ... Settings for all candidates, as in [ember_cv()]. The first `metric` ranks the candidates.
#' @return A list of class `ember_tune`, with `print()`, `plot()` and `autoplot()` methods. `fit` is the best candidate,
#'   fitted to all rows for its best number of rounds, and `best` has those settings by name. `results` is a data frame
#'   with a row for each candidate, the best first:
#'
#' | Column | Holds |
#' |---|---|
#' | `candidate` | Its place in the grid, followed by a column for each of its settings |
#' | `best_round` | The round with the best mean of the metric |
#' | `metric`, `value`, `sd` | The metric's name, and its mean and standard deviation over the folds at that round |
#' | `screening` | In a search, its value in that first try. One that was then dropped has `NA` for the others |
#'
#' The best of many candidates looks a little better than it is, so judge `fit` on rows that tuning did not see. Its
#' prediction intervals come from that candidate's errors on the folds.
#' @seealso `vignette("tuning", package = "emberboost")`
#' @examples
#' set.seed(1)
#' tuned <- ember_tune(Ozone ~ ., airquality, grid = list(max_depth = c(1, 2, 4), min_rows = c(2, 10)))
#' tuned
#' plot(tuned)
#' predict(tuned$fit, head(airquality))
#'
#' ember_tune(mpg ~ ., mtcars, grid = 8)
#' @export
ember_tune <- function(x, ...) UseMethod("ember_tune", if (missing(x)) named_input(...) else x)

#' @rdname ember_tune
#' @export
ember_tune.formula <- function(formula, data = NULL, weights = NULL, offset = NULL, group = NULL, subset = NULL, ...,
                               time = NULL, grid = 32, folds = 5, cluster = NULL) {
  given <- check_fold_settings(list(...))
  training <- rows_from_formula(environment(), parent.frame(), given[["init"]]$schema)
  with_bins(training, given, cluster, tune_settings, grid, formula_folds(environment(), parent.frame()), match.call())
}

#' @rdname ember_tune
#' @export
ember_tune.default <- function(x, y, weights = NULL, offset = NULL, group = NULL, ..., time = NULL, grid = 32,
                               folds = 5, cluster = NULL) {
  given <- check_fold_settings(list(...))
  training <- training_from_arguments(x, y, weights, offset, group, time, given)
  with_bins(training, given, cluster, tune_settings, grid, folds, match.call())
}

#' @rdname ember_tune
#' @export
ember_tune.ember_dataset <- function(x, ..., grid = 32, folds = 5, cluster = NULL, dataset = x) {
  given <- check_fold_settings(list(...))
  check_dataset(dataset, "dataset")
  with_bins(dataset, given, cluster, tune_settings, grid, folds, match.call())
}

#' @rdname ember_tune
#' @param object A result of `ember_tune()`. `predict()` passes its other arguments to [predict.emberboost()] on `fit`.
#' @export
predict.ember_tune <- function(object, ...) predict.emberboost(object$fit, ...)

tune_settings <- function(dataset, given, pool, grid, folds, call) {
  dataset <- with_copies(dataset, resolve_threads(given[["threads"]]))
  # The folds and their seeds come first, so that a candidate scores what ember_cv() does after the same set.seed().
  folds <- resolve_folds(folds, dataset)
  seeds <- draw_seeds(length(folds))
  grid <- grid %||% formals(ember_tune.default)$grid
  searching <- is.numeric(grid) && length(grid) == 1L && is.null(names(grid))
  grid <- if (searching) search_grid(grid, given, dataset) else check_grid(grid, given)
  fixed <- given
  chooses_rate <- searching && is.null(given[["init"]]) && is.null(given[["learning_rate"]])
  if (chooses_rate) fixed$learning_rate <- default_learning_rate(given[["rounds"]], dataset$weighted_rows)
  rows <- grid_rows(grid)
  candidates <- lapply(rows, function(row) c(fixed, row))
  jobs <- candidate_jobs(dataset, candidates, folds, seeds)
  score <- if (is.null(pool)) local_scorer(dataset, jobs) else worker_scorer(pool, fixed, rows, folds, seeds)

  rate_factor <- if (chooses_rate && is.null(given[["rounds"]])) 2 else 1
  screened <- if (searching) screen_jobs(dataset, jobs, score, rate_factor)
  kept <- screened$kept %||% seq_along(jobs)
  scored <- score(kept, seq_along(seeds), "Candidates")
  scores <- score_table(scored)[match(seq_along(jobs), kept), ]
  maximize <- jobs[[1L]]$parts[[1L]]$validation$maximize[1L]
  results <- c(
    list(candidate = seq_along(jobs)), grid, scores["best_round"], list(metric = rep(names(maximize), length(jobs))),
    scores[c("value", "sd")], if (length(screened)) list(screening = screened$value)
  )
  ranked <- order(is.na(scores$best_round), scores$loss, screened$loss %||% scores$loss)
  winner <- ranked[[1L]]
  rounds <- max(scores$best_round[[winner]] - rounds_before(given[["init"]]), 1L)
  best <- candidates[[winner]]
  best <- c(best[setdiff(names(best), c(names(given), "rounds", "patience"))], list(rounds = rounds))
  fit <- refit_best(dataset, given, pool, best, call)
  held <- attr(scored[[match(winner, kept)]], "held_scores")
  fit <- calibrated_on_folds(fit, dataset, jobs[[winner]]$parts, held, jobs[[winner]]$settings)
  fit$holdout <- holdout_table(stats::setNames(scores$value[[winner]], names(maximize)))
  structure(class = "ember_tune", list(
    results = new_table(lapply(results, `[`, ranked)), best = best, fit = fit, folds = length(seeds),
    maximize = maximize[[1L]]
  ))
}

score_table <- function(scores) new_table(do.call(Map, c(list(c), scores)))

# Tries all jobs on the first folds, and says which are `kept`. NULL where that would save little.
screen_jobs <- function(dataset, jobs, score, rate_factor) {
  count <- length(jobs[[1L]]$parts)
  first <- seq_len(max(count %/% 5L, if (dataset$weighted_rows < 10000 && count > 3L) 2L else 1L))
  if (length(jobs) < 8L) {
    return(NULL)
  }
  scores <- score_table(score(seq_along(jobs), first, "Screening", rate_factor))
  # The more rows there are, the less of a candidate's place is luck.
  share <- min(sqrt(20000 / dataset$weighted_rows), 1) / 4
  c(scores, list(kept = union(1L, order(scores$loss)[seq_len(ceiling(share * length(jobs)))])))
}

# The model's call is the one to emberboost() with the chosen settings, so that update() works.
refit_best <- function(dataset, given, pool, best, call) {
  given[names(best)] <- best
  given$patience <- NULL
  call <- as.call(c(as.list(call)[!names(call) %in% c("grid", "folds", "cluster", "patience", names(best))], best))
  if (is.null(pool)) {
    return(fit_dataset(dataset, NULL, given, call))
  }
  fit_on_workers(pool, refit_on_first, portable_settings(given), slim_call(call))
}
