# Races prediction and SHAP on the CPU against the xgboost and lightgbm packages.
#
#   Rscript bench/predict_cpu.R [THREADS] [ROUNDS] [TRAINING_ROWS] [CLOCK]
#
# Each package fits its own model at matched settings, and the leaves column shows how alike they are. A time is the
# best of three, or one call if that takes over a second.
# CLOCK is "elapsed" or, as the better guide on a busy machine, "processor".
arguments <- c(parallel::detectCores(), 500, 100000, "elapsed")
arguments[seq_along(commandArgs(TRUE))] <- commandArgs(TRUE)
threads <- as.integer(arguments[[1]])
rounds <- as.integer(arguments[[2]])
training_rows <- as.integer(arguments[[3]])
clock <- list(elapsed = "elapsed", processor = c("user.self", "sys.self"))[[arguments[[4]]]]

# A third of the columns are skewed.
dense_rows <- function(rows) {
  x <- matrix(stats::rnorm(rows * 28), rows, dimnames = list(NULL, paste0("x", 1:28)))
  signal <- drop(x %*% (cos(1:28) / sqrt(1:28))) + x[, 2] * x[, 3] + sin(3 * x[, 4])
  x[, seq(1, 28, 3)] <- exp(x[, seq(1, 28, 3)])
  list(x = x, y = as.double(signal + stats::rlogis(rows) > 0))
}

sparse_rows <- function(rows) {
  j <- sample.int(5000, 30 * rows, TRUE, prob = 1 / (1:5000 + 30))
  x <- Matrix::sparseMatrix(rep(seq_len(rows), 30), j, x = stats::rexp(30 * rows), dims = c(rows, 5000))
  list(x = x, y = as.double(as.vector(x %*% (cos(1:5000) / 3)) + stats::rlogis(rows) > 0))
}

# Each fits a model, and returns its count of leaves and a function for each task that it can do.
engines <- list(
  emberboost = function(x, y, depth, leaves) {
    fit <- emberboost::emberboost(
      x, y,
      objective = "binary", rounds = rounds, learning_rate = 0.1, max_depth = depth, max_leaves = leaves, min_rows = 1,
      min_hessian = 1, l2 = 1, device = "cpu", threads = threads
    )
    task <- function(type) function(x) stats::predict(fit, x, type, device = "cpu", threads = threads)
    list(
      leaves = sum(fit$forest$input < 0L), predict = task("response"), one_row = task("response"),
      shap = task("shap"), interactions = task("interactions")
    )
  },
  xgboost = function(x, y, depth, leaves) {
    settings <- list(
      objective = "binary:logistic", eta = 0.1, max_bin = 255, min_child_weight = 1, lambda = 1, nthread = threads,
      grow_policy = if (is.finite(depth)) "depthwise" else "lossguide", max_leaves = leaves,
      max_depth = if (is.finite(depth)) depth else 0
    )
    fit <- xgboost::xgb.train(settings, xgboost::xgb.DMatrix(x, y, nthread = threads), rounds, verbose = 0)
    task <- function(...) function(x) stats::predict(fit, x, ...)
    list(
      leaves = sum(grepl("leaf=", xgboost::xgb.dump(fit), fixed = TRUE)), predict = task(), one_row = task(),
      shap = task(predcontrib = TRUE), interactions = task(predinteraction = TRUE)
    )
  },
  lightgbm = function(x, y, depth, leaves) {
    settings <- list(
      objective = "binary", learning_rate = 0.1, num_leaves = leaves, max_depth = if (is.finite(depth)) depth else -1,
      min_data_in_leaf = 1, min_sum_hessian_in_leaf = 1, lambda_l2 = 1, num_threads = threads, verbosity = -1
    )
    fit <- lightgbm::lgb.train(settings, lightgbm::lgb.Dataset(x, label = y, params = settings), rounds, verbose = -1)
    lines <- strsplit(fit$save_model_to_string(), "\n")[[1]]
    task <- function(type) function(x) stats::predict(fit, x, type = type, params = list(num_threads = threads))
    list(
      leaves = sum(as.integer(substring(lines[startsWith(lines, "num_leaves=")], 12))), predict = task("response"),
      one_row = function(x) stats::predict(fit, as.matrix(x)), shap = task("contrib") # it takes no data frame
    )
  }
)

seconds <- function(task, x) {
  if (is.null(task)) {
    return(NA)
  }
  time <- function(calls) sum(system.time(for (i in seq_len(calls)) task(x), gcFirst = FALSE)[clock]) / calls
  first <- time(1)
  if (first > 1) first else min(replicate(3, time(ceiling(0.1 / max(first, 0.001)))))
}

race <- function(case, make, depth, leaves, rows) {
  set.seed(1)
  train <- make(training_rows)
  test <- make(max(rows))$x
  models <- lapply(engines, function(engine) engine(train$x, train$y, depth, leaves))
  cat(sprintf("%s: leaves a tree %s\n", case, toString(round(vapply(models, `[[`, 0, "leaves") / rounds))))
  for (task in names(rows)) {
    x <- test[seq_len(rows[[task]]), , drop = FALSE]
    if (task == "one_row") x <- as.data.frame(x)
    times <- vapply(models, function(model) seconds(model[[task]], x), 0)
    cat(sprintf(
      "  %-12s %6d rows  %s  %5.1f times\n", task, nrow(x),
      paste(sprintf("%s %9.3f ms", names(times), 1000 * times), collapse = "  "),
      min(times[-1], na.rm = TRUE) / times[[1]]
    ))
  }
}

unit <- 32 * threads
race("depth 6", dense_rows, 6, 64, c(predict = 1e5, one_row = 1, shap = 16 * unit, interactions = unit))
race("depth 10", dense_rows, 10, 1024, c(predict = 1e5, one_row = 1, shap = 2 * unit))
race("255 leaves", dense_rows, Inf, 255, c(predict = 1e5, one_row = 1, shap = 2 * unit))
race("sparse, 63 leaves", sparse_rows, Inf, 63, c(predict = 1e5, shap = 4 * unit))
