skip_if_not_installed("arrow")
skip_if_not_installed("dplyr")

arrow_frame <- function(rows = 600L) {
  data <- mixed_frame(rows)
  data$day <- as.Date("2024-01-01") + seq_len(rows) %% 50L
  data$part <- rep(1:3, each = rows / 3L)
  data$y[c(5L, 400L)] <- NA
  data$a[1:250] <- NA
  data
}

# Batches of about 100 rows.
local_small_batches <- function(cells = 700, envir = parent.frame()) {
  testthat::local_mocked_bindings(arrow_batch_cells = function() cells, .env = envir)
}

# Parquet data that fits one batch is read in another way.
at_both_sizes <- function(cells, code) {
  code <- substitute(code)
  eval(code, parent.frame())
  local_small_batches(cells)
  eval(code, parent.frame())
}

written <- function(data, ..., envir = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = envir)
  for (part in unique(data$part)) {
    arrow::write_dataset(data[data$part == part, ], folder, partitioning = "part", ...)
  }
  folder
}

test_that("each kind of Arrow data gives the dataset of the data frame", {
  local_small_batches()
  data <- arrow_frame()
  whole <- ember_dataset(y ~ ., data, weights = rep_len(1, length(b)))
  file <- withr::local_tempfile()
  arrow::write_parquet(data, file, chunk_size = 37L)
  sources <- list(
    file = arrow::open_dataset(file), folders = arrow::open_dataset(written(data, max_rows_per_group = 150L)),
    feather = arrow::open_dataset(written(data, format = "feather"), format = "feather"),
    table = arrow::arrow_table(data), batch = arrow::record_batch(data), reader = arrow::as_record_batch_reader(data)
  )
  for (source in sources) expect_same_dataset(ember_dataset(y ~ ., source, weights = rep_len(1, length(b))), whole)
  expect_length(list.files(tempdir(), "^emberboost"), 0L)
})

test_that("Parquet files are read where they are, unless their row groups are large", {
  data <- arrow_frame()
  source <- arrow::open_dataset(written(data, max_rows_per_group = 50L))
  expect_length(parquet_tables(source, NULL, c("a", "part")), 1L)
  local_small_batches(200)
  expect_length(parquet_tables(source, NULL, c("a", "part")), 6L)
  query <- dplyr::filter(source, part != 2L)
  expect_length(parquet_tables(source, query, "a"), 4L)
  local_mocked_bindings(most_row_group_cells = function() 40)
  expect_null(parquet_tables(source, NULL, c("a", "part")))
  expect_same_dataset(ember_dataset(y ~ ., source), ember_dataset(y ~ ., data))
})

test_that("CSV files are read, whole or through a query", {
  local_small_batches()
  data <- arrow_frame()[c("b", "s", "day", "y", "part")]
  folder <- written(data, format = "csv")
  source <- arrow::open_csv_dataset(folder)
  expect_same_dataset(ember_dataset(y ~ ., source), ember_dataset(y ~ ., data))
  expect_same_dataset(ember_dataset(y ~ b, dplyr::filter(source, b > 0.3)), ember_dataset(y ~ b, data[data$b > 0.3, ]))
})

test_that("a query's filters and computed columns are applied, in the order of the files", {
  local_small_batches()
  data <- arrow_frame()
  steps <- function(x) {
    x <- dplyr::mutate(dplyr::filter(x, part != 2L | b > 2, b < 0.9), twice = 2 * b + part)
    dplyr::select(x, y, twice, kind = f)
  }
  expected <- ember_dataset(y ~ ., steps(data))
  files <- arrow::open_dataset(written(data))
  for (source in list(files, arrow::arrow_table(data), arrow::as_record_batch_reader(data))) {
    expect_same_dataset(ember_dataset(y ~ ., steps(source)), expected)
  }
  expect_input_error(ember_dataset(y ~ ., dplyr::filter(files, b > 2)), "no rows")
})

test_that("a query without a fixed order is refused, and a sorted one is followed", {
  data <- arrow_frame()
  lookup <- data.frame(part = 1:3, size = c(5, 1, 3))
  joined <- dplyr::left_join(arrow::open_dataset(written(data)), lookup, by = "part")
  expect_input_error(ember_dataset(y ~ ., joined), "no fixed order")
  expected <- dplyr::arrange(dplyr::left_join(data, lookup, by = "part"), b)
  expect_same_dataset(ember_dataset(y ~ b + size, dplyr::arrange(joined, b)), ember_dataset(y ~ b + size, expected))
})

