# Evaluates a formula in training data. data-kept_formula.R has what a model keeps of it.

# `method` is the frame of a formula method, with the arguments formula, data, weights, offset, group, subset and any
# time, and `caller` is where it was called from.
# `reference` is NULL or a schema whose computed features are to be reused.
training_from_formula <- function(method, caller, reference, data = method$data, partial = is_distributed()) {
  formula <- method$formula
  if (length(formula) != 3L) stop_input("{.arg formula} needs a response to the left of the {.code ~}.")
  env <- if (is.null(environment(formula))) caller else environment(formula)
  data <- formula_data(data, "data")
  if (is.environment(data)) {
    env <- data
    data <- NULL
  }
  if (length(reference$formula$scope)) env <- list2env(reference$formula$scope, parent = env)
  response <- resolve_names(formula[[2L]], env)
  if (is.symbol(response)) evaluate_term(response, data, env) # a file that was misread lacks it, and all the rest
  rows <- if (is.data.frame(data)) nrow(data) else NROW(evaluate_term(response, data, env))
  argument <- function(name, data) evaluate_argument(name, method, data, caller, env)
  extras <- lapply(c(weights = "weights", group = "group", time = "time", subset = "subset"), argument, data)
  terms <- read_terms(formula[[3L]], function() {
    dot_columns(data, response, env, extras[c("weights", "group", "time")], reference$source, partial)
  })
  # A misspelt `- id` would otherwise leave the id among the features.
  for (stray in setdiff(terms$strays, names(data))) stop_no_column(stray, data)
  labels <- setdiff(terms$labels, c(term_label(formula[[2L]]), term_label(response)))
  calls <- term_calls(labels, terms$calls, env, reference)
  offsets <- lapply(terms$offsets, resolve_names, env)
  offset_code <- argument_code("offset", method)
  strata <- if (length(terms$strata)) as.call(c(quote(list), lapply(terms$strata, resolve_names, env)))

  codes <- c(calls, if (is.call(response)) response, offsets, strata)
  read <- term_columns(codes, offset_code, data, env, rows, reference)
  extras$offset <- argument("offset", .subset(read$data, names(read$data) %in% names(data)))
  features <- evaluate_features(labels, calls, data, read$data, env, rows)
  values <- evaluate_term(response, if (is.call(response)) read$data else data, env)
  if (is.null(values)) stop_input("The response {.code {term_label(response)}} is NULL.")
  in_formula <- add_offsets(lapply(offsets, evaluate_term, read$data, env), rows)
  training <- c(response_fields(marked_labels(values, response), reference[["response"]]), list(
    x = features$frame, weights = extras$weights$value, group = extras$group$value, time = extras$time$value,
    strata = if (!is.null(strata)) strata_labels(evaluate_term(strata, read$data, env)),
    offset = add_offsets(list(in_formula, extras$offset$value), rows),
    log_offset = any(vapply(c(offsets, offset_code), is_logarithm, NA))
  ))

  kept_calls <- features$calls[is.null(reference) | names(features$calls) %in% reference$source]
  expressions <- list(
    features = kept_calls, response = response, weights = extras$weights$code, group = extras$group$code,
    offset = Reduce(function(a, b) call("+", a, b), c(offsets, extras$offset$code)), strata = strata
  )
  environments <- c(list(features = env, response = env, strata = env), lapply(extras, `[[`, "env"))
  if (length(offsets)) environments$offset <- env
  kept <- keep_formula(expressions, environments, read$data, names(data), rows, read$inputs)
  training$formula <- checked_formula(kept, training, read$data, offsets, extras$offset)
  if (partial) check_response_by_row(training$formula, values, read$data)
  check_training(drop_missing_response(training, subset_rows(extras$subset$value, data, rows)), partial)
}

# The code of each computed feature. scale(), poly() and splines keep what they learned from the first training data.
term_calls <- function(labels, calls, env, reference) {
  lacking <- setdiff(reference$source, labels)
  if (length(lacking)) stop_input("{.arg formula} lacks {.val {lacking}}, which the earlier model or dataset has.")
  calls <- lapply(calls[intersect(labels, names(calls))], resolve_names, env)
  earlier <- reference$formula$expressions$features
  reused <- setdiff(intersect(labels, names(earlier)), reference$formula$unused)
  calls[reused] <- earlier[reused]
  calls
}

# Gives the `inputs` of these expressions, and `data` as they read it, with any vectors from outside it that they use.
term_columns <- function(codes, offset_code, data, env, rows, reference) {
  used <- unique(unlist(lapply(codes, function(code) free_names(code)$values)))
  outside <- mget(as.character(setdiff(used, names(data))), env, ifnotfound = list(NULL), inherits = TRUE)
  outside <- Filter(function(object) is.atomic(object) && NROW(object) == rows && rows > 1L, outside)
  used <- c(used, if (is.language(offset_code)) free_names(offset_code)$values)
  check_unique_names(names(data)[names(data) %in% used])
  columns <- c(.subset(data, names(data) %in% used), outside)
  inputs <- learn_inputs(columns, c(codes, offset_code), reference$formula)
  data <- as.list(unclass(data))
  data[names(columns)] <- conform_inputs(columns, inputs)
  list(data = data, inputs = inputs)
}

