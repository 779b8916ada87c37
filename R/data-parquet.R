# A dataset of Parquet files, or a plain query on one, as Arrow tables of whole row groups. See data-arrow.R.

# A larger row group is left to the scanner, which decodes it bit by bit.
most_row_group_cells <- function() 2^25

is_parquet <- function(dataset) inherits(dataset, "FileSystemDataset") && dataset$format$type == "parquet"

# As arrow_tables(), or NULL where only the scanner can put the rows together. `query` may be NULL. Either way, the
# files' types are checked.
parquet_tables <- function(dataset, query, columns) {
  filter <- if (!is.null(query) && !isTRUE(query$filtered_rows)) query$filtered_rows
  computed <- query$selected_columns[columns]
  needed <- if (is.null(query)) columns else fields_in(c(computed, filter))
  filesystem <- dataset$filesystem
  files <- lapply(dataset$files, describe_parquet, filesystem, needed, type_checker(dataset, needed))
  rows <- sum(vapply(files, `[[`, 0, "rows"))
  if (rows * max(length(needed), length(columns)) <= arrow_batch_cells()) {
    table <- arrow_scanner(query %||% dataset, columns, arrow_batch_cells())$ToTable()
    return(list(function() table))
  }
  held <- unique(lapply(files, `[[`, "held"))
  are_alike <- length(held) == 1L && length(held[[1L]]) && all(needed %in% names(dataset))
  if (!are_alike || !all(vapply(files, `[[`, NA, "suits"))) {
    return(NULL)
  }
  files <- with_partitions(files, dataset, filter, setdiff(needed, held[[1L]]))
  schema <- dataset$schema[needed]
  unlist(lapply(files, function(file) {
    lapply(file$reads, function(groups) {
      function() {
        table <- read_row_groups(file, groups, filesystem, schema)
        if (is.null(query)) table else arrow::Scanner$create(table, computed, filter %||% TRUE, FALSE)$ToTable()
      }
    })
  }))
}

with_parquet <- function(path, filesystem, use) {
  file <- filesystem$OpenInputFile(path)
  on.exit(file$close())
  use(arrow::ParquetFileReader$create(file))
}

# Each of a file's `reads` is some of its row groups, of whose columns each of its `shares` is asked for in one call: a
# call holds the encoded bytes beside the decoded ones. Columns go by position, which holds only where none is nested.
describe_parquet <- function(path, filesystem, needed, check_types) {
  with_parquet(path, filesystem, function(reader) {
    schema <- reader$GetSchema()
    check_types(path, schema)
    names <- names(schema)
    held <- needed[needed %in% names]
    rows <- as.double(reader$num_rows)
    groups <- seq_len(reader$num_row_groups) - 1L
    cells <- max(rows * length(held) / max(length(groups), 1L), 1)
    calls <- cells / (arrow_batch_cells() / 2)
    list(
      path = path, rows = rows, held = held, reads = unname(split(groups, groups %/% max(1 %/% calls, 1))),
      shares = unname(split(match(held, names) - 1L, ceiling(seq_along(held) * ceiling(calls) / length(held)))),
      suits = cells <= most_row_group_cells() && reader$num_columns == length(names)
    )
  })
}

# Keeps the files in which `filter` passes any row, and adds the values of the `lacking` columns, which their folders'
# names give. Only a query tells those.
with_partitions <- function(files, dataset, filter, lacking) {
  if (is.null(filter) && !length(lacking)) {
    return(files)
  }
  if (!requireNamespace("dplyr", quietly = TRUE)) {
    return(NULL)
  }
  query <- if (is.null(filter)) dataset else do.call(dplyr::filter, list(dataset, filter))
  codes <- c(quote(add_filename()), lapply(lacking, as.symbol))
  names(codes) <- paste0(".emberboost_", seq_along(codes))
  found <- dplyr::compute(dplyr::distinct(do.call(dplyr::transmute, c(list(query), codes))))
  positions <- match(dataset$files, as.vector(found[[names(codes)[[1L]]]]))
  Map(function(file, position) {
    file$constants <- lapply(stats::setNames(names(codes)[-1L], lacking), function(name) {
      found[[name]]$Slice(position - 1L, 1L)
    })
    file
  }, files[!is.na(positions)], positions[!is.na(positions)])
}

# With the types of the dataset's schema, as the scanner would give them.
read_row_groups <- function(file, groups, filesystem, schema) {
  shares <- with_parquet(file$path, filesystem, function(reader) {
    lapply(file$shares, reader$ReadRowGroups, row_groups = groups)
  })
  table <- if (length(shares) == 1L) shares[[1L]] else do.call(cbind, shares)
  for (name in names(file$constants)) table[[name]] <- file$constants[[name]]$Take(integer(table$num_rows))
  table <- table$SelectColumns(match(names(schema), names(table)) - 1L)
  if (table$schema$Equals(schema)) table else table$cast(schema)
}
