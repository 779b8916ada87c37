# A schema records the features that a model was trained on, as plain vectors with an element for each feature:
#   names     unique, in UTF-8
#   kind      "number", "logical", "factor", "ordered", "date", "time" or "duration"
#   levels    a list: the labels of a factor or ordered factor, otherwise NULL
#   declared  a list: where unused levels were dropped, each label's position in the factor as given, otherwise NULL
#   units     a duration's units, a time's zone, otherwise NA
#   source    the data frame's column, which is the feature's own name unless that column is a matrix
#   position  the place in such a matrix, otherwise 0
#   diverse   whether a factor had so many rare labels that new ones are to be expected
# and `named` (whether the columns had names), `formula` (NULL, or see kept_formula.R) and `response` (NULL, or see
# response.R).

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

matrix_feature_names <- function(column, source) paste(source, column_names(column, ""), sep = ".")

check_unique_names <- function(labels) {
  repeated <- anyDuplicated(labels)
  if (repeated) stop_input("More than one column is named {.val {labels[[repeated]]}}. Give each its own name.")
}

# `x` comes from as_table(). `counted` is NULL, or marks the rows that have weight. settle_labels() finishes it.
learn_schema <- function(x, counted = NULL) {
  sources <- column_names(x)
  count <- length(sources)
  check_unique_names(sources)
  schema <- list(
    names = sources, kind = rep(if (is.logical(x)) "logical" else "number", count), levels = vector("list", count),
    declared = vector("list", count), units = rep(NA_character_, count), source = sources, position = integer(count)
  )
  if (is.data.frame(x)) schema <- describe_columns(schema, x, counted)
  if (!length(schema$names)) stop_input("There are no feature columns to learn from.")
  c(schema, list(named = !is.null(given_names(x)), formula = NULL))
}

# The schema of rows that are all in one table.
training_schema <- function(training) {
  schema <- learn_schema(training$x, training$counted)
  settle_labels(schema, label_facts(training, schema, exact = FALSE))
}

describe_columns <- function(schema, x, counted) {
  columns <- unclass(x)
  widths <- rep(1L, length(columns))
  for (j in which(!are_plain_numbers(columns))) {
    column <- columns[[j]]
    kind <- schema$kind[[j]] <- check_column(column, schema$names[[j]], nrow(x))
    schema$units[[j]] <- column_units(column, kind)
    widths[[j]] <- column_width(column)
    if (kind_families[[kind]] != "labels") next
    spelt <- if (is.character(column) && !inherits(column, "ember_labels")) iso_kind(column, counted)
    if (!is.null(spelt)) {
      schema$kind[[j]] <- spelt
      schema$units[[j]] <- iso_units[[spelt]]
      next
    }
    labels <- schema$levels[[j]] <- column_levels(column, kind, counted)
    if (length(labels) < nlevels(column)) schema$declared[[j]] <- match(labels, enc2utf8(levels(column)))
  }
  if (all(widths == 1L)) schema else spread_matrix_columns(schema, columns, widths)
}

spread_matrix_columns <- function(schema, columns, widths) {
  origin <- rep(seq_along(widths), widths)
  spread <- lapply(schema, `[`, origin)
  inside <- widths[origin] > 1L
  spread$position[inside] <- sequence(widths[widths > 1L])
  spread$names[inside] <- unlist(Map(matrix_feature_names, columns[widths > 1L], schema$source[widths > 1L]))
  check_unique_names(spread$names)
  spread
}
