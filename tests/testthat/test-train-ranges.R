# Responses and features that span many orders of magnitude.

two_sizes <- function(noise = 0) {
  withr::local_seed(1L)
  data.frame(large = rep(0:1, c(900, 100)), y = rep(c(1, 1e7), c(900, 100)) + rnorm(1000, sd = noise))
}

last_value <- function(fit, set) utils::tail(fit$history$value[fit$history$set == set], 1L)

for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("small responses stay put beside large ones, however many rounds"), {
    data <- two_sizes()
    objectives <- list("squared", "absolute", "huber", "gamma", function(score, y) list(score - y, 1))
    for (objective in objectives) {
      fit <- emberboost(y ~ large, data, objective = objective, rounds = 2000, device = device)
      expect_equal(predict(fit, data[c(1, 1000), ]) / c(1, 1e7), c(1, 1), tolerance = 1e-5)
    }
  })

  test_that(on_device("the history is the loss of predict(), on both sets and for a function"), {
    data <- two_sizes(noise = 1)
    own <- function(prediction, y) root_mean_square(prediction - y)
    for (metric in list("rmse", own)) {
      fit <- emberboost(y ~ large, data, rounds = 400, validation = data, metric = metric, device = device)
      loss <- own(predict(fit, data, rounds = 400), data$y)
      expect_equal(c(last_value(fit, "train"), last_value(fit, "validation")), c(loss, loss), tolerance = 1e-5)
    }

    data$y <- withr::with_seed(1L, rpois(1000, c(2, 1e7)[data$large + 1]))
    fit <- emberboost(y ~ large, data, objective = "poisson", rounds = 1000, device = device)
    deviance <- mean(stats::poisson()$dev.resids(data$y, predict(fit, data), 1))
    expect_equal(last_value(fit, "train"), deviance, tolerance = 0.01)
  })

  test_that(on_device("ordinary rows are learned beside a few huge ones"), {
    withr::local_seed(1L)
    x <- data.frame(a = runif(20000), b = runif(20000), flag = rep(1:0, c(200, 19800)))
    x[202, ] <- x[201, ]
    truth <- 10 * sin(pi * x$a * x$b)
    y <- truth + rnorm(20000)
    typical_error <- function(y, ...) {
      median(abs(predict(emberboost(x, y, ..., rounds = 400, device = device), x) - truth)[-(1:202)])
    }
    clean <- typical_error(y)
    expect_lt(typical_error(y + 1e9 * x$flag), 1.1 * clean)
    for (size in c(1e4, 1e7, 1e10)) expect_lt(typical_error(replace(y, 201:202, c(size, -size))), 1.1 * clean)
  })

  test_that(on_device("small counts are learned beside huge ones"), {
    withr::local_seed(1L)
    x <- data.frame(a = runif(20000), large = rep(0:1, c(18000, 2000)))
    mean <- ifelse(x$large == 1, 1e6, 1 + 4 * x$a)
    y <- rpois(20000, mean)
    small <- x$large == 0
    error <- function(rows) {
      fit <- emberboost(x[rows, ], y[rows], objective = "poisson", rounds = 300, max_leaves = 4, device = device)
      root_mean_square(log(predict(fit, x) / mean)[small])
    }
    expect_lt(error(TRUE), 1.3 * error(small))
  })

  test_that(on_device("huber reaches a distant group"), {
    data <- data.frame(far = rep(0:1, c(1400, 600)), y = rep(c(10, 1e4), c(1400, 600)))
    data$y <- data$y + withr::with_seed(1L, rnorm(2000, sd = 0.1))
    fit <- emberboost(y ~ far, data, objective = "huber", rounds = 100, device = device)
    expect_lt(max(abs(predict(fit, data[c(1, 2000), ]) - c(10, 1e4))), 1)
  })

  test_that(on_device("a rare code has a bin of its own"), {
    withr::local_seed(1L)
    is_alone <- function(codes, others, ...) {
      x <- cbind(x = sample(c(codes, others)))
      cuts <- ember_cuts(ember_dataset(x, ..., device = device))$x
      expect_lte(length(cuts), 254L)
      bins <- findInterval(c(unique(codes), others), cuts, left.open = TRUE)
      all(tabulate(bins + 1L)[bins[seq_along(unique(codes))] + 1L] == 1L)
    }
    normal <- rnorm(30000)
    expect_true(is_alone(rep(-99999, 40), normal))
    expect_true(is_alone(99999, normal))
    expect_true(is_alone(rep(c(-99999, -999, 999, Inf), 20), normal))
    expect_true(is_alone(rep(0, 40), normal))
    expect_true(is_alone(rep(-1, 40), rexp(30000)))
    expect_true(is_alone(rep(9999, 10), sample(600, 30000, TRUE)))

    x <- cbind(x = sample(c(rep(-99999, 40), normal)))
    batches <- function(i) if (i <= 4L) list(x = x[7510 * (i - 1) + 1:7510, , drop = FALSE], y = numeric(7510))
    expect_lt(ember_cuts(ember_dataset(batches = batches, device = device))$x[[1L]], min(normal))

    fit <- emberboost(x, 5 * (x[, 1] == -99999) + rnorm(30040, sd = 0.1), rounds = 100, device = device)
    expect_lt(abs(predict(fit, cbind(x = -99999)) - 5), 0.2)
  })

  test_that(on_device("a column with a few more values than bins uses nearly all of them"), {
    x <- cbind(x = withr::with_seed(1L, sample(260, 20000, TRUE)))
    expect_gte(length(ember_cuts(ember_dataset(x, x, device = device))$x), 252L)
  })
}
