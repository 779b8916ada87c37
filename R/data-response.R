# Reads a response. Its form, a list of a `kind` of column and any `units`, stays in the schema for later responses.

# The fields of training data that come from the response. `form` is NULL, or the form that it must have.
response_fields <- function(values, form = NULL) {
  values <- response_column(values, form)
  kind <- if (!is.null(values) && !inherits(values, "Surv")) column_kind(values)
  list(
    y = as_response(values), text_classes = is.character(values),
    response = if (isTRUE(!is.na(kind))) column_form(values, kind)
  )
}

# Numbers and logical values stand for each other here, as do classes of either kind.
column_form <- function(column, kind) {
  c(list(kind = kind_families[[kind]]), if (kind == "duration") list(units = column_units(column, kind)))
}

response_column <- function(values, form) {
  if (is.data.frame(values)) values <- if (ncol(values) == 1L) values[[1L]] else as.matrix(values)
  is_labels <- inherits(values, "ember_labels") || identical(form$kind, "labels")
  if (is.character(values) && column_width(values) == 1L && !is_labels) {
    kind <- iso_kind(values)
    if (!is.null(kind)) values <- read_iso(values, "y", kind, iso_units[[kind]])
    if (is.null(kind) && !is.null(form)) check_text_labels(text_labels(values), "The response")
  }
  if (is.null(values) || !isTRUE(form$kind %in% names(iso_kinds)) || is.numeric(values) && !is.object(values)) {
    return(values)
  }
  as_trained_kind(values, "y", NROW(values), form$kind, form$units)
}

# Numbers, logical values, a factor, a numeric matrix or a Surv object.
as_response <- function(y) {
  if (is.null(y) || inherits(y, "Surv")) {
    return(y)
  }
  if (is.data.frame(y)) y <- response_column(y, NULL)
  if (is.factor(y)) {
    return(if (is_sound_factor(y)) y else factor(level_labels(y), unique(levels(y))))
  }
  if (is.character(y) && column_width(y) == 1L) {
    y <- without_declared_missing(y)
    labels <- text_classes(text_labels(y))
    return(structure(as.integer(level_codes(y, labels)), levels = labels, class = "factor"))
  }
  if (!typeof(y) %in% c("double", "integer", "logical") || is.na(column_kind(y)) || length(dim(y)) > 2L) {
    stop_input(c(
      "The response must be numbers, logical values, a factor, text, a numeric matrix or a Surv object,",
      "not {describe_value(y)}."
    ))
  }
  y <- plain_numbers(y)
  if (is.array(y) && column_width(y) == 1L) as.vector(y) else y
}

# structure() and some readers make factors with repeated levels, or with codes that have no level.
is_sound_factor <- function(y) {
  !anyNA(levels(y)) && !anyDuplicated(levels(y)) &&
    (first_outside(y, 1, nlevels(y)) == 0 || sum(tabulate(y, nlevels(y)), is.na(y)) == length(y))
}

# Text that is numbers, ids or free text would make a class of each value. All ranks call this together.
check_text_classes <- function(training) {
  code <- training$formula$expressions$response
  if (!is.factor(training$y) || makes_labels(code) || !on_any_rank(isTRUE(training$text_classes))) {
    return(invisible())
  }
  labels <- sort_text(unique(unlist(allgather(levels(training$y)[used_levels(training$y)]))))
  subject <- cli::format_inline("The response {.code {if (is.null(code)) 'y' else term_label(code)}}")
  check_text_labels(labels, subject)
  if (is_nearly_distinct(length(labels), sum_ranks(as.double(length(training$y))))) {
    stop_input(c(
      "{subject} is text in which nearly every value, such as {.val {labels[[1]]}}, is different.",
      "Check that it is the right column. If each value is a class, make it a {.fn factor}."
    ))
  }
}

surv_kinds <- c(
  right = "right-censored", left = "left-censored", interval = "interval-censored",
  counting = "start-stop", mright = "multi-state", mcounting = "multi-state"
)
