train <- watched_rows(500L, 1L)
held <- watched_rows(200L, 2L)
validation <- list(x = held$x, y = held$noisy)

seeded_fit <- function(..., y = train$noisy) withr::with_seed(1L, emberboost(train$x, y, ...))
held_rmse <- function(fit, ...) sqrt(mean((predict(fit, held$x, ...) - held$noisy)^2))

test_that("validation leaves the trees alone, and sets the round that predictions use", {
  for (device in test_devices()) {
    fit <- seeded_fit(rounds = 150, learning_rate = 0.3, validation = validation, device = device)
    expect_identical(fit$forest, seeded_fit(rounds = 150, learning_rate = 0.3, device = device)$forest)
    expect_identical(fit$rounds, 150L)
    expect_identical(fit$best_round, which.min(history_of(fit, "rmse")))
    expect_lt(fit$best_round, 100L)
    expect_equal(held_rmse(fit), min(history_of(fit, "rmse")), tolerance = 1e-6)
    expect_equal(held_rmse(fit, rounds = 150), history_of(fit, "rmse")[[150]], tolerance = 1e-6)
  }
})

test_that("early stopping ends `patience` rounds after the best, whatever the batches", {
  for (device in test_devices()) {
    whole <- history_of(seeded_fit(rounds = 120, learning_rate = 0.3, validation = validation, device = device), "rmse")
    best_so_far <- vapply(seq_along(whole), function(round) which.min(whole[seq_len(round)]), 0L)
    for (patience in c(1, 4, 25)) {
      stopped <- function(...) {
        seeded_fit(...,
          rounds = 1e6, learning_rate = 0.3, validation = validation, patience = patience, device = device
        )
      }
      fit <- stopped()
      expect_identical(fit$rounds, match(TRUE, seq_along(whole) - best_so_far == patience))
      expect_equal(fit$best_round, fit$rounds - patience)
      expect_identical(history_of(fit, "rmse"), whole[seq_len(fit$rounds)])
      fields <- c("forest", "history", "best_round")
      expect_identical(stopped(callbacks = function(state) NULL)[fields], fit[fields])
    }
  }
})

test_that("the first metric decides, in its own direction, and a tie is no gain", {
  classes <- function(metric) {
    seeded_fit(
      y = train$noisy > 0, validation = list(x = held$x, y = held$noisy > 0), rounds = 60, learning_rate = 0.4,
      metric = metric
    )
  }
  fit <- classes(c("auc", "logloss"))
  expect_identical(fit$best_round, which.max(history_of(fit, "auc")))
  expect_identical(classes(c("logloss", "auc"))$best_round, which.min(history_of(fit, "logloss")))
  expect_identical(classes(structure(function(p, y) naive_auc(p, y == 1), maximize = TRUE))$best_round, fit$best_round)
  flat <- seeded_fit(validation = validation, rounds = 50, patience = 3, metric = function(p, y) 1)
  expect_identical(c(flat$best_round, flat$rounds), c(1L, 4L))
})

test_that("validation works with many bins, sparse columns and more rows than one pass holds", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1L)
  x <- cbind(Matrix::rsparsematrix(45000, 5, 0.05), stats::rnorm(45000))
  y <- as.vector(x %*% c(3, 3, 3, 3, 3, 1)) + stats::rnorm(45000) > 0
  for (device in test_devices()) {
    fit <- emberboost(x[1:5000, ], y[1:5000],
      validation = list(x = x, y = y), metric = "auc", rounds = 12, max_bins = 1000, device = device
    )
    by_ranks <- vapply(1:12, function(round) {
      (mean(rank(predict(fit, x, rounds = round))[y]) - (sum(y) + 1) / 2) / sum(!y)
    }, 0)
    expect_equal(history_of(fit, "auc"), by_ranks, tolerance = 1e-6)
    more <- emberboost(x, y, init = fit, rounds = 1, metric = "logloss", device = device)
    expect_equal(tail(more$history$value, 1), -mean(log(abs(predict(more, x) - !y))), tolerance = 1e-6)
  }
})

