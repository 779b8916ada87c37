# The columns that a formula's terms read, and holding new data to what they were in training. Each input is a list:
#   kind    as in a schema
#   type    its typeof(), which tells text from a factor and integers from doubles
#   units   a duration's units or a time's zone
#   levels  the labels of text or a factor, unless they are nearly all distinct
#   coded   TRUE if a term uses a factor's codes, which a new level does not have

# These want numbers or dates. Text that goes to one of them is read as a plain column of it would be.
value_functions <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=", "abs", "sqrt", "log", "log1p", "log2", "log10", "exp",
  "round", "floor", "ceiling", "trunc", "pmin", "pmax", "min", "max", "mean", "median", "cut", "scale", "poly", "ns",
  "bs", "cbind", "Surv", "format", "weekdays", "months", "quarters", "julian", "difftime"
)

number_casts <- c("as.numeric", "as.double", "as.integer")

# The functions to which `code` gives the column `name` as it is.
functions_taking <- function(code, name) {
  calls <- calls_within(code)
  takes <- vapply(calls, function(call) any(vapply(as.list(call)[-1L], identical, NA, as.symbol(name))), NA)
  vapply(calls[takes], function_name, "")
}

# `columns` are those that `codes` read. The inputs of `earlier`, a formula that is being reused, stay as they are.
learn_inputs <- function(columns, codes, earlier) {
  inputs <- Map(columns, names(columns), f = function(column, name) {
    earlier$inputs[[name]] %||% learn_input(column, name, unlist(lapply(codes, functions_taking, name)))
  })
  Filter(Negate(is.null), inputs)
}

# NULL where there is nothing to hold new data to.
learn_input <- function(column, name, taken_by) {
  kind <- column_kind(column)
  if (is.na(kind) || is_blank(column) || is.character(column) && column_width(column) != 1L) {
    return(NULL)
  }
  input <- list(kind = kind, type = typeof(column))
  if (kind %in% c("time", "duration")) input$units <- column_units(column, kind)
  if (kind_families[[kind]] != "labels") {
    return(input)
  }
  spelt <- if (is.character(column) && any(taken_by %in% c(value_functions, number_casts))) iso_kind(column)
  if (!is.null(spelt)) {
    return(learn_input(read_iso(column, name, spelt, iso_units[[spelt]]), name, taken_by))
  }
  labels <- column_levels(column, "factor", NULL)
  if (is.character(column) && any(taken_by %in% value_functions)) check_text_labels(labels, column_subject(name))
  count <- length(labels)
  if (kind == "ordered" || !is_nearly_distinct(count, count_present(column, enough = 2 * count))) {
    input$levels <- if (is.factor(column)) column_levels(column, "ordered", NULL) else labels
  }
  input
}

# The list of `columns`, with each of the `inputs` among them as it was in training.
conform_inputs <- function(columns, inputs) {
  positions <- match(names(columns), names(inputs))
  for (j in which(!is.na(positions))) {
    columns[[j]] <- conform_input(columns[[j]], names(columns)[[j]], inputs[[positions[[j]]]])
  }
  columns
}

conform_input <- function(column, name, input) {
  kind <- input$kind
  if (kind == "number" && !is.object(column) && (is.double(column) || typeof(column) == input$type)) {
    return(column)
  }
  # Other readers than read.csv() make dates of what a term took as text.
  if (input$type == "character" && inherits(column, "Date")) column <- format(column)
  column <- as_trained_kind(column, name, NROW(column), kind, input$units)
  switch(kind,
    number = if (is.object(column) || is.double(column)) column else `storage.mode<-`(column, number_type(input)),
    logical = conformed_flags(column, name),
    factor = ,
    ordered = conformed_labels(column, input),
    date = if (is.logical(column)) .Date(as.double(column)) else column,
    time = .POSIXct(as.double(column), input$units),
    duration = if (is.logical(column)) .difftime(as.double(column), input$units) else column
  )
}

number_type <- function(input) if (input$type == "integer") "integer" else "double"

conformed_flags <- function(column, name) {
  if (is.logical(column)) {
    return(column)
  }
  column <- plain_numbers(column)
  other <- column[!column %in% c(0, 1, NA)]
  if (length(other)) stop_input("Column {.val {name}} holds {other[[1]]}, but it held logical values in training.")
  column == 1
}

# A new label stays, after the known ones, since a term such as substr() can still read it.
conformed_labels <- function(column, input) {
  known <- input$levels
  is_text <- input$type == "character"
  class <- union(input$kind, "factor")
  if (!is_text && identical(oldClass(column), class) && identical(levels(column), known)) {
    return(column)
  }
  if (!is.factor(column)) column <- text_factor(if (is.character(column)) column else as.character(column))
  own <- levels(column)
  positions <- match_labels(own, known)
  labels <- if (is_text) tidy_text(own) else own
  labels[!is.na(positions)] <- known[positions[!is.na(positions)]]
  if (is_text) {
    return(level_labels(column, labels))
  }
  if (input$kind == "factor" && !isTRUE(input$coded)) known <- union(known, labels[!is.na(labels)])
  structure(level_labels(column, match(labels, known)), levels = known, class = class)
}

# The inputs of two parts of the rows. `earlier` names the first in messages.
merge_inputs <- function(inputs, more, earlier) {
  for (name in names(more)) {
    first <- inputs[[name]]
    inputs[[name]] <- if (is.null(first)) more[[name]] else merge_input(first, more[[name]], name, earlier)
  }
  inputs
}

merge_input <- function(input, other, name, earlier) {
  if (identical(input, other)) {
    return(input)
  }
  if (kind_families[[input$kind]] != kind_families[[other$kind]]) stop_other_kind(name, other$kind, input$kind, earlier)
  is_coded <- isTRUE(input$coded) || isTRUE(other$coded)
  if (!identical(input$units, other$units) || is_coded && !identical(input$levels, other$levels)) {
    stop_input(c(
      "The formula reads column {.val {name}}, whose {if (is_coded) 'levels' else 'units'} differ from {earlier}.",
      "Give it the same ones everywhere."
    ))
  }
  if (kind_families[[input$kind]] == "number") {
    return(list(kind = "number", type = "double"))
  }
  orders <- list(input$levels, other$levels)
  input$levels <- if (input$kind == "ordered") {
    merge_ordered_levels(unique(orders), name)
  } else if (!any(vapply(orders, is.null, NA))) {
    if (input$type == "character") sort_text(unique(unlist(orders))) else merge_levels(orders)
  }
  if (is_coded) input$coded <- TRUE
  input
}
