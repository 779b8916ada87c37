# Arrow data as batches of data frames. Arrow does all the reading.
#
# Its scanner reads ahead for as long as there are rows, however slowly they are taken, and R cannot tell it not to.
# Parquet files are therefore asked for row groups (data-parquet.R). Anything else is copied, as fast as it comes, to
# temporary files (data-spill.R), which also serves a reader that can be read only once.

# The cells of one batch. Smaller ones would cost more in merging their sketches than in sorting them.
arrow_batch_cells <- function() 2^23

# Gives `read` and `close`, for new_batches(). `used` is NULL, or names all the columns that may be needed.
arrow_source <- function(x, used) {
  if (!requireNamespace("arrow", quietly = TRUE)) stop_input("Arrow data needs the package {.pkg arrow}.")
  columns <- if (is.null(used)) names(x) else names(x)[names(x) %in% used]
  if (!length(columns)) stop_input("The Arrow data has none of the formula's columns.")
  check_unique_names(columns)
  check_fixed_order(x)
  rows <- max(arrow_batch_cells() %/% length(columns), 1)
  folder <- tempfile("emberboost")
  tables <- following <- NULL
  from_text <- is_text_dataset(x)
  needs_rows <- inherits(x, "RecordBatchReader") && !is_distributed()
  list(
    read = function(i) {
      as_arrow_call({
        tables <<- tables %||% arrow_tables(x, columns, rows, folder)
        if (needs_rows && !length(tables)) stop_input("The Arrow reader has no rows left. It can be read only once.")
        if (i == 1L) following <<- regrouped(tables, rows)
        if (from_text) without_na_text(following()) else following()
      })
    },
    close = function() {
      tables <<- following <<- NULL
      unlink(folder, recursive = TRUE)
    }
  )
}

is_text_dataset <- function(x) {
  while (inherits(x, "arrow_dplyr_query")) x <- x$.data
  if (inherits(x, "UnionDataset")) {
    return(any(vapply(x$children, is_text_dataset, NA)))
  }
  inherits(x, "FileSystemDataset") && x$format$type == "csv"
}

# open_dataset() leaves NA in a column of text as "NA", where read.csv() and readr take it as missing.
without_na_text <- function(frame) {
  for (j in which(vapply(frame, is.character, NA))) frame[[j]][frame[[j]] %in% "NA"] <- NA
  frame
}

# Columns are converted at once, so that a batch does not keep Arrow's buffers alive.
as_arrow_call <- function(code) {
  before <- options(arrow.use_altrep = FALSE)
  on.exit(options(before))
  tryCatch(code, error = function(error) {
    if (inherits(error, "ember_error")) stop(error)
    is_conversion <- grepl("CSV conversion error", conditionMessage(error), fixed = TRUE)
    stop_input(c(
      "Arrow could not read the data: {conditionMessage(error)}",
      if (is_conversion) "It counts columns from 0, and guesses their types from the first rows. Give {.arg col_types}."
    ))
  })
}

# Whether a query only chooses and computes columns and filters rows, which a scanner does in the order of the files.
is_plain_query <- function(x) {
  steps <- unclass(x)[c("aggregations", "join", "union_all", "arrange_vars", "head", "tail")]
  !inherits(x$.data, "arrow_dplyr_query") && all(lengths(steps) == 0L)
}

check_fixed_order <- function(x) {
  if (inherits(x, "arrow_dplyr_query") && !is_plain_query(x) && !length(x$arrange_vars)) {
    stop_input(c(
      "This Arrow query gives its rows in no fixed order, so {.fn set.seed} could not fix the model.",
      "End it with {.fn arrange} on a key, or write it out with {.fn write_dataset} first."
    ))
  }
}

# A list of functions, each of which gives an Arrow table with the next rows and these columns.
arrow_tables <- function(x, columns, rows, folder) {
  if (inherits(x, "ArrowTabular")) {
    return(list(function() arrow::as_arrow_table(x)[columns]))
  }
  is_query <- inherits(x, "arrow_dplyr_query")
  is_scanned <- if (is_query) is_plain_query(x) else inherits(x, "Dataset")
  dataset <- if (is_query) x$.data else x
  if (is_scanned && is_parquet(dataset)) {
    tables <- parquet_tables(dataset, if (is_query) x, columns)
    if (!is.null(tables)) {
      return(tables)
    }
  } else {
    check_file_types(x, columns)
  }
  reader <- if (is_scanned) arrow_scanner(x, columns, rows)$ToRecordBatchReader() else arrow::as_record_batch_reader(x)
  spilled_tables(reader, columns, rows, folder)
}

# With more threads, or with whole row groups fetched beforehand, it would outrun the copying.
arrow_scanner <- function(x, columns, rows) {
  dataset <- if (inherits(x, "Dataset")) x else x$.data
  options <- if (is_parquet(dataset)) {
    arrow::ParquetFragmentScanOptions$create(use_buffered_stream = TRUE, buffer_size = 2^18, pre_buffer = FALSE)
  }
  size <- max(rows %/% 16, 1)
  arrow::Scanner$create(x, columns, use_threads = FALSE, batch_size = size, fragment_scan_options = options)
}

# A function that gives the next data frame of up to `rows` rows, or NULL. Small tables are joined and large ones cut.
regrouped <- function(tables, rows) {
  table <- factors <- NULL
  bounds <- 0 # the rows before each stretch of `table` that is still to come, and then all of them
  was_large <- FALSE
  next_table <- function() {
    parts <- list()
    count <- 0
    while (count < rows / 2 && length(tables)) {
      parts <- c(parts, list(tables[[1L]]()))
      count <- count + parts[[length(parts)]]$num_rows
      tables <<- tables[-1L]
    }
    if (count > 0) if (length(parts) == 1L) parts[[1L]] else do.call(arrow::concat_tables, parts)
  }
  function() {
    if (is.null(table)) {
      # R does not know how large a table is, so the last one would still be there beside the next.
      if (was_large) gc(FALSE)
      table <<- next_table()
      if (is.null(table)) {
        return(NULL)
      }
      was_large <<- table$num_rows > rows
      factors <<- factors %||% which(vapply(table$schema$fields, function(f) inherits(f$type, "DictionaryType"), NA))
      bounds <<- stretch_bounds(table, rows, factors)
    }
    frame <- table$Slice(bounds[[1L]], bounds[[2L]] - bounds[[1L]])$to_data_frame()
    bounds <<- bounds[-1L]
    if (length(bounds) == 1L) table <<- NULL
    frame
  }
}

# Arrow would join the levels of a table's chunks in order of appearance, which can swap a response's classes or give an
# ordered factor another meaning. So a batch also ends wherever one of the columns `factors` gets other levels.
stretch_bounds <- function(table, rows, factors) {
  count <- ceiling(table$num_rows / rows)
  changes <- lapply(factors, function(j) level_changes(table$column(j - 1L)$chunks))
  sort(unique(c(ceiling(as.double(table$num_rows) * (0:count) / count), unlist(changes))))
}

level_changes <- function(chunks) {
  levels <- lapply(chunks, function(chunk) chunk$dictionary())
  changed <- vapply(seq_along(levels)[-1L], function(k) !levels[[k]]$Equals(levels[[k - 1L]]), NA)
  if (any(changed)) cumsum(vapply(chunks, function(chunk) as.double(chunk$length()), 0))[which(changed)]
}
