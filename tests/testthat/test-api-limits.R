# Each limit in docs/limits.md is refused before the work or the memory that it would take.

expect_cheap_refusal <- function(code, regexp) {
  before <- sum(gc(reset = TRUE)[, 2L])
  audit() # after the collection, which may free earlier datasets
  expect_input_error(code, regexp)
  usage <- gc()
  testthat::expect_lt(sum(usage[, ncol(usage)]) - before, 200)
  counts <- audit()
  testthat::expect_lt(counts[["peak_bytes"]] - counts[["bytes"]], 2e7)
}

test_that("too many rows or columns are refused without being read", {
  # R stores only the ends of these sequences.
  tall <- new_frame(list(a = seq_len(2e9 + 1), y = seq_len(2e9 + 1)), as.integer(2e9 + 1))
  fit <- seeded_fit(y ~ a, mixed_frame())
  expect_cheap_refusal(emberboost(y ~ a, tall), "2,000,000,001 rows, and the limit is 2,000,000,000")
  expect_cheap_refusal(ember_dataset(tall), "limit is 2,000,000,000")
  expect_cheap_refusal(predict(fit, tall), "`newdata` has 2,000,000,001 rows")
  expect_cheap_refusal(ember_cv(matrix(0, 0L, 2^23 + 1), numeric()), "8,388,609 columns, and the limit is 8,388,608")
})

test_that("too many classes, leaves, bins or trees are refused", {
  x <- cbind(a = 1:2000)
  for (device in test_devices()) {
    fit <- function(y, ...) emberboost(x, y, ..., device = device)
    expect_cheap_refusal(fit(factor(1:2000)), "at most 1000 classes")
    expect_cheap_refusal(fit(x, objective = "quantile", quantiles = 1:1001 / 1002), "at most 1000 classes or outputs")
    expect_cheap_refusal(fit(x, max_leaves = 16385), "at most 16,384")
    expect_cheap_refusal(fit(x, max_bins = 4097), "at most 4,096")
    expect_cheap_refusal(fit(factor(1:2000 %% 3), rounds = 1e9), "2,147,483,647 nodes")
  }
})

test_that("the most classes, leaves and bins work", {
  x <- cbind(a = rep(1:200, each = 200L), b = 1:200)
  y <- withr::with_seed(1L, stats::rnorm(nrow(x)))
  classes <- factor(1:2000 %/% 2L %% 1000L)
  for (device in test_devices()) {
    fit <- emberboost(x, y, rounds = 1L, max_leaves = Inf, min_rows = 1L, l2 = 0, device = device)
    expect_identical(sum(fit$forest$input < 0L), 16384L)
    fit <- emberboost(cbind(y), y, rounds = 1L, max_bins = 4096L, device = device)
    expect_length(fit$cuts[[1L]], 4095L)
    fit <- emberboost(data.frame(a = as.integer(classes)), classes,
      rounds = 2L, min_rows = 1L, max_leaves = 3L, max_bins = 1000L, device = device
    )
    expect_gt(mean(predict(fit, data.frame(a = 1:1000), type = "class") == levels(classes)), 0.95)
  }
})
