# The functions that code from a file may call. None reaches outside R, changes a variable or calls an argument.

harmless_functions <- list(
  base = c(
    "(", "+", "-", "*", "/", "^", "%%", "%/%", "%in%", ":", "~", "$", "[", "[[",
    "!", "&", "|", "xor", "==", "!=", "<", "<=", ">", ">=",
    "abs", "sign", "sqrt", "floor", "ceiling", "trunc", "round", "signif", "exp", "expm1", "log", "log1p", "log2",
    "log10", "cos", "sin", "tan", "cospi", "sinpi", "acos", "asin", "atan", "atan2", "cosh", "sinh", "tanh", "asinh",
    "min", "max", "sum", "mean", "pmin", "pmax", "rowSums", "rowMeans", "scale", "cut", "findInterval",
    "I", "c", "list", "cbind", "ifelse", "is.na", "is.finite", "factor", "ordered", "interaction", "droplevels",
    "as.numeric", "as.double", "as.integer", "as.logical", "as.character", "as.factor", "as.ordered", "as.matrix",
    "as.Date", "as.POSIXct", "difftime", "weekdays", "months", "quarters", "format",
    "nchar", "substr", "substring", "paste", "paste0", "tolower", "toupper", "trimws", "startsWith", "endsWith",
    "grepl", "sub", "gsub"
  ),
  stats = c("offset", "poly", "polym", "relevel", "plogis", "qlogis", "pnorm", "qnorm", "median", "sd"),
  splines = c("bs", "ns"),
  survival = "Surv"
)

# The other functions that any code within `value`, a list or code itself, calls.
unknown_functions <- function(value) {
  if (!is.list(value) && !is.call(value)) {
    return(NULL)
  }
  parts <- if (is.call(value)) as.list(value)[-1L] else unclass(value)
  inner <- unlist(lapply(parts[vapply(parts, is.recursive, NA)], unknown_functions), use.names = FALSE)
  unique(c(if (is.call(value) && !is_harmless(value[[1L]])) deparse1(value[[1L]]), inner))
}

is_harmless <- function(fn) {
  if (is.symbol(fn)) {
    return(as.character(fn) %in% unlist(harmless_functions))
  }
  is.call(fn) && length(fn) == 3L && identical(fn[[1L]], quote(`::`)) && is.symbol(fn[[2L]]) && is.symbol(fn[[3L]]) &&
    as.character(fn[[3L]]) %in% harmless_functions[[as.character(fn[[2L]])]]
}
