test_that("any batching gives the dataset and the trees of one table", {
  data <- mixed_frame(1200L)
  data$many <- sprintf("level %d", c(rep_len(1:60, 1190L), 61:70))
  data$day <- as.Date("2020-01-01") + seq_len(1200L) %% 90
  data$a[1:300] <- NA
  x <- data[names(data) != "y"]
  weights <- rep_len(c(1, 0, 1), 1200L)
  for (device in test_devices()) {
    whole <- ember_dataset(x, data$y, weights, data$b, device = device)
    for (sizes in list(1200L, c(0L, 1L, 299L, 0L, 893L, 7L), rep(100L, 12L))) {
      batches <- in_batches(sizes, x = x, y = data$y, weights = weights, offset = data$b)
      dataset <- ember_dataset(batches = batches, device = device)
      expect_same_dataset(dataset, whole)
      expect_same_forest(seeded_fit(dataset), seeded_fit(whole))
    }
  }
})

test_that("with the same cuts, batches of many values give the same trees, paged or not", {
  withr::local_seed(1)
  x <- matrix(stats::rnorm(6e4), ncol = 3L)
  y <- x[, 1] * x[, 3]
  for (device in test_devices()) {
    whole <- ember_dataset(x, y, max_bins = 600L, device = device)
    build <- function() ember_dataset(batches = in_batches(c(7001L, 3L, 12996L), x = x, y = y), reference = whole)
    expect_same_forest(seeded_fit(build()), seeded_fit(whole))
    expect_same_forest(with_paging(seeded_fit(build())), seeded_fit(whole))
  }
})

test_that("sparse batches stay sparse, unless one is dense", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  x <- cbind(Matrix::rsparsematrix(4000L, 60L, 0.01), Matrix::rsparsematrix(4000L, 2L, 0.6), 0)
  y <- Matrix::rowSums(x)
  weights <- sample(c(1, 2, 4), 4000L, TRUE)
  for (device in test_devices()) {
    whole <- ember_dataset(x, y, weights, device = device)
    expected <- seeded_fit(whole, min_rows = 3L)
    batches <- lapply(1:4, in_batches(c(5L, 1995L, 1500L, 500L), x = x, y = y, weights = weights))
    built <- function() {
      gc()
      held <- audit()[["bytes"]]
      dataset <- ember_dataset(batches = from_list(batches), reference = whole)
      bytes <- audit()[["bytes"]] - held
      expect_same_forest(seeded_fit(dataset, min_rows = 3L), expected)
      bytes
    }
    expect_lt(built(), 1e5)
    expect_identical(ember_dataset(batches = from_list(batches), device = device)$cuts[1:60], whole$cuts[1:60])
    batches[[3]]$x <- as.matrix(batches[[3]]$x)
    expect_gt(built(), 4e5)
  }
})

test_that("levels and classes are unified by label", {
  data <- data.frame(
    f = factor(rep(c("z", "k", "m", "k"), each = 10L), c("z", "unused", "m", "k")),
    s = rep(c("b", "c", "a", "b"), each = 10L), n = rep(c(10, 2, 2, 1), each = 10L),
    o = ordered(rep(c("mid", "top", "low", "mid"), each = 10L), c("low", "mid", "top")), y = rep(1:0, each = 20L)
  )
  formula <- factor(y) ~ f + s + factor(n) + o
  whole <- ember_dataset(formula, data)
  expect_same_dataset(ember_dataset(formula, batches = frame_batches(data, rep(10L, 4L))), whole)

  dropped <- ember_dataset(formula, batches = from_list(list(droplevels(data[1:20, ]), droplevels(data[21:40, 5:1]))))
  expect_setequal(dropped$schema$levels[[1]], c("z", "m", "k"))
  expect_identical(dropped$schema$levels[-1], whole$schema$levels[-1])
  expect_identical(dropped$cuts, whole$cuts)
  expect_identical(predict(seeded_fit(dropped), data), predict(seeded_fit(whole), data))
})

test_that("classes that no batch has together are in the order of one table", {
  data <- data.frame(a = 1:4, y = c(10, 10, 9, 9))
  for (formula in list(factor(y) ~ a, as.character(y) ~ a)) {
    expect_same_dataset(ember_dataset(formula, batches = frame_batches(data, c(2L, 2L))), ember_dataset(formula, data))
  }
})

