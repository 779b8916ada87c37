test_that("a logarithm as the offset of counts needs an objective", {
  data <- transform(town_rows(), n = round(y), log_days = log(k))
  question <- "Which is meant.*poisson.*squared"
  expect_input_error(seeded_fit(n ~ x + offset(log(k)), data), question)
  expect_input_error(emberboost(n ~ x, data, offset = log_days), question)
  expect_input_error(emberboost(data["x"], data$n, offset = log(data$k)), question)
  expect_input_error(seeded_fit(ember_dataset(data["x"], data$n, offset = log(data$k))), question)
  batched <- ember_dataset(n ~ x + offset(log(k)), batches = frame_batches(data, c(9, 591)))
  expect_input_error(seeded_fit(batched), question)
  expect_input_error(ember_cv(n ~ x + offset(log(k)), data), question)
  expect_identical(seeded_fit(n ~ x + offset(log(k)), data, objective = "squared")$objective$name, "squared")
  expect_identical(seeded_fit(y ~ x + offset(log(k)), data)$objective$name, "squared")
  expect_identical(seeded_fit(n ~ x + offset(k), data)$objective$name, "squared")
})

test_that("an offset that is partly a vector must be given whole to predict()", {
  data <- transform(town_rows(), one = 1, y = 100 + x / 100)
  fit <- firm_fit(y ~ x + offset(one), data, offset = rep(99, 600))
  expect_input_error(predict(fit, data), "whole of it")
  expect_input_error(importance(fit, "permutation", data), "offset")
  expect_equal(predict(fit, data, offset = 100), data$y, tolerance = 1e-3)
})

test_that("a refit or a continued fit predicts with the offset that it had", {
  data <- transform(town_rows(), hundred = 100, half = 50, y = 100 + x / 100)
  first <- firm_fit(y ~ x + offset(hundred), data)
  dataset <- ember_dataset(y ~ x + offset(half), data, reference = first)
  fits <- list(
    ember_refit(first, y ~ x + offset(half), data = data), ember_refit(first, dataset),
    firm_fit(y ~ x + offset(half), data, init = first, rounds = 40L)
  )
  for (fit in fits) expect_equal(predict(fit, data), data$y, tolerance = 1e-3)
  expect_input_error(ember_refit(first, y ~ x, data), "these rows have none")
  expect_input_error(ember_refit(firm_fit(y ~ x, data, offset = rep(100, 600)), data), "these rows have none")
  expect_input_error(firm_fit(y ~ x, data, init = first), "these rows have none")
  half <- data$half
  continued <- firm_fit(data["x"], data$y, offset = half, init = first)
  for (fit in list(ember_refit(first, data, offset = half), continued)) {
    expect_input_error(predict(fit, data), "needs one")
    expect_equal(predict(fit, data, offset = 50), data$y, tolerance = 1e-3)
  }
})
