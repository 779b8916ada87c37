# Cross-validation and tuning on clusters.

test_that("a dataset's bins build the same dataset again, whole or in slices", {
  skip_if_not_installed("Matrix")
  data <- varied_rows(700)
  data$x[1:2] <- c(Inf, -Inf)
  data$nothing <- NA_character_
  sparse <- withr::with_seed(1L, Matrix::rsparsematrix(7000, 4, 0.1) * rep(c(1, 1, 0, 1), each = 7000))
  sparse[-(1:100), 2L] <- 0
  for (device in test_devices()) {
    datasets <- list(
      ember_dataset(y ~ ., data, weights = rep(0:1, 350), device = device),
      ember_dataset(y ~ ., data, max_bins = 600, device = device),
      ember_dataset(Matrix::drop0(sparse), Matrix::rowSums(sparse), max_bins = 300, device = device)
    )
    for (dataset in datasets) {
      packed <- pack_dataset(dataset)
      expect_same_forest(seeded_fit(unpack_dataset(packed, -1L, 1L)), seeded_fit(dataset))
      forest <- seeded_fit(dataset)$forest
      slice <- unpack_dataset(slice_packed(packed, 50L, 320L), dataset$index, 1L)
      expect_identical(binned_scores(slice, forest, 1L), binned_scores(dataset, forest, 1L)[51:320, , drop = FALSE])
    }
  }
})

cluster <- local_workers(3L)
on_cpus <- list(cluster = cluster, device = "cpu")

test_that("folds on workers give the local result", {
  data <- varied_rows(300)
  data$y[[5L]] <- NA
  expect_as_local(ember_cv, y ~ ., data, learning_rate = 0.5, patience = 3, row_fraction = 0.7, spread = on_cpus)
  expect_as_local(ember_cv, Species ~ ., iris, folds = 2, rounds = 5, metric = c("auc", "error"), spread = on_cpus)
  dataset <- ember_dataset(y ~ ., data, offset = noise, weights = noise * (x > -1 | is.na(x)), device = "cpu")
  expect_as_local(ember_cv, dataset, rounds = 6, objective = "huber", spread = on_cpus)
  expect_as_local(ember_cv, y ~ ., data, rounds = 4, init = quick_fit(y ~ ., data), spread = on_cpus)
  expect_usable(cluster)
})

test_that("the user's functions take their objects along, and callbacks see all folds", {
  data <- mixed_frame()
  scale <- 2
  loss <- function(score, y) list(gradient = scale * (score - y), hessian = 0 * y + scale)
  closeness <- structure(function(prediction, y) -scale * mean(abs(prediction - y)), maximize = TRUE)
  seen <- list()
  watch <- function(state) {
    seen[[length(seen) + 1L]] <<- list(state$validation, state$booster(5L)$forest)
    state$round == 3L
  }
  expect_as_local(ember_cv, y ~ ., data, objective = loss, metric = closeness, callbacks = watch, spread = on_cpus)
  expect_length(seen, 6L)
  expect_identical(seen[1:3], seen[4:6])
})

test_that("candidates on workers give the local result", {
  data <- mixed_frame(200L)
  expect_as_local(ember_tune, y ~ ., data, grid = 9, rounds = 6, spread = on_cpus)
  expect_as_local(ember_tune, data[1:4], data$y, grid = list(l2 = c(0, 50)), rounds = 6, spread = on_cpus)
  tuned <- ember_tune(y ~ ., data, grid = list(l2 = 1), rounds = 2, cluster = cluster, device = "cpu")
  expect_false("cluster" %in% names(tuned$fit$call))
  expect_length(predict(tuned, data), 200L)
  expect_usable(cluster)
})

