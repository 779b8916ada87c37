# Ten rows a day, in no order, with a level that drifts and a factor of thin levels.
timed_frame <- function(days = 60L, seed = 1L) {
  withr::local_seed(seed)
  rows <- 10L * days
  data <- data.frame(
    day = .Date(19000 + sample(rep(seq_len(days), 10L))), a = stats::rnorm(rows),
    shop = factor(sample(150L, rows, TRUE), 1:150)
  )
  data$y <- data$a + sin(as.integer(data$shop)) + as.double(data$day - 19000) / 30 + stats::rnorm(rows, sd = 0.3)
  data
}

test_that("folds are stretches of the later half, each trained on all that is earlier", {
  data <- timed_frame()
  folds <- resolve_folds(3, ember_dataset(y ~ ., data, time = day))
  days <- as.double(data$day - 19000)
  for (k in 1:3) {
    expect_identical(folds[[k]]$test, which(days > 20 + 10 * k & days <= 30 + 10 * k))
    expect_identical(folds[[k]]$train, which(days <= 20 + 10 * k))
  }
  cv <- ember_cv(y ~ ., data, time = day, folds = 3, rounds = 5)
  expect_identical(cv$folds, ifelse(days > 30, as.integer(ceiling((days - 30) / 10)), NA))
  expect_identical(is.na(cv$predictions), days <= 30)
})

test_that("a fold predicts as a plain fit to the earlier rows does", {
  data <- timed_frame()
  dataset <- ember_dataset(y ~ a, data, time = day)
  cv <- ember_cv(dataset, folds = 2, rounds = 8, min_rows = 5, gradient_bits = 16)
  earlier <- ember_dataset(y ~ a, data[is.na(cv$folds), ], reference = dataset)
  expected <- predict(seeded_fit(earlier, rounds = 8L, min_rows = 5), data[which(cv$folds == 1L), ])
  expect_equal(cv$predictions[which(cv$folds == 1L)], expected, tolerance = 1e-3)
})

test_that("no later row's response changes a fold's predictions", {
  data <- timed_frame()
  moved <- 0
  for (device in test_devices()) {
    for (settings in list(list(), list(rounds = 40), list(objective = "huber", patience = 3))) {
      predictions <- function(data) {
        withr::local_seed(1L)
        do.call(ember_cv, c(list(y ~ ., data, time = data$day, folds = 3, device = device), settings))
      }
      before <- predictions(data)
      for (last in 1:2) {
        later <- which(before$folds > last)
        altered <- replace(data, "y", list(replace(data$y, later, 50 * rev(data$y[later]))))
        after <- predictions(altered)
        expect_identical(after$predictions[-later], before$predictions[-later])
        moved <- moved + (after$best_round != before$best_round)
      }
    }
  }
  # The best round of all folds does depend on the future.
  expect_gt(moved, 0)
})

test_that("target statistics use earlier rows only", {
  # Each id has a row early on and one at the end, with the same response.
  effects <- withr::with_seed(1L, stats::rnorm(400L))
  data <- data.frame(id = factor(rep(1:400, 2L)), day = rep(1:2, each = 400L), y = rep(effects, 2L))
  training_error <- function(...) utils::tail(seeded_fit(y ~ id, data, ..., rounds = 60L)$history$value, 1L)
  expect_lt(training_error(), 0.45 * stats::sd(effects))
  # The early rows have nothing to learn from, so half of the variance is left.
  expect_equal(training_error(time = data$day), sqrt(0.5) * stats::sd(effects), tolerance = 0.03)
})

test_that("a validation fraction is the latest rows, with equal times and groups whole", {
  data <- timed_frame()
  held <- function(...) held_rows(ember_dataset(y ~ a, data, ...), 0.21, 1L)
  expect_identical(held(time = data$day), data$day > 19047)
  week <- as.double(data$day - 19001) %/% 7
  expect_identical(held(time = data$day, group = week), week >= 7)
  expect_input_error(held(time = data$day, group = data$shop), "too few different times.*group")
  expect_input_error(ember_cv(y ~ a, data, time = a > 0), "`time` must be dates")
  expect_input_error(ember_cv(y ~ a, data, time = sign(a)), "too few different times")
  expect_input_error(ember_cv(y ~ a, data, time = replace(a, 7L, NA)), "`time` is missing in row 7")
})