test_that("callbacks see each round, and one that returns TRUE stops the fit", {
  states <- list()
  saved <- NULL
  watch <- function(state) {
    states[[state$round]] <<- state
    if (state$round == 3L) saved <<- state$booster()
  }
  fit <- seeded_fit(rounds = 50, validation = validation, callbacks = list(function(state) state$round == 5L, watch))
  expect_identical(fit$rounds, 5L)
  expect_identical(vapply(states, function(state) state$validation[["rmse"]], 0), history_of(fit, "rmse"))
  expect_identical(vapply(states, function(state) state$train[["rmse"]], 0), history_of(fit, "rmse", "train"))
  expect_equal(states[[4]][c("round", "rounds", "best_round")], list(round = 4, rounds = 50, best_round = 4))
  expect_identical(predict(saved, held$x), predict(fit, held$x, rounds = 3))
  expect_error(states[[1]]$booster(), "only while", class = "ember_error_input")
})

test_that("a callback may draw random numbers, collect garbage and fit another model", {
  busy <- function(state) {
    emberboost(mpg ~ ., mtcars, rounds = 2)
    gc(full = FALSE)
  }
  expect_identical(seeded_fit(rounds = 3, callbacks = busy)$forest, seeded_fit(rounds = 3)$forest)
})

test_that("an error in a callback or metric reaches the caller, closes the fit and loses no round", {
  for (device in test_devices()) {
    pointer <- NULL
    fail <- function(state) {
      pointer <<- dynGet("run")$fits[[1L]]
      if (state$round == 4L) stop(errorCondition("mine", class = "my_error"))
    }
    expect_error(seeded_fit(rounds = 9, callbacks = fail, device = device), class = "my_error")
    expect_error(.Call(ffi_fit_forest, pointer, 1L), "closed", class = "ember_error")
    expect_identical(ember_recover()$forest, seeded_fit(rounds = 4, device = device)$forest)

    calls <- 0L
    tired <- function(prediction, y) if ((calls <<- calls + 1L) > 2L) stop("tired") else -calls
    expect_error(seeded_fit(rounds = 9, validation = validation, metric = tired, device = device), "tired")
    expect_identical(history_of(ember_recover(), "custom"), c(-1, -2))
  }
})

test_that("bad patience and callbacks are refused", {
  expect_error(seeded_fit(rounds = 5, patience = 2), "validation", class = "ember_error_input")
  expect_error(seeded_fit(rounds = 5, callbacks = "print"), "function", class = "ember_error_input")
  expect_error(seeded_fit(rounds = 5, callbacks = function() 1), "one argument", class = "ember_error_input")
})

test_that("ten rounds and ten more are as good as twenty", {
  cases <- list(
    squared = train$noisy, binary = train$noisy > 0, poisson = round(exp(train$noisy / 2)),
    multiclass = cut(train$noisy, 3), absolute = train$noisy
  )
  for (device in test_devices()) {
    for (objective in names(cases)) {
      fit <- function(...) withr::with_seed(1L, emberboost(train$x[1:3], cases[[objective]], device = device, ...))
      first <- fit(rounds = 10, objective = objective)
      both <- fit(rounds = 10, init = first)
      expect_identical(c(first$rounds, both$rounds, both$best_round), c(10L, 20L, 20L))
      expect_identical(predict(both, held$x, rounds = 10), predict(first, held$x))
      expect_equal(tail(both$history$value, 1), tail(fit(rounds = 20, objective = objective)$history$value, 1),
        tolerance = 0.01, label = objective
      )
    }
  }
})

