# Unless it is given a schema, Arrow casts every file of a dataset to the types of the first. If that has only NA in a
# column, which R writes as logical, all the other files' numbers would become TRUE. Text files have no types to lose.

fields_in <- function(codes) unique(unlist(lapply(codes, function(code) code$field_names_in_expression())))

# Of every dataset that `x`, a dataset or a query, reads its `columns` from.
check_file_types <- function(x, columns = names(x)) {
  if (inherits(x, "arrow_dplyr_query")) {
    filter <- if (!isTRUE(x$filtered_rows)) x$filtered_rows
    chosen <- if (length(c(x$join, x$aggregations))) x$selected_columns else x$selected_columns[columns]
    check_file_types(x$.data, fields_in(c(chosen, filter, x$arrange_vars, x$temp_columns)))
    for (other in c(x$join["right_data"], x$union_all["right_data"])) check_file_types(other)
  } else if (inherits(x, "UnionDataset")) {
    for (child in x$children) check_file_types(child, columns)
  } else if (inherits(x, "FileSystemDataset") && x$format$type %in% c("parquet", "ipc") && length(x$files) > 1L) {
    check <- type_checker(x, columns)
    filesystem <- x$filesystem
    format <- x$format
    for (path in x$files) check(path, arrow::FileSystemDatasetFactory$create(filesystem, NULL, path, format)$Inspect())
  }
}

# A function to call with the path and the schema of each of the dataset's files, in their order.
type_checker <- function(dataset, columns) {
  first <- first_path <- NULL
  function(path, own) {
    first <<- first %||% own
    first_path <<- first_path %||% path
    for (name in if (!own$Equals(first)) Reduce(intersect, list(columns, names(dataset), names(first), names(own)))) {
      types <- lapply(list(own, first, dataset$schema), function(schema) schema[[name]]$type)
      if (types[[2L]]$Equals(types[[3L]]) && !keeps_values(types[[1L]], types[[2L]])) {
        stop_input(c(
          "Column {.val {name}} is {types[[1]]$ToString()} in {.val {path}},",
          "but Arrow would read it as {types[[2]]$ToString()}, as it is in {.val {first_path}}.",
          "Give {.fn open_dataset} a {.arg schema} with the type that you mean."
        ))
      }
    }
  }
}

# A logical column may be one with only NA. Within a family, Arrow itself refuses a value that does not fit.
keeps_values <- function(from, to) {
  families <- c(
    whole = "^u?int", real = "^(halffloat|float|double|decimal)", text = "string", date = "^date", time = "^timestamp",
    blank = "^(bool|null)"
  )
  family <- vapply(c(from$ToString(), to$ToString()), function(type) {
    c(names(families)[vapply(families, grepl, NA, type)], sub("\\W.*", "", type))[[1L]]
  }, "", USE.NAMES = FALSE)
  family[[1L]] %in% c("blank", family[[2L]]) || identical(family, c("whole", "real"))
}
