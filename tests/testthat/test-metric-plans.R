mean_of <- function(loss) function(p, y, w) sum(loss(p, y) * w) / sum(w) / NCOL(p)
distances <- list(
  rmse = function(p, y, w) sqrt(mean_of(function(p, y) (p - y)^2)(p, y, w)),
  mae = mean_of(function(p, y) abs(p - y))
)
counts <- function(rows) round(exp(rows$noisy / 2))

test_that("rmse and mae are in the response's units, whatever those are", {
  for (weighted in c(FALSE, TRUE)) expect_metrics(function(rows) rows$noisy, distances, weighted = weighted)
  expect_metrics(function(rows) 1e9 + 50 * rows$noisy, distances)
  expect_metrics(function(rows) rows$noisy, distances, offset = function(rows) 3 * rows$x$a)
  expect_metrics(function(rows) cbind(u = rows$noisy, v = 5 - 3 * rows$signal), distances)
  tiny <- emberboost(mtcars[-1], mtcars$mpg * 1e-12, rounds = 3, metric = "rmse")
  expect_equal(history_of(tiny, "rmse", "train")[[3]] * 1e12, sqrt(mean((predict(tiny, mtcars) * 1e12 - mtcars$mpg)^2)),
    tolerance = 1e-5
  )
})

test_that("the absolute, Huber and pinball losses match their formulas", {
  noisy <- function(rows) 10 * rows$noisy
  expect_metrics(noisy, distances, objective = "absolute")
  huber <- mean_of(function(p, y) ifelse(abs(p - y) <= 7, (p - y)^2 / 2, 7 * (abs(p - y) - 3.5)))
  expect_metrics(noisy, c(distances, huber = huber), objective = "huber", huber_delta = 7)
  for (levels in list(0.8, c(0.1, 0.49, 0.5, 0.51))) {
    pinball <- mean_of(function(p, y) (y - p) * (rep(levels, each = length(y)) - (y < p)))
    expect_metrics(noisy, list(quantile = pinball), objective = "quantile", quantiles = levels)
  }
  first <- withr::with_seed(1L, emberboost(mpg ~ ., mtcars, objective = "quantile", quantiles = levels, rounds = 10))
  both <- emberboost(mpg ~ ., mtcars, init = first, rounds = 5)
  expect_equal(tail(both$history$value, 1), pinball(predict(both, mtcars), mtcars$mpg, rep(1, 32)), tolerance = 1e-5)
})

test_that("the Poisson, gamma and Tweedie losses are mean deviances", {
  deviance <- function(family) mean_of(function(p, y) family$dev.resids(y, p, 1))
  expect_metrics(counts, c(distances, poisson = deviance(poisson())), objective = "poisson")
  exposure <- function(rows) log(rows$weights)
  expect_metrics(counts, list(poisson = deviance(poisson())), objective = "poisson", offset = exposure)
  expect_metrics(function(rows) 300 * exp(rows$noisy), c(distances, gamma = deviance(Gamma())), objective = "gamma")
  tweedie <- mean_of(function(p, y) 2 * (y^0.7 / (-0.3 * 0.7) + y * p^-0.3 / 0.3 + p^0.7 / 0.7))
  expect_metrics(function(rows) 20 * counts(rows), list(tweedie = tweedie), objective = "tweedie", tweedie_power = 1.3)
})

test_that("two classes have logloss, error, rmse, AUC and average precision, with ties and weights", {
  oracles <- list(
    logloss = mean_of(function(p, y) -log(ifelse(y, p, 1 - p))), error = mean_of(function(p, y) (p > 0.5) != y),
    rmse = distances$rmse, auc = naive_auc, average_precision = naive_average_precision
  )
  for (weighted in c(FALSE, TRUE)) expect_metrics(function(rows) rows$noisy > 0.5, oracles, weighted = weighted)
  expect_metrics(function(rows) rows$noisy > 0.5, oracles, offset = function(rows) rows$x$a)
})

test_that("several classes have logloss and error, and each class is ranked against the rest", {
  each_class <- function(metric) {
    function(p, y, w) mean(vapply(levels(y), function(level) metric(p[, level], y == level, w), 0))
  }
  oracles <- list(
    logloss = function(p, y, w) weighted.mean(-log(p[cbind(seq_along(y), y)]), w),
    error = function(p, y, w) weighted.mean(max.col(p, "first") != as.integer(y), w),
    auc = each_class(naive_auc), average_precision = each_class(naive_average_precision)
  )
  classes <- function(rows) cut(rows$noisy, c(-Inf, -0.5, 1, Inf))
  for (weighted in c(FALSE, TRUE)) expect_metrics(classes, oracles, weighted = weighted)
})

