# Classed errors, and checks of arguments. A message is lines of cli markup, evaluated in the caller's frame. Users'
# text goes in only as an interpolated value, such as "{.val {name}}", so that its braces are never read as markup.

stop_input <- function(message, envir = parent.frame()) stop_as("input", format_lines(message, envir))
stop_device <- function(message, envir = parent.frame()) stop_as("device", format_lines(message, envir))
stop_model <- function(message, envir = parent.frame()) stop_as("model", format_lines(message, envir))

format_lines <- function(lines, envir) {
  paste(vapply(lines, function(line) cli::format_inline(line, .envir = envir), ""), collapse = "\n")
}

# `text` is used as it is. The C glue raises the core's failures through this too.
stop_as <- function(kind, text) {
  stop(errorCondition(text, class = c(paste0("ember_error_", c(kind, if (kind == "team") "device")), "ember_error")))
}

# What arrived, for the end of a message: the value itself if it is a single one, otherwise its type.
describe_value <- function(value) {
  if (is.atomic(value) && length(value) == 1L && !is.object(value)) {
    return(if (is.character(value)) encodeString(value, quote = "\"") else format(value))
  }
  cli::format_inline("{.obj_type_friendly {value}}")
}

# " Did you mean ...?" for the choice that is a near miss of `word`, or "". Interpolate it: "Unknown.{hint}".
suggest <- function(word, choices) {
  if (!all(validEnc(c(word, choices)))) {
    return("")
  }
  word <- tolower(word)
  distance <- drop(utils::adist(word, tolower(choices)))
  distance[nchar(word) >= 3L & startsWith(choices, word)] <- 1
  if (!any(distance <= max(1, nchar(word) %/% 3L), na.rm = TRUE)) {
    return("")
  }
  paste0(" Did you mean ", encodeString(choices[[which.min(distance)]], quote = "`"), "?")
}

check_choice <- function(value, choices, name) {
  is_word <- is.character(value) && length(value) == 1L && !is.na(value)
  if (!is_word || !any(value == choices)) {
    stop_input(paste0(
      "{.arg {name}} must be one of {.or {.val {choices}}}, not {describe_value(value)}.",
      if (is_word) "{suggest(value, choices)}"
    ))
  }
  value
}

check_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) {
    stop_input("{.arg {name}} must be TRUE or FALSE, not {describe_value(value)}.")
  }
  isTRUE(value)
}

# One number from `low` to `high`, without the ends that `open` names ("low", "high"). `or_inf` also admits Inf.
check_number <- function(value, name, low = 0, high = Inf, open = NULL, whole = FALSE, or_inf = FALSE) {
  if (is.numeric(value) && length(value) == 1L && !is.na(value)) {
    number <- as.double(value)
    inside <- number >= low && number <= high && (is.null(open) || !number %in% c(low = low, high = high)[open])
    if (if (is.finite(number)) inside && (!whole || number == trunc(number)) else or_inf && number > 0) {
      return(number)
    }
  }
  stop_input(paste0(
    "{.arg {name}} must be a ", if (whole) "whole ", "number ", if ("low" %in% open) "above " else "of at least ", low,
    if (is.finite(high)) paste(if ("high" %in% open) " and below" else " and at most", format(high, big.mark = ",")),
    if (or_inf) ", or Inf", ", not {describe_value(value)}."
  ))
}

# Refuses what is left in a function's `...`. `known` are the names that it does take.
check_no_dots <- function(known, ...) {
  if (...length() == 0L) {
    return(invisible())
  }
  name <- c(...names(), "")[[1L]]
  if (is.na(name) || !nzchar(name)) stop_input("An argument has no name, and its position means nothing.")
  stop_input("There is no argument {.arg {name}}.{suggest(name, known)}")
}

check_count <- function(value, name) as.integer(check_number(value, name, 1, .Machine$integer.max, whole = TRUE))

# Starts the message of any input error in `code` with `part`, unless that is NULL.
naming_part <- function(part, code) {
  if (is.null(part)) {
    return(code)
  }
  withCallingHandlers(code, ember_error_input = function(error) {
    stop_as("input", paste0(part, ": ", conditionMessage(error)))
  })
}