test_that("64-bit integers, dictionaries that differ, null columns and empty batches are read by value", {
  skip_if_not_installed("bit64")
  local_small_batches(8)
  batch <- function(id, f) {
    arrow::record_batch(
      id = arrow::Array$create(id, arrow::int64()), f = f, y = seq_along(id),
      none = arrow::Scalar$create(NULL)$as_array(length(id))
    )
  }
  reader <- arrow::RecordBatchReader$create(
    batch(1:2, factor(c("b", "c"))), batch(integer(), factor(character(), "z")), batch(c(2^40, NA), factor(c("a", NA)))
  )
  dataset <- ember_dataset(y ~ ., reader)
  expect_identical(ember_cuts(dataset), list(id = c(1.5, 1 + 2^39), none = numeric()))
  expect_identical(dataset$schema$levels[[2]], c("a", "b", "c"))
  expect_input_error(ember_dataset(y ~ ., reader), "no rows|could not read")
})

test_that("files that differ in their columns or types are read as the dataset's schema says", {
  folder <- withr::local_tempdir()
  arrow::write_parquet(data.frame(y = 1:2, a = c(0.5, 1), b = 1:2), file.path(folder, "1.parquet"))
  arrow::write_parquet(data.frame(a = 3:4, y = 3:4), file.path(folder, "2.parquet"))
  expected <- data.frame(y = 1:4, a = c(0.5, 1, 3, 4), b = c(1L, 2L, NA, NA))
  at_both_sizes(6, for (formula in list(y ~ a, y ~ .)) {
    expect_same_dataset(ember_dataset(formula, arrow::open_dataset(folder)), ember_dataset(formula, expected))
  })
  source <- arrow::open_dataset(folder)
  writeLines("damaged", file.path(folder, "2.parquet"))
  expect_input_error(ember_dataset(y ~ a, source), "Arrow could not read")
})

test_that("Arrow data serves for fitting, validation and cross-validation", {
  local_small_batches()
  data <- arrow_frame()
  source <- arrow::open_dataset(written(data))
  fit <- seeded_fit(y ~ log(b) + f + a, source, validation = dplyr::filter(source, part == 3L))
  expected <- seeded_fit(y ~ log(b) + f + a, data, validation = data[data$part == 3L, ])
  expect_same_forest(fit, expected)
  expect_identical(fit$history, expected$history)
  whole <- ember_dataset(y ~ ., data)
  expect_same_forest(seeded_fit(y ~ ., source, validation = 0.2), seeded_fit(whole, validation = 0.2))
  folded <- function(data) withr::with_seed(1L, ember_cv(y ~ ., data, rounds = 3L, folds = 3L))$predictions
  expect_identical(folded(source), folded(data))
  expect_input_error(ember_cv(y ~ a, source, folds = part), "cannot name a column")
  expect_input_error(ember_dataset(source), "needs a formula")
  expect_input_error(emberboost(source, data$y), "needs a formula")
  expect_input_error(emberboost(y ~ a + bb, source), 'no column "bb"')
  expect_input_error(predict(fit, source), "collect")
})

parquet_files <- function(frames, ..., envir = parent.frame()) {
  paths <- file.path(withr::local_tempdir(.local_envir = envir), paste0("file", seq_along(frames), ".parquet"))
  Map(arrow::write_parquet, frames, paths)
  arrow::open_dataset(paths, ...)
}

test_that("a file's values are not cast down to the type of the first file's", {
  later <- data.frame(a = 1:20 / 4, y = 1:20)
  for (a in list(NA, NA_character_, 1L)) {
    frames <- list(data.frame(a = a, y = 1:20), later)
    expect_error(ember_dataset(y ~ a, parquet_files(frames)), '"a" is double in .*file2', class = "ember_error_input")
    typed <- parquet_files(frames, schema = arrow::schema(a = arrow::float64(), y = arrow::int32()))
    expect_same_dataset(ember_dataset(y ~ a, typed), ember_dataset(y ~ a, data.frame(
      a = c(rep(as.double(a), 20L), later$a), y = c(1:20, 1:20)
    )))
  }
  frames <- list(later, data.frame(a = NA, y = 1:20), data.frame(a = 1L, y = 1:20))
  whole <- ember_dataset(y ~ a, do.call(rbind, frames))
  at_both_sizes(60, expect_same_dataset(ember_dataset(y ~ a, parquet_files(frames)), whole))
})

