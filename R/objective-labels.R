# Checks a dataset's response against an objective, and gives it in the form that r_labels() reads. The dataset has
# already refused missing and infinite values. Nothing is copied in the common cases.

objective_labels <- function(objective, dataset, extra_offset = NULL) {
  if (is.null(dataset$y)) stop_input("There is no response: give {.arg y}.")
  if (objective$name == "lambdarank" && is.null(dataset$group)) {
    stop_input("The objective {.val lambdarank} needs {.arg group}, which says which rows are ranked together.")
  }
  check_response_type(objective$name, dataset$y)
  labels <- if (is.null(objective$levels)) numeric_labels(objective, dataset) else class_labels(objective, dataset)
  c(labels, list(
    rows = dataset$rows, weights = moderate_weights(label_weights(objective, labels, dataset$weights)),
    groups = dataset$group, offset = total_offset(objective, dataset, extra_offset)
  ))
}

label_weights <- function(objective, labels, weights) {
  factors <- labels$trials
  if (!is.null(objective$class_weights)) {
    if (!is.null(labels$shares)) stop_input("{.arg class_weights} needs a response of classes, not of shares.")
    factors <- objective$class_weights[as.integer(labels$y) - labels$first_class + 1L]
  }
  if (is.null(factors)) weights else factors * (moderate_weights(weights) %||% 1)
}

# The core scales weights by powers of two and by 1 / their mean, which needs room at both ends of a double's range.
moderate_weights <- function(weights) {
  extreme <- !is.null(weights) &&
    (on_every_rank(first_outside(weights, 0, 1e-200) == 0) || on_any_rank(first_outside(weights, 0, 1e200) > 0))
  if (extreme) weights / max_ranks(weights) else weights
}

# Classes match by label, so that other rows may order or drop levels differently.
class_labels <- function(objective, dataset) {
  y <- dataset$y
  levels <- objective$levels
  if (is.factor(y) && identical(levels(y), levels)) {
    return(list(y = y, first_class = 1L))
  }
  if (objective$name == "binary" && identical(levels, c("0", "1")) && !is.factor(y) && are_shares(y)) {
    return(c(share_labels(dataset), shares = TRUE))
  }
  if (is.matrix(y)) stop_input("{.arg y} has {ncol(y)} columns, but the model's classes are {.val {levels}}.")
  if (objective$name == "binary" && !is.factor(y) && identical(levels, zero_one_levels(y)) && is_zero_one(y)) {
    return(list(y = y, first_class = 0L))
  }
  seen <- if (is.factor(y)) levels(y) else unique(as.vector(y))
  labels <- as.character(if (is.integer(seen)) as.double(seen) else seen)
  codes <- match_labels(labels, levels)[if (is.factor(y)) y else match(y, seen)]
  if (anyNA(codes) && objective$name != "custom") codes[is.na(codes) & (dataset$weights %||% 1) == 0] <- 1L
  if (anyNA(codes)) {
    stop_input(c(
      "{.arg y} is {describe_cell(dataset, which.max(is.na(codes)))}.",
      "The model's classes are {.val {levels}}."
    ))
  }
  list(y = codes, first_class = 1L)
}

numeric_labels <- function(objective, dataset) {
  name <- objective$name
  y <- dataset$y
  if (inherits(y, "Surv")) {
    return(c(switch(name, cox = cox_labels(dataset), aft = list(y = aft_labels(dataset))), first_class = 0L))
  }
  if (is.factor(y)) stop_input("The model has a numeric response, but {.arg y} holds classes.")
  columns <- if (name == "quantile") 1L else objective$outputs
  if (NCOL(y) != columns) stop_input("{.arg y} must have {columns} column{?s}, not {NCOL(y)}.")
  if (!is.null(objective$gains)) {
    return(list(y = gain_grades(objective$gains, dataset), first_class = 0L))
  }
  about <- about_objective(name)
  cell <- first_outside(y, about$range[[1L]], about$range[[2L]])
  if (cell > 0) {
    stop_input("The objective {.val {name}} needs {about$wanted}, but {.arg y} is {describe_cell(dataset, cell)}.")
  }
  list(y = if (columns > 1L) match_outputs(y, objective$output_names) else y, first_class = 0L)
}

# The grades at which `2^grade - 1` is in proportion to the `gains`.
gain_grades <- function(gains, dataset) {
  grades <- match(as.double(dataset$y), seq_along(gains) - 1)
  if (anyNA(grades)) {
    stop_input(paste(
      "{.arg gains} has the grades 0 to {length(gains) - 1L},",
      "but {.arg y} is {describe_cell(dataset, which.max(is.na(grades)))}."
    ))
  }
  log2(gains / min(gains[gains > 0]) + 1)[grades]
}

match_outputs <- function(y, names) {
  reordered <- !identical(colnames(y), names) && !anyDuplicated(names) && setequal(colnames(y), names)
  if (reordered) y <- y[, match(names, colnames(y))]
  if (!is.double(y)) storage.mode(y) <- "double"
  y
}

