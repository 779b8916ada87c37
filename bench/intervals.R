# Coverage and interval score of the default fit's 90% prediction intervals, beside two quantile models of LightGBM, and
# the share of the fit's time that calibration takes.
#
#   Rscript bench/intervals.R --folder FOLDER [--cases NAME,...] [--device cuda] [--threads 16] [--peer none]
#
# The cases are the regression tables of a folder as real/suite.R describes it. The interval score is the width, plus
# 20 times any distance by which the response lies outside. LightGBM has its defaults, a rate of 0.05, and stops early
# on a fifth of the training rows; it is then fitted to all of them.
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(here, "options.R"))
source(file.path(here, "real", "suite.R"))
folder <- option("folder", stop("Give --folder."))
sets <- suite_sets(folder)
cases <- suite_cases(folder)
device <- option("device", "cpu")
has_peer <- option("peer", "lightgbm") != "none"
threads <- as.integer(option("threads", 1))

clock <- new.env()
invisible(suppressMessages(trace(
  "calibrated", bquote(assign("start", Sys.time(), .(clock))),
  exit = bquote(assign("seconds", as.double(Sys.time()) - as.double(.(clock)$start), .(clock))),
  where = asNamespace("emberboost"), print = FALSE
)))

judge <- function(lower, upper, y) {
  c(coverage = mean(y >= lower & y <= upper), score = mean(upper - lower + 20 * pmax(lower - y, y - upper, 0)))
}

lightgbm_quantile <- function(quantile, case) {
  x <- data.matrix(case$x)
  as_dataset <- function(rows) {
    factors <- names(Filter(is.factor, case$x))
    lightgbm::lgb.Dataset(x[rows, ], label = case$y[rows], categorical_feature = if (length(factors)) factors)
  }
  params <- list(objective = "quantile", alpha = quantile, learning_rate = 0.05, num_threads = threads, verbosity = -1)
  held <- seq_along(case$train) %% 5 == 0
  trial <- lightgbm::lgb.train(
    params, as_dataset(case$train[!held]), 3000, list(held = as_dataset(case$train[held])),
    early_stopping_rounds = 50, verbose = -1
  )
  stats::predict(lightgbm::lgb.train(params, as_dataset(case$train), trial$best_iter, verbose = -1), x[case$test, ])
}

score_case <- function(name) {
  case <- cases[[name]]()
  y <- case$y[case$test]
  set.seed(1)
  seconds <- system.time(
    fit <- emberboost(case$x[case$train, ], case$y[case$train], device = device, threads = threads)
  )[["elapsed"]]
  bands <- predict(fit, case$x[case$test, ], interval = "prediction", level = 0.9)
  ends <- if (has_peer) lapply(c(0.05, 0.95), lightgbm_quantile, case) else list(NA, NA)
  peer <- judge(do.call(pmin, ends), do.call(pmax, ends), y)
  c(judge(bands[, "lwr"], bands[, "upr"], y), lightgbm = peer, added = clock$seconds / (seconds - clock$seconds))
}

results <- t(vapply(option("cases", rownames(sets)[sets$task == "regression"]), score_case, numeric(5)))
print(results, digits = 4)
cat(sprintf(
  "Coverage %.1f%% on average, and at least %.1f%%. Score %.3f of LightGBM's. Calibration adds at most %.0f%%.\n",
  100 * mean(results[, "coverage"]), 100 * min(results[, "coverage"]),
  exp(mean(log(results[, "score"] / results[, "lightgbm.score"]))), 100 * max(results[, "added"])
))