test_that("ordered levels whose order is unknown or contradicted are refused", {
  build <- function(...) {
    batches <- lapply(list(...), function(levels) list(x = data.frame(o = ordered(levels, levels))))
    ember_dataset(batches = from_list(batches))
  }
  expect_identical(build(c("b", "a"), c("d", "c"), c("a", "d"))$schema$levels[[1]], c("b", "a", "d", "c"))
  expect_input_error(build(c("a", "b"), c("a", "c")), '"o".*none says how "b" and "c" compare')
  expect_input_error(build(c("a", "b"), c("b", "a")), "contradict")
})

test_that("a column that starts empty, or changes its units or storage, is read by value", {
  first <- data.frame(s = NA, n = c(TRUE, FALSE), d = as.difftime(1:2, units = "hours"), day = NA)
  second <- data.frame(s = c("p", "q"), n = c(2.5, 3), d = as.difftime(c(30, 90), units = "mins"), day = .Date(1:2))
  third <- data.frame(s = NA_real_, n = NA_character_, d = NA, day = NA)
  dataset <- ember_dataset(batches = from_list(list(list(x = first), list(x = second), list(x = third))))
  expect_identical(dataset$schema$kind, c("factor", "number", "duration", "date"))
  expect_identical(ember_cuts(dataset), list(n = c(0.5, 1.75, 2.75), d = c(0.75, 1.25, 1.75), day = 1.5))
})

test_that("a batch with another schema is an error that names it and the column", {
  data <- mixed_frame(20L)
  second <- function(x = data[1:4], y = data$y, ...) {
    ember_dataset(batches = from_list(list(list(x = data[1:4], y = data$y), list(x = x, y = y, ...))))
  }
  expect_input_error(second(data[-2]), 'In batch 2: Column "b" is missing')
  expect_input_error(second(data), 'In batch 2: Column "y" is not in')
  expect_input_error(second(transform(data[1:4], f = 1)), 'In batch 2: Column "f" holds numbers, but a factor')
  expect_input_error(second(y = data$s), "In batch 2: `y` is classes, but it is numbers")
  expect_input_error(second(weights = data$b), "In batch 2: `weights` is numbers, but it is absent")
  expect_input_error(second(y = replace(data$y, 7L, NA)), "In batch 2: `y` is missing in row 7")
  expect_input_error(second(wieghts = 1), "In batch 2: .*Did you mean `weights`")
  reference <- ember_dataset(data[1:4])
  lacking <- from_list(list(list(x = data), list(x = data[-2])))
  expect_input_error(ember_dataset(batches = lacking, reference = reference), 'In batch 2: .*lacks the column "b"')
})

test_that("what is not a source of rows is refused", {
  data <- mixed_frame(20L)
  expect_input_error(ember_dataset(batches = list(data)), "must be a function")
  expect_input_error(ember_dataset(batches = function(i) NULL), "no rows")
  expect_input_error(ember_dataset(batches = from_list(list(data))), "need a formula")
  expect_input_error(ember_dataset(data, batches = identity), "each batch brings")
  expect_input_error(ember_dataset(y ~ ., data, batches = identity), "not both")
  expect_input_error(ember_dataset(y ~ ., batches = identity), "must be a data frame")
  expect_input_error(ember_dataset(batches = in_batches(c(9L, 11L), x = data, weights = numeric(20L))), "all zero")
})

test_that("a source that changes between readings is refused, and nothing is left behind", {
  data <- mixed_frame(30L)
  changing <- function(later) {
    readings <- 0L
    function(i) {
      if (i == 1L) readings <<- readings + 1L
      (if (readings == 1L) frame_batches(data, c(10L, 20L)) else later)(i)
    }
  }
  before <- settled_blocks()
  build <- function(data, sizes) ember_dataset(y ~ ., batches = changing(frame_batches(data, sizes)))
  for (column in names(data)) {
    swapped <- data
    swapped[[column]][11:30] <- rev(data[[column]][11:30])
    expect_input_error(build(swapped, c(10L, 20L)), "In batch 2: It is not what it was")
  }
  expect_input_error(build(data, 10L), "Batch 2 was there the first time")
  expect_input_error(build(rbind(data, data), c(10L, 20L, 30L)), "In batch 3")
  expect_error(ember_dataset(y ~ ., batches = changing(function(i) stop("mine"))), "^mine$")
  expect_identical(audit()[["blocks"]], before)
})

