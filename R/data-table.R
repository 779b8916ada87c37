# Tables of features: data frames, matrices and sparse matrices, and finding their columns.

# Rows leave the core's 32-bit row numbers room for padding. Columns are EB_MAX_COLUMNS.
size_limits <- c(rows = 2e9, columns = 2^23)

check_size <- function(x, name, size = dim(x)) {
  if (length(size) == 2L && (size[[1L]] > size_limits[[1L]] || size[[2L]] > size_limits[[2L]])) {
    k <- which.max(size > size_limits)
    stop_input(paste0(
      "{.arg {name}} has ", with_commas(size[[k]]), " ", names(size_limits)[[k]], ", and the limit is ",
      with_commas(size_limits[[k]]), "."
    ))
  }
}

is_arrow <- function(x) {
  inherits(x, "arrow_dplyr_query") ||
    inherits(x, "ArrowObject") && inherits(x, c("Dataset", "ArrowTabular", "RecordBatchReader"))
}

# A data frame, a numeric matrix or a dgCMatrix.
as_table <- function(x, name) {
  is_formal <- isS4(x) && (isNamespaceLoaded("Matrix") || requireNamespace("Matrix", quietly = TRUE))
  is_sparse <- is_formal && .Call(ffi_is_sound_sparse, x)
  check_size(x, name, if (is_sparse) x@Dim else dim(x))
  if (is_sparse || is.double(x) && is.matrix(x) && !is.object(x)) {
    return(x)
  }
  if (is_formal && methods::is(x, "Matrix")) {
    return(converted_matrix(x, name))
  }
  if (is.data.frame(x) || is.matrix(x) && column_kind(x) %in% c("number", "logical")) {
    return(x)
  }
  stop_input(c(
    "{.arg {name}} must be a data frame, a numeric matrix or a sparse Matrix, not {describe_value(x)}.",
    if (is_arrow(x)) "Arrow data needs a formula to be trained on, and {.fn dplyr::collect} for anything else.",
    if (is.matrix(x) && is.character(x)) "Pass the data frame itself: {.fn as.matrix} turns its numbers into text.",
    if (is.numeric(x) && is.null(dim(x))) "To take one row or column of a matrix, add {.code drop = FALSE}."
  ))
}

converted_matrix <- function(x, name) {
  # Matrix's own code trusts the slots, and crashes on ones that were edited wrongly.
  problem <- tryCatch(methods::validObject(x), error = conditionMessage)
  if (is.character(problem)) stop_input("{.arg {name}} is damaged: {problem}")
  if (!methods::is(x, "sparseMatrix")) {
    return(methods::as(x, "matrix"))
  }
  methods::as(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix")
}

# Generics are slow on a sparse matrix, whose slots are attributes.
given_names <- function(x) {
  if (is.list(x) && is.data.frame(x)) names(x) else (attr(x, "Dimnames") %||% dimnames(x))[[2L]]
}

# Columns without a name are V1, V2 and so on, by position.
column_names <- function(x, prefix = "V") {
  labels <- given_names(x)
  labels <- if (is.null(labels)) character(ncol(x)) else enc2utf8(as.vector(labels))
  blank <- which(is.na(labels) | !nzchar(labels))
  labels[blank] <- paste0(prefix, blank)
  labels
}

check_unique_names <- function(labels) {
  repeated <- anyDuplicated(labels)
  if (repeated) stop_input("More than one column is named {.val {labels[[repeated]]}}. Give each its own name.")
}

formula_data <- function(data, name) {
  if (is_arrow(data)) as_table(data, name) # which refuses it
  if (is.null(data) || is.environment(data)) {
    return(data)
  }
  if (is.data.frame(data)) check_size(data, name)
  if (is.matrix(data)) data <- as.data.frame(as_table(data, name))
  if (!is.list(data) || is.null(names(data))) {
    stop_input(c(
      "{.arg {name}} must be a data frame, not {describe_value(data)}.",
      if (isS4(data)) "A sparse matrix goes without a formula, as {.arg x} with a {.arg y}."
    ))
  }
  data
}

# Why `data` may lack the column `name`, as sentences to end a message with.
missing_column_hint <- function(name, data) {
  present <- as.character(if (is.list(data)) names(data) else given_names(data))
  if (!all(validEnc(c(name, present)))) {
    return("")
  }
  # Any letter is a near miss of another.
  similar <- suggest(name, if (nchar(name) > 1L) present else present[tolower(trimws(present)) == tolower(name)])
  if (!is.data.frame(data)) {
    return(similar)
  }
  holds_name <- function(text) vapply(strsplit(text, "[,;|\t.]"), function(parts) name %in% trimws(parts), NA)
  if (length(present) <= 2L && any(holds_name(present))) {
    return(" The columns seem to have been read as one: give the file's separator, as in `sep = \";\"`.")
  }
  for (column in utils::head(Filter(is.character, unclass(data)), 1000L)) {
    row <- match(TRUE, holds_name(printable(utils::head(column, 20L))))
    if (!is.na(row)) {
      return(paste0(" Its name is in row ", row, ": read the file with `skip`, past the lines above its header."))
    }
  }
  similar
}

stop_missing_columns <- function(missing, name, data = NULL) {
  stop_input(paste0(
    "{.arg {name}} lacks the {cli::qty(length(missing))}column{?s} {.val {missing}}.",
    "{missing_column_hint(missing[[1]], data)}"
  ))
}

stop_no_column <- function(name, data) stop_input("There is no column {.val {name}}.{missing_column_hint(name, data)}")

# For each of `codes`, the elements of a named list that it reads. Finding them code by code would take time in the
# square of a formula's width.
elements_read <- function(codes, elements) {
  read <- lapply(codes, all.vars)
  owners <- factor(rep(seq_along(codes), lengths(read)), seq_along(codes))
  positions <- split(match(unlist(read, use.names = FALSE), names(elements)), owners)
  stats::setNames(lapply(positions, function(at) .subset(elements, at[!is.na(at)])), names(codes))
}

evaluate_term <- function(code, data, env) {
  force(data)
  tryCatch(eval(code, .subset(data, names(data) %in% all.vars(code)), env), error = function(error) {
    name <- term_label(code)
    if (is.symbol(code)) stop_no_column(name, data)
    stop_input("Cannot evaluate {.code {name}}: {conditionMessage(error)}")
  })
}