test_that("nor are those of Feather files, or those behind a query that sorts or joins", {
  skip_if_not_installed("dplyr")
  frames <- list(data.frame(a = NA, b = 1:20, y = 1:20), data.frame(a = 1:20 / 4, b = 1:20, y = 21:40))
  paths <- file.path(withr::local_tempdir(), c("file1.feather", "file2.feather"))
  Map(arrow::write_feather, frames, paths)
  parquet <- parquet_files(frames)
  keys <- arrow::arrow_table(y = 1:40, z = 40:1)
  sources <- list(
    arrow::open_dataset(paths, format = "feather"), dplyr::arrange(parquet, y),
    dplyr::arrange(dplyr::left_join(keys, parquet, by = "y"), y),
    dplyr::arrange(dplyr::left_join(parquet, keys, by = "y"), y),
    dplyr::arrange(dplyr::summarise(dplyr::group_by(parquet, y), a = max(a)), y)
  )
  for (source in sources) {
    expect_error(ember_dataset(y ~ a, source), '"a" is double in .*file2', class = "ember_error_input")
  }
  for (source in sources[1:2]) expect_identical(ember_dataset(y ~ b, source)$rows, 40L)
})

test_that("a CSV file that breaks the guessed types gets the remedy", {
  paths <- file.path(withr::local_tempdir(), c("1.csv", "2.csv"))
  Map(writeLines, list(c("a,y", "1,1"), c("a,y", "1.5,2")), paths)
  expect_error(ember_dataset(y ~ a, arrow::open_csv_dataset(paths)), "col_types", class = "ember_error_input")
})

test_that("ordered levels keep their order when files with different ones share a batch", {
  sized <- function(...) data.frame(size = ordered(c(...), c(...)), y = seq_len(...length()))
  dataset <- ember_dataset(y ~ size, parquet_files(list(sized("S", "L"), sized("S", "M", "L"))))
  whole <- data.frame(size = ordered(c("S", "L", "S", "M", "L"), c("S", "M", "L")), y = c(1:2, 1:3))
  expect_same_dataset(dataset, ember_dataset(y ~ size, whole))
  expect_error(ember_dataset(y ~ size, parquet_files(list(sized("S", "L"), sized("L", "S")))), "contradict")
})

test_that("files with levels of their own give what the same batches give, whichever of them share a batch", {
  part <- function(y, size) data.frame(y = factor(y, y), size = ordered(size, size), f = factor(y, y))
  sorted <- list(part("yes", c("S", "M")), part("no", c("S", "L")), part("yes", c("M", "L")))
  declared <- c(sorted, list(part(c("yes", "no"), c("S", "L"))))
  for (frames in list(sorted, declared)) {
    expected <- ember_dataset(y ~ ., batches = from_list(frames))
    expect_identical(levels(expected$y), if (length(frames) == 3L) c("no", "yes") else c("yes", "no"))
    chunked <- do.call(arrow::concat_tables, lapply(frames, arrow::arrow_table))
    at_both_sizes(17, for (source in list(parquet_files(frames), chunked, arrow::as_record_batch_reader(chunked))) {
      expect_same_dataset(ember_dataset(y ~ ., source), expected)
    })
  }
})

test_that("a copy that fails names its place and the remedy, and nothing is left of one that is cut short", {
  local_small_batches()
  reader <- function() arrow::as_record_batch_reader(arrow_frame())
  taken <- withr::local_tempfile(lines = "A file, where the folder would be.")
  expect_error(spilled_tables(reader(), "b", 100, taken), "TMPDIR", class = "ember_error_memory")

  copies <- function() length(list.files(tempdir(), "^emberboost"))
  leave_with <- function(condition) {
    leaving <- function(x) if (copies() == 1L) stop(condition) else x
    tryCatch(ember_dataset(y ~ leaving(b), reader()), error = class, interrupt = class)[[1L]]
  }
  expect_identical(leave_with(simpleError("No.")), "ember_error_input")
  expect_identical(leave_with(structure(class = c("interrupt", "condition"), list())), "interrupt")
  expect_identical(copies(), 0L)
})

test_that("folds can come from another object's element that is named as a column", {
  data <- arrow_frame()
  cv <- ember_cv(y ~ b, arrow::arrow_table(data), folds = data$part, rounds = 2L)
  expect_identical(cv$folds, ember_cv(y ~ b, data, folds = data$part, rounds = 2L)$folds)
})

test_that("empty validation data is named", {
  table <- arrow::arrow_table(arrow_frame())
  expect_error(emberboost(y ~ b, table, validation = table$Slice(0L, 0L)), "`validation` has no rows")
})

test_that("a reader that is used a second time says so", {
  reader <- arrow::as_record_batch_reader(arrow_frame())
  ember_dataset(y ~ b, reader)
  expect_error(ember_dataset(y ~ b, reader), "only once", class = "ember_error_input")
})