# Such as "-1 in row 7", with the row's number in the user's data.
describe_cell <- function(dataset, cell) {
  row <- as.integer((cell - 1) %% dataset$rows + 1)
  value <- if (is.factor(dataset$y)) as.character(dataset$y[[cell]]) else unclass(dataset$y)[[cell]]
  paste(describe_value(value), "in row", dataset$source_rows[row] %||% row)
}

# NULL, or rows x outputs doubles. One column serves every output.
total_offset <- function(objective, dataset, extra) {
  offset <- dataset$offset
  outputs <- objective$outputs
  if (!is.null(offset) && NCOL(offset) != outputs) {
    if (NCOL(offset) != 1L) stop_input("{.arg offset} must have {outputs} column{?s}, not {NCOL(offset)}.")
    offset <- rep(offset, outputs)
  }
  if (is.null(extra) || is.null(offset)) offset %||% extra else as.vector(offset) + as.vector(extra)
}

check_response_type <- function(name, y) {
  response <- about_objective(name)$response
  if (response == "any") {
    return(invisible())
  }
  if (inherits(y, "Surv") != (response == "survival")) {
    stop_input(if (inherits(y, "Surv")) {
      "A {.cls Surv} response needs the objective {.val cox} or {.val aft}, not {.val {name}}."
    } else {
      "The objective {.val {name}} needs a response made by {.fn survival::Surv}."
    })
  }
  if (is.factor(y) && response != "classes") {
    stop_input("The objective {.val {name}} needs a numeric response, but {.arg y} holds classes.")
  }
  if (NCOL(y) > (if (name == "binary") 2L else 1L) && !response %in% c("matrix", "survival")) {
    stop_input("The objective {.val {name}} takes one response, but {.arg y} has {ncol(y)} columns.")
  }
}

is_zero_one <- function(y) {
  if (is.double(y)) .Call(ffi_is_zero_one, y, resolve_threads(NULL)) else first_outside(y, 0, 1) == 0
}

zero_one_levels <- function(y) if (is.logical(y)) c("FALSE", "TRUE") else c("0", "1")

# The response as users' functions get it. Two classes arrive as 0 and 1, which formulas for them are written in.
function_labels <- function(objective, y) {
  levels <- objective$levels
  if (identical(levels, c("0", "1")) && objective$name == "binary" && is.numeric(y)) {
    as.double(share_labels(list(y = y))$y)
  } else if (length(levels) == 2L && objective$outputs == 1L) {
    as.double(as.character(y) == levels[[2L]])
  } else if (length(levels) && !identical(levels(y), levels)) {
    factor(y, levels)
  } else {
    y
  }
}

# `y`, and the `weights` and `offset`, of at most `size` of all ranks' rows with weight, spread evenly: enough to
# estimate a scale.
sample_labels <- function(dataset, y, size) {
  rows <- weighted_rows(dataset)
  count <- sum_ranks(length(rows))
  picks <- if (count <= size) seq_len(count) else ceiling(count * (seq_len(size) * 0.6180339887498949) %% 1)
  picks <- picks - sum_before(length(rows))
  own <- which(picks >= 1 & picks <= length(rows))
  turns <- order(bind_ranks(own))
  lapply(list(y = y, weights = dataset$weights, offset = dataset$offset), function(values) {
    take_rows(bind_ranks(take_rows(values, rows[picks[own]])), turns)
  })
}

# The least values that have these shares of the weight at or below them.
weighted_quantiles <- function(values, weights, shares = 0.5) {
  ranked <- order(values)
  below <- cumsum(if (is.null(weights)) rep(1, length(values)) else weights[ranked] / max(weights))
  values[ranked][findInterval(below[length(below)] * shares * (1 - 1e-11), below, left.open = TRUE) + 1L]
}

# Huber's 1.345 standard deviations, with the standard deviation taken from the median distance to the median. Values
# at the median are left out of that, since they may be most of them.
huber_deltas <- function(dataset) {
  sample <- sample_labels(dataset, dataset$y, 1e5)
  column <- function(values, output) as.matrix(values %||% 0)[, min(output, NCOL(values %||% 0))]
  vapply(seq_len(NCOL(dataset$y)), function(output) {
    y <- as.double(column(sample$y, output)) - column(sample$offset, output)
    distance <- abs(y - weighted_quantiles(y, sample$weights))
    away <- distance > 0
    if (any(away)) 1.345 * 1.4826 * weighted_quantiles(distance[away], sample$weights[away]) else 1
  }, 0)
}

check_quantiles <- function(value, name) {
  if (!is.numeric(value) || !length(value) || anyNA(value) || any(value <= 0 | value >= 1) || anyDuplicated(value)) {
    stop_input("{.arg quantiles} must be different numbers between 0 and 1, not {describe_value(value)}.")
  }
  as.double(value)
}