# The kept formula, once it is known to give each new row its own features and offset. An `offset` argument that new
# rows cannot repeat leaves it with no offset, so that predict() asks for one.
checked_formula <- function(formula, training, data, offsets, argument) {
  features <- formula$expressions$features
  columns <- elements_read(features, data)
  inputs <- elements_read(features, formula$inputs)
  values <- .subset(training$x, names(features))
  for (j in seq_along(features)) {
    own <- list(columns = names(columns[[j]]), inputs = inputs[[j]], scope = formula$scope)
    if (!is_kept_by_row(own, features[[j]], values[[j]], columns[[j]])) stop_other_rows(names(features)[[j]])
  }
  strata <- formula$expressions$strata
  if (!is.null(strata) && !is_kept_by_row(formula, strata, training$strata, data, finish = strata_labels)) {
    stop_other_rows(sub("^list", "strata", term_label(strata)))
  }
  code <- formula$expressions$offset
  has_vector <- !is.null(argument$value) && is.null(argument$code)
  if (has_vector || !any(all.vars(code) %in% formula$columns)) {
    return(without_offset(formula))
  }
  numbers <- function(values) as_numbers(values, "offset", matrix = TRUE)
  if (is_kept_by_row(formula, code, training$offset, data, finish = numbers)) {
    return(formula)
  }
  if (is.null(argument$code)) stop_other_rows(paste0("offset(", vapply(offsets, term_label, ""), ")", collapse = " + "))
  without_offset(formula)
}

# An argument such as `weights`, looked up in the data first. Its code is `code` if it reads a column there, and
# otherwise `given`.
evaluate_argument <- function(name, method, data, caller, env) {
  code <- argument_code(name, method)
  if (!is.language(code)) {
    return(list(value = code))
  }
  code <- resolve_names(code, caller)
  used <- free_names(code)$values
  outside <- setdiff(used, names(data))
  if (length(outside) == length(used)) {
    return(list(value = tryCatch(method[[name]], error = function(error) evaluate_term(code, data, env)), given = code))
  }
  if (all(vapply(outside, exists, NA, caller))) env <- caller
  list(value = evaluate_term(code, data, env), code = code, env = env)
}

# As in lm(), `.` leaves out the response's columns. Those of the `arguments` go too, unless an earlier model has them
# as `features`: weights often follow the response, a ranking group's id says nothing about a row, and new rows have
# times that training did not.
dot_columns <- function(data, response, env, arguments, features, partial) {
  if (is.null(data)) stop_input("A formula with {.code .} needs {.arg data}.")
  columns <- column_names(new_frame(data, 0L))
  check_unique_names(columns)
  if (operator_of(response) %in% c("[", "[[")) arguments$response <- list(value = evaluate_term(response, data, env))
  taken <- lapply(arguments, function(argument) {
    code <- argument$code
    own <- if (is.symbol(code)) as.character(code) else named_column(code %||% argument$given)
    # In one part of the rows, another column may be the same by chance.
    own %||% if (!partial && is.null(code)) columns[holds_values(data, argument$value)]
  })
  setdiff(columns, c(all.vars(response), setdiff(unlist(taken), features)))
}

# The column in `d$w`, `d[["w"]]` or `d[, "w"]`, or NULL.
named_column <- function(code) {
  last <- if (operator_of(code) %in% c("$", "[[", "[")) as.list(code)[length(code)]
  if (!is.null(last) && (operator_of(code) == "$" || is_text(last[[1L]], 1L))) as.character(last[[1L]])
}

# Which columns hold these very values, of whatever class. The first row rules most out.
holds_values <- function(data, values) {
  are_equal <- function(a, b) identical(as.vector(unclass(a)), as.vector(unclass(b)))
  is_same <- function(column) is.atomic(column) && are_equal(column[1L], values[1L]) && are_equal(column, values)
  if (is.atomic(values) && length(values)) vapply(data, is_same, NA, USE.NAMES = FALSE) else FALSE
}

# Gives the `frame` of features, and the `calls` that compute the same features from new data. Those read `inputs`.
evaluate_features <- function(labels, calls, data, inputs, env, rows) {
  present <- if (is.null(data)) character() else column_names(new_frame(data, 0L))
  if (anyDuplicated(present)) check_unique_names(present[present %in% labels])
  positions <- match(labels, present)
  columns <- if (is.null(data)) vector("list", length(labels)) else .subset(data, positions)
  names(columns) <- labels
  calls <- calls[intersect(labels, names(calls))]
  read <- elements_read(calls, inputs)
  computed <- match(labels, names(calls))
  for (j in which(is.na(positions) | !is.na(computed))) {
    label <- labels[[j]]
    k <- computed[[j]]
    code <- if (is.na(k)) as.symbol(label) else calls[[k]]
    column <- evaluate_term(code, if (is.call(code)) read[[k]] else data, env)
    if (is.function(column)) stop_no_column(label, data)
    check_column(column, label, rows)
    columns[[j]] <- marked_labels(column, code)
    if (is.call(code)) calls[[k]] <- stats::makepredictcall(column, code)
  }
  list(frame = new_frame(columns, rows), calls = calls)
}

# NULL for all rows.
subset_rows <- function(subset, data, rows, name = "subset") {
  if (is.null(subset)) {
    return(NULL)
  }
  if (is.logical(subset)) {
    check_length(subset, name, rows)
    return(which(subset, useNames = FALSE))
  }
  if (is.numeric(subset) && length(subset) > 1L && all(subset %in% c(0, 1, NA))) {
    stop_input(c(
      "{.arg {name}} holds only zeros and ones, which as row numbers would choose the first row again and again.",
      "Make it logical, as in {.code {name} = keep == 1}."
    ))
  }
  if (is.character(subset)) subset <- match(subset, row.names(data))
  chosen <- if (are_whole(subset, 0, Inf) || are_whole(subset, -Inf, 0)) seq_len(rows)[subset]
  if (is.null(chosen) || anyNA(chosen)) {
    stop_input("{.arg {name}} must be logical, or the numbers or names of some of the {rows} row{?s}.")
  }
  chosen
}
