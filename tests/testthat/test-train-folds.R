labelled <- function(y, ...) ember_dataset(cbind(a = seq_len(NROW(y))), y, ..., device = "cpu")
spread <- function(counts) max(counts) - min(counts)

test_that("each fold gets its share of every class, and a class of two is never held out whole", {
  y <- factor(rep(c("a", "b", "c"), c(61, 2, 40)))
  dataset <- labelled(y)
  for (seed in 1:20) {
    counts <- table(withr::with_seed(seed, assign_folds(dataset, 5L)), y)
    expect_lte(max(apply(counts, 2L, spread), spread(rowSums(counts))), 1L)
  }
})

test_that("each fold gets a row from every stretch of a number, and its share of rare counts and of events", {
  withr::local_seed(1L)
  y <- rnorm(100)
  expect_true(all(table(assign_folds(labelled(y), 5L), ceiling(rank(y) / 5)) == 1L))
  expect_false(identical(assign_folds(labelled(y), 5L), assign_folds(labelled(y), 5L)))
  counts <- sample(c(rep(0, 93), 1:7))
  expect_lte(spread(tapply(counts > 0, assign_folds(labelled(counts), 5L), sum)), 1L)
  skip_if_not_installed("survival")
  event <- seq_len(100) <= 10
  expect_identical(tabulate(assign_folds(labelled(survival::Surv(exp(y), event)), 5L)[event]), rep(2L, 5L))
})

test_that("groups stay whole, folds stay even, and rows without weight have no fold", {
  withr::local_seed(1L)
  group <- sample(rep(1:40, 1:40))
  weights <- as.double(group != 7 & seq_along(group) != 1L)
  folds <- assign_folds(labelled(rnorm(820), group = group, weights = weights), 4L)
  expect_identical(is.na(folds), weights == 0)
  expect_true(all(rowSums(table(group, folds) > 0) <= 1))
  expect_lte(spread(tabulate(folds)), 10L)
})

test_that("the user's folds may be labels or lists of rows, and follow the rows that a formula leaves out", {
  data <- data.frame(y = c(NA, 2:8), a = 1:8)
  dataset <- ember_dataset(y ~ a, data, subset = a != 8, device = "cpu")
  expected <- list(list(test = c(2L, 4L, 6L)), list(test = c(1L, 3L, 5L)))
  expect_identical(resolve_folds(rep(c("p", "q"), 4), dataset), expected)
  expect_identical(resolve_folds(factor(rep(c("q", "p"), 4), c("unused", "q", "p")), dataset), expected)
  expect_identical(resolve_folds(rep(c(10, 0), 3), dataset), expected)
  expect_identical(resolve_folds(list(c(3, 5, 7), c(2, 4, 6)), dataset), expected)
})

test_that("folds that cannot be used are refused with the cause", {
  dataset <- labelled(1:6)
  refused <- function(folds, message, data = dataset) {
    expect_error(resolve_folds(folds, data), message, class = "ember_error_input")
  }
  refused(1, "at least 2")
  refused(2.5, "whole")
  refused(1e9, "at most 1,000")
  refused(7, "only 6 rows")
  refused(3, "only 2 groups", labelled(1:6, group = rep(1:2, 3)))
  refused(1:5, "5 values, but the data has 6 rows")
  refused(rep(1, 6), "from 2 to 1,000 folds, not 1")
  refused(c(1, 2, NA, 1, 2, 1), "no fold to row 3")
  refused(list(1:4, 3:6), "none twice")
  refused("five", "must be a count")
  refused(mtcars, "must be a count")
})
