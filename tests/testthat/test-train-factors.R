# Factors of any size keep their identity, and noise in them is not learned.

# Two thirds of the rows are for training.
store_rows <- function(levels, truth, rows = 30000, noise = 0.1) {
  withr::local_seed(1L)
  effect <- rnorm(levels)
  x <- data.frame(store = factor(sample(levels, rows, TRUE)), x = runif(rows, -1, 1))
  truth <- truth(effect[x$store], x$x)
  train <- seq_len(rows) %% 3L != 0L
  list(x = x[train, ], y = truth[train] + rnorm(sum(train), sd = noise), new = x[!train, ], truth = truth[!train])
}

store_error <- function(rows, ...) {
  fit <- withr::with_seed(1L, emberboost(rows$x, rows$y, ...))
  root_mean_square(predict(fit, rows$new) - rows$truth)
}

store_truths <- list(slopes = function(effect, x) effect * x, masked = function(effect, x) effect + 20 * x)

for (levels in c(32, 33, 200)) {
  test_that(paste("each of", levels, "levels gets its own slope, and its effect beside a strong feature"), {
    skip_on_cran()
    skip_if_not_installed("lightgbm")
    for (kind in names(store_truths)) {
      rows <- store_rows(levels, store_truths[[kind]])
      peer <- lightgbm_errors(rows$x, rows$y, 300, rows$new, rows$truth)
      expect_lt(store_error(rows, rounds = 300), 1.3 * root_mean_square(peer), label = kind)
      expect_lt(store_error(rows), 1.3 * root_mean_square(peer), label = paste(kind, "by default"))
    }
  })
}

for (device in test_devices()) {
  test_that(paste0("one split takes any subset of 255 levels (", device, ")"), {
    for (levels in c(31, 32, 33, 63, 64, 128, 255)) {
      chosen <- withr::with_seed(levels, sample(levels, levels %/% 3))
      x <- data.frame(f = factor(rep(c(seq_len(levels), NA), 40)))
      y <- as.double(x$f %in% c(chosen, NA))
      fit <- emberboost(x, y, rounds = 1, learning_rate = 1, max_leaves = 2, l2 = 0, device = device)
      expect_equal(predict(fit, x), y, tolerance = 1e-4)
      expect_equal(predict(fit, data.frame(f = "unseen")), 1, tolerance = 1e-4)
      expect_setequal(ember_trees(fit)$levels[[1L]], as.character(chosen))
    }
  })

  test_that(paste0("levels past the first 255 get their own slopes too (", device, ")"), {
    rows <- store_rows(600, store_truths$slopes, rows = 90000)
    expect_lt(store_error(rows, rounds = 300, device = device), 0.25 * sd(rows$truth))
  })

  test_that(paste0("thin levels are learned about as well as by their shrunken means (", device, ")"), {
    rows <- store_rows(6000, function(effect, x) effect, noise = 1)
    shrunken <- tapply(rows$y, rows$x$store, sum, default = 0) / (table(rows$x$store) + 1)
    best <- root_mean_square(shrunken[rows$new$store] - rows$truth)
    expect_lt(store_error(rows, rounds = 40, device = device), 1.1 * best)
  })

  test_that(paste0("a factor of pure noise costs little (", device, ")"), {
    for (levels in c(30, 250, 2000)) {
      rows <- store_rows(levels, function(effect, x) x, noise = 1)
      without <- replace(rows, "x", list(rows$x["x"]))
      # Fitting each level's mean alone would add this much to the squared error.
      expect_lt(
        store_error(rows, rounds = 50, device = device)^2,
        store_error(without, rounds = 50, device = device)^2 + 0.005 + 0.1 * levels / 20000
      )
    }
  })
}
