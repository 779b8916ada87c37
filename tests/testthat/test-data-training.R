x <- matrix(as.double(1:20), 10)
y <- as.double(1:10)

test_that("a bad label names its argument and its first bad row", {
  expect_input_error(ember_dataset(x, replace(y, c(4, 6), NA)), "`y` is missing in row 4")
  expect_input_error(ember_dataset(x, replace(y, 2, Inf)), "`y` is infinite in row 2")
  expect_input_error(ember_dataset(x, factor(c(1:8, NA, 9))), "`y` is missing in row 9")
  expect_input_error(ember_dataset(x, cbind(replace(y, 8, NA), replace(y, 3, NaN))), "`y` is missing in row 3")
  expect_input_error(ember_dataset(x, y, weights = replace(y, 5, -1)), "`weights` is negative in row 5")
  expect_input_error(ember_dataset(x, y, weights = replace(y, 5, Inf)), "`weights` is infinite in row 5")
  expect_input_error(ember_dataset(x, y, offset = replace(y, 10, -Inf)), "`offset` is infinite in row 10")
  expect_input_error(ember_dataset(x, y, group = c(NA, letters[1:9])), "`group` is missing in row 1")
})

test_that("labels of the wrong length or type are refused", {
  expect_input_error(ember_dataset(x, y[-1]), "`y` has 9 values, but the data has 10 rows")
  expect_input_error(ember_dataset(x, y, weights = 1), "`weights` has 1 value")
  expect_input_error(ember_dataset(x, y, weights = 0 * y), "all zero")
  expect_input_error(ember_dataset(x, y, weights = factor(y)), "`weights` must be a numeric vector")
  expect_input_error(ember_dataset(x, as.list(y)), "The response must be")
  expect_input_error(ember_dataset(x[0, ], y[0]), "no rows")
  expect_input_error(emberboost(x), "`y` is missing")
})

test_that("the scan finds the first bad value in any block", {
  for (place in c(1, 4096, 4097, 3e6)) {
    expect_identical(first_outside(replace(numeric(3e6), c(place, 3e6), NA)), place)
  }
  expect_identical(first_outside(c(1L, 5L, NA), 0, 4), 2)
  expect_identical(first_outside(numeric()), 0)
})

test_that("a response means the same in any wrapping", {
  skip_if_not_installed("bit64")
  for (wrapped in list(data.frame(y), cbind(y), I(y), bit64::as.integer64(y), as.difftime(y, units = "days"))) {
    expect_identical(as_response(wrapped), y)
  }
  expect_identical(as_response(c("b", "B", NA)), factor(c("b", "B", NA), c("B", "b")))
})

test_that("large group ids stay apart", {
  skip_if_not_installed("bit64")
  ids <- bit64::as.integer64("9000000000000000000") + c(0L, 1L, 0L)
  expect_identical(group_codes(c(ids, -ids, NA)), c(1L, 2L, 1L, 3L, 4L, 3L, NA))
})

test_that("rows of weight zero have no effect on levels, cuts or trees", {
  data <- mixed_frame()
  weights <- rep(c(1, 2, 0), 100)
  changed <- data
  changed[weights == 0, c("a", "s", "y")] <- list(1e6, "new", -1e9)
  fit <- seeded_fit(y ~ ., data, weights = weights)
  other <- seeded_fit(y ~ ., changed, weights = weights)
  # An export's codes count every label that was given.
  expect_identical(ember_codes(other)$code, ember_codes(fit)$code + (ember_codes(fit)$feature == "s"))
  other$schema$declared <- fit$schema$declared
  expect_identical(other[c("schema", "cuts", "forest")], fit[c("schema", "cuts", "forest")])
})

test_that("a factor with repeated levels, or codes that have no level, is read by its labels", {
  data <- mixed_frame()
  x <- data[c("a", "b")]
  made <- function(codes, levels) structure(codes, levels = levels, class = "factor")
  codes <- rep(1:3, 100)
  expect_same_forest(seeded_fit(x, made(codes, c("p", "p", "q"))), seeded_fit(x, factor(c("p", "p", "q")[codes])))
  for (code in c(-1L, 0L, 500000L)) {
    expect_input_error(seeded_fit(x, made(replace(codes, 7L, code), c("p", "q", "r"))), "`y` is missing in row 7")
    fit <- seeded_fit(y ~ f, data)
    broken <- made(replace(codes, 7L, code), c("top", "mid", "low"))
    expected <- predict(fit, data.frame(f = replace(levels(broken)[codes], 7L, NA)))
    expect_identical(predict(fit, list2DF(list(f = broken))), expected)
  }
})

test_that("weights of 0 and 1 give the cuts and trees of the rows that count", {
  data <- mixed_frame(400L)
  for (device in test_devices()) {
    weighted <- seeded_fit(y ~ ., data, weights = rep(c(2.5, 0), c(300, 100)), device = device)
    part <- seeded_fit(y ~ ., data[1:300, ], device = device)
    expect_identical(weighted$cuts, part$cuts)
    expect_identical(predict(weighted, data), predict(part, data))
  }
})

test_that("a response too small to square is refused", {
  data <- mixed_frame()
  expect_input_error(seeded_fit(I(y * 1e-200) ~ ., data), "rescale")
})

test_that("groups get the same codes whether or not their rows are together", {
  withr::local_seed(4)
  together <- rep(c(3, NA, 0, -0, 7, 3, NaN), c(4, 2, 1, 2, 5, 1, 1))
  for (numbers in list(together, sample(together), 1, numeric())) {
    expected <- match(numbers, unique(numbers[!is.na(numbers)]))
    for (as_type in c(as.double, as.integer, as.complex, function(x) factor(as.integer(x)))) {
      expect_identical(group_codes(as_type(numbers)), expected)
    }
  }
  accented <- c("caf\u00e9", iconv("caf\u00e9", "UTF-8", "latin1"), "tea", "tea")
  expect_identical(group_codes(accented), c(1L, 1L, 2L, 2L))
})

test_that("the first value out of range is found in any block, and for integers as for doubles", {
  for (as_type in c(as.double, as.integer)) {
    values <- as_type(rep(1:2, 2e5))
    expect_identical(first_outside(values, 0.5, 2.5), 0)
    expect_identical(c(first_outside(values, 1.5), first_outside(values, high = 1.5)), c(1, 2))
    for (place in c(1, 4096, 4097, 4e5)) {
      expect_identical(first_outside(replace(values, c(place, 4e5), as_type(3)), 1, 2), place)
      expect_identical(first_outside(replace(values, place, NA), -Inf, Inf), place)
    }
  }
})
