data <- withr::with_seed(1L, {
  x <- data.frame(a = runif(400, -1, 1), b = runif(400, -1, 1), site = factor(sample(40, 400, TRUE)))
  cbind(x, y = 3 * x$a * x$b + rnorm(400, sd = 0.3))
})
seeded_tune <- function(...) withr::with_seed(1L, ember_tune(y ~ ., data, folds = 3, ...))

test_that("each candidate scores what it does alone, and the best is refitted", {
  tuned <- seeded_tune(grid = list(max_depth = c(1, 3), learning_rate = c(0.3, 0.5)), row_fraction = 0.8)
  results <- tuned$results
  expect_named(results, c("candidate", "max_depth", "learning_rate", "best_round", "metric", "value", "sd"))
  expect_identical(results$max_depth, c(3, 3, 1, 1))
  expect_false(is.unsorted(results$value))
  for (row in 1:4) {
    cv <- withr::with_seed(1L, ember_cv(
      y ~ ., data,
      folds = 3, row_fraction = 0.8, max_depth = results$max_depth[[row]], learning_rate = results$learning_rate[[row]]
    ))
    best <- cv$history[cv$history$round == cv$best_round & cv$history$set == "validation", c("round", "value", "sd")]
    expect_identical(unname(as.list(results[row, c("best_round", "value", "sd")])), unname(as.list(best)))
  }
  expect_identical(tuned$best, c(as.list(results[1L, 2:3]), rounds = tuned$fit$rounds))
  expect_identical(tuned$fit$rounds, results$best_round[[1L]])
  expect_identical(tuned$fit$rows, 400L)
  expect_identical(predict(tuned, data, rounds = 2), predict(tuned$fit, data, rounds = 2))
  expect_identical(tuned$fit$settings[c("max_depth", "row_fraction")], list(max_depth = 3, row_fraction = 0.8))
})

test_that("the refitted model can be updated", {
  tuned <- ember_tune(y ~ ., data, grid = list(max_depth = 2:3), folds = 2, rounds = 20, patience = 3)
  again <- update(tuned$fit)
  expect_identical(again[c("settings", "rounds")], tuned$fit[c("settings", "rounds")])
})

test_that("a search keeps given settings and the default, and drops the worst early", {
  tuned <- seeded_tune(grid = 12, l2 = 5, max_depth = 4, rounds = 30)
  results <- tuned$results
  expect_identical(grid_names(results), c("min_rows", "row_fraction", "node_fraction", "extra_trees"))
  expect_identical(tuned$fit$settings[c("l2", "max_depth")], list(l2 = 5, max_depth = 4))
  expect_setequal(results$candidate[!is.na(results$value)], c(1L, results$candidate[order(results$screening)][1:3]))
  expect_identical(results$value[[1L]], min(results$value, na.rm = TRUE))
  plain <- withr::with_seed(1L, ember_cv(y ~ ., data, folds = 3, l2 = 5, max_depth = 4, rounds = 30))
  expect_equal(results$value[results$candidate == 1L], mean(plain$scores$value))
  expect_identical(nrow(seeded_tune(grid = 1, rounds = 2)$results), 1L)
})

test_that("a search that chooses the rate screens at twice that, with half of the patience", {
  default_of <- function(tuned) tuned$results[tuned$results$candidate == 1L, ]
  # The first of three folds, alone.
  first_fold <- function(...) {
    withr::with_seed(1L, {
      held <- resolve_folds(3, ember_dataset(y ~ ., data))[[1L]]$test
      ember_cv(y ~ ., data, folds = list(list(train = seq_len(400L)[-held], test = held)), ...)$scores$value
    })
  }
  tuned <- default_of(seeded_tune(grid = 8, max_depth = 2))
  expect_identical(tuned$screening, first_fold(max_depth = 2, learning_rate = 0.1, patience = 25, rounds = 1000))
  plain <- withr::with_seed(1L, ember_cv(y ~ ., data, folds = 3, max_depth = 2, learning_rate = 0.05))
  expect_equal(tuned$value, mean(plain$scores$value))
  given <- default_of(seeded_tune(grid = 8, max_depth = 2, learning_rate = 0.3))
  expect_identical(given$screening, first_fold(max_depth = 2, learning_rate = 0.3))
})

