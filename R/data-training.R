# Training data, checked but not yet binned: `x` (from as_table(), with any formula applied), `y`, `weights`, `offset`,
# `group`, `time`, `strata`, `formula`, `omitted` (rows left out for a missing response), `source_rows` (NULL, or each
# row's number in the user's data, which has `source_count` rows) and `counted` (NULL, or which rows have weight).
# `text_classes` says whether `y` was text, whose classes are sorted wherever its rows are, and `response` is its form.
# `log_offset` says whether the offset is a logarithm. Where rows were left out, `all_rows` is `x` with them.

label_names <- c("y", "weights", "offset", "group", "time", "strata")

# `labels` holds any of label_names. `reference` is NULL or a schema; its formula supplies what `labels` lacks.
training_from_table <- function(x, labels, reference = NULL, name = "x", partial = is_distributed()) {
  if (inherits(labels$y, "formula")) stop_input("The formula comes first, as in {.code emberboost(y ~ ., data)}.")
  x <- as_table(x, name)
  training <- c(list(x = x, omitted = 0L), labels[!vapply(labels, is.null, NA)])
  formula <- reference$formula
  answered <- !is.null(labels$y) || is.null(formula)
  response <- if (answered) response_fields(labels$y, reference[["response"]]) else kept_response(reference, x, name)
  training[names(response)] <- response
  if (is.null(formula)) {
    return(check_training(training, partial))
  }
  training$x <- formula_features(reference, x, name)
  training$formula <- if (is.null(labels$offset)) formula else without_offset(formula)
  if (is.null(labels$offset)) training$offset <- evaluate_kept(formula, formula$expressions$offset, x, name)
  training$strata <- training$strata %||% kept_strata(formula, x, name)
  if (answered) {
    return(check_training(training, partial))
  }
  for (role in setdiff(c("weights", "group"), names(training))) {
    code <- formula$expressions[[role]]
    if (!length(lacking_columns(formula, code, x))) training[[role]] <- evaluate_kept(formula, code, x, name, NULL)
  }
  check_training(drop_missing_response(training), partial)
}

check_finite <- function(values, name, source_rows, low = -.Machine$double.xmax) {
  if (is.null(values) || first_outside(values, low) == 0) {
    return(invisible())
  }
  values <- as.matrix(unclass(values))
  bad <- !is.finite(values) | values < low
  row <- which.max(rowSums(bad) > 0)
  value <- values[row, which.max(bad[row, ])]
  problem <- if (is.na(value)) "missing" else if (is.finite(value)) "negative" else "infinite"
  if (!is.null(source_rows)) row <- source_rows[[row]]
  stop_input(paste0("{.arg {name}} is ", problem, " in row ", row, "."))
}

stop_no_rows <- function(omitted) {
  stop_input(paste0("There are no rows to fit", if (omitted > 0L) ": every response is missing", "."))
}

stop_no_weight <- function() stop_input("{.arg weights} are all zero, which leaves no rows to fit.")

# With `partial`, there are other rows elsewhere, so these may be none or have no weight.
check_training <- function(training, partial = is_distributed()) {
  rows <- nrow(training$x)
  if (rows == 0L && !partial) stop_no_rows(training$omitted)
  if (!is.null(training$weights)) training$weights <- as_numbers(training$weights, "weights")
  if (!is.null(training$offset)) training$offset <- as_numbers(training$offset, "offset", matrix = TRUE)
  if (!is.null(training$group)) training$group <- identified_groups(training$group)
  if (!is.null(training$time)) training$time <- as_times(training$time)
  if (!is.null(training$strata)) training$strata <- as.factor(training$strata)
  given <- label_names[label_names %in% names(training)]
  for (name in given) check_length(training[[name]], name, rows)
  for (name in given[given != "weights"]) check_finite(training[[name]], name, training$source_rows)
  training$counted <- counted_rows(training$weights, training$source_rows, partial)
  if (is.null(training$counted)) check_no_total_row(training$x, training$y)
  training
}

# Numbers in the order of time. Dates become seconds, so that batches may hold either dates or times.
as_times <- function(time) {
  if (is.character(time) && !is.null(iso_kind(time))) time <- response_column(time, NULL)
  kind <- if (!is.data.frame(time) && column_width(time) == 1L) column_kind(time)
  if (!isTRUE(kind %in% c("number", "date", "time", "duration", "ordered"))) {
    stop_input("{.arg time} must be dates, times, numbers or an ordered factor, not {describe_value(time)}.")
  }
  if (kind == "time") time <- as.POSIXct(time)
  as.double(plain_numbers(time)) * if (kind == "date") 86400 else 1
}

# NULL if every row has weight, which one pass shows.
counted_rows <- function(weights, source_rows, partial) {
  if (is.null(weights) || first_outside(weights, .Machine$double.xmin) == 0) {
    return(NULL)
  }
  check_finite(weights, "weights", source_rows, low = 0)
  counted <- weights > 0
  if (!any(counted) && !partial) stop_no_weight()
  counted
}

# Codes from 1, in order of first appearance, with each code's value as `ids`, by which ranks find a group they share.
identified_groups <- function(group) {
  if (!is.atomic(group) || isS4(group) || column_width(group) != 1L) {
    stop_input("{.arg group} must be a vector with each row's group, not {describe_value(group)}.")
  }
  values <- if (inherits(group, "integer64")) .Call(ffi_split_integer64, group) else as.vector(unclass(group))
  distinct <- unique(values)
  tidy <- if (is.character(values)) tidy_text(distinct) else distinct
  ids <- unique(tidy[!is.na(tidy)])
  codes <- match(tidy, ids)[match(values, distinct)]
  structure(codes, ids = if (is.factor(group)) levels(group)[match(ids, seq_len(nlevels(group)))] else ids)
}

group_codes <- function(group) as.vector(identified_groups(group))

take_training_rows <- function(training, rows) {
  for (name in c("x", label_names, "counted")) {
    if (!is.null(training[[name]])) training[[name]] <- take_rows(training[[name]], rows)
  }
  training$source_rows <- if (is.null(training$source_rows)) rows else training$source_rows[rows]
  training
}

# Keeps the rows in `chosen` (NULL for all) that have a response, and counts those that have none.
drop_missing_response <- function(training, chosen = NULL) {
  rows <- nrow(training$x)
  for (name in label_names) check_length(training[[name]], name, rows)
  training[c("omitted", "source_count")] <- list(0L, rows)
  if (first_outside(training$y, -Inf, Inf) > 0) {
    is_missing <- is.na(unclass(training$y))
    if (is.matrix(is_missing)) is_missing <- rowSums(is_missing) > 0
    if (is.null(chosen)) chosen <- seq_len(rows)
    training$omitted <- sum(is_missing[chosen])
    chosen <- chosen[!is_missing[chosen]]
  }
  if (is.null(chosen)) training else c(take_training_rows(training, chosen), list(all_rows = training$x))
}
