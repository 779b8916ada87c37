# Sums are integers in fields of limited width. These fits fill one bin with the most extreme rows that there can be.

extreme_fit <- function(x, gradient, hessian, bits, device) {
  objective <- function(score, y) list(gradient = gradient, hessian = hessian)
  emberboost(
    x, numeric(nrow(x)),
    objective = objective, rounds = 1, learning_rate = 1, max_leaves = 3, min_rows = 1, l2 = 0, gradient_bits = bits,
    device = device, threads = 2
  )
}

edge_rows <- c(outer(-1:1, 2^c(10, 12:17), "+"), 4031, 4032)

for (device in test_devices()) {
  test_that(paste("no sum overflows when one bin takes every extreme row on", device), {
    for (case in seq_along(edge_rows)) {
      for (bits in unique(c(16, 2 + c(case, case + 7) %% 14))) {
        rows <- edge_rows[[case]]
        sign <- if ((case + bits) %% 2) 1 else -1
        # The first `rows` share a bin. One more row pulls the other way, so that there is a split to find.
        x <- cbind(x = c(numeric(rows), 1))
        tree <- ember_trees(extreme_fit(x, sign * c(rep(1, rows), -1), 1, bits, device))
        info <- paste(rows, "rows at", bits, "bits")
        expect_identical(tree$rows, as.integer(c(rows + 1, rows, 1)), info = info)
        expect_equal(tree$cover, c(rows + 1, rows, 1), tolerance = 1e-7, info = info)
        expect_equal(tree$value[2:3], c(-sign, sign), tolerance = 1e-7, info = info)
        expect_equal(tree$gain[[1]], 4 * rows / (rows + 1), tolerance = 1e-5, info = info)
      }
    }
  })

  test_that(paste("no sum overflows in a sparse column on", device), {
    skip_if_not_installed("Matrix")
    for (stored in c(1023, 1024, 1025, 4096, 65537)) {
      rows <- 33 * stored
      x <- Matrix::sparseMatrix(33 * seq_len(stored), rep(1, stored), x = 1, dims = c(rows, 1))
      sign <- if (stored %% 2) 1 else -1
      tree <- ember_trees(extreme_fit(x, sign * (2 * x[, 1] - 1), 1, 16, device))
      expect_identical(tree$rows, as.integer(c(rows, rows - stored, stored)))
      expect_equal(tree$cover, tree$rows, tolerance = 1e-7)
      expect_equal(tree$value[2:3], c(sign, -sign), tolerance = 1e-7)
    }
  })

  test_that(paste("sums stay exact below the root, and with unit hessians, on", device), {
    for (rows in edge_rows) {
      # Four equal cells, whose gradients are -3, -1, 1 and 3: at 3 and 15 bits, whole numbers of steps.
      x <- cbind(a = rep(0:1, each = 2 * rows), b = rep(0:1, 2 * rows))
      y <- 4 * x[, "a"] + 2 * x[, "b"]
      for (bits in c(3, 15)) {
        fit <- emberboost(
          x, y,
          rounds = 1, learning_rate = 1, max_depth = 2, l2 = 0, gradient_bits = bits, device = device, threads = 2
        )
        tree <- ember_trees(fit)
        info <- paste(rows, "rows at", bits, "bits")
        expect_identical(tree$rows, as.integer(rows * c(4, 2, 2, 1, 1, 1, 1)), info = info)
        expect_equal(tree$value, c(0, -2, 2, -3, -1, 1, 3), tolerance = 1e-6, info = info)
      }
    }
  })
}

# The GPU spreads one tree's rows over many blocks. Only with more trees than blocks does one block sum all it can.
test_that("no sum overflows in the GPU's longest run of rows", {
  skip_without_gpu()
  for (case in list(c(bits = 8, rows = 63488), c(bits = 16, rows = 65535))) {
    rows <- case[["rows"]]
    outputs <- 280
    signs <- rep_len(c(1, -1), outputs)
    gradient <- outer(c(rep(1, rows - 1), -1), signs)
    fit <- function(gradient, ...) {
      emberboost(
        cbind(x = c(numeric(rows - 1), 1)), matrix(0, rows, outputs),
        objective = function(score, y) list(gradient = gradient, hessian = 1), rounds = 1, learning_rate = 1,
        max_leaves = 2, min_rows = 1, l2 = 0, gradient_bits = case[["bits"]], device = "cuda", ...
      )
    }
    # Continuing skips the long search for a base score, which these gradients do not have.
    trees <- ember_trees(fit(gradient, init = fit(0 * gradient)), outputs + seq_len(outputs))
    expect_identical(trees$rows, as.integer(rep(c(rows, rows - 1, 1), outputs)))
    expect_equal(trees$cover, trees$rows, tolerance = 1e-7)
    expect_equal(trees$value[trees$node == 2], -signs, tolerance = 1e-7)
    expect_equal(trees$gain[trees$node == 1], rep(4 * (rows - 1) / rows, outputs), tolerance = 1e-5)
  }
})

test_that("short sparse columns that together overflow a 32-bit cell give the CPU's trees", {
  skip_without_gpu()
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  x <- Matrix::rsparsematrix(150000, 32, 0.025)
  y <- as.vector(x %*% cos(1:32)) + stats::rlogis(150000) > 0
  grow <- function(device) withr::with_seed(1, emberboost(x, y, rounds = 3, max_depth = 3, device = device)$forest)
  expect_identical(grow("cuda"), grow("cpu"))
})
