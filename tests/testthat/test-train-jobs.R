rows <- withr::with_seed(1L, {
  x <- data.frame(a = rnorm(900), b = rnorm(900), id = factor(sample(60, 900, TRUE)))
  list(x = x, y = x$a * x$b + as.integer(x$id) %% 3 + rnorm(900))
})

# Two jobs of one fit each and one of three; and the first two as plain fits.
run_jobs <- function(device, threads, dataset = ember_dataset(rows$x, rows$y, device = device)) {
  settings <- lapply(c(0.1, 0.3, 0.5), function(rate) {
    given <- list(learning_rate = rate, rounds = 300L, patience = 7, row_fraction = 0.8, threads = threads)
    complete_settings(given, dataset)
  })
  objective <- resolve_objective(settings[[1L]], dataset)
  splits <- lapply(0:2, function(fold) split_dataset(dataset, seq_len(900) %% 3 == fold))
  parts <- lapply(splits, function(split) eval_sets(split$train, split$validation, objective, settings[[1L]], FALSE))
  jobs <- withr::with_seed(2L, Map(new_job, settings, list(parts[1L], parts[2L], parts)))
  list(
    together = boost_jobs(dataset, jobs),
    alone = withr::with_seed(2L, lapply(1:2, function(k) {
      boost(splits[[k]]$train, objective, settings[[k]], splits[[k]]$validation)
    }))
  )
}

test_that("a fit among others is the fit alone, and each job stops on its own", {
  result <- run_jobs("cpu", 2L)
  expect_identical(result$together[1:2], result$alone)
  rounds <- vapply(result$together, `[[`, 0L, "rounds")
  expect_identical(rounds, vapply(result$together, `[[`, 0L, "best_round") + 7L)
  expect_identical(anyDuplicated(rounds), 0L)
})

test_that("jobs give the same on any device and number of threads, and with room for one at a time", {
  expected <- run_jobs("cpu", 1L)$together
  for (device in test_devices()) expect_identical(run_jobs(device, 2L)$together, expected)
  skip_if_not_installed("testthat", "3.1.7")
  local_mocked_bindings(memory_shares = function(...) 2)
  for (device in test_devices()) expect_identical(run_jobs(device, 2L)$together, expected)
})

test_that("lanes of a card give the CPU's results, whatever their trees, losses and number", {
  skip_without_gpu()
  expect_as_on_cpu <- function(fn, x, y, ...) {
    result <- function(device) {
      made <- withr::with_seed(1L, fn(x, y, ..., rounds = 12, learning_rate = 0.5, threads = 1, device = device))
      made$results %||% made[c("history", "predictions")]
    }
    expect_identical(result("cuda"), result("cpu"))
  }
  grid <- list(max_depth = c(2, 5, Inf), max_leaves = c(7, 200), extra_trees = c(FALSE, TRUE), min_rows = 1)
  expect_as_on_cpu(ember_tune, rows$x, rows$y, grid = grid, patience = 2)
  expect_as_on_cpu(ember_tune, rows$x[1:2], cut(rows$y, 3), grid = list(gradient_bits = c(4, 16), l1 = 0:1))
  expect_as_on_cpu(ember_cv, rows$x[1:2], rows$y, folds = 120, max_depth = 3)
  expect_as_on_cpu(ember_cv, rows$x, exp(5 * rows$y), metric = c("mae", "concordance"))
  expect_as_on_cpu(ember_cv, rows$x, rows$y, objective = "absolute", sampling = "gradient", row_fraction = 0.5)
  # Those that take turns have fewer rows than the others.
  many <- withr::with_seed(1L, matrix(rnorm(3e5), ncol = 3L))
  expect_as_on_cpu(ember_tune, many, many[, 1L] > many[, 2L], grid = list(row_fraction = c(0.35, 0.4, 1)), folds = 2)
  # Lanes of unlike depth get unlike shares of the blocks, and a large factor takes a block several turns.
  coded <- withr::with_seed(1L, data.frame(many[rep(1:1e5, 2L), ] + rnorm(6e5), id = factor(sample(900, 2e5, TRUE))))
  effect <- coded$X1 + sin(as.integer(coded$id))
  expect_as_on_cpu(ember_tune, coded, effect, grid = list(max_leaves = c(2, 5, 300)), folds = 2)
})

test_that("jobs wait their turn where memory is short", {
  for (device in test_devices()) {
    dataset <- ember_dataset(rows$x, rows$y, device = device)
    tune <- function(l2) {
      withr::with_seed(1L, ember_tune(dataset, grid = list(l2 = l2), rounds = 3, threads = 2))$results
    }
    audit()
    tune(1)
    one_job <- audit()[["peak_bytes"]]
    expect_identical(with_faults(tune(1:4), limit = 1.2 * one_job), tune(1:4))
  }
})

test_that("an error in one job closes the fits of all", {
  dataset <- ember_dataset(rows$x, rows$y)
  settings <- complete_settings(list(rounds = 5L, threads = 2L), dataset)
  parts <- list(eval_sets(dataset, NULL, resolve_objective(settings, dataset), settings, FALSE))
  fits <- NULL
  fail <- function(run, index) {
    fits <<- unlist(lapply(dynGet("runs"), `[[`, "fits"))
    stop("mine")
  }
  expect_error(boost_jobs(dataset, list(new_job(settings, parts), new_job(settings, parts)), fail), "mine")
  expect_gte(length(fits), 1L)
  for (fit in fits) expect_error(.Call(ffi_fit_forest, fit, 1L), "closed", class = "ember_error")
})
