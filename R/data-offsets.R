# Offsets: adding them up, and refusing those that would be dropped or taken on the wrong scale.

add_offsets <- function(offsets, rows) {
  offsets <- lapply(Filter(Negate(is.null), offsets), as_numbers, "offset", matrix = TRUE)
  for (offset in offsets) check_length(offset, "offset", rows)
  Reduce(`+`, offsets)
}

# Trees that were fitted beside an offset explain only the rest of the response. `fit` may be NULL.
check_offset_given <- function(fit, rows) {
  if (isTRUE(fit$schema$has_offset) && is.null(rows$offset)) {
    stop_input(c(
      "The model was fitted with an offset, but these rows have none.",
      "Give each row its {.arg offset}, or zeros to leave it out."
    ))
  }
}

# Whether an offset's code, such as log(days) or log_exposure, says that it is a logarithm.
is_logarithm <- function(code) {
  if (operator_of(code) %in% c("+", "-", "(", "$")) {
    return(any(vapply(as.list(code)[-1L], is_logarithm, NA)))
  }
  name <- if (is.symbol(code)) as.character(code) else operator_of(code)
  grepl("^(log|ln)($|[0-9A-Z_.]|exp|pop)|[_.](log|ln)$", name)
}

with_offset_code <- function(training, code) {
  training$log_offset <- is_logarithm(code)
  training
}

# By default the offset would be added to the count itself, which a logarithm is seldom meant for.
check_count_offset <- function(dataset) {
  y <- dataset$y
  if (is.null(dataset$offset) || !on_any_rank(isTRUE(dataset$log_offset))) {
    return(invisible())
  }
  if (on_every_rank(is.numeric(y) && is.null(dim(y)) && all(y >= 0 & y == round(y)))) {
    stop_input(c(
      "The response is counts and the offset is a logarithm, but there is no {.arg objective}. Which is meant?",
      "{.code objective = \"poisson\"} models a rate for each unit of exposure.",
      "{.code objective = \"squared\"} adds the offset to the count itself."
    ))
  }
}
