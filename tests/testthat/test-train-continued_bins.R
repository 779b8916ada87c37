# A continued model learns what its own data lacked.

continued_error <- function(first, data, ..., rounds = 200) {
  root_mean_square(predict(seeded_fit(y ~ ., data, init = first, rounds = rounds, ...), data) - data$y)
}

test_that("init learns new levels, from a formula, a table, a dataset and batches", {
  data <- data.frame(g = rep(c("b", "d", "a", "c"), 100), y = c(1, 2, 10, 20))
  first <- seeded_fit(y ~ g, data[data$y < 3, ], rounds = 50)
  batches <- function(i) if (i <= 2L) data[(data$y < 15) == (i == 1L), ]
  fits <- list(
    seeded_fit(y ~ g, data, init = first, rounds = 200), seeded_fit(data["g"], data$y, init = first, rounds = 200),
    seeded_fit(ember_dataset(y ~ g, data, reference = first), init = first, rounds = 200),
    seeded_fit(ember_dataset(y ~ g, batches = batches, reference = first), init = first, rounds = 200)
  )
  for (fit in fits) {
    expect_lt(root_mean_square(predict(fit, data) - data$y), 0.1)
    expect_identical(predict(fit, data, rounds = 50), predict(first, data))
  }
  expect_lt(min(seeded_fit(y ~ g, data, init = first, rounds = 200, validation = data)$history$value), 0.1)
  expect_lt(max(ember_cv(y ~ g, data, init = first, rounds = 200)$scores$value), 0.1)
})

test_that("the first trees keep their meaning as a factor grows past 32 and 255 levels", {
  withr::local_seed(1L)
  effect <- rnorm(300)
  fit <- NULL
  for (levels in c(20, 32, 33, 100, 300)) {
    data <- data.frame(g = factor(sample(levels, 20000, TRUE)), x = runif(20000))
    data$y <- effect[data$g] + data$x
    data$g[1:200] <- NA
    earlier <- fit
    fit <- emberboost(y ~ ., data, init = earlier, rounds = 40, learning_rate = 0.3)
    expect_lt(root_mean_square((predict(fit, data) - data$y)[-(1:200)]), 0.1)
    if (is.null(earlier)) next
    expect_identical(predict(fit, data, rounds = earlier$rounds), suppressWarnings(predict(earlier, data)))
  }
  expect_identical(predict(ember_load(ember_save(fit, withr::local_tempfile())), data), predict(fit, data))
})

test_that("a model of format 1 learns new levels", {
  stored <- readRDS(test_path("fixtures", "booster-v1.rds"))
  factors <- stored$fit$schema$names[stored$fit$schema$kind == "factor"]
  schema <- stored$fit$schema
  schema$levels[schema$kind == "factor"] <- lapply(schema$levels[schema$kind == "factor"], c, paste0("new", 1:40))
  expect_gt(length(factors), 1L)
  expect_identical(predict(widen_model(stored$fit, schema), stored$rows), predict(stored$fit, stored$rows))
})

test_that("an ordered factor takes new levels in their places, or asks for those", {
  sizes <- c("XS", "S", "M", "L", "XL")
  data <- data.frame(size = ordered(rep(sizes, 50), sizes), y = c(7, 1, 9, 2, -5))
  old <- droplevels(data[data$size %in% c("S", "L"), ])
  first <- seeded_fit(y ~ size, old, rounds = 50)
  fit <- seeded_fit(y ~ size, data, init = first, rounds = 200)
  expect_lt(root_mean_square(predict(fit, data) - data$y), 0.1)
  expect_identical(predict(fit, old, rounds = 50), predict(first, old))
  expect_input_error(seeded_fit(y ~ size, transform(data, size = as.character(size)), init = first), "place is not")
})

test_that("a label in another spelling is no new level, and nor are ids", {
  data <- data.frame(g = rep(c("north", "south"), 50), y = 1:2)
  first <- seeded_fit(y ~ g, data)
  more <- data.frame(g = c(rep(c(" North", "south "), 50), paste0("id", 1:30)), y = 1)
  expect_identical(seeded_fit(y ~ g, more, init = first)$schema$levels, first$schema$levels)
})

test_that("init learns a new range, and new values of a column with few", {
  data <- data.frame(t = 1:2000, y = 1:2000)
  expect_lt(continued_error(seeded_fit(y ~ t, data[1:1000, ], rounds = 50), data, rounds = 500), 10)
  data <- data.frame(t = rep(1:4, 100), y = c(1, 9, 2, 20))
  expect_lt(continued_error(seeded_fit(y ~ t, data[data$y < 3, ], rounds = 50), data), 0.1)
})

test_that("rows like the model's own get its cuts", {
  withr::local_seed(1L)
  draw <- function(rows) data.frame(a = rnorm(rows), b = rpois(rows, 2), y = rnorm(rows))
  first <- seeded_fit(y ~ ., draw(5000))
  for (rows in c(50, 300, 5000)) {
    expect_identical(ember_cuts(ember_dataset(y ~ ., draw(rows), reference = first)), ember_cuts(first))
  }
})

test_that("cuts that no tree uses make room at the limit", {
  data <- data.frame(t = 1:20000, y = 1:20000)
  first <- seeded_fit(y ~ t, data[1:10000, ], max_bins = 4096, rounds = 20)
  expect_lt(continued_error(first, data), 20)
})

test_that("a new column is refused", {
  data <- data.frame(a = 1:100, b = sin(1:100), y = 1:100)
  for (first in list(seeded_fit(y ~ a, data), seeded_fit(data["a"], data$y), seeded_fit(y ~ log(a), data))) {
    expect_input_error(seeded_fit(data[c("a", "b")], data$y, init = first), "no feature \"b\"")
  }
  expect_input_error(seeded_fit(y ~ a + I(2 * b), data, init = seeded_fit(y ~ a, data)), "I\\(2 \\* b\\)")
})

test_that("a constraint is refused unless the first trees keep it", {
  data <- data.frame(x = seq(-3, 3, 0.01), z = cos(1:601), flat = 1)
  data$y <- sin(3 * data$x) * data$z + data$x
  free <- seeded_fit(y ~ ., data, rounds = 20)
  expect_input_error(seeded_fit(y ~ ., data, init = free, monotone = c(x = 1)), "cannot hold for \"x\"")
  expect_input_error(seeded_fit(y ~ ., data, init = free, interactions = list("x", "z")), "`interactions` cannot hold")
  on_unused <- seeded_fit(y ~ ., data, init = free, monotone = c(flat = 1), interactions = list("flat"))
  expect_s3_class(on_unused, "emberboost")

  rising <- seeded_fit(y ~ ., data, monotone = c(x = 1), interactions = list("x"))
  still_rising <- seeded_fit(y ~ ., data, init = rising, monotone = c(x = 1))
  expect_false(is.unsorted(predict(still_rising, transform(data, z = 0))))
  expect_input_error(seeded_fit(y ~ ., data, init = rising, monotone = c(x = -1)), "cannot hold")
  expect_s3_class(seeded_fit(y ~ ., data, init = rising, monotone = c(x = 0), interactions = list()), "emberboost")
})

test_that("an ordered factor with more levels than bins gets cuts where the first model had no rows", {
  data <- data.frame(grade = ordered(rep(1:301, 4L)))
  data$y <- as.integer(data$grade) %/% 100L
  first <- seeded_fit(y ~ grade, data[data$y == 0L, ], rounds = 1, max_bins = 32)
  expect_lt(expect_no_warning(continued_error(first, data, max_bins = 32)), 0.2)
})
