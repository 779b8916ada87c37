test_that("a dataset built for one call is freed by any exit, and the user's is not", {
  skip_if_not_installed("testthat", "3.1.7")
  seen <- new.env()
  real_boost <- boost
  local_mocked_bindings(boost = function(dataset, objective, settings, validation, ...) {
    seen$datasets <- list(dataset, validation)
    if (settings$rounds == 2L) stop("Failed in training.")
    real_boost(dataset, objective, settings, validation, ...)
  })
  alive <- function() vapply(seen$datasets, is_alive, NA)
  data <- mixed_frame()
  for (validation in list(data, 0.2)) {
    seeded_fit(y ~ ., data, validation = validation)
    expect_identical(alive(), c(FALSE, FALSE))
    expect_error(seeded_fit(y ~ ., data, validation = validation, rounds = 2), "Failed in training")
    expect_identical(alive(), c(FALSE, FALSE))
  }
  dataset <- ember_dataset(y ~ ., data)
  seeded_fit(dataset, validation = data)
  expect_identical(alive(), c(TRUE, FALSE))
  seeded_fit(y ~ ., data, validation = dataset)
  expect_identical(alive(), c(FALSE, TRUE))
})

test_that("a continued model reuses columns, cuts, objective and settings", {
  data <- transform(mixed_frame(), y = round(exp(y / 2)))
  first <- seeded_fit(y ~ ., data, objective = "poisson", max_bins = 16, learning_rate = 0.3, monotone = c(a = 1))
  other <- data[data$f != "low", 5:1]
  more <- seeded_fit(y ~ ., other, init = first, rounds = 5, l2 = 2)
  expect_identical(more[c("cuts", "objective")], first[c("cuts", "objective")])
  expect_identical(more$settings, replace(first$settings, "l2", 2))
  expect_identical(more$rounds, 15L)
  expect_identical(predict(more, data, rounds = 10), predict(first, data))
  expect_same_forest(seeded_fit(ember_dataset(other, reference = first), init = first, rounds = 5, l2 = 2), more)

  expect_input_error(seeded_fit(y ~ ., data, init = first, objective = "squared"), "`objective` cannot change")
  expect_input_error(seeded_fit(y ~ ., data, init = first, max_bins = 32), "binned with 16")
  expect_input_error(seeded_fit(ember_dataset(y ~ ., data), init = first), "reference = init")
})

test_that("a model's size does not grow with the rows that it saw", {
  size <- function(rows) length(serialize(seeded_fit(y ~ ., mixed_frame(rows), max_leaves = 4), NULL))
  expect_lt(size(20000), 1.1 * size(1000))
})

test_that("constant and empty columns, and no rows to predict, work", {
  data <- transform(mixed_frame(), same = 1, empty = NA, blank = NA_character_, none = factor(NA))
  fit <- seeded_fit(y ~ ., data)
  expect_identical(predict(fit, data), predict(seeded_fit(y ~ ., data[1:5]), data))
  expect_identical(predict(fit, transform(data, blank = "new", empty = 3)), predict(fit, data))
  expect_length(predict(fit, data[0, ]), 0L)
})

test_that("a call without data says what to give", {
  expect_input_error(emberboost(data = mtcars, label = mtcars$mpg), "Give the data first")
})

test_that("what a model does not keep is an error, not NULL", {
  fit <- seeded_fit(y ~ ., mixed_frame())
  for (ask in c(stats::fitted, stats::residuals)) expect_input_error(ask(fit), "predict")
  expect_input_error(stats::coef(fit), "importance")
  expect_identical(stats::nobs(fit), 300L)
})
