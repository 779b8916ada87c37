# Copies Arrow data to temporary files, from which it can be read a part at a time, and more than once.

# As arrow_tables(), with about `rows` rows in each file of `folder`.
spilled_tables <- function(reader, columns, rows, folder) {
  force(reader)
  on.exit(reader$Close())
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  paths <- character()
  while (spill(reader, columns, rows, path <- file.path(folder, length(paths)))) {
    paths <- c(paths, path)
    gc(FALSE)
  }
  lapply(paths, function(path) {
    function() {
      file <- arrow::ReadableFile$create(path)
      on.exit(file$close())
      arrow::RecordBatchStreamReader$create(file)$read_table()
    }
  })
}

# Copies at least `rows` rows, or all that are left, and says whether there were any.
spill <- function(reader, columns, rows, path) {
  writer <- NULL
  while (rows > 0 && !is.null(batch <- reader$read_next_batch())) {
    if (!identical(names(batch), columns)) batch <- batch[columns]
    if (is.null(writer)) {
      file <- as_temporary_write(arrow::FileOutputStream$create(path))
      on.exit(as_temporary_write(file$close()))
      writer <- as_temporary_write(arrow::RecordBatchStreamWriter$create(file, batch$schema))
    }
    as_temporary_write(writer$write_batch(batch))
    rows <- rows - batch$num_rows
  }
  if (!is.null(writer)) as_temporary_write(writer$close())
  !is.null(writer)
}

as_temporary_write <- function(code) {
  tryCatch(code, error = function(error) {
    stop_as("memory", format_lines(envir = environment(), c(
      "The Arrow data must be copied to {.val {tempdir()}}, and that failed: {conditionMessage(error)}",
      "Start R with {.envvar TMPDIR} on a disk that has room for it, uncompressed."
    )))
  })
}
