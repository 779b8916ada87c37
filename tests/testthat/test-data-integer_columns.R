# Dividing by 1024 keeps every comparison and midpoint exact, and sends the columns through the sort.
expect_binned_as_sorted <- function(x, ...) {
  y <- sin(seq_len(nrow(x))) + rowSums(sapply(x, function(column) rank(column, "keep") / nrow(x)), na.rm = TRUE)
  sorted <- ember_dataset(data.frame(lapply(x, `/`, 1024)), y, ..., device = "cpu")
  grow <- function(dataset) seeded_fit(dataset, rounds = 2L, max_leaves = 200L)$forest$value
  for (device in test_devices()) {
    build <- function() ember_dataset(x, y, ..., device = device)
    for (dataset in list(build(), with_paging(build()))) {
      testthat::expect_identical(dataset$cuts, lapply(sorted$cuts, `*`, 1024))
      testthat::expect_identical(grow(dataset), grow(sorted))
    }
  }
}

small_frame <- function(rows = 17001L) {
  withr::local_seed(1)
  draw <- function(values) sample(values, rows, TRUE)
  data.frame(
    flag = draw(c(TRUE, FALSE, NA)), grade = draw(c(0:4, NA)), smooth = stats::rnorm(rows), one = 7,
    signed = draw(c(-70, -0, 0, 3, 80, NaN)), year = draw(1990:2024), far = draw(-999999990 + 0:5)
  )
}

test_that("small whole numbers get the cuts and bins that a sort gives", {
  x <- small_frame()
  expect_binned_as_sorted(x)
  expect_binned_as_sorted(x, max_bins = 5L)
  expect_binned_as_sorted(x, weights = (x$year %% 3L > 0L) * (1 + x$grade %in% 2L))
})

test_that("a value that the sample missed is binned as any other", {
  strays <- c(-2, -1, 253, 254, 255, 256 + 3, 0.5, 1e-300, -Inf, Inf, 2^31, 2^32 + 1, 2^52, -1.5 * 2^53)
  x <- data.frame(lapply(strays, function(stray) replace(rep_len(0:3, 17001L), 2L, stray)))
  whole <- c(-2L, -1L, 253L, 254L, 255L, 259L, .Machine$integer.max, -.Machine$integer.max)
  x <- cbind(x, lapply(whole, function(stray) replace(rep_len(0:3, 17001L), 2L, stray)))
  x$hidden <- replace(rep_len(0:1, 17001L), setdiff(2:400, 1L + (0:127 * 17000L) %/% 127L), 1:397)
  names(x) <- paste0("x", seq_along(x))
  for (max_bins in c(4L, 255L, 1000L)) expect_binned_as_sorted(x, max_bins = max_bins)
})

test_that("small whole numbers need no room for a sort, and a failure leaks nothing", {
  x <- small_frame()[c("flag", "grade", "signed")]
  for (device in test_devices()) {
    before <- settled_blocks()
    held <- audit()[["bytes"]]
    free_dataset(ember_dataset(x, device = device))
    counts <- audit()
    expect_lt(counts[["peak_bytes"]] - held, 8 * nrow(x))
    for (failing in seq_len(counts[["allocations"]])) {
      expect_s3_class(with_faults(ember_dataset(x, device = device), failing), "ember_error_memory")
    }
    expect_identical(audit()[["blocks"]], before)
  }
})
