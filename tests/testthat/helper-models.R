# Rows with a column of every kind, each of which matters to `y`.
varied_rows <- function(rows = 600) {
  withr::local_seed(11)
  data <- data.frame(
    x = replace(stats::rnorm(rows), seq(7, rows, 15), NA),
    shop = factor(sample(c("north", "south", "east", NA), rows, TRUE), c("closed", "south", "north", "east")),
    city = factor(sample(sprintf("c%02d", 2:70), rows, TRUE), sprintf("c%02d", 70:1)),
    size = factor(sample(c("S", "M", "L"), rows, TRUE), c("S", "M", "L"), ordered = TRUE),
    open = stats::runif(rows) < 0.5,
    day = as.Date("2024-01-01") + sample(0:300, rows, TRUE),
    noise = stats::runif(rows)
  )
  data$y <- ifelse(is.na(data$x), 3, data$x) + 2 * (data$shop %in% c("north", NA)) + as.integer(data$city) %% 3 +
    as.integer(data$size) + data$open + (data$day > as.Date("2024-06-01")) + stats::rnorm(rows, sd = 0.1)
  data
}

quick_fit <- function(..., rounds = 12, max_leaves = 12) {
  withr::local_seed(5)
  emberboost(..., rounds = rounds, max_leaves = max_leaves, learning_rate = 0.3, device = "cpu", threads = 1)
}

# A model whose trees have no splits.
flat_fit <- function() quick_fit(y ~ ., data.frame(y = 1:40, a = 1, b = "k"), rounds = 2)

# One small model for each objective, with the rows that it was fitted to.
objective_fits_for_reports <- function() {
  data <- varied_rows(300)
  x <- data[c("x", "shop", "noise")]
  positive <- exp(data$y / 4)
  fits <- list(
    squared = quick_fit(x, data$y),
    absolute = quick_fit(x, data$y, objective = "absolute"),
    huber = quick_fit(x, data$y, objective = "huber"),
    quantile = quick_fit(x, data$y, objective = "quantile", quantiles = 0.8),
    quantiles = quick_fit(x, data$y, objective = "quantile", quantiles = c(0.2, 0.8)),
    poisson = quick_fit(x, round(positive), objective = "poisson"),
    gamma = quick_fit(x, positive, objective = "gamma"),
    tweedie = quick_fit(x, positive, objective = "tweedie"),
    binary = quick_fit(x, data$y > 5),
    multiclass = quick_fit(x, cut(data$y, 3, c("low", "mid", "high"))),
    outputs = quick_fit(x, cbind(a = data$y, b = positive)),
    lambdarank = quick_fit(x, pmin(round(positive), 9), group = rep(1:30, 10), objective = "lambdarank"),
    custom = quick_fit(x, data$y, objective = function(score, y) list(gradient = score - y, hessian = 0 * y + 1))
  )
  if (requireNamespace("survival", quietly = TRUE)) {
    fits$cox <- quick_fit(x, survival::Surv(positive, data$open))
    fits$aft <- quick_fit(x, survival::Surv(positive, data$open), objective = "aft")
  }
  list(x = x, fits = fits)
}
