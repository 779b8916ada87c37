# The data of the CPU race: rows, columns, and the rounds for shallow and for deep trees. Those are what the slower peer
# fits in a few seconds.
cases <- list(
  tiny = c(5000, 10, 100, 50), short = c(5000, 2000, 10, 2), small = c(50000, 50, 100, 20),
  wide = c(50000, 500, 20, 5), medium = c(500000, 100, 20, 10), thin = c(2000000, 10, 30, 20),
  tall = c(2000000, 28, 20, 10), broad = c(200000, 2000, 10, 3), sparse = c(200000, 20000, 20, 10)
)
usual_cases <- c("medium", "thin", "wide", "short", "small", "tiny")
usual_rounds <- function(case, shape) cases[[case]][[if (shape == "leaves255") 4 else 3]]

dense_signal <- function(x) {
  columns <- seq_len(ncol(x))
  drop(x %*% (cos(columns) / sqrt(columns))) + x[, 2] * x[, 3] + sin(3 * x[, 4])
}

dense_rows <- function(rows, columns) {
  x <- stats::rnorm(rows * columns)
  dim(x) <- c(rows, columns)
  list(x = x, y = as.double(dense_signal(x) + stats::rlogis(rows) > 0))
}

# Fifty counts a row, in columns that are as unevenly common as words.
sparse_rows <- function(rows, columns) {
  j <- sample.int(columns, 50 * rows, TRUE, prob = 1 / (seq_len(columns) + 30))
  x <- Matrix::sparseMatrix(rep(seq_len(rows), 50), j, x = 1 + stats::rpois(50 * rows, 1), dims = c(rows, columns))
  list(x = x, y = as.double(as.vector(x %*% (cos(seq_len(columns)) / 4)) + stats::rlogis(rows) > 0))
}

write_case <- function(case, file, seed) {
  set.seed(seed, normal.kind = "Kinderman-Ramage")
  make <- if (case == "sparse") sparse_rows else dense_rows
  size <- cases[[case]]
  connection <- file(file, "wb")
  on.exit(close(connection))
  test <- make(if (size[[2]] > 100) 5000 else 50000, size[[2]])
  serialize(list(train = make(size[[1]], size[[2]]), test = test), connection, xdr = FALSE)
}
