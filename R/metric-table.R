# The built-in metrics, and reading the user's `metric`.

# A row has
#   plan   a function of an evaluation set and the metric: see metric-plans.R
#   sorts  whether it sorts rows by score, and `maximize`, whether more is better
#   peers  what other libraries call it
#   needs, help  for the help
# The objectives' own losses follow from their table.
metric_table <- function() {
  row <- function(plan, needs, help, peers = NULL, sorts = FALSE, maximize = sorts) {
    list(plan = plan, row_by_row = !sorts, maximize = maximize, peers = peers, needs = needs, help = help)
  }
  general <- list(
    rmse = row(plan_distance, "Numbers, or two classes", "The root mean squared error of all outputs", c("mse", "l2")),
    mae = row(plan_distance, "Numbers, or two classes", "The mean absolute error of all outputs", "l1"),
    mape = row(plan_mape, "Numbers that are not zero", "The mean of each absolute error over the size of its response"),
    logloss = row(
      plan_classes, "Classes", "Minus the mean log probability of the true class",
      c("mlogloss", "binary_logloss", "multi_logloss", "log_loss")
    ),
    error = row(
      plan_classes, "Classes", "The share of rows whose likeliest class is wrong",
      c("merror", "binary_error", "multi_error", "accuracy")
    ),
    brier = row(
      plan_classes, "Classes", "The mean squared error of the event's probability; for more classes, half that of all",
      c("brier_class", "brier_score")
    ),
    f1 = row(
      plan_classes, "Classes", "The event's F1 score at a probability of 0.5, or the mean of all classes'", "f_meas",
      maximize = TRUE
    ),
    auc = row(plan_auc, "Classes, or 0 and 1", "The area under the ROC curve", "roc_auc", sorts = TRUE),
    average_precision = row(
      plan_auc, "Classes, or 0 and 1", "The mean precision at the positive rows' scores", c("aucpr", "prauc", "pr_auc"),
      sorts = TRUE
    ),
    ndcg = row(plan_lists, "`group`", "With `gains`, or `2^y - 1`, and discount `1 / log2(rank + 1)`", sorts = TRUE),
    map = row(plan_lists, "`group`", "Mean average precision, where `y > 0` is relevant", sorts = TRUE),
    concordance = row(
      plan_concordance, "Right-censored times without strata, or numbers", "Harrell's C", "cindex",
      sorts = TRUE
    )
  )
  own <- setdiff(vapply(objective_table, `[[`, "", "metric"), names(general))
  c(general, lapply(objective_table[own], function(about) {
    needs <- if (about$response == "survival") "That objective" else response_words(about)
    row(plan_loss, needs, "That objective's loss")
  }))
}

own_metric <- function(objective) about_objective(objective$name)$metric

# The user's `metric` as a list with an element for each, named as in the history.
resolve_metrics <- function(metric) {
  if (is.function(metric)) metric <- list(metric)
  if (!is.null(metric) && !is.character(metric) && (!is.list(metric) || is.object(metric))) {
    stop_input("{.arg metric} must be names, a function, or a list of those, not {describe_value(metric)}.")
  }
  metrics <- lapply(metric, function(one) if (is.function(one)) function_metric(one) else named_metric(one))
  labels <- vapply(metrics, `[[`, "", "label", USE.NAMES = FALSE)
  given <- !is.na(names(metric)) & nzchar(names(metric))
  labels[given] <- names(metric)[given]
  stats::setNames(metrics, make.unique(labels, "_"))
}

function_metric <- function(fn) {
  if (!takes_arguments(fn, 2L)) {
    stop_input("A function in {.arg metric} must take two arguments, as in {.code function(prediction, y)}.")
  }
  list(label = "custom", fn = fn, row_by_row = FALSE, maximize = isTRUE(attr(fn, "maximize")))
}

named_metric <- function(label) {
  if (!is.character(label) || length(label) != 1L || is.na(label)) {
    stop_input("Each {.arg metric} must be one name or a function, not {describe_value(label)}.")
  }
  known <- metric_table()
  name <- sub("^(ndcg|map)@[1-9][0-9]*$", "\\1", chartr(" ", "_", label))
  parameter <- metric_parameter(label)
  if (!is.null(parameter)) name <- sub("@.*", "", name)
  nearest <- c(peer_names(known), vapply(objective_table, `[[`, "", "metric"))
  if (tolower(name) %in% setdiff(names(nearest), names(known))) {
    stop_input("There is no {.arg metric} {.val {label}}. The nearest is {.val {nearest[[tolower(name)]]}}.")
  }
  if (grepl("^(ndcg|map)@", name)) {
    stop_input("The {.arg metric} {.val {label}} needs a whole number above zero after the @, as in {.val ndcg@10}.")
  }
  check_choice(name, names(known), "metric")
  depth <- if (grepl("^(ndcg|map)@", label)) as.double(sub(".*@", "", label)) else Inf
  c(known[[name]], list(label = label, name = name, depth = depth, parameter = parameter))
}

# The number in a label such as "tweedie@1.2", or NULL.
metric_parameter <- function(label) {
  about <- objective_table[[sub("@.*", "", label)]]
  if (grepl("@", label, fixed = TRUE) && !is.null(about$parameter) && about$response != "survival") {
    range <- about$parameter$range
    value <- suppressWarnings(as.double(sub("^[^@]*@", "", label)))
    check_number(value, label, range[[1L]], range[[2L]], c("low", "high"))
  }
}
