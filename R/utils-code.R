# Reads and rewrites R code.

operator_of <- function(code) if (is.call(code) && is.symbol(code[[1L]])) as.character(code[[1L]]) else ""

# The name of the function that `code` calls, without its package.
function_name <- function(code) {
  is_qualified <- is.call(code) && operator_of(code[[1L]]) %in% c("::", ":::")
  if (is_qualified) as.character(code[[1L]][[3L]]) else operator_of(code)
}

term_label <- function(term) enc2utf8(if (is.symbol(term)) as.character(term) else deparse1(term))

# `code`, with `change()` applied to each argument that is a call.
map_calls <- function(code, change) {
  for (i in seq_along(code)[-1L]) if (is.call(code[[i]])) code[i] <- list(change(code[[i]]))
  code
}

# Every call in `code`, itself included. It does not recurse, since a + b + ... nests as deep as it is long.
calls_within <- function(code) {
  found <- if (is.call(code)) list(code) else list()
  done <- 0L
  while (done < length(found)) {
    done <- done + 1L
    parts <- as.list(found[[done]])
    for (part in parts[vapply(parts, is.call, NA)]) found[[length(found) + 1L]] <- part
  }
  found
}

argument_code <- function(name, method) {
  if (exists(name, method, inherits = FALSE)) eval(call("substitute", as.symbol(name)), method)
}

# Text from these is meant as labels, whatever it looks like.
label_makers <- c("as.character", "format", "strftime", "sprintf", "paste", "paste0", "substr", "substring")

makes_labels <- function(code) {
  if (operator_of(code) %in% c("I", "(")) makes_labels(code[[2L]]) else function_name(code) %in% label_makers
}
