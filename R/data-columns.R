# One column of a data frame: what kind of values it holds, and those values in a form that the core reads.

are_plain_numbers <- function(columns) .Call(ffi_are_plain_numbers, columns)

# NA for a column that cannot be learned from.
column_kind <- function(column) {
  if (is.factor(column)) {
    return(if (is.ordered(column)) "ordered" else "factor")
  }
  classes <- c(date = "Date", time = "POSIXt", duration = "difftime")
  found <- inherits(column, classes, which = TRUE) > 0L
  if (any(found)) {
    return(names(classes)[found][[1L]])
  }
  if (is.object(column) && !is_stored_plainly(column)) {
    return(NA_character_)
  }
  switch(typeof(column), double = , integer = "number", logical = "logical", character = "factor", NA_character_)
}

# Classes whose values are what they store, or that say so by inheriting from a base type.
plain_classes <- c(
  "numeric", "double", "integer", "logical", "character", "matrix", "integer64", "haven_labelled",
  "haven_labelled_spss", "labelled", "noquote", "ts", "table", "Surv", "hardhat_case_weights", "vctrs_unspecified"
)

is_stored_plainly <- function(column) {
  classes <- oldClass(column)
  !isS4(column) && (any(classes %in% plain_classes) || all(classes == "AsIs"))
}

kind_nouns <- c(
  number = "numbers", logical = "logical values", factor = "a factor or text", ordered = "an ordered factor",
  date = "dates", time = "date-times", duration = "durations"
)

# Kinds of one family stand for each other in new data.
kind_families <- c(
  number = "number", logical = "number", factor = "labels", ordered = "labels",
  date = "date", time = "time", duration = "duration"
)

# Features from one column: one, unless it is a matrix.
column_width <- function(column) if (length(dim(column)) == 2L) ncol(column) else 1L

check_column <- function(column, name, rows) {
  kind <- column_kind(column)
  is_table <- length(dim(column)) > 2L || column_width(column) != 1L && !kind %in% c("number", "logical")
  if (is.na(kind) && is.atomic(column) && is.object(column)) {
    stop_input(c(
      "Column {.val {name}} cannot be used: its class {.cls {class(column)[[1]]}} may not store what it means.",
      "Convert it first, as with {.fn as.numeric} or {.fn as.character}."
    ))
  }
  if (is.na(kind) || is_table) {
    stop_input(c(
      "Column {.val {name}} cannot be used: it is {describe_value(unclass(column))}.",
      "Columns hold numbers, logical values, factors, text, dates, times, durations or a numeric matrix."
    ))
  }
  if (NROW(column) != rows) stop_input("Column {.val {name}} has {NROW(column)} row{?s}, but the data has {rows}.")
  kind
}

# The units of a duration and the time zone of a time, in which thresholds are shown.
column_units <- function(column, kind) {
  switch(kind, duration = attr(column, "units"), time = c(attr(column, "tzone"), "")[[1L]], NA_character_)
}

# Labelled columns from SPSS declare some of their values missing.
without_declared_missing <- function(column) {
  if (!inherits(column, "haven_labelled_spss")) {
    return(column)
  }
  values <- as.vector(unclass(column))
  range <- attr(column, "na_range")
  values[values %in% attr(column, "na_values")] <- NA
  if (length(range)) values[values >= range[[1L]] & values <= range[[2L]]] <- NA
  values
}

# The labels of the rows that count (`counted` is NULL for all), so that any other label is later taken as missing.
# An ordered factor keeps every level, since each has a place.
column_levels <- function(column, kind, counted) {
  column <- without_declared_missing(column)
  if (!is.null(counted) && kind == "factor") column <- column[counted]
  if (!is.factor(column)) {
    return(text_labels(column))
  }
  labels <- enc2utf8(levels(column))
  if (kind == "factor") labels <- labels[used_levels(column)]
  unique(labels[!is.na(labels)])
}

used_levels <- function(column) .Call(ffi_used_levels, column, nlevels(column), resolve_threads(NULL))

# What `labels` has for each value of a factor. A code without a level is missing.
level_labels <- function(column, labels = levels(column)) {
  if (first_outside(column, 1, Inf) == 0) labels[column] else labels[match(unclass(column), seq_along(labels))]
}

level_codes <- function(column, labels) {
  if (!is.factor(column)) {
    if (length(column) == 1L) {
      return(match_labels(as.vector(unclass(column)), labels))
    }
    column <- text_factor(column)
  }
  own <- levels(column)
  if (identical(own, labels)) {
    column
  } else if (length(column) < length(own)) {
    match_labels(level_labels(column), labels)
  } else {
    level_labels(column, match_labels(own, labels))
  }
}

# As level_codes(), but a long column with other levels is not copied: the core reads it through `recode`.
recoded_factor <- function(column, labels) {
  if (!is.factor(column) && length(column) > 1L) column <- text_factor(column)
  own <- levels(column)
  if (!is.factor(column) || length(column) <= length(own) || identical(own, labels)) {
    return(level_codes(column, labels))
  }
  recode <- c(0L, match_labels(own, labels))
  structure(list(column = column, recode = replace(recode, is.na(recode), 0L)), class = "ember_recoded")
}

# The column as one of this kind's family, in these units. One with nothing in it comes back as logical.
as_trained_kind <- function(column, name, rows, kind, units) {
  found <- kind_families[[check_column(column, name, rows)]]
  column <- without_declared_missing(column)
  if (found == "labels" && kind %in% names(iso_kinds)) {
    column <- read_iso(column, name, kind, units)
  } else if (found != kind_families[[kind]]) {
    return(empty_column(column, name, rows, kind))
  }
  if (kind == "duration" && !identical(attr(column, "units"), units)) {
    return(.difftime(as.double(column, units = units), units))
  }
  if (is.list(column)) as.POSIXct(column) else column
}

# A column with nothing in it has whatever type its reader guessed. Any other of the wrong kind is an error.
empty_column <- function(column, name, rows, kind) {
  labels <- if (is.character(column)) text_labels(column)
  if (!all(is.na(column)) && !identical(labels, "")) {
    stop_input(c(
      "Column {.val {name}} holds {kind_nouns[[column_kind(column)]]}, but it held {kind_nouns[[kind]]} in training.",
      if (length(labels) && kind == "number" && is.null(iso_kind(labels))) "{number_advice(labels)}"
    ))
  }
  if (column_width(column) == 1L) rep(NA, rows) else matrix(NA, rows, ncol(column))
}

# The column as doubles, integers, integer64 or a recoded factor, for a feature of this kind. Nothing is copied
# that need not change.
encode_column <- function(column, name, rows, kind, labels, units) {
  has_labels <- kind == "factor" || kind == "ordered"
  is_plain <- has_labels && (is.character(column) && !is.object(column) || is.factor(column)) && length(column) == rows
  if (!is_plain) column <- as_trained_kind(column, name, rows, kind, units)
  if (!has_labels || is.logical(column)) {
    return(column)
  }
  if (!length(labels)) {
    return(rep(NA, rows))
  }
  if (kind == "factor") recoded_factor(column, labels) else level_codes(column, labels)
}
