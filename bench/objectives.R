# Each objective's test loss on real data beside those of the xgboost and lightgbm packages, at matched settings:
# 200 rounds, learning rate 0.1, 31 leaves, 255 bins, l2 1, 20 rows a leaf, no sampling, and factors as numbers.
# XGBoost has no row minimum, so it gets a least hessian of 20 where hessians count rows, and of 1 elsewhere;
# where it is the only peer, emberboost gets the same.
#
#   Rscript bench/objectives.R [OBJECTIVE...]
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
real <- new.env()
sys.source(file.path(here, "real", "cases.R"), real)
peers <- new.env()
sys.source(file.path(here, "truth", "peers.R"), peers)

with_split <- function(x, y, group = NULL) {
  units <- if (is.null(group)) seq_len(nrow(x)) else group
  test <- units %in% real$seeded_rows(20, max(units), round(0.3 * max(units)))
  list(x = data.matrix(x), y = y, group = group, test = test)
}

from_case <- function(name, response = identity) {
  function() with(real$cases[[name]](), with_split(x, response(y)))
}

flights <- function(response, grouped = FALSE) {
  function() {
    d <- real$dated_flights()
    d <- d[!is.na(d$arr_delay) & d$day %% 4 == 0, ]
    d <- d[order(d$yday, d$origin, d$hour %/% 6), ]
    known <- c("yday", "wday", "sched_dep_time", "sched_arr_time", "distance", "carrier", "origin", "dest")
    with_split(d[known], response(d), if (grouped) cumsum(!duplicated(paste(d$yday, d$origin, d$hour %/% 6))))
  }
}

survival_set <- function(name, features, time, event) {
  function() {
    d <- getExportedValue("survival", name)
    d <- d[d[[time]] > 0, ]
    with_split(d[features], survival::Surv(d[[time]], d[[event]]))
  }
}

sets <- list(
  diamonds = from_case("diamonds"), cancellations = from_case("flights_cancel"), satellite = from_case("satellite"),
  delay = flights(function(d) d$arr_delay), air_time = flights(function(d) d$air_time),
  minutes_late = flights(function(d) pmax(d$arr_delay, 0)), late = flights(function(d) as.numeric(d$arr_delay > 15)),
  two_times = flights(function(d) cbind(hours = d$air_time / 60, seconds = 60 * d$arr_delay)),
  punctuality = flights(function(d) findInterval(-d$arr_delay, c(-15, 0, 15, 30)), grouped = TRUE),
  flchain = survival_set("flchain", c("age", "sex", "sample.yr", "kappa", "lambda", "creatinine"), "futime", "death"),
  nafld = survival_set("nafld1", c("age", "male", "weight", "height", "bmi"), "futime", "status")
)

# Each gives a mean loss from the response, predictions on the response scale, our objective's parameter and the groups.
root_mean_square <- function(y, p, ...) exp(mean(log(sqrt(colMeans(as.matrix(y - p)^2)))))
log_loss <- function(y, p, ...) -mean(log(if (is.factor(y)) p[cbind(seq_along(y), y)] else ifelse(y == 1, p, 1 - p)))
pinball <- function(y, p, levels, ...) mean(t(y - p) * (levels - t(y < p)))
huber <- function(y, p, delta, ...) mean(pmin(abs(y - p), delta) * (abs(y - p) - pmin(abs(y - p), delta) / 2))
tweedie <- function(y, p, ...) mean(4 * (sqrt(y) - sqrt(p))^2 / sqrt(p))
deviance_of <- function(family) function(y, p, ...) mean(family$dev.resids(y, p, 1))
cox <- function(y, p, ...) -survival::coxph(y ~ offset(log(p)), ties = "breslow")$loglik / sum(y[, 2L])
aft <- function(y, p, scale, ...) {
  z <- log(y[, 1L] / p) / scale
  -mean(ifelse(y[, 2L] == 1, stats::dnorm(z, log = TRUE), stats::pnorm(-z, log.p = TRUE)))
}
ndcg_shortfall <- function(y, p, parameter, group) {
  dcg <- function(ranked) sum(utils::head((2^ranked - 1) / log2(1 + seq_along(ranked)), 10L))
  ndcg <- vapply(split(seq_along(y), group), function(i) dcg(y[i][order(-p[i])]) / dcg(sort(y[i], TRUE)), 0)
  1 - mean(ndcg, na.rm = TRUE)
}

task <- function(sets, loss, ..., ours = list()) list(sets = sets, loss = loss, settings = list(...), ours = ours)
logistic <- function(score, y) list(stats::plogis(score) - y, stats::dlogis(score))
amounts <- c("diamonds", "delay")
tasks <- list(
  squared = task(c(amounts, "two_times"), root_mean_square),
  absolute = task(amounts, function(y, p, ...) mean(abs(y - p))),
  huber = task(amounts, huber),
  quantile = task(amounts, pinball, quantiles = c(0.1, 0.5, 0.9)),
  poisson = task(c("cancellations", "minutes_late"), deviance_of(stats::poisson())),
  gamma = task(c("diamonds", "air_time"), deviance_of(stats::Gamma())),
  tweedie = task(c("cancellations", "minutes_late"), tweedie),
  binary = task("late", log_loss),
  multiclass = task("satellite", log_loss),
  cox = task(c("flchain", "nafld"), cox, ours = peers$xgboost_leaves),
  aft = task(c("flchain", "nafld"), aft, ours = peers$xgboost_leaves),
  lambdarank = task("punctuality", ndcg_shortfall),
  custom = task("late", log_loss, objective = "binary", ours = list(objective = logistic))
)

score_task <- function(name, set_name) {
  task <- tasks[[name]]
  set <- sets[[set_name]]()
  train <- peers$rows_of(set[c("x", "y", "group")], !set$test)
  test <- peers$rows_of(set, set$test)
  settings <- utils::modifyList(c(peers$matched, objective = name), task$settings)
  set.seed(1)
  fit <- do.call(emberboost, c(train, utils::modifyList(settings, task$ours)))
  parameter <- fit$objective$parameters
  if (name == "huber") settings$huber_delta <- parameter
  if (name == "aft") settings$aft_scale <- parameter
  loss_of <- function(p) task$loss(test$y, p, parameter, test$group)
  predictions <- stats::predict(fit, test$x)
  ours <- loss_of(if (name == "custom") stats::plogis(predictions) else predictions)
  theirs <- peers$losses(train, test$x, settings, loss_of)
  data.frame(objective = name, data = set_name, emberboost = ours, t(theirs), ratio = t(ours / theirs))
}

chosen <- commandArgs(TRUE)
chosen <- if (length(chosen)) match.arg(chosen, names(tasks), several.ok = TRUE) else names(tasks)
score_sets <- function(name) do.call(rbind, lapply(tasks[[name]]$sets, score_task, name = name))
results <- do.call(rbind, lapply(chosen, score_sets))
results[-(1:2)] <- lapply(results[-(1:2)], function(values) vapply(values, format, "", digits = 4L))
print(results, row.names = FALSE, width = 120L)
for (peer in c("xgboost", "lightgbm")) cat(peer, format(utils::packageVersion(peer)), "\n")
