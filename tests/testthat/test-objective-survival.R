skip_if_not_installed("survival")

for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("stumps converge to coxph(), with ties, weights and an offset"), {
    data <- additive_rows()
    y <- survival::Surv(ceiling(5 * rexp(nrow(data), exp(data$eta))), rbinom(nrow(data), 1, 0.7))
    reference <- predict(survival::coxph(y ~ f + g + offset(o), data, weights = w, ties = "breslow"))
    link <- additive_link(data, y, device)
    expect_equal(link - mean(link), unname(reference - mean(reference)), tolerance = 2e-4)
  })

  test_that(on_device("Cox gradients stay right where risks differ by 25 orders of magnitude"), {
    rows <- signal_rows(400)
    offset <- 1000 + seq(-29, 29, length.out = 400)
    time <- rank(rexp(400) / exp(offset - 1000 + rows$signal))
    event <- rbinom(400, 1, 0.8)
    fit <- emberboost(rows$x, survival::Surv(time, event), offset = offset, rounds = 4, max_leaves = 5, device = device)
    expect_newton_leaves(fit, rows$x, offset = offset, function(score) {
      risk <- exp(score - 1000)
      lasts <- outer(time, time, ">=")
      expected <- risk * drop(lasts %*% (event / colSums(risk * lasts)))
      guarded(expected - event, expected)
    })
  })

  test_that(on_device("rows of weight zero are in no risk set"), {
    rows <- signal_rows(300)
    y <- survival::Surv(rexp(300, exp(rows$signal)), rbinom(300, 1, 0.7))
    forest_of <- function(...) {
      set.seed(1)
      emberboost(..., rounds = 5, device = device)$forest
    }
    expect_identical(forest_of(rows$x, y, weights = rep(1:0, c(200, 100))), forest_of(rows$x[1:200, ], y[1:200]))
  })

  test_that(on_device("stumps converge to survreg() under each kind of censoring"), {
    data <- additive_rows()
    rows <- nrow(data)
    time <- 100 * exp(data$eta + rnorm(rows, sd = 0.7))
    visit <- 100 * rlnorm(rows)
    kind <- sample(5, rows, TRUE)
    lower <- cbind(time, time * 0.995, time * runif(rows), NA, pmin(time, visit))[cbind(seq_len(rows), kind)]
    upper <- cbind(time, time * 1.005, time / runif(rows), pmax(time, visit), NA)[cbind(seq_len(rows), kind)]
    responses <- list(
      survival::Surv(pmin(time, visit), time <= visit), survival::Surv(pmax(time, visit), time >= visit, type = "left"),
      survival::Surv(lower, upper, type = "interval2")
    )
    for (y in responses) {
      reference <- survival::survreg(y ~ f + g + offset(o), data, weights = w, dist = "lognormal", scale = 0.7)
      link <- additive_link(data, y, device, objective = "aft", aft_scale = 0.7)
      expect_equal(link, drop(unname(model.matrix(~ f + g, data)) %*% coef(reference)) + data$o, tolerance = 1e-4)
    }
  })

  test_that(on_device("AFT leaves are Newton steps far into the tails"), {
    rows <- signal_rows(800)
    lower <- exp(3 * rows$signal + rnorm(800))
    upper <- lower * sample(c(1.1, 3, Inf), 800, TRUE)
    y <- survival::Surv(lower, ifelse(is.finite(upper), upper, NA), type = "interval2")
    fit <- emberboost(rows$x, y, objective = "aft", aft_scale = 0.3, rounds = 4, max_leaves = 5, device = device)
    expect_newton_leaves(fit, rows$x, function(score) {
      numeric_terms(score = score, function(s) {
        a <- (log(lower) - s) / 0.3
        b <- (log(upper) - s) / 0.3
        -log(pnorm(pmin(b, -a)) - pnorm(pmin(a, -b)))
      })
    })
  })
}

test_that("the AFT scale is that of a model without features", {
  lung <- survival::lung
  fit <- emberboost(survival::Surv(time, status) ~ age, lung, objective = "aft", rounds = 1, device = "cpu")
  reference <- survival::survreg(survival::Surv(time, status) ~ 1, lung, dist = "lognormal")
  expect_equal(fit$objective$parameters, reference$scale, tolerance = 1e-4)
  expect_equal(predict(fit, lung[1, ], rounds = 0)[[1L]], exp(unname(coef(reference))), tolerance = 1e-4)
})

test_that("survival times that an objective cannot use are refused", {
  x <- signal_rows(4)$x
  refuses <- function(y, objective, message) {
    expect_error(emberboost(x, y, objective = objective, rounds = 1), message, class = "ember_error_input")
  }
  refuses(survival::Surv(1:4, 2:5, c(1, 0, 1, 1)), "aft", "start-stop")
  refuses(survival::Surv(1:4, 2:5, type = "interval2"), "cox", "aft")
  refuses(survival::Surv(1:4, factor(c("none", "a", "b", "a"))), "aft", "multi-state")
  refuses(survival::Surv(c(1, 0, 2, 3)), "aft", "0 in row 2")
  refuses(survival::Surv(1:4, numeric(4)), NULL, "no events")
  refuses(survival::Surv(1:4), "squared", "cox")
})