test_that("concordance and the survival losses match the survival package", {
  skip_if_not_installed("survival")
  times <- function(rows) survival::Surv(ceiling(4 * exp(-rows$noisy / 2)), seq_along(rows$noisy) %% 3L > 0L)
  concordance <- function(reverse) {
    function(p, y, w) survival::concordance(y ~ p, weights = w, reverse = reverse, timefix = FALSE)$concordance
  }
  cox <- function(p, y, w) {
    w <- w / mean(w)
    -survival::coxph(y ~ offset(p), weights = w, ties = "breslow")$loglik / sum(w * y[, "status"])
  }
  aft <- mean_of(function(p, y) {
    z <- (log(y[, "time"]) - p) / 0.7
    -ifelse(y[, "status"] == 1, dnorm(z, log = TRUE), pnorm(z, lower.tail = FALSE, log.p = TRUE))
  })
  for (weighted in c(FALSE, TRUE)) {
    expect_metrics(times, list(concordance = concordance(TRUE), cox = cox), weighted = weighted, type = "link")
  }
  oracles <- list(concordance = concordance(FALSE), aft = aft)
  expect_metrics(times, oracles, objective = "aft", aft_scale = 0.7, type = "link", offset = function(rows) rows$x$a)
  expect_metrics(function(rows) round(rows$noisy, 1), oracles["concordance"], offset = function(rows) rows$x$a)
})

test_that("NDCG and MAP average over every order of tied rows", {
  train <- watched_rows(400L, 1L)
  held <- watched_rows(80L, 2L)
  grade <- function(rows) pmin(pmax(floor(rows$noisy), 0), 3)
  group <- rep_len(1:22, 80L)
  for (device in test_devices()) {
    for (weights in list(rep(1, 80L), held$weights)) {
      fit <- emberboost(train$x, grade(train),
        group = rep(1:40, 10L), objective = "lambdarank", rounds = 3, max_depth = 2, device = device,
        validation = list(x = held$x, y = grade(held), group = group, weights = weights),
        metric = c("ndcg", "ndcg@2", "map", "map@2")
      )
      for (round in c(1L, 3L)) {
        score <- predict(fit, held$x, rounds = round)
        naive <- function(worth, depth = Inf) naive_list_metric(worth, score, grade(held), group, depth, weights)
        expect_equal(
          fit$history$value[fit$history$set == "validation" & fit$history$round == round],
          c(naive(ndcg_of_list), naive(ndcg_of_list, 2), naive(precision_of_list), naive(precision_of_list, 2)),
          tolerance = 1e-6
        )
      }
    }
  }
})

test_that("small cases come out as they do by hand", {
  binary <- list(name = "binary", outputs = 1L, levels = c("0", "1"), learning_rate = 0.1)
  measure <- function(y, scores, metric, ...) c(score_metrics(binary, list(y = y, ...), matrix(scores), metric))
  expect_equal(measure(c(0, 0, 1, 1), c(1, 4, 3, 8), c("auc", ap = "average_precision")), c(auc = 0.75, ap = 5 / 6))
  expect_equal(measure(c(0, 1, 1, 0), c(0, -0, 0, -0), c("auc", "logloss")), c(auc = 0.5, logloss = log(2)))
  expect_identical(measure(rep(0:1, 50), rep(c(-1, 1), 50), c("auc", "error")), c(auc = 1, error = 0))
  ranked <- measure(c(0, 1, 0, 1), 4:1, c("map", "ndcg@2"), group = rep(1L, 4))
  expect_equal(ranked, c(map = 0.5, "ndcg@2" = 1 / (1 + log2(3))))
})

test_that("sums keep a tiny loss, and a huge one beside it", {
  binary <- list(name = "binary", outputs = 1L, levels = c("0", "1"), learning_rate = 0.1)
  y <- rep(0:1, 5e4)
  logloss <- function(scores) score_metrics(binary, list(y = y), matrix(scores))[["logloss"]]
  sure <- 60 * y - 30
  expect_equal(logloss(sure) / log1p(exp(-30)), 1, tolerance = 1e-6)
  expect_equal(logloss(replace(sure, 1, 1e15)), 1e10, tolerance = 1e-6)
  expect_identical(logloss(replace(sure, 1, 1e25)), Inf)
})