test_that("a formula finds its labels in each batch, and rows keep their numbers", {
  data <- mixed_frame(90L)
  data$y[c(3L, 31:40, 77L)] <- NA
  data$query <- rep(c("u", "v", "w", "u", "t"), each = 18L)
  build <- function(...) ember_dataset(y ~ log(b) + f + offset(a / 2), ..., weights = b, group = query, subset = a < 1)
  expect_same_dataset(build(batches = frame_batches(data, c(30L, 10L, 50L))), build(data))
})

test_that("survival times, several outputs and 64-bit groups are joined", {
  skip_if_not_installed("survival")
  skip_if_not_installed("bit64")
  data <- mixed_frame(40L)
  for (formula in list(survival::Surv(b, a > 0) ~ f, cbind(a, b) ~ f)) {
    expect_same_dataset(ember_dataset(formula, batches = frame_batches(data, c(1L, 39L))), ember_dataset(formula, data))
  }
  ids <- list(c(70000L, -3L), bit64::as.integer64(c("9007199254740993", "-3", "9007199254740992", "70000")))
  batches <- lapply(ids, function(id) list(x = matrix(seq_along(id)), group = id))
  expect_identical(as.vector(ember_dataset(batches = from_list(batches))$group), c(1L, 2L, 3L, 2L, 4L, 1L))
})

test_that("what depends on all the rows is refused, unless a reference has fixed it", {
  data <- mixed_frame(60L)
  batches <- frame_batches(data, c(25L, 35L))
  features <- list(y ~ scale(a), y ~ poly(a, 2), y ~ I(a - mean(a)))
  for (formula in c(features, y - mean(y) ~ a, scale(y) ~ a, y ~ a + offset(rank(b)))) {
    expect_input_error(ember_dataset(formula, batches = batches), "as a column first")
  }
  expect_input_error(ember_dataset(y ~ a, batches = batches, weights = b / sum(b)), "as a column first")
  expect_input_error(ember_dataset(y ~ a, batches = batches, subset = 1:10), "must come from their columns")
  expect_input_error(ember_dataset(y ~ a, batches = batches, subset = which(a > 0)), "must be logical")
  whole <- ember_dataset(y ~ scale(a) + poly(b, 2), data)
  again <- ember_dataset(y ~ scale(a) + poly(b, 2), batches = batches, reference = whole)
  expect_same_forest(seeded_fit(again), seeded_fit(whole))
  expect_same_forest(seeded_fit(ember_dataset(batches = batches, reference = whole)), seeded_fit(whole))
})

test_that("a failure at each allocation in turn is a memory error that leaks nothing", {
  data <- mixed_frame(60L)
  for (device in test_devices()) {
    batches <- frame_batches(data, c(25L, 35L))
    build <- function() free_dataset(ember_dataset(y ~ ., batches = batches, weights = b, device = device))
    before <- settled_blocks()
    build()
    failed <- vapply(seq_len(audit()[["allocations"]]), function(failing) {
      inherits(with_faults(build(), failing), "ember_error_memory")
    }, NA)
    expect_true(length(failed) > 20L && all(failed))
    expect_identical(audit()[["blocks"]], before)
  }
})

test_that("a vector from outside is not used again for every batch", {
  batches <- frame_batches(data.frame(a = 1:20, y = 1:20), c(10L, 10L))
  outside <- 1:10
  other <- list(a = outside)
  for (formula in c(y ~ a + outside, y ~ log(outside), y ~ I(a * outside))) {
    expect_error(ember_dataset(formula, batches = batches), "`outside` must come from", class = "ember_error_input")
  }
  expect_error(ember_dataset(y ~ a, batches = batches, weights = other$a), "`weights` must come from")
})

test_that("a source that gives empty batches in place of NULL does not run for ever", {
  skip_if_not(exists("local_mocked_bindings", asNamespace("testthat")))
  local_mocked_bindings(most_empty_batches = function() 3L)
  data <- data.frame(a = 1:20, y = 1:20)
  expect_error(ember_dataset(y ~ a, batches = function(i) data[data$a == i, ]), "Batches 21 to 24 are all empty")
  expect_identical(nrow(ember_dataset(y ~ a, batches = frame_batches(data, c(0L, 0L, 10L, 0L, 0L, 10L)))), 20L)
})

test_that("batches given to a fit are sent to ember_dataset()", {
  expect_error(emberboost(y ~ a, batches = function(i) NULL), "ember_dataset", class = "ember_error_input")
})
