lower_quantile <- function(values, weights, level) {
  ranked <- order(values)
  values[ranked][which.max(cumsum(weights[ranked]) >= level * sum(weights) - 1e-9)]
}

for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("quantile leaves are weighted quantiles of the residuals"), {
    for (count in c(300, 20000)) {
      rows <- signal_rows(count)
      y <- round(rows$signal + rexp(count), 2)
      for (weights in list(rep(1, count), rexp(count))) {
        fit <- emberboost(
          rows$x, y, weights = weights, objective = "quantile", quantiles = c(0.9, 0.1), rounds = 3, max_leaves = 6,
          learning_rate = 0.5, device = device
        )
        expect_identical(unname(predict(fit, rows$x, rounds = 0)[1L, "90%"]), lower_quantile(y, weights, 0.9))
        for (output in 1:2) {
          step <- one_step(fit, rows$x, 3L, output)
          residual <- y - step$before[, output]
          wanted <- ave(seq_len(count) + 0, step$leaf, FUN = function(own) {
            lower_quantile(residual[own], weights[own], c(0.1, 0.9)[[output]])
          })
          expect_equal(step$added, wanted / 2, tolerance = 1e-5)
        }
      }
    }
  })

  test_that(on_device("absolute leaves are medians, which wild labels do not move"), {
    rows <- signal_rows(2001)
    y <- replace(rows$signal, 1:40, 1e120)
    fit <- emberboost(rows$x, y, objective = "absolute", rounds = 60, device = device)
    expect_lt(median(abs(predict(fit, rows$x) - rows$signal)), 0.03)
    step <- one_step(fit, rows$x, 1L)
    medians <- ave(y - median(y), step$leaf, FUN = function(residual) quantile(residual, 0.5, type = 1))
    expect_equal(step$added, medians / 10, tolerance = 1e-5)
  })

  test_that(on_device("several quantiles cover their shares and never cross"), {
    rows <- signal_rows(4000)
    levels <- c(0.1, 0.49, 0.5, 0.9)
    y <- rows$signal + rnorm(4000) * rows$x[, "c"]
    fit <- emberboost(
      rows$x, y, objective = "quantile", quantiles = levels, rounds = 60, max_leaves = 6, device = device
    )
    fresh <- signal_rows(4000, seed = 2)
    predictions <- predict(fit, fresh$x)
    expect_gte(min(diff(t(predictions))), 0)
    expect_lt(max(abs(colMeans(fresh$signal + rnorm(4000) * fresh$x[, "c"] <= predictions) - levels)), 0.035)
  })

  test_that(on_device("with few bits, leaves come from unrounded gradients"), {
    rows <- signal_rows(5000)
    y <- rbinom(5000, 1, plogis(2 * rows$signal))
    weights <- rlnorm(5000)
    fit <- emberboost(rows$x, y == 1, weights = weights, gradient_bits = 3, rounds = 4, device = device)
    expect_newton_leaves(fit, rows$x, tolerance = 1e-5, function(score) {
      lapply(guarded(plogis(score) - y, dlogis(score)), `*`, weights / mean(weights))
    })
  })

  test_that(on_device("renewed leaves keep monotone constraints and max_step"), {
    rows <- signal_rows(1500)
    y <- 100 * (rows$signal + sin(20 * rows$x[, "a"]) + rt(1500, 3))
    variants <- list(
      list(gradient_bits = 2), list(objective = "absolute", row_fraction = 0.5, sampling = "gradient"),
      list(objective = "quantile", quantiles = c(0.2, 0.9))
    )
    for (variant in variants) {
      fit_with <- function(...) do.call(emberboost, c(list(rows$x, y, ..., rounds = 25, device = device), variant))
      expect_rising_in_a(fit_with(monotone = c(a = 1, c = -1), min_rows = 3))
      expect_equal(max(abs(ember_trees(fit_with(max_step = 5))$value)), 0.5, tolerance = 1e-6)
    }
  })
}
