# The cuts of one column, with the most marks that its sketch held between batches.
sketch_of <- function(x, weights, batches, max_bins, device = "cpu") {
  sketch <- .Call(ffi_sketch_open, 1L, max_bins, resolve_device(device), 1L)
  on.exit(.Call(ffi_sketch_free, sketch))
  schema <- learn_schema(matrix(0))
  marks <- vapply(split(seq_along(x), ceiling(seq_along(x) * batches / length(x))), function(rows) {
    .Call(ffi_sketch_add, sketch, encode_table(schema, matrix(x[rows]), "x"), weights[rows])
    .Call(ffi_sketch_sizes, sketch)
  }, 0)
  list(cuts = .Call(ffi_sketch_cuts, sketch, NULL)[[1]], marks = max(marks))
}

# How much further the worst cut is from its quantile than the nearest gap between values is, as a share of the weight.
rank_error <- function(cuts, x, weights, max_bins) {
  ranks <- cumsum(rowsum(weights / max(weights), match(x, sort(unique(x)))))
  ranks <- ranks / ranks[[length(ranks)]]
  found <- ranks[findInterval(cuts, sort(unique(x)))]
  miss <- function(ranks) vapply(seq_len(max_bins - 1L) / max_bins, function(target) min(abs(ranks - target)), 0)
  max(miss(found) - miss(ranks))
}

test_that("the rank error is under 1 / (8 max_bins), in any order and with any number of batches", {
  withr::local_seed(1)
  rows <- 1e5
  values <- list(smooth = stats::rnorm(rows), tied = round(stats::rnorm(rows), sample(c(2, 9), rows, TRUE)))
  spread <- list(equal = rep(1, rows), lognormal = exp(stats::rnorm(rows, sd = 1.5)), growing = 1e300 * 1.0001^(1:rows))
  orders <- list(
    random = seq_along, rising = order, falling = function(x) order(-x), inward = function(x) order(-abs(x)),
    combed = function(x) order(rank(x, ties.method = "first") %% 97)
  )
  for (kind in names(values)) for (order in names(orders)) for (weighting in names(spread)) for (batches in c(3, 400)) {
    x <- values[[kind]][orders[[order]](values[[kind]])]
    sketch <- sketch_of(x, spread[[weighting]], batches, 16L)
    label <- paste(kind, order, weighting, batches)
    expect_lt(rank_error(sketch$cuts, x, spread[[weighting]], 16L), 1 / (8 * 16), label = label)
    # Values that keep landing in one gap cost marks in the logarithm of the batches.
    expect_lt(sketch$marks, 16 * 16 * (1 + log(batches)), label = label)
  }
})

test_that("the bound holds at the default bins, and every device finds the same cuts", {
  withr::local_seed(1)
  x <- stats::rexp(3e5)
  weights <- stats::runif(3e5)
  for (batches in c(1, 7, 150)) {
    sketch <- sketch_of(x, weights, batches, 255L)
    expect_length(sketch$cuts, 254L)
    expect_lt(rank_error(sketch$cuts, x, weights, 255L), 1 / (8 * 255))
    if (has_gpu()) expect_identical(sketch_of(x, weights, batches, 255L, "cuda"), sketch)
  }
})

test_that("up to 16 values a bin, the cuts are exact", {
  withr::local_seed(1)
  for (distinct in c(1L, 2L, 31L, 32L, 33L, 16L * 32L)) {
    x <- sample(c(-Inf, Inf, stats::rnorm(510L))[seq_len(distinct)], 2e4, TRUE, prob = stats::rexp(distinct)^3)
    x[1:500] <- NA
    exact <- ember_dataset(matrix(x), max_bins = 32L)$cuts[[1]]
    for (device in test_devices()) expect_identical(sketch_of(x, NULL, 40, 32L, device)$cuts, exact)
  }
})

test_that("a rare value keeps its bin, however little it weighs", {
  x <- replace(rep_len(c(0, 2), 2e5), 123456L, 1)
  expect_identical(sketch_of(x, NULL, 20, 255L)$cuts, c(0.5, 1.5))
  expect_identical(sketch_of(x, ifelse(x == 1, 1e-200, 1e200), 20, 255L)$cuts, c(0.5, 1.5))
  expect_identical(sketch_of(x, as.double(x != 1), 20, 255L)$cuts, 1)
})

test_that("a column that is mostly zeros keeps its bins for the other values", {
  withr::local_seed(1)
  x <- stats::rnorm(1e6) * (stats::runif(1e6) < 0.01)
  cuts <- sketch_of(x, NULL, 50, 64L)$cuts
  counts <- tabulate(findInterval(x[x != 0], cuts) + 1L)
  expect_gte(length(cuts), 61L)
  expect_lt(max(counts), 1.7 * sum(counts) / 62)
})

test_that("ranks agree on cuts within the bound, on levels and on a schema, whatever form their rows have", {
  skip_without_mpi()
  results <- under_mpirun(3L, quote({
    set.seed(1)
    data <- data.frame(a = sort(rnorm(6e4)), f = rep(c("m", "z", "b"), each = 2e4), y = rep(c("10", "9"), c(2e4, 4e4)))
    data$o <- ordered(rep(c("mid", "top", "low", "mid"), each = 1e4, length.out = 6e4), c("low", "mid", "top"))
    data$w <- rexp(6e4) * rep(c(1, 3), c(2e4, 4e4))
    own <- droplevels(data[list(NULL, 1:2e4, 20001:6e4)[[rank]], if (rank == 3L) 5:1 else 1:5])
    batches <- function(i) if (i * 1000 <= nrow(own)) own[(i - 1) * 1000 + 1:1000, ]
    build <- function(...) {
      ember_dataset(y ~ . - w, ..., weights = w, max_bins = 32, device = "cpu", collective = "mpi")
    }
    dataset <- if (rank == 2L) build(own) else build(batches = batches)
    set.seed(1)
    fit <- emberboost(dataset, rounds = 3, collective = "mpi")
    set.seed(1)
    single <- emberboost(ember_dataset(y ~ . - w, data, weights = w, reference = dataset), rounds = 3)
    if (rank == 3L) own$f <- 1
    error <- tryCatch(build(own), error = identity)
    report(list(dataset = dataset, fit = fit$forest, single = single$forest, error = error, data = data))
  }))
  expect_clean_exit(results)
  for (result in results) {
    expect_identical(result$dataset[c("cuts", "schema")], results[[2L]]$dataset[c("cuts", "schema")])
    expect_identical(result$fit, result$single)
    expect_input_error(stop(result$error), 'On rank 3: Column "f" holds numbers')
  }
  data <- result$data
  expect_identical(result$dataset$schema$levels, list(NULL, c("b", "m", "z"), c("low", "mid", "top")))
  expect_identical(result$dataset$cuts[[3L]], c(1.5, 2.5))
  expect_lt(rank_error(result$dataset$cuts[[1L]], data$a, data$w, 32L), 1 / (8 * 32))
})
