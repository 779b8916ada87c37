# Races ingest plus training on the CPU against the xgboost and lightgbm packages, at matched settings.
#
#   Rscript bench/cpu.R [--cases tiny,small] [--shapes depth6] [--threads 2,16] [--rounds 100] [--engines emberboost]
#
# Each fit runs in a new process. `megabytes` is its peak memory beyond the data, on Linux. `cpu` is processor time,
# which is the better guide on a busy machine. The loss is on held-out rows.
cases <- list(
  tiny = c(5000, 10), short = c(5000, 500), small = c(50000, 50), wide = c(20000, 2000), medium = c(500000, 100),
  thin = c(2000000, 10), tall = c(2000000, 28), sparse = c(200000, 20000)
)
shapes <- list(
  depth6 = c(depth = 6, leaves = 64), leaves31 = c(depth = Inf, leaves = 31), leaves255 = c(depth = Inf, leaves = 255)
)

dense_rows <- function(rows, columns) {
  x <- stats::rnorm(rows * columns)
  dim(x) <- c(rows, columns)
  signal <- drop(x %*% (cos(seq_len(columns)) / sqrt(seq_len(columns)))) + x[, 2] * x[, 3] + sin(3 * x[, 4])
  list(x = x, y = as.double(signal + stats::rlogis(rows) > 0))
}

# Fifty counts a row, in columns that are as unevenly common as words.
sparse_rows <- function(rows, columns) {
  j <- sample.int(columns, 50 * rows, TRUE, prob = 1 / (seq_len(columns) + 30))
  x <- Matrix::sparseMatrix(rep(seq_len(rows), 50), j, x = 1 + stats::rpois(50 * rows, 1), dims = c(rows, columns))
  list(x = x, y = as.double(as.vector(x %*% (cos(seq_len(columns)) / 4)) + stats::rlogis(rows) > 0))
}

# Each trains, and returns a function that predicts.
engines <- list(
  emberboost = function(x, y, shape, rounds, threads) {
    fit <- emberboost::emberboost(
      x, y,
      objective = "binary", rounds = rounds, learning_rate = 0.1, max_depth = shape[["depth"]],
      max_leaves = shape[["leaves"]], min_rows = 1, min_hessian = 1, l2 = 1, device = "cpu", threads = threads
    )
    function(x) stats::predict(fit, x, device = "cpu")
  },
  xgboost = function(x, y, shape, rounds, threads) {
    by_depth <- is.finite(shape[["depth"]])
    settings <- list(
      objective = "binary:logistic", eta = 0.1, tree_method = "hist", max_bin = 255, min_child_weight = 1, lambda = 1,
      grow_policy = if (by_depth) "depthwise" else "lossguide", max_depth = if (by_depth) shape[["depth"]] else 0,
      max_leaves = if (by_depth) 0 else shape[["leaves"]], nthread = threads
    )
    data <- if (is.matrix(x)) {
      xgboost::xgb.QuantileDMatrix(x, y, max_bin = 255, nthread = threads)
    } else {
      xgboost::xgb.DMatrix(x, y, nthread = threads)
    }
    fit <- xgboost::xgb.train(settings, data, rounds, verbose = 0)
    function(x) stats::predict(fit, x)
  },
  lightgbm = function(x, y, shape, rounds, threads) {
    settings <- list(
      objective = "binary", learning_rate = 0.1, max_bin = 255, num_leaves = shape[["leaves"]],
      max_depth = if (is.finite(shape[["depth"]])) shape[["depth"]] else -1, min_data_in_leaf = 1,
      min_sum_hessian_in_leaf = 1, lambda_l2 = 1, num_threads = threads, verbosity = -1
    )
    fit <- lightgbm::lgb.train(settings, lightgbm::lgb.Dataset(x, label = y, params = settings), rounds, verbose = -1)
    function(x) stats::predict(fit, x)
  }
)

megabytes <- function(field) {
  if (!file.exists("/proc/self/status")) {
    return(NA)
  }
  as.double(gsub("[^0-9]", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
}

run_one <- function(engine, case, shape, rounds, threads) {
  loadNamespace(engine)
  make <- if (case == "sparse") sparse_rows else dense_rows
  set.seed(1)
  train <- make(cases[[case]][[1]], cases[[case]][[2]])
  test <- make(10000, cases[[case]][[2]])
  # A first fit loads what the package loads lazily.
  engines[[engine]](train$x[1:200, 1:5], train$y[1:200], shapes[[shape]], 1, threads)
  gc()
  if (file.exists("/proc/self/clear_refs")) writeLines("5", "/proc/self/clear_refs")
  before <- megabytes("VmRSS")
  time <- system.time(model <- engines[[engine]](train$x, train$y, shapes[[shape]], rounds, threads))
  peak <- megabytes("VmHWM") - before
  p <- model(test$x)
  cat(time[["elapsed"]], time[["user.self"]] + time[["sys.self"]], peak, -mean(log(ifelse(test$y > 0, p, 1 - p))), "\n")
}

option <- function(name, default) {
  at <- match(paste0("--", name), commandArgs(TRUE))
  if (is.na(at)) default else strsplit(commandArgs(TRUE)[[at + 1]], ",")[[1]]
}

race_cell <- function(case, shape, threads) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  results <- do.call(rbind, lapply(option("engines", names(engines)), function(engine) {
    cell <- paste(engine, case, shape, option("rounds", 100), threads, sep = ",")
    output <- system2(file.path(R.home("bin"), "Rscript"), c(shQuote(script), "--one", cell), stdout = TRUE)
    if (!is.null(attr(output, "status"))) stop("The fit failed: ", cell)
    figures <- scan(text = utils::tail(output, 1), quiet = TRUE)
    cat(sprintf(
      "%-7s %-10s %2s threads  %-10s %8.3f s %8.3f cpu %7.0f megabytes  loss %.4f\n",
      case, shape, threads, engine, figures[[1]], figures[[2]], figures[[3]], figures[[4]]
    ))
    data.frame(engine, seconds = figures[[1]], cpu = figures[[2]], megabytes = figures[[3]])
  }))
  ours <- results$engine == "emberboost"
  ratio <- function(figures) min(figures[!ours]) / figures[ours]
  if (any(ours) && !all(ours)) data.frame(case, shape, threads, lapply(results[-1], ratio))
}

one <- option("one", NULL)
if (length(one)) {
  run_one(one[[1]], one[[2]], one[[3]], as.integer(one[[4]]), as.integer(one[[5]]))
} else {
  cells <- expand.grid(
    shape = match.arg(option("shapes", names(shapes)), names(shapes), several.ok = TRUE),
    case = match.arg(option("cases", names(cases)), names(cases), several.ok = TRUE),
    threads = option("threads", parallel::detectCores()), stringsAsFactors = FALSE
  )
  ratios <- do.call(rbind, Map(race_cell, cells$case, cells$shape, cells$threads))
  if (length(ratios)) {
    cat("\nThe better peer's figure over emberboost's:\n")
    print(format(ratios, digits = 3), row.names = FALSE)
    means <- exp(colMeans(log(ratios[c("seconds", "cpu")])))
    cat(sprintf("Geometric mean: %.2f by the clock, %.2f by processor time\n", means[[1]], means[[2]]))
  }
}
