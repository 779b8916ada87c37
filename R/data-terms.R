# Reads the right side of a formula. stats::terms() takes time and memory in the square of the number of columns, and
# trees need none of what it works out: they find interactions themselves, so a:b and a*b just name a and b.

# Gives `labels` (the variables, in order), `calls` (those that are computed, by label), `offsets` and `strata`
# (lists of code) and `strays` (variables that are taken away without having been there).
# dot() gives the columns that `.` stands for.
read_terms <- function(side, dot) {
  operands <- split_operands(side)
  read <- lapply(operands$terms, read_term, dot)
  labels <- lapply(read, `[[`, "labels")
  step <- rep(seq_along(labels), lengths(labels))
  labels <- as.character(unlist(labels))
  last_mention <- !duplicated(labels, fromLast = TRUE)
  removed <- operands$removed[step]
  strays <- c(setdiff(labels[removed], labels[!removed]), unlist(lapply(read, `[[`, "strays")))
  labels <- setdiff(labels[!removed], labels[last_mention & removed])
  added <- read[!operands$removed]
  calls <- do.call(c, lapply(added, `[[`, "calls"))
  list(
    labels = labels,
    strays = strays,
    calls = calls[intersect(labels, names(calls))],
    offsets = do.call(c, lapply(added, `[[`, "offsets")),
    strata = do.call(c, lapply(added, `[[`, "strata"))
  )
}

# a + b - c nests to the left, as deep as it is long, so this is a loop.
split_operands <- function(side) {
  terms <- list()
  removed <- logical()
  while (!is.null(side)) {
    operator <- operator_of(side)
    joined <- operator == "+" || operator == "-"
    term <- if (joined) side[[length(side)]] else side
    # Taking away an interaction leaves its variables.
    if (operator != "-" || operator_of(term) != ":") {
      terms[[length(terms) + 1L]] <- term
      removed[[length(terms)]] <- operator == "-"
    }
    side <- if (joined && length(side) == 3L) side[[2L]]
  }
  list(terms = rev(terms), removed = rev(removed))
}

read_term <- function(term, dot) {
  if (is.symbol(term)) {
    return(list(labels = if (identical(term, quote(.))) dot() else enc2utf8(as.character(term))))
  }
  if (is.numeric(term) && isTRUE(term %in% 0:1)) {
    return(list())
  }
  if (!is.call(term)) stop_input("A formula's terms are columns or calls, not {describe_value(term)}.")
  check_ordinary_term(term)
  operator <- operator_of(term)
  if (operator %in% c("+", "-")) {
    read_terms(term, dot)
  } else if (operator %in% c("(", "^")) {
    read_terms(term[[2L]], dot)
  } else if (operator %in% c(":", "*", "/", "%in%")) {
    read_terms(call("+", term[[2L]], term[[3L]]), dot)
  } else if (operator == "offset" || identical(term[[1L]], quote(stats::offset))) {
    if (length(term) != 2L) stop_input("{.fn offset} in a formula takes one argument.")
    list(offsets = list(term[[2L]]))
  } else if (function_name(term) == "strata") {
    if (length(term) < 2L || !is.null(names(term))) stop_input("{.fn strata} takes columns alone, without names.")
    list(strata = as.list(term)[-1L])
  } else {
    label <- term_label(term)
    list(labels = label, calls = stats::setNames(list(term), label))
  }
}

# Other packages give these a meaning that trees do not have. As features they would fit something else.
check_ordinary_term <- function(term) {
  name <- function_name(term)
  is_condition <- function(side) operator_of(side) %in% c("<", "<=", ">", ">=", "==", "!=", "%in%", "!", "&", "is.na")
  if (name %in% c("|", "||") && !is_condition(term[[3L]])) {
    stop_input(c(
      "{.code {term_label(term)}} is a random effect, which trees do not fit.",
      "Use the grouping column as a factor. For a logical {.emph or}, put the term in {.fn I}."
    ))
  }
  if (name %in% c("cluster", "tt") || startsWith(name, "frailty")) {
    stop_input(c(
      "{.code {term_label(term)}} has no meaning here: {.fn {name}} would only make a feature of its column.",
      "Leave the term out, or name the column itself to have it as a feature."
    ))
  }
}
