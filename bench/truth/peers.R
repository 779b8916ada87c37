# The xgboost and lightgbm packages, on one thread, at settings given under emberboost's names.
#
# Each engine is a function(train, x, settings, link) that fits `train` and predicts `x`, as scores if `link`. `train`
# has x and y, and may have weights, group (with each group's rows together) and offset. No offset is added to the
# predictions. Rows marked in `train$held` are not fitted, but stop the fit after `settings$patience` rounds of no gain.
# Factors are split natively. Whatever emberboost has no setting for stays at the peer's default.

matched <- list(rounds = 200, learning_rate = 0.1, max_leaves = 31, max_bins = 255, l2 = 1, min_rows = 20)

# XGBoost has no least number of rows in a leaf. Where it is the only peer, emberboost takes its rule.
xgboost_leaves <- list(min_rows = 1, min_hessian = 1)

objectives <- rbind(
  squared = c(xgboost = "reg:squarederror", lightgbm = "regression"),
  absolute = c("reg:absoluteerror", "regression_l1"),
  huber = c(NA, "huber"),
  quantile = c("reg:quantileerror", "quantile"),
  poisson = c("count:poisson", "poisson"),
  gamma = c("reg:gamma", "gamma"),
  tweedie = c("reg:tweedie", "tweedie"),
  binary = c("binary:logistic", "binary"),
  multiclass = c("multi:softprob", "multiclass"),
  cox = c("survival:cox", NA),
  aft = c("survival:aft", NA),
  lambdarank = c("rank:ndcg", "lambdarank")
)

setting_names <- rbind(
  learning_rate = c(xgboost = "eta", lightgbm = "learning_rate"),
  max_leaves = c("max_leaves", "num_leaves"),
  max_depth = c("max_depth", "max_depth"),
  max_bins = c("max_bin", "max_bin"),
  min_rows = c(NA, "min_data_in_leaf"),
  l1 = c("alpha", "lambda_l1"),
  l2 = c("lambda", "lambda_l2"),
  row_fraction = c("subsample", "bagging_fraction"),
  column_fraction = c("colsample_bytree", "feature_fraction"),
  monotone = c("monotone_constraints", "monotone_constraints"),
  quantiles = c("quantile_alpha", NA),
  tweedie_power = c("tweedie_variance_power", "tweedie_variance_power"),
  aft_scale = c("aft_loss_distribution_scale", NA)
)

translate <- function(settings, peer, x) {
  if (length(settings$monotone)) {
    settings$monotone <- replace(numeric(ncol(x)), match(names(settings$monotone), colnames(x)), settings$monotone)
  }
  known <- intersect(names(settings), names(stats::na.omit(setting_names[, peer])))
  c(stats::setNames(settings[known], setting_names[known, peer]), objective = objectives[[settings$objective, peer]])
}

# Some rows of a list of tables and vectors.
rows_of <- function(set, rows) {
  lapply(set, function(part) if (length(dim(part))) part[rows, , drop = FALSE] else part[rows])
}

# emberboost scales weights to a mean of 1, and that is what its l2 refers to.
scaled_weights <- function(set) if (length(set$weights)) set$weights / mean(set$weights)

label_of <- function(y) if (is.factor(y)) as.integer(y) - 1 else y

# Given an offset, neither peer fits an intercept, so the offset must bring one.
intercept <- function(train, objective) {
  if (is.null(train$offset)) {
    return(0)
  }
  family <- switch(objective, squared = stats::gaussian(), binary = stats::binomial(), poisson = stats::poisson())
  ones <- rep(1, length(train$y))
  stats::glm.fit(ones, train$y, scaled_weights(train), offset = train$offset, family = family)$coefficients[[1L]]
}

