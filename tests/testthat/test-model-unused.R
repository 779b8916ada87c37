# One stump, on `x`.
stump <- function(...) seeded_fit(..., rounds = 1L, max_leaves = 2L)

secret_rows <- function() {
  data <- town_rows()
  data$ward <- sprintf("secret%02d", data$k %% 50)
  data$grade <- ordered(paste0("secret", data$k %% 3))
  with_column(data, "y", 100 * (data$x > 50) + data$k %% 50 %% 7)
}

test_that("a model holds no label of a column that no tree uses", {
  data <- secret_rows()
  formulas <- c(y ~ x + ward + grade, y ~ x + factor(ward) + as.integer(factor(ward)) + poly(as.integer(grade), 2))
  for (formula in formulas) {
    fit <- stump(formula, data)
    expect_false(holds_text(fit, "secret"))
    expect_false(holds_text(ember_refit(fit, formula, data), "secret"))
    expect_identical(predict(reloaded(fit), data), predict(stump(y ~ x, data), data))
    expect_row_by_row(fit, data)
  }
  expect_length(unique(ember_partial(stump(y ~ x + ward, data), data, "ward")$prediction), 1L)
})

test_that("the tables of the factors that stay keep their meaning", {
  data <- transform(secret_rows(), idle = NA_character_, y = k %% 50 %% 7)
  fit <- seeded_fit(y ~ idle + ward, data)
  expect_identical(fit$forest$table_feature, c(1L, 1L))
  # An unused table for the first feature, ahead of those in use.
  forest <- fit$forest
  forest$input <- forest$input + (forest$input >= 2L)
  forest[c("levels", "table_feature", "ranks")] <- list(
    c(40L, 50L), c(0L, forest$table_feature), c(as.raw(1:40), forest$ranks)
  )
  expect_identical(used_features(forest), c(FALSE, TRUE))
  expect_identical(without_levels(forest, 1L), fit$forest)
})

test_that("a model that dropped labels goes on with its dataset", {
  data <- transform(secret_rows(), y = 100 * (x > 50) + 9 * (town == "Rome"))
  dataset <- ember_dataset(y ~ x + ward + town, data)
  first <- stump(dataset)
  expect_identical(nrow(ember_codes(first)), 0L)
  expect_true("town" %in% ember_trees(seeded_fit(dataset, init = first, max_leaves = 8L))$feature)
  expect_equal(ember_refit(first, dataset)$forest, first$forest, tolerance = 1e-4)
})

test_that("object.size() works after predict()", {
  fit <- seeded_fit(mpg ~ ., mtcars)
  before <- utils::object.size(fit)
  predict(fit, mtcars)
  expect_lt(utils::object.size(fit), before + 1000)
})
