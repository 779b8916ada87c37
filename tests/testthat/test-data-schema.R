test_that("a table gives the same trees in any container", {
  skip_if_not_installed("Matrix")
  x <- withr::with_seed(1, matrix(rbinom(600, 3, 0.2), 200, dimnames = list(NULL, c("a", "b", "c"))))
  x[1:5, 1] <- NA
  y <- rowSums(x, na.rm = TRUE)
  expected <- seeded_fit(x, y)
  sparse <- Matrix::Matrix(x + 0, sparse = TRUE)
  tables <- list(
    x + 0, unname(x), as.data.frame(x), sparse, methods::as(sparse, "TsparseMatrix"),
    methods::as(sparse, "RsparseMatrix"), Matrix::Matrix(x + 0, sparse = FALSE)
  )
  for (table in tables) {
    expect_same_forest(seeded_fit(table, y), expected)
    expect_identical(predict(expected, table), predict(expected, x))
  }
})

test_that("pattern, symmetric and diagonal sparse matrices stay sparse and keep their values", {
  skip_if_not_installed("Matrix")
  pattern <- Matrix::sparseMatrix(c(1, 2, 3), c(2, 3, 3), dims = c(3, 3))
  for (x in list(pattern, Matrix::forceSymmetric(pattern), Matrix::Diagonal(3), pattern * 2 > 1)) {
    table <- as_table(x, "x")
    expect_s4_class(table, "dgCMatrix")
    expect_equal(as.matrix(table), as.matrix(x) + 0, ignore_attr = TRUE)
  }
})

test_that("a sparse matrix with a damaged index is refused", {
  skip_if_not_installed("Matrix")
  x <- Matrix::sparseMatrix(1:3, c(1, 1, 2), x = 1)
  x@i[[2]] <- 50L
  expect_input_error(ember_dataset(x, 1:3), "damaged")
  # Matrix itself would write out of bounds while converting this one.
  triplets <- Matrix::sparseMatrix(1:3, c(1, 1, 2), x = 1, repr = "T")
  triplets@j[[2]] <- 2000000000L
  expect_input_error(ember_dataset(triplets, 1:3), "`x` is damaged")
})

test_that("tibbles and data.tables work, and are left as they were", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  data <- mixed_frame()
  data$y[[3]] <- NA
  expected <- seeded_fit(y ~ ., data)
  for (table in list(tibble::as_tibble(data), data.table::as.data.table(data))) {
    before <- data.table::copy(table)
    expect_same_forest(seeded_fit(y ~ ., table), expected)
    expect_identical(predict(expected, table), predict(expected, data))
    expect_identical(as.list(table), as.list(before))
  }
})

test_that("names are kept as they are, blanks are numbered, and repeats are refused", {
  labels <- c("a b", "`q`", "\u4e2d\u6587", "", "x,\ny")
  x <- matrix(as.double(1:50), 10, dimnames = list(NULL, labels))
  expect_identical(colnames(ember_dataset(x, 1:10)), replace(labels, 4, "V4"))
  data <- stats::setNames(as.data.frame(x), labels)
  expect_identical(colnames(ember_dataset(`a b` ~ ., data)), replace(labels, 4, "V4")[-1])
  expect_input_error(ember_dataset(cbind(a = 1:3, a = 3:1), 1:3), "named \"a\"")
  expect_input_error(ember_dataset(y ~ ., data.frame(y = 1, a = 1, a = 2, check.names = FALSE)), "named \"a\"")
})

test_that("what is not a table is refused with advice", {
  expect_input_error(ember_dataset(as.matrix(iris), iris$Species), "data frame itself")
  expect_input_error(ember_dataset(1:10, 1:10), "drop = FALSE")
  expect_input_error(ember_dataset(iris[0], iris$Species), "no feature columns")
})
