# Tied times, late entries, and a baseline that differs by `site`.
followed_frame <- function(rows = 400L) {
  withr::local_seed(1L)
  data <- data.frame(
    f = factor(sample(letters[1:4], rows, TRUE)), site = sample(c("x", "y", "z"), rows, TRUE),
    sex = sample(2L, rows, TRUE), start = sample(0:6, rows, TRUE), w = sample(3L, rows, TRUE)
  )
  rate <- exp(as.integer(data$f) / 2) * match(data$site, c("x", "y", "z")) / 60
  data$stop <- data$start + ceiling(stats::rexp(rows, rate))
  data$event <- stats::runif(rows) < 0.8
  data
}

# coxph() knows strata() only by that name.
survival_formulas <- function() {
  scope <- list2env(list(Surv = survival::Surv, strata = survival::strata))
  lapply(c(
    "Surv(stop, event) ~ f", "Surv(stop, event) ~ f + strata(site)", "Surv(start, stop, event) ~ f",
    "Surv(start, stop, event) ~ f + strata(site, sex)"
  ), stats::as.formula, env = scope)
}

# With one factor and no penalty, enough rounds reach the linear model's fit.
converged <- function(...) seeded_fit(..., rounds = 80L, learning_rate = 0.5, l2 = 0, min_rows = 1L)

test_that("strata and start times give coxph()'s effects, likelihood, curves and medians", {
  skip_if_not_installed("survival")
  data <- followed_frame()
  new <- data[1:12, ]
  times <- c(0, 3, 7.5, 12, 20)
  for (formula in survival_formulas()) {
    environment(formula)$data <- data
    peer <- survival::coxph(formula, data, weights = w, ties = "breslow", model = TRUE)
    for (device in test_devices()) {
      fit <- converged(formula, data, weights = data$w, device = device)
      scores <- predict(fit, data.frame(f = letters[1:4]), type = "link")
      expect_equal(scores[-1L] - scores[[1L]], unname(stats::coef(peer)), tolerance = 1e-3)
      # Our weights have a mean of 1.
      loss <- -peer$loglik[[2L]] / sum(data$w * data$event) - log(mean(data$w))
      expect_equal(utils::tail(fit$history$value, 1L), loss, tolerance = 1e-5)
    }
    fit <- ember_load(ember_save(fit, withr::local_tempfile(fileext = ".json")))
    curves <- lapply(1:12, function(row) survival::survfit(peer, new[row, ], se.fit = FALSE))
    expected <- t(vapply(curves, function(curve) summary(curve, times, extend = TRUE)$surv, times))
    expect_equal(predict(fit, new, "survival", times = times), `colnames<-`(expected, times), tolerance = 1e-3)
    medians <- vapply(curves, function(curve) curve$time[match(TRUE, curve$surv <= 0.5)], 0)
    expect_identical(predict(fit, new, "time"), medians)
  }
})

test_that("a row cut in two at any time gives the same model", {
  skip_if_not_installed("survival")
  data <- followed_frame()
  long <- data$stop > 2
  firsts <- transform(data[long, ], start = 0, stop = 2, event = FALSE)
  halves <- rbind(transform(data, start = ifelse(long, 2, 0)), firsts)
  formulas <- survival_formulas()
  whole <- predict(converged(formulas[[1L]], data), data, "survival", times = 1:9)
  expect_equal(predict(converged(formulas[[3L]], halves), data, "survival", times = 1:9), whole, tolerance = 1e-3)
})

