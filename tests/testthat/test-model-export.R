# Rows as the export's documentation says to code them.
coded <- function(data) {
  unname(vapply(data, function(column) as.double(column) - is.factor(column), numeric(nrow(data))))
}

expect_lightgbm_agrees <- function(fit, data, ...) {
  testthat::skip_if_not_installed("lightgbm")
  path <- ember_export(fit, withr::local_tempfile(), ...)
  booster <- lightgbm::lgb.load(path)
  x <- coded(data[fit$schema$names])
  types <- c(response = "response", link = "raw", shap = "contrib")
  for (type in names(types)) {
    theirs <- predict(booster, x, type = types[[type]], params = list(num_threads = 1L, verbose = -1L))
    testthat::expect_equal(as.vector(theirs), as.vector(predict(fit, data, type = type, ...)), tolerance = 1e-6)
  }
  invisible(booster)
}

test_that("LightGBM agrees on every kind of feature, missing values and levels that training did not see", {
  data <- varied_rows(1500)
  data$city[data$y > 8] <- NA
  fit <- quick_fit(y ~ ., data, rounds = 20, max_leaves = 24)
  nodes <- ember_trees(fit)
  expect_setequal(nodes$missing[nodes$feature %in% "shop"], c("left", "right"))
  expect_setequal(nodes$missing[nodes$feature %in% "city"], c("left", "right"))
  rows <- data[1:300, ]
  rows$shop[1:20] <- "closed"
  rows$city[11:40] <- "c01"
  for (j in 1:7) rows[40 + 10 * j + 0:9, j] <- NA
  expect_lightgbm_agrees(fit, rows)
  expect_lightgbm_agrees(fit, rows, rounds = 3)
})

test_that("LightGBM agrees on every objective that it can express", {
  models <- objective_fits_for_reports()
  for (fit in models$fits[names(models$fits) != "quantiles"]) expect_lightgbm_agrees(fit, models$x)
  path <- withr::local_tempfile()
  expect_error(ember_export(models$fits$quantiles, path), "crossing", class = "ember_error_model")
  expect_false(file.exists(path))
})

test_that("LightGBM agrees on infinite and nearly equal values, and on trees with no splits", {
  data <- data.frame(a = rep(c(-Inf, -1, 0, 1e10, 1e10 + 1, 1.7e308, Inf, NA), 10))
  fit <- quick_fit(data, rep(c(-20, 5, 2, 7, 3, 8, 4, 30), 10), min_rows = 1)
  expect_true(Inf %in% ember_trees(fit)$threshold)
  expect_lightgbm_agrees(fit, data)
  expect_lightgbm_agrees(flat_fit(), data.frame(a = 1:2, b = factor("k")))
})

test_that("awkward names stay one name each", {
  x <- stats::setNames(mtcars[2:7], c("a b", "a_b", "x\nTree=1", "{\"k\": [1, 2]}", "caf\u00e9", "back\\slash"))
  booster <- expect_lightgbm_agrees(quick_fit(x, mtcars$mpg), x)
  expect_identical(
    jsonlite::fromJSON(`Encoding<-`(booster$dump_model(), "UTF-8"))$feature_names,
    c("a_b", "a_b_1", "x_Tree_1", "__k____1__2__", "caf\u00e9", "back_slash")
  )
})

test_that("an offset is refused unless it is fixed", {
  fit <- quick_fit(carb ~ hp + wt + offset(log(gear)), mtcars, objective = "poisson")
  expect_error(ember_export(fit, withr::local_tempfile()), "offset", class = "ember_error_model")
  expect_lightgbm_agrees(fit, mtcars, offset = 1.5)
})

test_that("gains of any size are written to seven digits", {
  fit <- quick_fit(mpg ~ ., mtcars, rounds = 1, min_rows = 1, max_leaves = 10)
  gains <- c(0, 1.23456789e-9, 1.23456789e-4, 0.99999999, 120, 999999.96, 1.23456789e12, -0.25)
  fit$forest$gain[fit$forest$input >= 0L] <- gains
  lines <- readLines(ember_export(fit, withr::local_tempfile()))
  expect_identical(grep("^split_gain", lines, value = TRUE), paste0("split_gain=", spaced(sprintf("%.7g", gains))))
})

