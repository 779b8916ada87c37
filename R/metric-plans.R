# How the core's sums become the values of metrics.
#
# A metric's plan says what the core sums (`kind`, and for a metric that sorts, the fields in R/metric-order.R). Its
# value is those sums, each times its element of `factors`, added up, at most `most` and, with `root`, the root of that.
# A plan with a function `finish` gives it those terms instead, a row for each round.
# A planner gives NULL for a model that its metric does not suit.

# Adds `plans` and `functions`, each named by its metric, and `maximize`, which names all metrics in order.
plan_metrics <- function(set, metrics) {
  is_function <- vapply(metrics, function(metric) is.function(metric$fn), NA)
  set$maximize <- vapply(metrics, `[[`, NA, "maximize")
  set$functions <- lapply(metrics[is_function], `[[`, "fn")
  delayedAssign("whole", whole_set(set))
  set$plans <- lapply(metrics[!is_function], function(metric) {
    metric$plan(if (metric$row_by_row) set else whole, metric) %||% stop_input(c(
      "The {.arg metric} {.val {metric$label}} does not suit this response and {.val {set$objective$name}}.",
      "See {.help ember_validation} for what each metric needs."
    ))
  })
  set
}

# With the labels of all ranks, since a metric that sorts is measured on all their rows at once.
whole_set <- function(set) {
  labels <- set$labels
  if (is.null(current_comm())) {
    return(set)
  }
  set$y <- bind_ranks(set$y)
  set$labels <- list(
    y = bind_ranks(as.double(labels$y) - labels$first_class), first_class = 0L, weights = bind_ranks(labels$weights),
    groups = bind_ranks(labels$groups), offset = bind_ranks(as.vector(labels$offset)), shares = labels$shares
  )
  set
}

# Rows on which a metric has no value. The extra class lets a search for the number of rounds try other rows.
stop_undefined <- function(set, metric, lack) {
  text <- cli::format_inline("The {.arg metric} {.val {metric$label}} has no value on the {set$name} set: {lack}.")
  stop(errorCondition(text, class = c("ember_error_undefined_metric", "ember_error_input", "ember_error")))
}

# The core scales weights so that those above zero have a mean of 1.
plan_mean <- function(set, kind, width, ...) {
  weights <- set$labels$weights
  rows <- sum_ranks(if (is.null(weights)) set$labels$rows else sum(weights > 0))
  list(kind = kind, factors = rep(1 / rows / width, width), ...)
}

# The mean of an objective's loss: the model's own, or another that can score its predictions.
plan_loss <- function(set, metric) {
  objective <- set$objective
  if (metric$name == objective$name && is.null(metric$parameter)) {
    return(if (metric$name == "cox") plan_cox(set, metric) else plan_mean(set, "loss", objective$outputs))
  }
  about <- objective_table[[metric$name]]
  if (about$response == "survival" || !predicts_response(set)) {
    return(NULL)
  }
  parameter <- metric$parameter %||% about$parameter$default
  if (is.null(parameter) && !is.null(about$parameter)) {
    stop_input("The {.arg metric} {.val {metric$label}} needs its width here, as in {.code {metric$name}@2}.")
  }
  labels <- if (about$range[[1L]] >= 0) response_within(set, metric, about$range[[1L]], about$wanted)
  plan_mean(set, "other_loss", objective$outputs, loss = metric$name, parameter = parameter, labels = labels)
}

# Whether each output predicts a number that the response has.
predicts_response <- function(set) {
  objective <- set$objective
  objective$outputs == NCOL(set$labels$y) && !inherits(set$y, "Surv") && objective$name != "multiclass"
}

# The response as doubles, each at least `low` in size if its row has weight.
response_within <- function(set, metric, low, wanted, size = identity) {
  y <- as.double(set$labels$y) - set$labels$first_class
  is_low <- size(y) < low & (set$labels$weights %||% 1) > 0
  if (on_any_rank(any(is_low))) stop_undefined(set, metric, paste("it needs", wanted))
  y
}

plan_mape <- function(set, metric) {
  if (predicts_response(set)) {
    labels <- response_within(set, metric, .Machine$double.xmin, "a response that is never zero", abs)
    plan_mean(set, "relative_distances", set$objective$outputs, labels = labels)
  }
}

# Minus the log partial likelihood, for each unit of the events' weight.
plan_cox <- function(set, metric) {
  weights <- set$labels$weights %||% 1
  weights <- weights / max(weights)
  events <- sum(unclass(set$y)[, ncol(set$y)] * weights) / mean(weights[weights > 0])
  if (events == 0) stop_undefined(set, metric, "they have no event")
  list(kind = "loss", factors = 1 / events)
}