test_that("strata work in held-out rows, folds, batches, refits and the default fit", {
  skip_if_not_installed("survival")
  data <- followed_frame()
  formula <- survival_formulas()[[4L]]
  fit <- seeded_fit(formula, data[1:300, ], validation = data[301:400, ])
  environment(formula)$held <- transform(data[301:400, ], score = predict(fit, data[301:400, ], "link", rounds = 10))
  peer <- survival::coxph(stats::update(formula, ~ . - f + offset(score)), environment(formula)$held, ties = "breslow")
  expect_equal(utils::tail(fit$history$value, 1L), -peer$loglik[[1L]] / sum(data$event[301:400]), tolerance = 1e-5)
  expect_identical(seeded_fit(formula, data, validation = 301:400)$history, fit$history)

  batches <- function(i) if (i <= 2L) data[order(data$site), ][200L * (i - 1L) + 1:200, ]
  curves <- function(fit) predict(fit, data, "survival", times = c(4, 9))
  expected <- curves(converged(formula, data))
  expect_equal(curves(converged(ember_dataset(formula, batches = batches))), expected, tolerance = 1e-3)
  expect_equal(curves(ember_refit(converged(formula, data[1:100, ]), data)), expected, tolerance = 0.02)
  expect_equal(curves(withr::with_seed(1L, emberboost(formula, data))), expected, tolerance = 0.05)
  expect_gt(ember_cv(formula, data, rounds = 20)$best_round, 3L)
})

test_that("an AFT model's curves and medians are survreg()'s", {
  skip_if_not_installed("survival")
  data <- followed_frame(2000L)
  data$stop <- exp(as.integer(data$f) + withr::with_seed(2L, stats::rnorm(2000L, sd = 0.5)))
  data$event <- TRUE
  formula <- survival_formulas()[[1L]]
  peer <- survival::survreg(formula, data, dist = "lognormal")
  centres <- unname(stats::predict(peer, data[1:9, ], type = "lp"))
  expected <- outer(centres, c(`0` = 0, `5` = 5, `30` = 30), function(centre, time) {
    1 - survival::psurvreg(time, centre, peer$scale, "lognormal")
  })
  fit <- converged(formula, data, objective = "aft")
  expect_equal(predict(fit, data[1:9, ], "survival", times = c(0, 5, 30)), expected, tolerance = 1e-3)
  expect_equal(predict(fit, data[1:9, ], "time"), exp(centres), tolerance = 1e-3)
  expect_equal(converged(formula, data, objective = "aft", validation = 0.5)$time_scale, 0.5, tolerance = 0.05)
  expect_identical(converged(formula, data, objective = "aft", aft_scale = 2)$time_scale, 2)
})

test_that("a baseline from many rows is thinned, and still follows the true curve", {
  skip_if_not_installed("survival")
  x <- cbind(a = rep(0:1, 110000L))
  y <- survival::Surv(withr::with_seed(1L, stats::rexp(220000L, 1 + x[, 1L])))
  fit <- seeded_fit(x, y, learning_rate = 1)
  expect_identical(nrow(fit$baseline), 1000L)
  expect_equal(c(predict(fit, x[1:2, , drop = FALSE], "survival", times = 0.5)), exp(-c(0.5, 1)), tolerance = 0.01)
})

test_that("what survival models cannot do is refused", {
  skip_if_not_installed("survival")
  data <- followed_frame()
  formula <- survival_formulas()[[2L]]
  fit <- seeded_fit(formula, data)
  expect_input_error(predict(fit, transform(data, site = "w"), "time"), "stratum \"w\"")
  expect_input_error(predict(fit, data["f"], "time"), "lacks the column")
  expect_input_error(predict(fit, data, "survival"), "needs `times`")
  expect_input_error(predict(seeded_fit(stop ~ f, data), data, "time"), "survival model")
  expect_input_error(predict(replace(fit, "baseline", list(NULL)), data, "time"), "no baseline")
  expect_error(predict(replace(fit, "baseline", list(fit$baseline[-2L])), data, "time"), class = "ember_error_model")
  expect_input_error(seeded_fit(formula, data, objective = "aft"), "for the objective \"cox\"")
  expect_input_error(seeded_fit(formula, data, metric = "concordance"), "does not suit")
  expect_input_error(seeded_fit(formula, transform(data, site = replace(site, 5L, NA))), "`strata` is missing in row 5")
  expect_input_error(seeded_fit(survival::Surv(stop) ~ f + strata(cut(w, 2)), data), "other rows")
})