test_that("training rows get every metric without validation, and those that need no sort with it", {
  rows <- watched_rows(300L, 1L)
  y <- rows$noisy > 0
  weights <- replace(rows$weights, 1:50, 0)
  for (device in test_devices()) {
    fit <- emberboost(rows$x[1:3], y, weights, rounds = 5, metric = c("auc", "error"), device = device)
    p <- predict(fit, rows$x)
    expected <- c(naive_auc(p, y, weights), weighted.mean((p > 0.5) != y, weights))
    expect_equal(fit$history$value[9:10], expected, tolerance = 1e-6)
    expect_identical(fit$best_round, 5L)
  }
  measured <- function(metric) {
    history <- emberboost(rows$x, y, rounds = 2, validation = 0.3, metric = metric)$history
    paste(history$set, history$metric)[history$round == 1L]
  }
  expect_identical(measured(NULL), c("train logloss", "validation logloss"))
  expect_identical(measured("auc"), c("train logloss", "validation auc"))
  expect_identical(measured(c("auc", "error")), c("train error", "validation auc", "validation error"))
})

test_that("a fit that asks for nothing has its training loss at a few rounds", {
  for (device in test_devices()) {
    fit <- emberboost(mpg ~ ., mtcars, rounds = 20, min_rows = 2, device = device)
    expect_identical(fit$history$round, c(1:4, 6L, 8L, 12L, 16L, 20L))
    rmse <- function(round) sqrt(mean((predict(fit, mtcars, rounds = round) - mtcars$mpg)^2))
    expect_equal(fit$history$value, vapply(fit$history$round, rmse, 0), tolerance = 1e-5)
  }
})

test_that("a function gets predictions, the response and, if it asks, the weights of rows that have any", {
  rows <- watched_rows(300L, 1L)
  brier <- function(prediction, y, weights) sqrt(weighted.mean((prediction - y)^2, weights))
  metrics <- list("rmse", brier = brier, function(p, y) length(y))
  y <- factor(rows$noisy > 0, labels = c("no", "yes"))
  for (device in test_devices()) {
    dataset <- ember_dataset(rows$x, y, rows$weights, device = device)
    fit <- emberboost(dataset, rounds = 4, validation = 0.2, metric = metrics)
    expect_equal(history_of(fit, "brier"), history_of(fit, "rmse"), tolerance = 1e-6)
    expect_equal(history_of(fit, "custom"), rep(60, 4), tolerance = 0.02)
    fit <- emberboost(dataset, rounds = 4, metric = metrics)
    expect_equal(history_of(fit, "brier", "train"), history_of(fit, "rmse", "train"), tolerance = 1e-6)
  }
})

test_that("an objective function is measured on its raw scores", {
  logistic <- function(score, y) list(plogis(score) - y, plogis(score) * plogis(-score))
  oracles <- list(auc = naive_auc, logloss = mean_of(function(p, y) -plogis(ifelse(y, p, -p), log.p = TRUE)))
  expect_metrics(function(rows) rows$noisy > 1, oracles, objective = logistic)
  squared <- function(score, y) list(score - y, 1)
  expect_metrics(function(rows) 7 + rows$noisy, distances, objective = squared)
  expect_error(emberboost(mpg ~ ., mtcars, objective = squared, validation = 0.2), "`metric`",
    class = "ember_error_input"
  )
})

test_that("a metric that is unknown, unsuited or undefined is refused", {
  refused <- function(metric, pattern, ...) {
    expect_error(emberboost(mpg ~ ., mtcars, rounds = 2, metric = metric, ...), pattern, class = "ember_error_input")
  }
  refused("rsme", "rmse")
  refused("aucpr", "average_precision")
  refused("{oops}", "\\{oops\\}")
  refused("ndcg@0", "whole number")
  refused("ndcg@3", "needs `group`")
  refused(3, "names, a function")
  refused(NA_character_, "one name")
  for (unsuited in c("auc", "logloss", "error", "cox")) refused(unsuited, "does not suit")
  refused(function(prediction) 1, "two arguments")
  refused(function(prediction, y) prediction - y, "one number")
  refused(function(prediction, y) NA_real_, "one number")
  expect_error(
    emberboost(mtcars["wt"], mtcars$carb, objective = "poisson", validation = list(x = mtcars["wt"], y = -mtcars$carb)),
    "In `validation`.*row 1",
    class = "ember_error_input"
  )
  expect_error(
    emberboost(am == 1 ~ wt, mtcars, rounds = 2, validation = mtcars[mtcars$am == 1, ], metric = "auc"),
    "only one class",
    class = "ember_error_input"
  )
})
