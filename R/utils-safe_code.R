# The functions that code from a file may call. None reaches outside R, changes a variable or calls an argument.

safe_functions <- list(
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

# Any other class could steer one of those functions to any method.
safe_classes <- c(
  "factor", "ordered", "Date", "IDate", "POSIXct", "POSIXt", "difftime", "hms", "AsIs", "table", "data.frame", "tbl",
  "tbl_df"
)

# The other functions that are called, and the other classes that are found, anywhere within a value or code.
# It works a layer at a time, since a long formula nests deeper than R can recurse.
unknown_code <- function(value) {
  found <- character()
  layer <- list(value)
  while (length(layer)) {
    found <- c(found, unlist(lapply(layer, function(part) {
      own <- if (is.call(part) && !is_safe_call(part)) paste0(deparse1(part[[1L]]), "()")
      c(own, oldClass(part)[!oldClass(part) %in% safe_classes])
    })))
    layer <- unlist(lapply(layer, inner_parts), recursive = FALSE, use.names = FALSE)
    layer <- layer[vapply(layer, is.recursive, NA) | lengths(lapply(layer, attributes)) > 0L]
  }
  if (length(found)) unique(found)
}

inner_parts <- function(value) {
  c(list(), if (is.call(value)) as.list(unclass(value))[-1L] else if (is.list(value)) unclass(value), attributes(value))
}

# Whether update() can repeat a call without running anything else. It calls what these arguments name.
is_safe_fit_call <- function(call) {
  arguments <- as.list(call)[-1L]
  called <- arguments[names(arguments) %in% c("objective", "metric", "callbacks")]
  is.call(call) && identical(call[[1L]], quote(emberboost)) && !length(unknown_code(arguments)) &&
    !length(unlist(lapply(called, all.vars)))
}

# deparse() writes a constant date or duration as structure(), which is safe if it spells out a safe class.
is_safe_call <- function(code) {
  if (!identical(code[[1L]], quote(structure))) {
    return(is_safe_function(code[[1L]]))
  }
  classes <- as.list(code)[names(code) == "class"]
  is_known <- function(class) {
    if (is.call(class) && identical(class[[1L]], quote(c))) class <- as.list(class)[-1L]
    all(vapply(c(class), function(name) is.character(name) && name %in% safe_classes, NA))
  }
  all(vapply(classes, is_known, NA))
}

is_safe_function <- function(fn) {
  if (is.symbol(fn)) {
    return(as.character(fn) %in% unlist(safe_functions, use.names = FALSE))
  }
  is.call(fn) && length(fn) == 3L && identical(fn[[1L]], quote(`::`)) && is.symbol(fn[[2L]]) && is.symbol(fn[[3L]]) &&
    as.character(fn[[3L]]) %in% safe_functions[[as.character(fn[[2L]])]]
}
