# The definition, one point at a time.
slow_partial <- function(fit, data, points, ...) {
  vapply(seq_len(nrow(points)), function(i) {
    for (name in names(points)) data[[name]] <- rep(points[[name]][i], nrow(data))
    colMeans(as.matrix(predict(fit, data, ...)))
  }, numeric(fit$objective$outputs))
}

test_that("partial dependence matches its definition for every kind of feature, and keeps the kind", {
  data <- varied_rows(300)
  data$at <- as.POSIXct("2024-01-01", "Asia/Tokyo") + 3600 * round(data$y)
  data$wait <- as.difftime(data$y + data$noise, units = "mins")
  fit <- quick_fit(y ~ ., data, column_fraction = 0.3, rounds = 30)
  for (features in c(as.list(setdiff(names(data), "y")), list(c("x", "shop")))) {
    partial <- ember_partial(fit, data, features, grid = 4)
    expect_named(partial, c(features, "prediction"))
    expect_identical(class(partial[[1]]), class(data[[features[[1]]]]))
    expect_equal(partial$prediction, slow_partial(fit, data, as.data.frame(partial)[features]))
  }
})

test_that("every objective works on both scales", {
  models <- objective_fits_for_reports()
  for (fit in models$fits) {
    for (type in c("response", "link")) {
      partial <- ember_partial(fit, models$x, "x", list(x = c(-1, 1)), type)
      expected <- slow_partial(fit, models$x, data.frame(x = c(-1, 1)), type = type)
      expect_equal(partial$prediction, as.vector(t(expected)))
      expect_identical(levels(partial$output), fit$objective$output_names)
    }
  }
})

test_that("a column that the formula transforms is varied before the formula, with its offset", {
  fit <- quick_fit(carb ~ poly(hp, 2) + log(wt) + offset(log(gear)), mtcars, objective = "poisson")
  partial <- ember_partial(fit, mtcars, c("hp", "wt"), grid = 3)
  expect_equal(partial$prediction, slow_partial(fit, mtcars, as.data.frame(partial)[1:2]))
  expect_gt(stats::sd(partial$prediction), 0)
  term <- ember_partial(fit, mtcars, "log(wt)")
  expect_equal(term$prediction, ember_partial(fit, mtcars, "wt")$prediction)
})

test_that("matrices, dense or sparse, give what a data frame does, and weights act as repeats", {
  x <- as.matrix(mtcars[-1])
  fit <- quick_fit(x, mtcars$mpg)
  expected <- ember_partial(fit, mtcars, "wt")
  expect_identical(expected$wt, sort(unique(mtcars$wt)))
  expect_equal(ember_partial(fit, x, "wt"), expected)
  expect_equal(
    ember_partial(fit, x, "wt", weights = rep(1:2, 16)), ember_partial(fit, x[rep(1:32, rep(1:2, 16)), ], "wt")
  )
  skip_if_not_installed("Matrix")
  expect_equal(ember_partial(fit, Matrix::Matrix(x, sparse = TRUE), "wt"), expected)
})

test_that("features named like the result's columns keep their names", {
  data <- data.frame(prediction = iris$Petal.Width, output = iris$Petal.Length)
  partial <- ember_partial(quick_fit(data, iris$Species), data, names(data), grid = 2)
  expect_named(partial, c("prediction", "output", "output.1", "prediction.1"))
})

test_that("mistakes in features and grids are named", {
  data <- varied_rows(100)
  fit <- quick_fit(y ~ ., data, rounds = 1)
  expect_error(ember_partial(fit, data, "shap"), "shop", class = "ember_error_input")
  expect_error(ember_partial(fit, data, c("x", "shop", "day")), "one or two", class = "ember_error_input")
  expect_error(ember_partial(fit, features = "x"), "newdata", class = "ember_error_input")
  expect_error(ember_partial(fit, data, "shop", list(shop = "nrth")), "nrth", class = "ember_error_input")
  expect_error(ember_partial(fit, data, "x", list(day = 1)), "grid", class = "ember_error_input")
  expect_error(ember_partial(fit, data, "x", list(x = "a")), "held numbers", class = "ember_error_input")
  expect_error(ember_partial(fit, data[is.na(data$x), ], "x"), "no finite", class = "ember_error_input")
  expect_error(ember_partial(fit, data, "x", weights = rep(-1, 100)), "negative", class = "ember_error_input")
})

test_that("a model that was fitted with a vector as its offset needs one", {
  fit <- quick_fit(mtcars[c("hp", "wt")], mtcars$carb, offset = log(mtcars$gear), objective = "poisson")
  expect_input_error(ember_partial(fit, mtcars, "hp"), "needs one")
  without <- ember_partial(fit, mtcars, "hp", offset = 0)
  expect_equal(ember_partial(fit, mtcars, "hp", offset = log(2))$prediction, 2 * without$prediction)
  withr::local_pdf(NULL)
  expect_no_error(plot(fit, newdata = mtcars, features = "hp"))
})
