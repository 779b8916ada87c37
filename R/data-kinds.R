# The kinds of values that a column can hold.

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

duration_units <- c("secs", "mins", "hours", "days", "weeks")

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

used_levels <- function(column) .Call(ffi_used_levels, column, nlevels(column), resolve_threads(NULL))

# What `labels` has for each value of a factor. A code without a level is missing.
level_labels <- function(column, labels = levels(column)) {
  if (first_outside(column, 1, Inf) == 0) labels[column] else labels[match(unclass(column), seq_along(labels))]
}

is_blank <- function(column) is.atomic(column) && is.na(take_rows(column, 1L)[[1L]]) && all(is.na(column))

# A column of names or ids teaches nothing about new rows, and a model must not hold them.
is_nearly_distinct <- function(labels, values) labels >= 20 & labels > 0.9 * values

# The values that are neither missing nor blank, among the `counted` rows. It may stop once it has found `enough`.
count_present <- function(column, counted = NULL, enough = Inf) {
  count_in <- function(values, counted) {
    if (!is.null(counted)) values <- .subset(values, counted)
    blanks <- if (is.factor(column)) which(is.na(levels(column)) | !nzchar(levels(column))) else ""
    values <- unclass(values)
    as.double(length(values) - sum(is.na(values)) - if (length(blanks)) sum(values %in% blanks) else 0L)
  }
  size <- ceiling(enough)
  while (size < length(column)) {
    count <- count_in(.subset(column, seq_len(size)), counted[seq_len(size)])
    if (count >= enough) {
      return(count)
    }
    size <- 4 * size
  }
  count_in(column, counted)
}

stop_other_kind <- function(name, kind, earlier_kind, earlier, labels = NULL) {
  stop_input(c(
    "Column {.val {name}} holds {kind_nouns[[kind]]}, but {kind_nouns[[earlier_kind]]} in {earlier}.",
    if (length(labels) && "number" %in% c(kind, earlier_kind)) "{number_advice(labels)}"
  ))
}