test_that("a worker's error arrives with its class, the others give up, and the cluster goes on", {
  data <- mixed_frame()
  fail <- on_worker(2L, {
    warning("A {hint}.")
    stop(errorCondition("No {luck}.", class = "my_error"))
  })
  for (use in list(ember_cv, function(...) ember_tune(..., grid = list(l2 = 1:3)))) {
    expect_warning(
      expect_error(
        use(y ~ ., data, metric = fail, rounds = 1e8, patience = Inf, cluster = cluster, device = "cpu"),
        "On worker 2: No {luck}.",
        fixed = TRUE, class = "my_error"
      ),
      "A {hint}.",
      fixed = TRUE
    )
    expect_usable(cluster)
  }
  expect_error(ember_cv(y ~ ., data, cluster = cluster, device = "cuda:99"), "On worker", class = "ember_error_device")
  expect_usable(cluster)
})

test_that("a reply that the user left unread is passed over", {
  send_call(cluster[[2L]], sqrt, list(4))
  expect_identical(ember_cv(y ~ ., mixed_frame(), rounds = 1, cluster = cluster, device = "cpu")$rounds, 1L)
  expect_usable(cluster)
})

test_that("Ctrl-C stops the workers too", {
  skip_on_os("windows")
  caller <- Sys.getpid()
  press <- on_worker(1L, if (is.null(getOption("pressed"))) {
    options(pressed = TRUE)
    tools::pskill(caller, tools::SIGINT)
  })
  result <- tryCatch(
    ember_cv(y ~ ., mixed_frame(), metric = press, rounds = 1e8, patience = Inf, cluster = cluster, device = "cpu"),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(result, "interrupted")
  expect_usable(cluster)
})

test_that("a worker that dies is an error, then and later", {
  fit <- function(...) ember_cv(y ~ ., mixed_frame(), rounds = 1e8, patience = Inf, device = "cpu", ...)
  expect_error(fit(metric = on_worker(3L, die()), cluster = cluster), "Worker 3 is gone", class = "ember_error_device")
  expect_error(fit(cluster = cluster), "Worker 3 is gone", class = "ember_error_device")
  expect_usable(cluster[1:2])
  expect_input_error(fit(cluster = 2), "must come from")
})

test_that("a mirai cluster serves too", {
  cluster <- local_mirai_workers(2L)
  spread <- list(cluster = cluster, device = "cpu")
  data <- mixed_frame(200L)
  expect_as_local(ember_cv, y ~ ., data, learning_rate = 0.5, patience = 3, spread = spread)
  fit <- function(...) ember_cv(y ~ ., data, rounds = 3, cluster = cluster, device = "cpu", ...)
  expect_error(fit(metric = on_worker(1L, stop(errorCondition("No.", class = "my_error")))), class = "my_error")
  expect_as_local(ember_tune, y ~ ., data, grid = 3, rounds = 4, spread = spread)
  expect_error(fit(metric = on_worker(2L, die())), "is gone", class = "ember_error_device")
  expect_error(fit(), "is gone", class = "ember_error_device")
})

test_that("a mirai worker that dies is not hidden by another that is still at work", {
  for (victim in 1:2) {
    cluster <- local_mirai_workers(2L)
    release <- withr::local_tempfile()
    finished <- withr::local_tempfile()
    wait <- on_worker(3L - victim, {
      for (turn in 1:200) if (!file.exists(release)) Sys.sleep(0.05)
      file.create(finished)
    })
    end <- on_worker(victim, die())
    metric <- function(prediction, y) wait() + end()
    expect_error(ember_cv(mpg ~ ., mtcars, rounds = 1, metric = metric, cluster = cluster, device = "cpu"), "is gone")
    expect_false(file.exists(finished))
    file.create(release)
  }
})

test_that("several devices start workers of their own, and stop them", {
  connections <- nrow(showConnections())
  expect_as_local(ember_cv, y ~ ., mixed_frame(), rounds = 3, spread = list(device = c("cpu", "cpu")))
  expect_identical(nrow(showConnections()), connections)
  expect_input_error(ember_cv(y ~ ., mixed_frame(), device = c("cuda:0", "gpu")), "Did you mean")
})
