terms_of <- function(..., low = -Inf, high = Inf, fill = NA) rbind(low, high, fill, c(...))

derived_rows <- function(rows) {
  withr::local_seed(1L)
  data <- data.frame(
    a = stats::rnorm(rows), b = sample(c(-2:3, NA), rows, TRUE), c = sample(c(0, 1.5, Inf, NA), rows, TRUE),
    f = factor(sample(c(letters[1:9], NA), rows, TRUE))
  )
  data$y <- stats::rnorm(rows)
  data
}

# Each recipe, with what base R makes of it.
recipes_beside_truth <- function(data) {
  clamped <- function(values, fill) replace(pmin(pmax(values, -1), 2), is.na(values), fill)
  limited <- terms_of(2, 3, low = -1, high = 2, fill = c(0.25, 0.5))
  cross <- function(...) {
    columns <- lapply(data[c(...)], function(column) replace(as.double(column), is.na(column), -Inf))
    list(cross_recipe(c(...), lapply(data[c(...)], as.double)), interaction(columns, drop = TRUE, lex.order = TRUE))
  }
  list(
    list(new_recipe("product", 1:2), data$a * data$b), list(new_recipe("ratio", 2:3), data$b / data$c),
    list(new_recipe("sum", c(3, 1), terms_of(1, -0.5)), data$c - 0.5 * data$a),
    list(new_recipe("sum", 2:3, limited), 2 * clamped(data$b, 0.25) + 3 * clamped(data$c, 0.5)),
    cross(2L, 3L), cross(4L, 2L, 3L)
  )
}

dataset_with_rows <- function(x, y, ...) {
  dataset <- ember_dataset(x, y, ...)
  dataset$table <- x
  with_encoded_rows(dataset)
}

test_that("each kind of derived feature has the values that R gives", {
  data <- derived_rows(500L)
  cases <- recipes_beside_truth(data)
  encoded <- c(dataset_with_rows(data[1:4], data$y)$encoded, list(derived = lapply(cases, `[[`, 1L)))
  for (k in seq_along(cases)) {
    truth <- as.double(cases[[k]][[2L]])
    expect_identical(feature_values(encoded, 4L + k), replace(truth, is.nan(truth), NA))
  }
})

test_that("a combination that training did not have is missing", {
  x <- data.frame(a = c(1, 1, 2, NA), b = c(5, 6, 5, 5))
  encoded <- encode_table(learn_schema(x), data.frame(a = c(2, 2, NA, 1, 3), b = c(5, 6, 5, NA, 5)), "x")
  encoded$derived <- list(cross_recipe(1:2, x))
  expect_identical(feature_values(encoded, 3L), c(4, NA, 1, NA, NA))
})

test_that("a device bins derived features as it bins the same values in columns, in blocks of rows and paged too", {
  for (device in test_devices()) {
    for (case in list(list(300L, "0"), list(300L, "1"), list(800000L, "0"))) {
      withr::local_envvar(EMBERBOOST_PAGED = if (case[[2L]] == "1") "1" else NA)
      data <- derived_rows(case[[1L]])
      cases <- recipes_beside_truth(data)
      columns <- stats::setNames(lapply(cases, `[[`, 2L), paste0("d", seq_along(cases)))
      plain <- ember_dataset(cbind(data[1:4], columns), data$y, device = "cpu")
      derived <- derived_dataset(dataset_with_rows(data[1:4], data$y, device = device), lapply(cases, `[[`, 1L), 0L)
      bins <- function(dataset) .Call(ffi_dataset_bins, dataset$pointer, 1L, 10L)
      expect_true(identical(bins(derived), bins(plain)))
      expect_identical(unname(derived$cuts), unname(plain$cuts))
    }
  }
})

test_that("the operands can be sparse", {
  skip_if_not_installed("Matrix")
  x <- withr::with_seed(1L, Matrix::rsparsematrix(400L, 3L, 0.05))
  for (device in test_devices()) {
    dataset <- dataset_with_rows(x, x[, 1L], device = device)
    derived <- derived_dataset(dataset, list(new_recipe("sum", 2:3, terms_of(1, -1))), 0L)
    plain <- ember_dataset(cbind(x[, 2L] - x[, 3L]), x[, 1L])
    expect_identical(.Call(ffi_dataset_bins, derived$pointer, 4L, 4L), .Call(ffi_dataset_bins, plain$pointer, 1L, 1L))
  }
})

test_that("names say what is computed, and differ from each other and from the user's", {
  schema <- list(names = c("price", "area", "log(a + b)", "price / area", "e"))
  derived <- list(
    new_recipe("ratio", 1:2), new_recipe("product", 2:3), new_recipe("sum", 1:2, terms_of(1, -0.25)),
    new_recipe("sum", c(2, 1, 5, 3), terms_of(1, 1, -3, 2)), new_recipe("sum", c(2, 1, 5, 3), terms_of(1, 1, -3, 7)),
    cross_recipe(1L, list(1)),
    cross_recipe(c(2L, 5L), list(1, 1))
  )
  expect_named(named_recipes(derived, schema), c(
    "price / area #1", "area * `log(a + b)`", "price - 0.25 * area", "area + price - 3 * e + ...",
    "area + price - 3 * e + ... #1", "factor(price)", "area:e"
  ))
})
