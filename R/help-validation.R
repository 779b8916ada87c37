#' Validation, metrics, callbacks and continuing a model
#'
#' How [emberboost()] measures a model while it grows, stops at the best round, calls your functions between rounds
#' and adds rounds to an earlier model.
#'
#' @section Validation and early stopping:
#' `validation` gives rows that are measured after every round but not learned from: a data frame (with a formula),
#' `list(x = , y = )` with optional `weights`, `offset` and `group`, a dataset built with `reference`, or some of the
#' training rows: their numbers, a logical vector or a fraction. With `time`, a fraction is the latest rows.
#'
#' The first metric decides. `$best_round` is the earliest round with its best value on the validation rows, or
#' `$rounds` without validation, and [predict()] uses that many rounds unless told otherwise. With `patience`, the fit
#' ends exactly that many rounds after the best one.
#'
#' @section Metrics:
#' `metric` is one or more names, a function, or a list of those. Names given to its elements label them in the
#' history. The default is the objective's own loss: `"rmse"` for squared error, `"mae"` for absolute error, `"logloss"`
#' for classes, `"ndcg"` for ranking, and otherwise the metric with the objective's name.
#'
#' An objective's own loss is the mean Huber or pinball loss; the mean deviance for `"poisson"`, `"gamma"` and
#' `"tweedie"`; minus Breslow's log partial likelihood per event for `"cox"`; and minus the mean log likelihood of
#' standardized log time for `"aft"`. `"ndcg"` and `"map"` may name a depth, as in `"ndcg@@10"`.
#'
#' Any model of numbers can be scored by another objective's loss, so a Tweedie power can be tuned on `"poisson"`. A
#' parameter follows an `@@`, as in `"tweedie@@1.2"`, `"quantile@@0.9"` or `"huber@@5"`. A deviance takes a prediction
#' of zero or less as a very small one. `class_weights` count in the default metric and on training rows, but not in a
#' `metric` that you ask for on held-out rows.
#'
#' All use the rows' weights and offsets, run on the fit's device, and give the same bits on every device. Distances
#' from a numeric response keep their digits however large it is; other terms are in single precision.
#'
#' * Tied scores count a half in AUC and concordance. NDCG and MAP are the mean over all orders of tied rows.
#' * With more than two classes, AUC and average precision are the plain mean, over the classes that occur, of each
#'   class against the rest.
#' * NDCG and MAP leave out groups with no relevant row, and weigh a group by the mean weight of its rows. `@@k` counts
#'   the first `k` places; MAP then divides by `k` or by the number of relevant rows, whichever is less.
#' * With a function as `objective`, metrics see its raw scores, which `"logloss"` and `"error"` take as logits.
#'
#' A `function(prediction, y)` returns one number. It gets predictions as [predict()] gives them, and two classes as 0
#' and 1. If it has an argument `weights`, it gets those too. Lower is better, unless it is marked:
#' `structure(my_metric, maximize = TRUE)`. It runs in R after every round, which is slower than a named metric.
#'
#' @eval metrics_section()
#'
#' @section History:
#' `$history` is a data frame with the columns `round`, `set` (`"train"` or `"validation"`), `metric` and `value`.
#' Sorting the training rows can cost more than a round does, so what is measured on them depends on what was asked:
#'
#' | The fit has | The `"train"` rows hold |
#' |---|---|
#' | `validation` | The metrics for which lower is better, functions aside; failing those, the objective's loss |
#' | No `validation`, but `metric` or `callbacks` | Every metric |
#' | None of these | The loss at rounds 1, 2, 3, 4, 6, 8, 12, 16, ... and the last; for ranking, nothing |
#'
#' Training rows see the thinly filled levels of a large factor through statistics of other rows, so with those their
#' metrics are usually worse than [predict()] on the same rows would suggest.
#'
#' @section Callbacks:
#' `callbacks` is a function or a list of functions, each called after every round with one list. The fit stops if any
#' of them returns `TRUE`.
#'
#' | Element | Is |
#' |---|---|
#' | `round`, `rounds` | The round just finished, and the last one planned |
#' | `best_round` | The best round so far |
#' | `train`, `validation` | This round's metrics, as named numbers; `NULL` for a set that has none |
#' | `booster` | A function that returns the model so far, while the callback runs |
#'
#' After an error in a callback, or Ctrl-C, [ember_recover()] returns the rounds so far.
#'
#' @section Continuing a model:
#' `init` is a model to add `rounds` more rounds to, on the same rows or on others. The new rounds follow its
#' `$best_round`, so they start from what it predicts; any later rounds of it are left out. `$rounds`, `$best_round`
#' and `$history` count from its first round. With `validation`, `init` itself competes for the best round, so the
#' result is never worse on those rows. `init` is not changed.
#'
#' The new trees learn any labels and ranges that `init` did not know, while its own trees go on taking those labels as
#' missing. A new column is an error, and so is a constraint that its trees were grown without.
#'
#' @examples
#' set.seed(1)
#' fit <- emberboost(Species ~ ., iris, validation = 0.3, metric = c("logloss", "auc"), patience = 10)
#' fit$best_round
#' subset(fit$history, round == fit$best_round)
#'
#' # A metric of your own, and a callback that reports and stops.
#' worst <- function(prediction, y) max(abs(prediction - y))
#' report <- function(state) {
#'   if (state$round %% 10 == 0) message("Round ", state$round, ": ", format(state$train[["worst"]]))
#'   state$train[["worst"]] < 3
#' }
#' fit <- emberboost(mpg ~ ., mtcars, rounds = 100, metric = list(worst = worst), callbacks = report)
#'
#' more <- emberboost(mpg ~ ., mtcars, rounds = 10, init = fit)
#' more$rounds - fit$rounds
#' @name ember_validation
#' @aliases ember_metrics ember_callbacks
NULL
