for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("stumps converge to the generalized linear model, with weights and an offset"), {
    data <- additive_rows()
    rows <- nrow(data)
    cases <- list(
      squared = list(data$eta + rnorm(rows), gaussian()),
      binary = list(rbinom(rows, 1, plogis(data$eta)), binomial()),
      poisson = list(rpois(rows, exp(data$eta)), poisson()),
      gamma = list(rgamma(rows, 2, 2 / exp(data$eta)) * 500, Gamma("log"))
    )
    for (name in names(cases)) {
      y <- cases[[name]][[1L]]
      reference <- glm(y ~ f + g + offset(o), cases[[name]][[2L]], data, weights = w)
      expect_equal(additive_link(data, y, device, objective = name), unname(predict(reference)), tolerance = 2e-4)
    }
  })

  test_that(on_device("the base score is the best constant, with weights and an offset"), {
    data <- additive_rows()
    rows <- nrow(data)
    offset <- 3 * data$o + 20
    amounts <- rpois(rows, exp(data$eta)) * rgamma(rows, 3)
    cases <- list(
      squared = list(amounts, function(s, y) (s - y)^2),
      binary = list(rbinom(rows, 1, 0.03), function(s, y) log1p(exp(s)) - y * s),
      poisson = list(amounts, function(s, y) exp(s) - y * s),
      gamma = list(amounts + 0.1, function(s, y) y * exp(-s) + s),
      tweedie = list(amounts, function(s, y) exp(s / 2) + y * exp(-s / 2)),
      huber = list(amounts, function(s, y) ifelse(abs(s - y) < 1, (s - y)^2 / 2, abs(s - y) - 0.5))
    )
    for (name in names(cases)) {
      y <- cases[[name]][[1L]]
      fit <- emberboost(
        data["f"], y, weights = data$w, offset = offset, objective = name, huber_delta = if (name == "huber") 1,
        rounds = 1, device = device
      )
      best <- optimize(function(base) sum(data$w * cases[[name]][[2L]](base + offset, y)), c(-30, 0), tol = 1e-9)
      base <- predict(fit, data[1, ], type = "link", rounds = 0, offset = 0)
      expect_equal(base, best$minimum, tolerance = 1e-6, label = name)
    }
  })

  test_that(on_device("the classes' base scores match their shares, with or without an offset"), {
    data <- additive_rows()
    y <- factor(sample(c("a", "b", "c"), nrow(data), TRUE, c(0.7, 0.29, 0.01)))
    for (offset in list(NULL, cbind(data$o, 0, 5 - data$o))) {
      fit <- emberboost(data["f"], y, weights = data$w, offset = offset, rounds = 1, device = device)
      expected <- colSums(data$w * predict(fit, data, rounds = 0, offset = offset))
      expect_equal(expected, c(tapply(data$w, y, sum)), tolerance = 1e-5)
    }
  })

  test_that(on_device("leaves are Newton steps for each loss's derivatives"), {
    rows <- signal_rows(1000)
    fit_to <- function(y, ...) emberboost(rows$x, y, ..., rounds = 5, max_leaves = 6, device = device)

    y <- rpois(1000, exp(rows$signal)) * rgamma(1000, 3)
    y <- y / mean(y[y > 0])
    expect_newton_leaves(fit_to(y, objective = "tweedie", tweedie_power = 1.3), rows$x, function(score) {
      terms <- numeric_terms(function(s) exp(0.7 * s) / 0.7 + y * exp(-0.3 * s) / 0.3, score)
      guarded(terms[[1L]], log_link_curvature(exp(0.7 * score), y * exp(-0.3 * score), terms[[2L]]))
    })

    y <- 40 * (rows$signal + rt(1000, 2))
    expect_newton_leaves(fit_to(y, objective = "huber", huber_delta = 30), rows$x, function(score) {
      list(pmin(pmax(score - y, -30), 30), pmin(1, 30 / abs(score - y)), l2_share = pmin(1, 30 / abs(score - y)))
    })

    y <- cut(rows$signal + rnorm(1000), 4)
    expect_newton_leaves(fit_to(y), rows$x, output = 3L, function(scores) {
      p <- exp(scores[, 3L]) / rowSums(exp(scores))
      guarded(p - (as.integer(y) == 3L), 4 / 3 * p * (1 - p))
    })
  })

  test_that(on_device("a response's scale and level do not change the accuracy"), {
    rows <- signal_rows(1500)
    y <- rows$signal + rnorm(1500, sd = 0.2)
    error_of <- function(scale, shift, name, y, truth) {
      fit <- emberboost(rows$x, y * scale + shift, objective = name, rounds = 40, max_leaves = 8, device = device)
      root_mean_square((predict(fit, rows$x) - shift) / scale - truth)
    }
    for (name in c("squared", "absolute", "huber", "quantile")) {
      errors <- mapply(error_of, c(1, 1e-12, 1e100, 1), c(0, 0, 0, 1e9), MoreArgs = list(name, y, rows$signal))
      expect_lt(errors[[1L]], 0.12)
      expect_lt(max(errors / errors[[1L]]), 1.1)
    }
    for (name in c("poisson", "gamma", "tweedie")) {
      errors <- mapply(error_of, c(1, 1e-12, 1e100), 0, MoreArgs = list(name, exp(y), exp(rows$signal)))
      expect_lt(errors[[1L]], 0.2)
      expect_lt(max(errors / errors[[1L]]), 1.1)
    }
  })

  test_that(on_device("outputs on very different scales each learn as they would alone"), {
    rows <- signal_rows(1000)
    y <- cbind(tiny = 1e-12 * rows$signal, flat = 7, huge = 1e9 * rows$x[, "c"])
    for (name in c("squared", "absolute", "huber")) {
      fit <- emberboost(rows$x, y, objective = name, rounds = 60, max_leaves = 8, device = device)
      predictions <- predict(fit, rows$x)
      expect_identical(colnames(predictions), colnames(y))
      expect_identical(unique(predictions[, "flat"]), 7)
      expect_lt(max(apply(predictions - y, 2, root_mean_square)[-2] / apply(y, 2, sd)[-2]), 0.1)
    }
  })

  test_that(on_device("a constant response is predicted"), {
    x <- signal_rows(100)$x
    for (name in c("squared", "absolute", "huber", "quantile", "poisson", "gamma", "tweedie")) {
      fit <- emberboost(x, rep(0.3, 100), objective = name, rounds = 5, device = device)
      expect_equal(predict(fit, x), rep(0.3, 100), tolerance = 1e-6)
    }
    expect_lt(max(predict(emberboost(x, numeric(100), objective = "poisson", rounds = 5, device = device), x)), 1e-9)
  })

  test_that(on_device("only the ratios of weights count, and rows of weight zero do not"), {
    rows <- signal_rows(600)
    weights <- c(rexp(500), numeric(100))
    y <- exp(rows$signal + rnorm(600, sd = 0.3))
    for (name in c("squared", "absolute", "huber", "poisson", "gamma")) {
      predictions <- function(y, weights, used = 1:600) {
        set.seed(1)
        x <- rows$x[used, ]
        fit <- emberboost(x, y[used], weights = weights[used], objective = name, rounds = 8, device = device)
        predict(fit, rows$x)
      }
      plain <- predictions(y, weights)
      expect_identical(predictions(y, weights * 2^-70), plain)
      expect_identical(predictions(replace(y, 501:600, 1e100), weights), plain)
      expect_identical(predictions(y, weights, 1:500), plain)
      for (all in c(1e20, 1e308, 1e-320)) expect_identical(predictions(y, rep(all, 600)), predictions(y, NULL))
    }
  })

  test_that(on_device("one huge label or weight, or log-normal weights, give leaves as good as unrounded ones"), {
    rows <- signal_rows(3000)
    y <- rows$signal + rnorm(3000, sd = 0.2)
    cases <- list(list(replace(y, 1, 1e4), NULL), list(y, replace(rep(1, 3000), 1, 1e4)), list(y, rlnorm(3000, sd = 2)))
    for (case in cases) {
      fit <- emberboost(rows$x, case[[1L]], weights = case[[2L]], rounds = 60, max_leaves = 8, device = device)
      exact <- ember_refit(fit, rows$x, case[[1L]], weights = case[[2L]], device = device)
      typical_error <- function(model) median(abs(predict(model, rows$x) - rows$signal))
      expect_lt(typical_error(fit), 1.1 * typical_error(exact))
    }
  })

  test_that(on_device("a small group far from the rest does not make log and logit links diverge"), {
    set.seed(1)
    x <- cbind(rare = rep(0:1, c(49800, 200)))
    responses <- list(
      poisson = rpois(50000, c(0.001, 500)[x + 1]), tweedie = rpois(50000, c(0.001, 500)[x + 1]),
      gamma = rgamma(50000, 2) * c(1, 1e-6)[x + 1], binary = rbinom(50000, 1, c(1e-4, 0.5)[x + 1])
    )
    for (name in names(responses)) {
      y <- responses[[name]]
      fit <- emberboost(x, y, objective = name, rounds = 100, device = device)
      expect_equal(predict(fit, cbind(rare = 1)) / mean(y[x == 1]), 1, tolerance = 0.01, label = name)
    }
  })

  test_that(on_device("Shuttle, with a class of 10 in 58,000 rows, does not diverge"), {
    skip_if_not_installed("mlbench")
    shuttle <- get(utils::data("Shuttle", package = "mlbench", envir = environment()))
    held <- seq(1, nrow(shuttle), 5)
    fit <- emberboost(Class ~ ., shuttle[-held, ], rounds = 80, device = device)
    right <- predict(fit, shuttle[held, ])[cbind(seq_along(held), shuttle$Class[held])]
    expect_lt(-mean(log(right)), 0.003)
  })
}

