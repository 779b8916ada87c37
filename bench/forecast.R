# Late arrivals in nycflights13: what a default fit on January to October promises, with and without `time`, and its log
# loss on November and December, beside those of a constant, LightGBM and XGBoost.
#
#   Rscript bench/forecast.R
library(emberboost)
flights <- as.data.frame(nycflights13::flights)
flights <- flights[!is.na(flights$arr_delay), ]
flights$date <- as.Date(flights$time_hour, tz = "America/New_York")
flights$weekday <- factor(as.POSIXlt(flights$date)$wday)
features <- c("month", "day", "weekday", "sched_dep_time", "sched_arr_time", "carrier", "origin", "dest", "distance")
x <- flights[features]
x[] <- lapply(x, function(column) if (is.character(column)) factor(column) else column)
y <- flights$arr_delay > 15
past <- flights$month <= 10
log_loss <- function(p) -mean(log(ifelse(y[!past], p, 1 - p)))
report <- function(name, promised, p) {
  cat(sprintf("%-28s held out %.4f, on the rest %.4f\n", name, promised, log_loss(p)))
}

report("A constant", NA, mean(y[past]))
for (timed in c(FALSE, TRUE)) {
  set.seed(1)
  fit <- emberboost(x[past, ], y[past], time = if (timed) flights$date[past])
  report(paste("emberboost", if (timed) "with time"), fit$holdout$value, predict(fit, x[!past, ]))
}

# The peers stop early on September and October, and are then fitted to all ten months.
as_dataset <- function(rows) {
  lightgbm::lgb.Dataset(data.matrix(x[rows, ]), label = y[rows], categorical_feature = names(Filter(is.factor, x)))
}
params <- list(objective = "binary", verbosity = -1)
trial <- lightgbm::lgb.train(
  params, as_dataset(flights$month <= 8), 1000, list(held = as_dataset(past & flights$month > 8)),
  early_stopping_rounds = 30, verbose = -1
)
peer <- lightgbm::lgb.train(params, as_dataset(past), trial$best_iter, verbose = -1)
report("LightGBM, stopped in time", trial$best_score, predict(peer, data.matrix(x[!past, ])))

as_matrix <- function(rows) xgboost::xgb.DMatrix(x[rows, ], label = y[rows])
params <- list(objective = "binary:logistic", learning_rate = 0.1)
trial <- xgboost::xgb.train(
  params, as_matrix(flights$month <= 8), 1000, list(held = as_matrix(past & flights$month > 8)),
  early_stopping_rounds = 30, verbose = 0
)
peer <- xgboost::xgb.train(params, as_matrix(past), attr(trial, "early_stop")$best_iteration)
report("XGBoost, stopped in time", attr(trial, "early_stop")$best_score, predict(peer, as_matrix(!past)))
