# Checks that what a term gives a row does not depend on the rows beside it.

# A few rows might not show it for these.
whole_column_functions <- c(
  "ave", "rank", "cumsum", "cumprod", "cummax", "cummin", "duplicated", "lag", "lead", "shift", "rev"
)

# The rows to try apart from the rest: some from all over, backwards, and some with a missing value.
trial_rows <- function(columns, rows) {
  gaps <- lapply(columns, function(column) {
    if (is.atomic(column) && is.null(dim(column))) which(is.na(take_rows(column, seq_len(min(rows, 1e4)))))[1L]
  })
  some <- unique(c(unlist(gaps, use.names = FALSE), rev(even_positions(rows, min(rows - 1L, 24L)))))
  some[!is.na(some)]
}

some_rows <- function(columns, rows) {
  lapply(columns, function(column) {
    column <- take_rows(column, rows)
    if (is.factor(column)) droplevels(column) else column
  })
}

# NULL if it fails, which no prediction can then come from either.
try_rows <- function(evaluate, columns) {
  tryCatch(suppressWarnings(evaluate(columns)), ember_error = function(error) NULL)
}

# Whether `evaluate()` gives a few rows of `data` the `values` that `code` has among all. With `singly`, it must also
# give them to a row on its own.
is_row_by_row <- function(values, data, evaluate, code, singly = TRUE) {
  columns <- .subset(data, intersect(all.vars(code), names(data)))
  if (uses_whole_columns(code, names(columns))) {
    return(FALSE)
  }
  if (NROW(values) < 2L) {
    return(TRUE)
  }
  some <- trial_rows(columns, NROW(values))
  for (rows in c(list(some), if (singly) some[even_positions(length(some), 3L)])) {
    apart <- try_rows(evaluate, some_rows(columns, rows))
    if (!is.null(apart) && !are_same_values(apart, take_rows(values, rows))) {
      return(FALSE)
    }
  }
  TRUE
}

uses_whole_columns <- function(code, columns) {
  is_whole <- function(call) function_name(call) %in% whole_column_functions && any(all.vars(call) %in% columns)
  any(all.names(code) %in% whole_column_functions) && any(vapply(calls_within(code), is_whole, NA))
}

are_same_values <- function(first, second) {
  both <- lapply(list(first, second), function(column) as.vector(plain_values(column)))
  present <- !is.na(both[[1L]])
  identical(present, !is.na(both[[2L]])) && {
    both <- lapply(both, function(values) if (is.logical(values)) as.double(values[present]) else values[present])
    !any(present) || isTRUE(all.equal(both[[1L]], both[[2L]], tolerance = 1e-9))
  }
}

plain_values <- function(column) {
  if (inherits(column, "difftime")) {
    return(as.double(column, units = "secs"))
  }
  if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
  if (is.factor(column)) as.character(column) else if (is.list(column)) format(column) else plain_numbers(column)
}

# Whether a kept expression gives the rows of `data` their `values` one by one, or cannot be tried on them.
is_kept_by_row <- function(formula, code, values, data, singly = TRUE, finish = identity) {
  evaluate <- function(few) finish(evaluate_kept(formula, code, few, "data"))
  is.symbol(code) || length(lacking_columns(formula, code, data)) || is_row_by_row(values, data, evaluate, code, singly)
}

# A term such as rank(x) or cut(x, 3) would mean something else in each set of new rows.
stop_other_rows <- function(label) {
  stop_input(c(
    "The value of {.code {label}} in a row depends on the other rows, so it would mean something else in new data.",
    "Compute it as a column first or, for {.fn cut}, give the breaks."
  ))
}

# A response such as scale(y) would mean something else in each rank's or batch's rows.
check_response_by_row <- function(formula, values, data) {
  code <- formula$expressions$response
  # Surv() tells how events are coded from the rows that it sees, so one is too few.
  if (!is_kept_by_row(formula, code, values, data, singly = FALSE)) {
    stop_input(c(
      "The response {.code {term_label(code)}} in a row depends on the other rows, and only some of them are here.",
      "Compute it as a column first."
    ))
  }
}

# Marks each factor whose codes an expression uses: its values change when a level is put in front.
mark_coded_inputs <- function(formula, data, rows) {
  codes <- live_expressions(formula)
  env <- formula_scope(formula)
  for (name in names(Filter(function(input) length(input$levels) && input$type != "character", formula$inputs))) {
    for (code in Filter(function(code) name %in% all.vars(code), codes)) {
      few <- lapply(.subset(data, intersect(all.vars(code), names(data))), take_rows, even_positions(rows, 200L))
      shifted <- few
      shifted[[name]] <- factor(few[[name]], c("\001", levels(few[[name]])))
      both <- lapply(list(few, shifted), try_rows, evaluate = function(columns) evaluate_term(code, columns, env))
      if (!are_same_values(both[[1L]], both[[2L]])) formula$inputs[[name]]$coded <- TRUE
    }
  }
  formula
}