test_that("gains are spelt as printf spells them to seven digits", {
  withr::local_seed(1)
  fit <- quick_fit(y ~ ., varied_rows(), rounds = 100)
  splits <- fit$forest$input >= 0L
  edges <- c(outer(10^(-5:8), c(1, 1 - 4e-8, 1 - 6e-8)), 0, 0.5, 123456.25, 123456.75)
  gains <- c(edges, 10^stats::runif(sum(splits) - length(edges), -6, 8))
  fit$forest$gain[splits] <- gains
  lines <- grep("^split_gain=", readLines(ember_export(fit, withr::local_tempfile())), value = TRUE)
  expect_identical(unlist(strsplit(sub(".*=", "", lines), " ")), sprintf("%.7g", gains))
})

test_that("text has the codes of its whole column, whichever rows were left out, and ember_codes() gives them", {
  skip_if_not_installed("lightgbm")
  data <- data.frame(g = c("a", rep(letters[-1], 40)), size = ordered(c("S", "L")[1 + 0:1000 %% 2], c("S", "M", "L")))
  x <- cbind(match(data$g, letters) - 1, as.integer(data$size) - 1)
  data$y <- x[, 1] %% 7 + x[, 2]
  gap <- transform(data, y = replace(y, 1, NA))
  fits <- list(
    quick_fit(y ~ ., gap), quick_fit(y ~ ., data, subset = -1), quick_fit(y ~ ., data, weights = sign(0:1000)),
    quick_fit(ember_dataset(y ~ ., batches = frame_batches(gap, c(500, 501))))
  )
  expected <- data.frame(
    feature = rep(c("g", "size"), c(25, 3)), label = c(letters[-1], "S", "M", "L"), code = c(1:25, 0:2)
  )
  for (fit in fits) {
    expect_identical(ember_codes(fit), expected)
    booster <- lightgbm::lgb.load(ember_export(fit, withr::local_tempfile()))
    expect_equal(predict(booster, x, params = list(num_threads = 1L)), predict(fit, data))
  }
})

test_that("splits that LightGBM would take as zero are refused, and zero itself is not", {
  p <- cbind(p = 10^-seq(0, 100, length.out = 500))
  fit <- quick_fit(p, -log10(p[, 1]))
  expect_error(ember_export(fit, tempfile()), "\"p\" within 1e-35", class = "ember_error_model")
  signs <- data.frame(a = rep(c(-1, 1), 20))
  expect_lightgbm_agrees(quick_fit(signs, signs$a), signs)
})

test_that("the file ends as lleaves needs, and is not named as another format", {
  lines <- readLines(ember_export(flat_fit(), withr::local_tempfile()))
  expect_identical(utils::tail(lines, 1L), "pandas_categorical:null")
  for (extension in c(".onnx", ".JSON", ".txt.gz")) {
    path <- withr::local_tempfile(fileext = extension)
    expect_input_error(ember_export(flat_fit(), path), "only LightGBM's text")
    expect_false(file.exists(path))
  }
})

test_that("one output of several can be exported as a model of its own", {
  skip_if_not_installed("lightgbm")
  models <- objective_fits_for_reports()
  fit <- models$fits$outputs
  path <- ember_export(fit, withr::local_tempfile(), rounds = 5, output = "b")
  expect_true(all(c("num_class=1", "objective=regression") %in% readLines(path)))
  theirs <- predict(lightgbm::lgb.load(path), coded(models$x), params = list(num_threads = 1L))
  expect_equal(theirs, predict(fit, models$x, rounds = 5)[, "b"])
  expect_input_error(ember_export(models$fits$multiclass, path, output = 1), "matrix response")
})