test_that("the objective follows from the response", {
  x <- signal_rows(60)$x
  objective_of <- function(y, ...) emberboost(x, y, ..., rounds = 1, device = "cpu")$objective
  expect_identical(objective_of(1:60)$name, "squared")
  expect_identical(objective_of(x[, 1] > 0.5)[c("name", "levels")], list(name = "binary", levels = c("FALSE", "TRUE")))
  expect_identical(objective_of(factor(rep(c("z", "a"), 30), c("z", "unused", "a")))$levels, c("z", "a"))
  expect_identical(objective_of(rep(c(1, -1), 30), objective = "binary")$levels, c("-1", "1"))
  expect_identical(objective_of(rep(c(10, 2, 1), 20), objective = "multiclass")$levels, c("1", "2", "10"))
  expect_identical(objective_of(rep(letters[1:3], 20))$outputs, 3L)
  expect_identical(objective_of(rep(letters[1:3], 20), weights = rep(c(1, 0, 1), 20))$levels, c("a", "c"))
  expect_identical(objective_of(unname(x))$output_names, c("y1", "y2", "y3"))
  expect_equal(objective_of(qnorm(ppoints(60)), objective = "huber")$parameters, 1.345, tolerance = 0.05)
})

test_that("two classes give one model however they are coded", {
  rows <- signal_rows(200)
  event <- rows$signal > 0
  codings <- list(event, as.integer(event), as.double(event), event + 1, ifelse(event, "yes", "no"), factor(event))
  predictions <- lapply(codings, function(y) {
    set.seed(1)
    predict(emberboost(rows$x, y, objective = "binary", rounds = 5, device = "cpu"), rows$x)
  })
  expect_length(unique(predictions), 1L)
  expect_gt(cor(predictions[[1L]], event), 0.8)
})

