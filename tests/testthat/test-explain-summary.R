test_that("summary() describes the trees and the features that are used", {
  fit <- quick_fit(y ~ ., varied_rows())
  nodes <- ember_trees(fit)
  result <- summary(fit)
  expect_identical(result$trees$leaves, as.vector(tapply(is.na(nodes$feature), nodes$tree, sum)))
  expect_identical(result$trees$depth, as.vector(tapply(nodes$depth, nodes$tree, max)))
  expect_identical(result$features$gain, importance(fit)$importance)
  expect_output(print(result), "Trees: +12.*shop +factor +[0-9.]+%")
  expect_output(print(summary(flat_fit())), "Features: 0 of 2$")
})

test_that("update() changes settings, data and formulas where it is called", {
  cars <- mtcars
  fit <- emberboost(mpg ~ ., cars, rounds = 3, max_depth = 1, device = "cpu")
  expect_identical(update(fit, rounds = 5)$rounds, 5L)
  expect_identical(update(fit, data = cars[1:20, ])$rows, 20L)
  expect_identical(update(fit, max_depth = NULL)$settings$max_depth, Inf)
  smaller <- update(fit, . ~ . - wt - hp)
  expect_identical(smaller$schema$names, setdiff(names(cars), c("mpg", "wt", "hp")))
  expect_setequal(update(smaller, ~ . + hp)$schema$names, setdiff(names(cars), c("mpg", "wt")))
  expect_equal(predict(update(fit, log(.) ~ wt), cars[1, ], rounds = 0)[[1L]], mean(log(cars$mpg)), tolerance = 1e-6)
  expect_identical(update(fit, rounds = 9, evaluate = FALSE)$rounds, 9)
})

test_that("update() works without a formula, and asks for what the model did not keep", {
  fit <- emberboost(mtcars[-1], mtcars$mpg, rounds = 2, device = "cpu")
  expect_identical(update(fit, rounds = 4)$rounds, 4L)
  expect_error(update(fit, . ~ wt), "not fitted with a formula", class = "ember_error_input")
  fit <- do.call(emberboost, list(mpg ~ ., mtcars, rounds = 2, device = "cpu"))
  expect_error(update(fit, rounds = 4), "`data`", class = "ember_error_input")
  expect_identical(update(fit, data = mtcars, rounds = 4)$rounds, 4L)
})
