# The metrics on validation rows after the last round, and that round's predictions.
measured <- function(x, y, weights, ...) {
  fit <- seeded_fit(x, y, validation = list(x = x, y = y, weights = weights), ...)
  last <- fit$history[fit$history$set == "validation" & fit$history$round == 10L, ]
  list(values = last$value, predictions = predict(fit, x, rounds = 10))
}

test_that("every objective of numbers is scored by every loss of numbers, as R's own families give them", {
  data <- mixed_frame()
  weights <- rep(1:3, 100L)
  mean_of <- function(values) stats::weighted.mean(values, weights)
  for (device in test_devices()) {
    for (objective in c("squared", "absolute", "quantile", "poisson", "gamma", "tweedie")) {
      for (unit in c(1e-3, 1e7)) {
        y <- unit * exp(data$y / 2)
        metrics <- c("poisson", "gamma", "tweedie@1.2", "tweedie", "quantile@0.8", paste0("huber@", unit / 2), "mape")
        result <- measured(data[1:4], y, weights, objective = objective, metric = metrics, device = device)
        mu <- result$predictions
        tweedie <- function(p) 2 * (y^(2 - p) / (1 - p) / (2 - p) - y * mu^(1 - p) / (1 - p) + mu^(2 - p) / (2 - p))
        near <- pmin(abs(y - mu), unit / 2)
        expected <- list(
          stats::poisson()$dev.resids(y, mu, 1), stats::Gamma()$dev.resids(y, mu, 1), tweedie(1.2), tweedie(1.5),
          (y - mu) * (0.8 - (y < mu)), near * (abs(y - mu) - near / 2), abs(y - mu) / y
        )
        expect_equal(result$values / vapply(expected, mean_of, 0), rep(1, 7L), tolerance = 1e-4)
      }
    }
  }
})

test_that("Brier scores and F1 follow their definitions", {
  data <- mixed_frame()
  weights <- rep(1:3, 100L)
  f1 <- function(truth, given) 2 * sum(weights[truth & given]) / sum(weights[truth], weights[given])
  for (device in test_devices()) {
    y <- data$y > 1.5
    two <- measured(data[1:2], y, weights, metric = c("brier", "f1"), learning_rate = 0.3, device = device)
    p <- two$predictions
    expect_equal(two$values, c(stats::weighted.mean((p - y)^2, weights), f1(y, p > 0.5)), tolerance = 1e-5)
    three <- measured(data[c("a", "y")], data$f, weights, metric = c("brier", "f1"), device = device)
    p <- three$predictions
    expected <- c(
      stats::weighted.mean(rowSums((p - diag(3L)[data$f, ])^2) / 2, weights),
      mean(vapply(1:3, function(k) f1(as.integer(data$f) == k, max.col(p, "first") == k), 0))
    )
    expect_equal(three$values, expected, tolerance = 1e-5)
  }
  fit <- seeded_fit(data[1:2], y, validation = 0.3, metric = "f1", rounds = 30L)
  expect_identical(fit$best_round, which.max(fit$history$value[fit$history$set == "validation"]))
})

test_that("a Tweedie power is tuned on Poisson deviance", {
  data <- withr::with_seed(1L, transform(mixed_frame(), y = stats::rpois(300L, exp(y / 2))))
  tune <- function(metric) {
    grid <- list(tweedie_power = c(1.1, 1.8))
    ember_tune(y ~ ., data, objective = "tweedie", grid = grid, metric = metric, rounds = 9)
  }
  for (metric in c("poisson", "tweedie@1.5")) expect_identical(unique(tune(metric)$results$metric), metric)
  expect_input_error(tune("tweedie"), "cannot be compared")
})

test_that("a metric that has no value is refused", {
  data <- mixed_frame()
  refused <- function(formula, metric, message) expect_input_error(seeded_fit(formula, data, metric = metric), message)
  refused(y ~ a, "poisson", "counts of zero or more")
  refused(round(y) ~ a, "mape", "never zero")
  refused(y ~ a, "huber", "huber@2")
  refused(y ~ a, "quantile@2", "quantile@2")
  refused(y ~ a, "f1", "does not suit")
  refused(f ~ a, "gamma", "does not suit")
})
