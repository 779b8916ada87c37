# The built-in objectives. A new pointwise loss needs a row here, and its formula in the core, under the same name.
#   response   what `y` must be: "numbers", "matrix" (numbers, or a column for each output), "classes" or "survival"
#   range      the least and the greatest `y`, which a message calls `wanted`
#   metric     its default metric. One that metric-table.R lacks is the mean of this loss
#   parameter  NULL, or its one setting: `name`, open `range`, `default`, `help`, `peers`, and `from_data(dataset)`
#              where the default is not a constant
#   outputs    TRUE if a model may have several scores a row
#   positive   TRUE if no fit is possible without a `y` above zero
#   residuals  whether `y` less the prediction means anything
#   title      what a plot calls a mean of predictions
#   lightgbm   the objective in an export, from which readers take only the link function
#   peers      what other libraries call it
#   loss, prediction  for the help, in terms of the score `s`
objective_row <- function(loss, prediction, metric, lightgbm, response = "numbers", range = c(-1e150, 1e150),
                          wanted = "a response no larger than 1e150", outputs = response == "matrix", positive = FALSE,
                          residuals = TRUE, title = "Mean prediction", parameter = NULL, peers = NULL) {
  mget(names(formals()))
}

objective_table <- list(
  squared = objective_row(
    "`(y - s)^2 / 2`", "`s`",
    response = "matrix", metric = "rmse", lightgbm = "regression",
    peers = c("reg:squarederror", "reg:linear", "regression", "regression_l2", "l2", "mse", "RMSE", "gaussian")
  ),
  absolute = objective_row(
    "`abs(y - s)`", "`s`",
    response = "matrix", metric = "mae", lightgbm = "regression_l1",
    peers = c("reg:absoluteerror", "regression_l1", "l1", "mae", "MAE", "laplace")
  ),
  huber = objective_row(
    "Squared within `huber_delta`, linear beyond", "`s`",
    response = "matrix", metric = "huber", lightgbm = "huber", peers = "reg:pseudohubererror",
    parameter = list(
      name = "huber_delta", range = c(0, Inf), peers = "huber_slope", from_data = function(...) huber_deltas(...),
      help = "A width in the response's units: by default 1.345 robust standard deviations of each output."
    )
  ),
  quantile = objective_row(
    "`(y - s) * (q - (y < s))` for each of `quantiles`", "`s`, sorted within each row",
    outputs = TRUE, metric = "quantile", lightgbm = "quantile", peers = "reg:quantileerror",
    parameter = list(
      name = "quantiles", range = c(0, 1), default = 0.5, peers = "quantile_alpha",
      check = function(...) check_quantiles(...), help = "Probabilities, whose predictions never cross."
    )
  ),
  poisson = objective_row(
    "`exp(s) - y * s`", "`exp(s)`",
    range = c(0, 1e150), wanted = "counts of zero or more", positive = TRUE, metric = "poisson", lightgbm = "poisson",
    peers = "count:poisson"
  ),
  gamma = objective_row(
    "`y * exp(-s) + s`", "`exp(s)`",
    range = c(.Machine$double.xmin, 1e150), wanted = "a response above zero", metric = "gamma", lightgbm = "gamma",
    peers = "reg:gamma"
  ),
  tweedie = objective_row(
    "`exp((2 - p) * s) / (2 - p) + y * exp((1 - p) * s) / (p - 1)`", "`exp(s)`",
    range = c(0, 1e150), wanted = "a response of zero or more", positive = TRUE, metric = "tweedie",
    lightgbm = "tweedie", peers = "reg:tweedie",
    parameter = list(
      name = "tweedie_power", range = c(1, 2), default = 1.5, peers = "tweedie_variance_power",
      help = "The power `p`, between 1 and 2."
    )
  ),
  binary = objective_row(
    "`log(1 + exp(s)) - y * s`", "The event's probability",
    response = "classes", metric = "logloss", lightgbm = "binary sigmoid:1",
    peers = c("binary:logistic", "reg:logistic", "Logloss", "bernoulli", "binomial", "logistic")
  ),
  multiclass = objective_row(
    "`-log(softmax(s)[y])`", "Probabilities",
    response = "classes", outputs = TRUE, title = "Mean probability", metric = "logloss", lightgbm = "multiclass",
    peers = c("multi:softprob", "multi:softmax", "softmax", "MultiClass", "multinomial")
  ),
  cox = objective_row(
    "Partial likelihood of right-censored or start-stop times, within any `strata()`, with Breslow's rule for ties",
    "`exp(s)`, the relative risk",
    response = "survival", residuals = FALSE, title = "Relative hazard", metric = "cox", lightgbm = "poisson",
    peers = c("survival:cox", "coxph")
  ),
  aft = objective_row(
    "Log time is normal about `s`; it may be right-, left- or interval-censored", "`exp(s)`, the median time",
    response = "survival", residuals = FALSE, metric = "aft", lightgbm = "poisson", peers = "survival:aft",
    parameter = list(
      name = "aft_scale", range = c(0, Inf), from_data = function(...) aft_scale(...),
      help = "The standard deviation of log time: by default, that of a model without features."
    )
  ),
  lambdarank = objective_row(
    "Logistic on the pairs of each `group`, weighted by the change in NDCG", "`s`",
    range = c(0, 31), wanted = "relevance from 0 to 31", residuals = FALSE, title = "Mean score", metric = "ndcg",
    lightgbm = "lambdarank", peers = c("rank:ndcg", "rank:pairwise", "rank:map")
  )
)

custom_row <- objective_row(
  "Yours", "`s`",
  response = "any", outputs = TRUE, residuals = FALSE, title = "Mean score", metric = NULL, lightgbm = "custom"
)

# The row of the objective with this name, which is "custom" for a user's function.
about_objective <- function(name) objective_table[[name]] %||% custom_row

# For the help: the response that the objective of this row takes.
response_words <- function(row) {
  kinds <- c(numbers = "Numbers", matrix = "Numbers or a matrix", classes = "Classes", survival = "`Surv`")
  if (row$range[[1L]] >= 0) sub("^(.)", "\\U\\1", row$wanted, perl = TRUE) else kinds[[row$response]]
}

# By each name in the rows' `peers`, the name of its row.
peer_names <- function(table) {
  peers <- lapply(table, `[[`, "peers")
  stats::setNames(rep(names(table), lengths(peers)), unlist(peers))
}

peer_objectives <- peer_names(objective_table)