test_that("a continued fit starts from the best round, carries the history on and is never worse", {
  for (device in test_devices()) {
    first <- seeded_fit(rounds = 5, validation = validation, device = device)
    both <- seeded_fit(rounds = 8, validation = validation, init = first, device = device)
    expect_identical(both$history$round, rep(1:13, each = 2L))
    expect_equal(history_of(both, "rmse"), vapply(1:13, function(n) held_rmse(both, rounds = n), 0), tolerance = 1e-6)
    expect_identical(both$best_round, which.min(history_of(both, "rmse")))

    overfit <- seeded_fit(rounds = 100, learning_rate = 0.3, validation = validation, device = device)
    worse <- seeded_fit(y = 10 - train$noisy, init = overfit, validation = validation, patience = 3, device = device)
    expect_identical(c(worse$best_round, worse$rounds), overfit$best_round + c(0L, 3L))
    expect_identical(predict(worse, held$x), predict(overfit, held$x))
  }
})

test_that("a dataset continues a model from its bins, with its offset counted once", {
  for (device in test_devices()) {
    dataset <- ember_dataset(train$x[1:3], train$noisy, offset = train$weights, device = device)
    fit <- emberboost(dataset, rounds = 3, init = emberboost(dataset, rounds = 4))
    rmse <- sqrt(mean((predict(fit, train$x, offset = train$weights) - train$noisy)^2))
    expect_equal(tail(fit$history$value, 1), rmse, tolerance = 1e-6)
  }
})

test_that("a fit is silent unless asked for a progress bar", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE, cli.progress_handlers_only = "cli")
  redraw <- function(state) {
    if (state$round < 3L) cli::cli_progress_update(id = environment(dynGet("progress"))$bar, inc = 0, force = TRUE)
  }
  metrics <- list("{odd}" = "rmse")
  shown <- capture_messages(
    seeded_fit(rounds = 4, validation = validation, metric = metrics, verbose = TRUE, callbacks = redraw)
  )
  expect_match(shown, "Round 2/4 .* validation \\{odd\\} [0-9.]+", all = FALSE)
  expect_identical(cli::cli_progress_num(), 0L)
  expect_silent(seeded_fit(rounds = 4, validation = validation, verbose = FALSE))
  if (!interactive()) expect_silent(seeded_fit(rounds = 4, validation = validation))
})

test_that("Ctrl-C stops a fit, whose rounds can be recovered and continued", {
  skip_on_os("windows")
  for (device in test_devices()) {
    folder <- withr::local_tempdir()
    child <- bquote({
      library(emberboost, lib.loc = .(dirname(find.package("emberboost"))))
      setwd(.(folder))
      x <- matrix(rnorm(4e5), ncol = 20)
      dataset <- ember_dataset(x, rowSums(x), device = .(device))
      warm <- emberboost(dataset, rounds = 1)
      message(Sys.getpid())
      setTimeLimit(elapsed = 30)
      ending <- tryCatch(emberboost(dataset, rounds = 1e8), interrupt = function(condition) "interrupted")
      so_far <- ember_recover()
      saveRDS(list(ending, so_far$rounds, emberboost(dataset, rounds = 2, init = so_far)$rounds), "result")
    })
    writeLines(deparse(child), file.path(folder, "child.R"))
    # A shell's background jobs, and all that they start, ignore SIGINT unless it is restored.
    restore <- "env --default-signal=INT"
    process <- pipe(open = "r", paste(
      "R_TESTS=", if (system(paste(restore, "true"), ignore.stderr = TRUE) == 0L) restore,
      shQuote(file.path(R.home("bin"), "Rscript")), shQuote(file.path(folder, "child.R")), "2>&1"
    ))
    pid <- as.integer(readLines(process, 1L))
    Sys.sleep(1)
    tools::pskill(pid, tools::SIGINT)
    said <- readLines(process)
    close(process)
    result <- readRDS(file.path(folder, "result"))
    expect_identical(result[[1]], "interrupted")
    expect_identical(result[[3]], result[[2]] + 2L)
    expect_match(said, paste0("after round ", result[[2]], ".*ember_recover"), all = FALSE)
  }
})