test_that("`time` is no feature, and is the same in every form", {
  data <- timed_frame()
  fit <- withr::with_seed(1L, emberboost(y ~ ., data, time = day, max_leaves = 4))
  expect_identical(fit$schema$names, c("a", "shop"))
  batches <- function(i) if (i <= 2L) data[300L * (i - 1L) + 1:300, ]
  others <- list(
    function(...) emberboost(data[c("a", "shop")], data$y, time = as.POSIXct(data$day), ...),
    function(...) emberboost(y ~ a + shop, data, time = format(day), ...),
    function(...) emberboost(ember_dataset(y ~ ., data, time = day), ...)
  )
  for (other in others) expect_same_forest(withr::with_seed(1L, other(max_leaves = 4)), fit)
  expect_identical(ember_dataset(y ~ ., batches = batches, time = day)$time, 86400 * as.double(data$day))
})

test_that("the held-out score of a default fit or a tuning tells of the future", {
  # The level of each day is noise, which rows of the same day give away.
  data <- timed_frame(100L)
  data$y <- withr::with_seed(2L, stats::rnorm(100L)[data$day - 19000] + stats::rnorm(1000L, sd = 0.2))
  expect_lt(withr::with_seed(1L, emberboost(y ~ day, data))$holdout$value, 0.5)
  expect_gt(withr::with_seed(1L, emberboost(y ~ day, data, time = day))$holdout$value, 0.85)
  expect_gt(ember_tune(y ~ day, data, time = day, grid = list(max_depth = 1:2))$fit$holdout$value, 0.85)
})

test_that("folds may have their own training rows, which can overlap, repeat or leave rows out", {
  data <- mixed_frame()
  data$y[3L] <- NA
  dataset <- ember_dataset(y ~ ., data)
  folds <- list(list(train = c(1:100, 1:50), test = 151:250), list(test = 201:300, train = 51:200))
  cv <- ember_cv(dataset, folds = folds, rounds = 6, min_rows = 5)
  for (k in 1:2) {
    own <- ember_dataset(y ~ ., data, weights = tabulate(folds[[k]]$train, 300L), reference = dataset)
    rows <- list(151:200, 201:300)[[k]]
    expected <- predict(seeded_fit(own, rounds = 6L, min_rows = 5), data[rows, ])
    expect_equal(cv$predictions[rows], expected, tolerance = 1e-3)
  }
  expect_identical(cv$folds, rep(c(NA, 1L, 2L), c(150L, 50L, 100L)))
  expect_gt(emberboost(y ~ ., data, folds = folds, max_leaves = 4)$rounds, 1L)

  refused <- function(fold, message) expect_input_error(ember_cv(dataset, folds = list(fold)), message)
  refused(list(train = 1:9, test = 9:20), "both trains and tests on row 9")
  refused(list(train = 1:9, test = 301), "rows up to 300")
  refused(list(1:9, 10:20), "list\\(train = , test = \\)")
  refused(list(train = 1:2, test = 3), "no rows to test on")
})

test_that("an rset is its analysis and assessment rows", {
  skip_if_not_installed("rsample")
  data <- mixed_frame()
  rset <- rsample::sliding_window(data, lookback = 99, assess_stop = 50, step = 75)
  listed <- lapply(c(0, 75, 150), function(start) list(train = start + 1:100, test = start + 101:150))
  scores <- function(folds) withr::with_seed(1L, ember_cv(y ~ ., data, folds = folds, rounds = 4))$scores
  expect_identical(scores(rset), scores(listed))
  expect_identical(nrow(scores(rsample::bootstraps(data, 3L))), 3L)
  expect_input_error(scores(rsample::vfold_cv(data[1:99, ])), "splits 99 rows")
})

test_that("the default fit holds out the folds that it is given", {
  data <- mixed_frame()
  # No fold has seen the level that it holds out.
  expect_gt(withr::with_seed(1L, emberboost(y ~ ., data, folds = f, max_leaves = 4))$holdout$value, 1)
  expect_lt(withr::with_seed(1L, emberboost(y ~ ., data, folds = 3, max_leaves = 4))$holdout$value, 0.3)
  expect_input_error(emberboost(y ~ ., data, folds = 3, rounds = 5), "ember_cv")
})

test_that("validation takes the user's row numbers, or a logical vector", {
  data <- mixed_frame()
  data$y[1:9] <- NA
  apart <- seeded_fit(y ~ ., data[1:200, ], validation = data[201:300, ])
  for (rows in list(201:300, 1:300 > 200, -(1:200))) {
    fit <- seeded_fit(y ~ ., data, validation = rows)
    expect_same_forest(fit, apart)
    expect_identical(fit$history, apart$history)
  }
  expect_input_error(seeded_fit(y ~ ., data, validation = 299:301), "some of the 300 rows")
  expect_input_error(seeded_fit(y ~ ., data, validation = 1:9), "some of the rows that are used")
  expect_input_error(seeded_fit(y ~ ., data, validation = rep(0:1, 150L)), "zeros and ones")
  expect_input_error(seeded_fit(y ~ ., data, validation = 20), "validation")
})
