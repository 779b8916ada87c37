# Draws with both systems, and gives the text that base graphics wrote.
drawn_text <- function(x, ...) {
  path <- withr::local_tempfile(fileext = ".pdf")
  withr::with_pdf(path, compress = FALSE, useKerning = FALSE, code = testthat::expect_silent(plot(x, ...)))
  if (requireNamespace("ggplot2", quietly = TRUE)) {
    withr::with_pdf(NULL, testthat::expect_silent(print(ggplot2::autoplot(x, ...))))
  }
  lines <- grep("\\) Tj$", readLines(path, warn = FALSE), value = TRUE, useBytes = TRUE)
  gsub("\\\\", "", sub("^[^(]*\\((.*)\\) Tj$", "\\1", lines))
}

expect_shown <- function(text, wanted) testthat::expect_identical(setdiff(wanted, text), character())

test_that("the learning curve shows each metric and set", {
  fit <- quick_fit(mpg ~ ., mtcars, validation = mtcars[1:9, ], metric = c("rmse", "mae"))
  expect_shown(drawn_text(fit), c("Round", "rmse", "mae", "Validation"))
  points <- history_figure(fit)$layers[[2]]$marks
  expect_identical(points$y, fit$history$value[fit$history$round == fit$best_round])
})

test_that("the importance plot labels its top features, however long their names", {
  x <- withr::with_seed(1, matrix(stats::rnorm(6000), 100))
  colnames(x) <- paste0(strrep("a very long name\n", 9), 1:60)
  table <- importance(quick_fit(x, rowSums(x)))
  text <- drawn_text(table, top = 50)
  expect_shown(text, c(short_labels(table$feature[1:50]), "Showing 50 of 60 features."))
  expect_identical(anyDuplicated(short_labels(table$feature)), 0L)
  expect_identical(importance_figure(table, 3)$layers[[1]]$marks$xend, table$importance[3:1])
})

test_that("the SHAP plot puts each value on its feature's line, and leaves the random numbers alone", {
  data <- varied_rows(200)
  fit <- quick_fit(y ~ ., data)
  withr::local_seed(1)
  seed <- .Random.seed
  expect_shown(drawn_text(fit, "shap", data), c("x", "city", "Low", "High"))
  expect_identical(.Random.seed, seed)
  figure <- shap_figure(fit, data, NULL, NULL, 1000)
  dots <- figure$layers[[2]]$marks
  dots <- dots[round(dots$y) == match("day", figure$y$ticks()$labels), ]
  expect_identical(dots$x, predict(fit, data, type = "shap")[, "day"])
  expect_identical(order(dots$colour), order(data$day))
})

test_that("partial dependence plots for each kind and pair of features", {
  data <- varied_rows(200)
  fit <- quick_fit(y ~ ., data)
  for (features in list("x", "shop", "day", "open", c("x", "day"), c("size", "x"), c("city", "x"), c("shop", "size"))) {
    expect_shown(drawn_text(ember_partial(fit, data, features, grid = 10)), features)
  }
})

test_that("a model with many classes shows some, and any on request", {
  data <- varied_rows(300)
  fit <- quick_fit(data[1:4], cut(rank(data$y), 12, letters[1:12]), rounds = 2)
  expect_shown(drawn_text(fit, "partial", data, "x"), c("a", "h", "Showing 8 of 12 outputs."))
  expect_shown(drawn_text(fit, "shap", data, outputs = c("l", "k")), c("l", "k"))
  expect_error(plot(fit, "shap", data, outputs = "z"), "outputs", class = "ember_error_input")
})

test_that("a tree shows its conditions and leaves, and sums up what is too deep", {
  fit <- quick_fit(data.frame(a = rep(1:4, 10)), rep(c(0, 1, 10, 11), 10), rounds = 1, l2 = 0)
  expect_shown(drawn_text(fit, "tree"), c("a", "<= 2.5", "-1.65", "+1.35", "10 rows"))
  expect_identical(
    utils::head(drawn_text(fit, "tree", depth = 1), -1),
    c("a", "<= 2.5", "-1.5 (2 leaves)", "20 rows", "+1.5 (2 leaves)", "20 rows")
  )
  expect_identical(brief_set(letters), "in {a, b, 24 more}")
  expect_identical(brief_set(strrep(letters, 30)), "in 26 levels")
  expect_identical(node_heights(c(2L, NA, 4L, NA, NA)), c(1.75, 1, 2.5, 2, 3))
  expect_error(plot(fit, "tree", tree = 2), "tree", class = "ember_error_input")
})

test_that("arguments imply the type, and every plot takes a title", {
  fit <- quick_fit(mpg ~ ., mtcars)
  expect_shown(drawn_text(fit, tree = 2, main = "Cars"), "Cars")
  expect_match(drawn_text(fit, tree = 2), "^Tree 2 of 12", all = FALSE)
  expect_shown(drawn_text(fit, newdata = mtcars), "High")
  expect_shown(drawn_text(importance(fit), main = "Cars"), c("Cars", "Total gain"))
  expect_shown(drawn_text(subset(ember_partial(fit, mtcars, "wt"), wt > 2), main = "Cars"), c("Cars", "wt"))
})

test_that("a model with no splits has every plot", {
  fit <- flat_fit()
  rows <- data.frame(a = 1, b = "k")
  expect_shown(drawn_text(fit), "Round")
  expect_shown(drawn_text(fit, "importance"), "Every importance is zero.")
  expect_shown(drawn_text(fit, "shap", rows), c("a", "b"))
  expect_shown(drawn_text(fit, "partial", rows, c("a", "b")), "k")
  expect_shown(drawn_text(fit, "tree"), "40 rows")
})

test_that("plots keep to one cell of a layout, and restore the graphical parameters", {
  fit <- quick_fit(Species ~ ., iris)
  withr::local_pdf(NULL)
  graphics::par(mfrow = c(1, 2))
  kept <- c("mar", "mgp", "plt", "xpd", "xaxs", "mfrow", "cex")
  before <- graphics::par(kept)
  plot(fit, "shap", iris)
  expect_identical(graphics::par("mfg"), c(1L, 1L, 1L, 2L))
  plot(fit)
  expect_identical(graphics::par("mfg"), c(1L, 2L, 1L, 2L))
  expect_equal(graphics::par(kept), before)
})