test_that("inverse links agree with R's own", {
  scores <- c(-700, -30.5, -1e-9, 0, 0.3, 17, 700, seq(-5, 5, 0.013))
  expect_lt(max(abs(inverse_link(list(name = "poisson"), scores) / exp(scores) - 1)), 1e-15)
  expect_lt(max(abs(inverse_link(list(name = "binary"), scores) / plogis(scores) - 1)), 1e-15)
  expect_equal(inverse_link(list(name = "multiclass"), cbind(1000, 1000 + log(3))), cbind(0.25, 0.75))
})

test_that("a response that does not suit the objective is refused, with the cause", {
  x <- signal_rows(6)$x
  refuses <- function(y, objective, message, ...) {
    expect_error(emberboost(x, y, ..., objective = objective, rounds = 1), message, class = "ember_error_input")
  }
  refuses(rep("a", 6), NULL, "only one class")
  refuses(rep(1, 6), "binary", "only one class")
  refuses(rep(0:2, 2), "binary", "needs two classes")
  refuses(c(1, 2, -1, 0, -3, 1), "poisson", "-1 in row 3")
  refuses(c(1, 0, 1, 1, 1, 1), "gamma", "above zero.*row 2")
  refuses(c(1:5, 1e200), "squared", "row 6")
  refuses(letters[1:6], "squared", "numeric response")
  refuses(x, "poisson", "takes one response")
  refuses(1:6, "cox", "Surv")
  refuses(1:6, "lambdarank", "needs `group`")
  refuses(1:6, "squared", "`offset` must have 1 column", offset = x)
  refuses(cbind(1e-20 * 1:6, 1e20 * 1:6), NULL, "differ in scale")
  expect_error(emberboost(cbind(1:2000), factor(1:2000), rounds = 1), "at most 1000", class = "ember_error_input")
  expect_error(
    emberboost(y ~ a, data.frame(a = 1:4, y = c(NA, 1, 2, -1)), objective = "poisson", rounds = 1), "row 4",
    class = "ember_error_input"
  )
})

test_that("the base score and the trees do not depend on the number of threads", {
  rows <- signal_rows(150000)
  weights <- rexp(150000)
  responses <- list(squared = rows$signal, absolute = rows$signal, multiclass = cut(rows$signal, 3))
  for (name in names(responses)) {
    forests <- lapply(1:2, function(threads) {
      set.seed(1)
      emberboost(
        rows$x, responses[[name]], weights = weights, objective = name, rounds = 2, device = "cpu", threads = threads
      )$forest
    })
    expect_identical(forests[[1L]], forests[[2L]])
  }
})