test_that("fewer candidates go on to all folds where there are many rows", {
  finalists <- function(rows) {
    x <- withr::with_seed(1L, matrix(rnorm(2 * rows), rows))
    results <- withr::with_seed(1L, ember_tune(x, x[, 1L] * x[, 2L], grid = 16, folds = 2, rounds = 2))$results
    list(kept = results$candidate[!is.na(results$value)], ranked = results$candidate[order(results$screening)])
  }
  few <- finalists(20000)
  expect_setequal(few$kept, c(1L, few$ranked[1:4]))
  many <- finalists(80000)
  expect_setequal(many$kept, c(1L, many$ranked[1:2]))
})

test_that("tuning gives the same on any device, number of threads and input form", {
  essence <- function(tuned) list(tuned$results, tuned$fit$forest)
  expected <- essence(seeded_tune(grid = 9, learning_rate = 0.4, device = "cpu", threads = 1))
  for (device in test_devices()) {
    expect_identical(essence(seeded_tune(grid = 9, learning_rate = 0.4, device = device, threads = 2)), expected)
  }
  other <- function(...) essence(withr::with_seed(1L, ember_tune(..., grid = 9, learning_rate = 0.4, folds = 3)))
  expect_identical(other(data[1:3], data$y), expected)
  expect_identical(other(ember_dataset(y ~ ., data)), expected)
})

test_that("a metric of which more is better ranks the other way", {
  tuned <- ember_tune(y > 0 ~ ., data, grid = list(max_depth = c(1, 4)), metric = c("auc", "logloss"), rounds = 30)
  expect_identical(tuned$results$max_depth, c(4, 1))
  expect_gt(tuned$results$value[[1L]], tuned$results$value[[2L]])
})

test_that("a grid may hold factors, lists and objectives", {
  grid <- expand.grid(objective = c("squared", "huber"), max_depth = 3)
  tuned <- seeded_tune(grid = grid, metric = "mae", rounds = 5)
  expect_identical(tuned$fit$objective$name, tuned$results$objective[[1L]])
  expect_gt(diff(tuned$results$value), 0)
  tuned <- seeded_tune(grid = list(monotone = list(c(a = 1), NULL)), rounds = 30)
  expect_identical(tuned$results$candidate, 2:1)
  expect_output(print(tuned), "c(a = 1)", fixed = TRUE)
})

test_that("a grid that cannot be used is refused with the cause", {
  refused <- function(grid, message, ...) {
    expect_error(seeded_tune(grid = grid, ...), message, class = "ember_error_input")
  }
  refused(list(eta = 0.1), "calls it `learning_rate`")
  refused(list(max_depth = c(2, NA)), "candidate 2 .*max_depth")
  refused(list(max_depth = 1:2), "both in `grid`", max_depth = 3)
  refused(list(max_bins = c(15, 63)), "binned once")
  refused(list(threads = 1:2), "cannot vary")
  refused(list(huber_delta = 1:2), "cannot be compared", objective = "huber")
  refused(list(huber_delta = 1:2), "cannot be compared", objective = "huber", metric = "huber")
  refused(list(l1 = 1:1000, l2 = 1:1000), "10,000 candidates")
  refused(data.frame(l2 = numeric()), "not 0")
  refused(list(1:3), "named list")
  refused(c(l2 = 3), "named list")
  refused(0, "at least 1")
})

test_that("a tuning prints its choice, and plots the best on top", {
  tuned <- seeded_tune(grid = list(max_depth = 1:3), rounds = 10)
  expect_output(print(tuned, top = 2), "Candidates: 3.*max_depth = 3, rounds = 10.*1 more")
  figure <- tune_figure(tuned)
  expect_identical(figure$layers[[2L]]$marks$x, rev(tuned$results$value))
  expect_identical(figure$y$ticks()$labels, as.character(rev(tuned$results$max_depth)))
  withr::local_pdf(NULL)
  expect_identical(expect_invisible(plot(tuned)), tuned)
  skip_if_not_installed("ggplot2")
  expect_silent(print(ggplot2::autoplot(tuned)))
})
