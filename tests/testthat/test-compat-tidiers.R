skip_if_not_installed("generics")

test_that("tidy() has a row for each feature, and glance() one for the model", {
  fit <- quick_fit(mpg ~ ., mtcars, validation = mtcars[1:9, ], metric = "mae")
  expect_identical(generics::tidy(fit)$feature, importance(fit)$feature)
  glanced <- generics::glance(fit)
  expect_identical(c(nrow(glanced), glanced$nobs, glanced$features), c(1L, 32L, 10L))
  expect_equal(glanced$validation_mae, mean(abs(predict(fit, mtcars[1:9, ]) - mtcars$mpg[1:9])), tolerance = 1e-5)
})

test_that("augment() adds predictions, and residuals where the response is there", {
  fit <- quick_fit(log(mpg) ~ wt + hp, mtcars)
  added <- generics::augment(fit, mtcars)
  expect_identical(added$.rownames, rownames(mtcars))
  expect_identical(added$.pred, unname(predict(fit, mtcars)))
  expect_identical(added$.resid, log(mtcars$mpg) - added$.pred)
  expect_identical(generics::augment(fit, data = mtcars), added)
  expect_identical(generics::augment(fit, new_data = added), added)
  expect_named(generics::augment(fit, as.matrix(mtcars[c("wt", "hp")])), c("wt", "hp", ".pred"))
  expect_identical(generics::augment(fit, mtcars, rounds = 2)$.pred, unname(predict(fit, mtcars, rounds = 2)))
  expect_error(generics::augment(fit), "newdata", class = "ember_error_input")
})

test_that("augment() names classes and outputs as tidymodels does", {
  models <- objective_fits_for_reports()
  added <- lapply(models$fits, function(fit) as.list(generics::augment(fit, models$x))[-(1:3)])
  expect_named(added$multiclass, paste0(".pred_", c("class", "low", "mid", "high")))
  expect_named(added$quantiles, c(".pred_20%", ".pred_80%"))
  expect_identical(added$binary$.pred_TRUE, predict(models$fits$binary, models$x))
  expect_identical(added$binary$.pred_class, predict(models$fits$binary, models$x, type = "class"))
})