plan_distance <- function(set, metric) {
  objective <- set$objective
  if (predicts_response(set)) {
    squared <- metric$name == "rmse"
    # The loss of a squared objective is the same sum, in a loop of its own.
    kind <- if (!squared) "distances" else if (objective$name == "squared") "loss" else "squares"
    plan_mean(set, kind, objective$outputs, root = squared)
  }
}

plan_classes <- function(set, metric) {
  objective <- set$objective
  has_classes <- !is.null(objective$levels) || (objective$name == "custom" && has_zero_one_labels(set))
  if (!has_classes || !is.null(set$labels$shares) && !metric$name %in% c("logloss", "brier")) {
    return(NULL)
  }
  switch(metric$name,
    f1 = plan_mean(set, "hits", 2L * objective$outputs, finish = mean_f1),
    error = plan_mean(set, "errors", 1L),
    plan_mean(set, metric$name, 1L)
  )
}

# `terms` has two columns for each class, as eb_sum_hits_op() sums them. A class that neither occurs nor is predicted
# is left out.
mean_f1 <- function(terms) {
  scores <- 2 * terms[, c(TRUE, FALSE), drop = FALSE] / terms[, c(FALSE, TRUE), drop = FALSE]
  rowSums(scores, na.rm = TRUE) / pmax(rowSums(!is.na(scores)), 1)
}

has_zero_one_labels <- function(set) {
  set$objective$outputs == 1L && NCOL(set$y) == 1L && on_every_rank(is_zero_one(set$labels$y))
}

# A matrix with a row for each row of `sums` and a column for each metric. Only functions evaluate `scores`.
metric_values <- function(set, sums, scores) {
  values <- matrix(0, nrow(sums), length(set$maximize), dimnames = list(NULL, names(set$maximize)))
  used <- 0L
  for (name in names(set$plans)) {
    plan <- set$plans[[name]]
    width <- length(plan$factors)
    terms <- sums[, used + seq_len(width)] * rep(plan$factors, each = nrow(sums))
    value <- pmin.int(.rowSums(terms, nrow(sums), width), plan$most %||% Inf)
    if (!is.null(plan$finish)) value <- plan$finish(matrix(terms, nrow(sums), width))
    values[, name] <- if (isTRUE(plan$root)) sqrt(value) else value
    used <- used + width
  }
  if (length(set$functions)) values[, names(set$functions)] <- function_values(set, scores)
  values
}

function_values <- function(set, scores) {
  objective <- set$objective
  scores <- bind_ranks(scores)
  prediction <- inverse_link(objective, scores)
  attributes(prediction) <- if (objective$outputs > 1L) {
    list(dim = dim(scores), dimnames = list(NULL, objective$output_names))
  }
  y <- function_labels(objective, bind_ranks(set$y))
  weights <- bind_ranks(set$labels$weights) %||% rep(1, nrow(scores))
  if (any(weights == 0)) {
    kept <- which(weights > 0)
    prediction <- take_rows(prediction, kept)
    y <- take_rows(y, kept)
    weights <- weights[kept]
  }
  from_first_rank(vapply(names(set$functions), function(name) {
    fn <- set$functions[[name]]
    value <- if ("weights" %in% names(formals(fn))) fn(prediction, y, weights = weights) else fn(prediction, y)
    if (!is.numeric(value) || length(value) != 1L || is.na(value)) {
      stop_input("The {.arg metric} {.val {name}} must return one number, not {describe_value(value)}.")
    }
    as.double(value)
  }, 0))
}

# Class weights belong to the loss, and so to the default metric. A `metric` that the user asks for has none.
as_measured <- function(objective, metric) {
  if (!is.null(metric)) objective$class_weights <- NULL
  objective
}

# The metrics of given link scores, rows x outputs and without the offset, on rows from training_from_table(). The
# attribute `maximize` says of each whether more is better.
score_metrics <- function(objective, rows, scores, metric = NULL, threads = NULL) {
  metrics <- resolve_metrics(metric %||% own_metric(objective))
  if (length(metrics) == 0L) stop_input("The objective is a function and has no loss of its own: give a {.arg metric}.")
  rows$rows <- NROW(scores)
  storage.mode(scores) <- "double"
  objective <- as_measured(objective, metric)
  labels <- objective_labels(objective, rows, scores)
  set <- plan_metrics(list(name = "given", objective = objective, y = rows$y, labels = labels), metrics)
  sums <- .Call(ffi_measure, objective, labels, set$plans, resolve_threads(threads), comm_pointer())
  values <- metric_values(set, sums, matrix(labels$offset, rows$rows, objective$outputs))
  structure(c(values), names = colnames(values), maximize = set$maximize)
}