xgboost_labels <- function(y, objective) {
  if (objective == "cox") {
    list(label = y[, 1L] * (2 * y[, 2L] - 1))
  } else if (objective == "aft") {
    status <- y[, "status"] # 0 is right-censored, 1 exact, 2 left-censored and 3 an interval
    list(
      label_lower_bound = ifelse(status == 2, 0, y[, 1L]),
      label_upper_bound = ifelse(status == 0, Inf, ifelse(status == 3, y[, 2L], y[, 1L]))
    )
  } else {
    list(label = label_of(y))
  }
}

run_xgboost <- function(train, x, settings, link = FALSE) {
  objective <- settings$objective
  start <- intercept(train, objective)
  as_data <- function(set) {
    margin <- if (length(set$offset)) set$offset + start
    rest <- list(weight = scaled_weights(set), qid = set$group, base_margin = margin, nthread = 1)
    do.call(xgboost::xgb.DMatrix, c(list(set$x), xgboost_labels(set$y, objective), rest))
  }
  counts_rows <- objective %in% c("squared", "absolute", "quantile", "gamma")
  own <- list(
    grow_policy = "lossguide", max_depth = 0, min_child_weight = if (counts_rows) settings$min_rows else 1,
    nthread = 1, seed = 1
  )
  if (objective == "multiclass") own$num_class <- nlevels(train$y)
  if (objective == "lambdarank") own$lambdarank_num_pair_per_sample <- 30
  held <- train$held
  model <- xgboost::xgb.train(
    utils::modifyList(own, translate(settings, "xgboost", x)),
    as_data(if (length(held)) rows_of(train, !held) else train), settings$rounds,
    evals = if (length(held)) list(held = as_data(rows_of(train, held))) else list(),
    early_stopping_rounds = settings$patience, verbose = 0
  )
  margin <- if (length(train$offset)) rep(start, nrow(x))
  stats::predict(model, xgboost::xgb.DMatrix(x, base_margin = margin, nthread = 1), outputmargin = link)
}

# LightGBM takes one quantile, or one column of the response, at a time.
run_lightgbm <- function(train, x, settings, link = FALSE) {
  stopifnot(link || is.null(train$offset))
  start <- intercept(train, settings$objective)
  factors <- if (is.data.frame(x)) names(Filter(is.factor, x))
  as_numbers <- function(x) if (is.data.frame(x)) data.matrix(x) else x
  as_data <- function(set, reference = NULL) {
    lightgbm::lgb.Dataset(
      as_numbers(set$x),
      label = label_of(set$y), weight = scaled_weights(set), group = if (length(set$group)) rle(set$group)$lengths,
      init_score = if (length(set$offset)) set$offset + start, categorical_feature = if (length(factors)) factors,
      reference = reference
    )
  }
  one <- function(y, alpha) {
    train$y <- y
    own <- list(
      alpha = alpha, num_class = max(1, nlevels(y)), bagging_freq = 1, num_threads = 1, force_col_wise = TRUE, seed = 1,
      verbosity = -1
    )
    held <- train$held
    data <- as_data(if (length(held)) rows_of(train, !held) else train)
    model <- lightgbm::lgb.train(
      c(own, translate(settings, "lightgbm", x)), data, settings$rounds,
      valids = if (length(held)) list(held = as_data(rows_of(train, held), data)) else list(),
      early_stopping_rounds = settings$patience, verbose = -1, serializable = FALSE
    )
    start + stats::predict(model, as_numbers(x), type = if (link) "raw" else "response", params = list(num_threads = 1))
  }
  columns <- if (is.matrix(train$y)) asplit(train$y, 2L) else list(train$y)
  alphas <- switch(settings$objective, huber = settings$huber_delta, quantile = settings$quantiles, 0.9)
  drop(do.call(cbind, Map(one, columns, alphas)))
}

engines <- list(xgboost = run_xgboost, lightgbm = run_lightgbm)

# Each peer's `loss(predictions)`, or NA for one that lacks the objective.
losses <- function(train, x, settings, loss, link = FALSE) {
  vapply(names(engines), function(peer) {
    if (is.na(objectives[[settings$objective, peer]])) NA_real_ else loss(engines[[peer]](train, x, settings, link))
  }, 0)
}
