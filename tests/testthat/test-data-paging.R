paging_frame <- function(rows = 3000L) {
  data <- mixed_frame(rows)
  data$many <- factor(rep_len(1:97, rows))
  data$y <- data$y + as.integer(data$many) %% 3
  data
}

test_that("paged bins give the same model, with level statistics, validation and many bins", {
  data <- paging_frame()
  for (device in test_devices()) {
    for (max_bins in c(255L, 700L)) {
      fit <- function() {
        seeded_fit(y ~ ., data, rounds = 4L, validation = data[1:500, ], max_bins = max_bins, device = device)
      }
      paged <- with_paging(fit())
      expect_same_forest(paged, fit())
      expect_identical(paged$history, fit()$history)
    }
    expect_true(is_paged(with_paging(ember_dataset(y ~ ., data, device = device))))
    expect_false(is_paged(ember_dataset(y ~ ., data, device = device)))
  }
})

test_that("paged sparse columns give the same model", {
  skip_if_not_installed("Matrix")
  withr::local_seed(1)
  x <- cbind(Matrix::rsparsematrix(4000L, 40L, 0.02), Matrix::rsparsematrix(4000L, 3L, 0.5))
  y <- Matrix::rowSums(x)
  for (device in test_devices()) {
    fit <- function() seeded_fit(x, y, rounds = 4L, min_rows = 3L, device = device)
    expect_same_forest(with_paging(fit()), fit())
  }
})

test_that("binning keeps within any cap, and finds the same cuts and bins", {
  withr::local_seed(1)
  x <- matrix(stats::rnorm(1e5 * 12), ncol = 12)
  y <- x[, 1] * x[, 12]
  weights <- stats::rexp(1e5)
  for (device in test_devices()) {
    plain <- ember_dataset(x, y, weights, device = device)
    expected <- seeded_fit(plain, rounds = 2L)
    free_dataset(plain)
    gc()
    # With room for several columns at once, for one, and for none.
    for (cap in c(3e7, 1e7, 1e6)) {
      local_card(device, cap + audit()[["card_bytes"]])
      peak <- card_peak(dataset <- ember_dataset(x, y, weights, device = device, threads = 1L))
      expect_lte(peak, cap)
      expect_identical(peak > 3e6, cap > 3e6)
      expect_true(is_paged(dataset))
      expect_identical(dataset$cuts, plain$cuts)
      local_card(device)
      expect_same_forest(seeded_fit(dataset, rounds = 2L), expected)
      free_dataset(dataset)
    }
  }
})

test_that("bins leave the card for a fit that needs the room, and return for one that does not", {
  data <- paging_frame(20000L)
  data$y <- factor(rep_len(1:30, 20000L))
  for (device in test_devices()) {
    local_card(device)
    dataset <- ember_dataset(y ~ ., data, device = device)
    held <- ember_dataset(data[1:900, ], reference = dataset)
    fit <- function() seeded_fit(dataset, rounds = 2L, max_leaves = 4L, validation = held)
    expected <- fit()
    expect_false(is_paged(dataset) || is_paged(held))
    gc()
    local_card(device, 155e6 + audit()[["card_bytes"]])
    expect_lte(card_peak(capped <- fit()), 155e6)
    expect_true(is_paged(dataset) && is_paged(held))
    expect_same_forest(capped, expected)
    expect_identical(capped$history, expected$history)
    local_card(device)
    expect_same_forest(fit(), expected)
    expect_false(is_paged(dataset))
  }
})

test_that("bins stay where they are while a fit reads them", {
  data <- paging_frame()
  for (device in test_devices()) {
    local_card(device)
    dataset <- ember_dataset(y ~ ., data, device = device)
    nested <- function(...) {
      withr::local_options(emberboost.device_memory = audit()[["card_bytes"]] + 1.2e8)
      seeded_fit(dataset, rounds = 1L)
      FALSE
    }
    expect_same_forest(seeded_fit(dataset, rounds = 2L, callbacks = nested), seeded_fit(dataset, rounds = 2L))
    expect_false(is_paged(dataset))
  }
})

test_that("a move that fails at any allocation leaves the dataset whole", {
  data <- paging_frame(300L)
  for (device in test_devices()) {
    local_card(device)
    dataset <- ember_dataset(y ~ ., data, device = device)
    expected <- seeded_fit(dataset, rounds = 2L)
    for (failing in 1:9) {
      withr::with_options(list(emberboost.device_memory = 1e8), {
        expect_s3_class(with_faults(seeded_fit(dataset, rounds = 2L), failing), "ember_error_memory")
      })
      expect_same_forest(seeded_fit(dataset, rounds = 2L), expected)
    }
  }
})

test_that("a cap that no fit can keep, or that is no number, is an error that names the option", {
  x <- matrix(as.double(1:2e5), ncol = 1L)
  for (device in test_devices()) {
    local_card(device, 1e6)
    expect_error(emberboost(x, x[, 1], rounds = 1L, device = device), "device_memory", class = "ember_error_memory")
    for (cap in list("4GB", NA_real_, 4, c(1e9, 1e9))) {
      local_card(device, cap)
      expect_error(ember_dataset(x, device = device), "emberboost.device_memory", class = "ember_error_input")
    }
  }
})

test_that("the cap leaves the CPU alone", {
  withr::local_options(emberboost.device_memory = 1e6)
  expect_false(is_paged(ember_dataset(y ~ ., paging_frame(), device = "cpu")))
})
