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

# Any other class could steer one of those functions to any method.
harmless_classes <- c(
  "factor", "ordered", "Date", "POSIXct", "POSIXt", "difftime", "AsIs", "data.frame", "tbl", "tbl_df"
)

# The other functions that are called, and the other classes that are found, anywhere within a value or code.
unknown_code <- function(value) {
  own <- if (is.call(value) && !is_harmless_call(value)) paste0(deparse1(value[[1L]]), "()")
  parts <- c(if (is.call(value)) as.list(value)[-1L] else if (is.list(value)) unclass(value), attributes(value))
  inner <- unlist(lapply(parts[!.Call(ffi_are_inert, parts)], unknown_code), use.names = FALSE)
  found <- c(own, oldClass(value)[!oldClass(value) %in% harmless_classes], inner)
  if (length(found)) unique(found)
}

# deparse() writes a constant date or duration as structure(), which is harmless if it spells out a harmless class.
is_harmless_call <- function(code) {
  if (!identical(code[[1L]], quote(structure))) {
    return(is_harmless_function(code[[1L]]))
  }
  classes <- as.list(code)[names(code) == "class"]
  is_known <- function(class) {
    if (is.call(class) && identical(class[[1L]], quote(c))) class <- as.list(class)[-1L]
    all(vapply(c(class), function(name) is.character(name) && name %in% harmless_classes, NA))
  }
  all(vapply(classes, is_known, NA))
}

is_harmless_function <- function(fn) {
  if (is.symbol(fn)) {
    return(as.character(fn) %in% unlist(harmless_functions, use.names = FALSE))
  }
  is.call(fn) && length(fn) == 3L && identical(fn[[1L]], quote(`::`)) && is.symbol(fn[[2L]]) && is.symbol(fn[[3L]]) &&
    as.character(fn[[3L]]) %in% harmless_functions[[as.character(fn[[2L]])]]
}
