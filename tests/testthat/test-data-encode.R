test_that("columns match by name, in any order and among others", {
  x <- as.matrix(mtcars[-1])
  fit <- seeded_fit(x, mtcars$mpg)
  expected <- unname(predict(fit, x))
  for (newdata in list(x[, 10:1], cbind(z = 0, z = 1, x), mtcars[11:1], unname(x))) {
    expect_identical(unname(predict(fit, newdata)), expected)
  }
  expect_input_error(predict(fit, x[, -5]), "lacks the column \"wt\"")
  expect_input_error(predict(fit, cbind(x, wt = 1)), "named \"wt\"")
  expect_input_error(predict(fit, unname(x)[, -1]), "9 columns, but the training data had 10")
})

test_that("columns match by position if training had no names", {
  x <- as.matrix(mtcars[-1])
  fit <- seeded_fit(unname(x), mtcars$mpg)
  expect_identical(unname(predict(fit, mtcars[-1])), predict(fit, unname(x)))
  expect_input_error(predict(fit, mtcars), "11 columns")
})

test_that("a matrix cannot stand in for factors", {
  data <- mixed_frame()
  expect_input_error(predict(seeded_fit(y ~ ., data), data.matrix(data)), "\"f\" held a factor")
})

test_that("a matrix column's features match by name", {
  data <- mixed_frame()
  data$m <- cbind(p = data$a, q = data$b)
  fit <- seeded_fit(y ~ m + f, data)
  expect_identical(fit$schema$names, c("m.p", "m.q", "f"))
  expect_same_forest(fit, seeded_fit(y ~ a + b + f, data))
  expected <- predict(fit, data)
  with_matrix <- function(m) replace(data, "m", list(m))
  expect_identical(predict(fit, with_matrix(data$m[, 2:1])), expected)
  expect_identical(predict(fit, with_matrix(unname(data$m))), expected)
  expect_input_error(predict(fit, with_matrix(data$a)), "\"m\" is 1 wide")
  expect_input_error(predict(fit, with_matrix(cbind(p = data$a, r = data$b))), "m.q")
})

test_that("a matrix is read without a copy", {
  skip_if_not(capabilities("profmem"))
  x <- matrix(as.double(1:2e5), ncol = 20)
  y <- x[, 1]
  log <- withr::local_tempfile()
  utils::Rprofmem(log, threshold = 8 * length(y))
  ember_dataset(x, y, weights = y)
  utils::Rprofmem(NULL)
  expect_identical(grep("^[0-9]+ ?:", readLines(log), value = TRUE), character())
})

test_that("rows are taken from a class that has no method", {
  column <- structure(c(5, 6, 7), class = "unloaded", units = "m")
  expect_identical(take_rows(column, 2:3), structure(c(6, 7), class = "unloaded", units = "m"))
})
