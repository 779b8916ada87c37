for (device in c("cpu", "cuda")) {
  test_that(paste("leaves and scores equal a naive walk's on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(1)
    data <- forest_data(1300)
    data$V1[1:4] <- c(Inf, -Inf, NaN, -0)
    for (depth in c(0L, 1L, 5L, 11L)) {
      fit <- random_booster(data, rounds = 2L, depth = depth, outputs = 2L, growth = 0.9)
      leaves <- naive_leaves(fit$forest, data)
      scores <- naive_scores(fit$forest, data)
      for (rows in list(1L, 1:23, 1:24, 1:256, 1:257, 1:1300)) {
        expect_identical(predict(fit, data[rows, ], "leaf", device = device), leaves[rows, , drop = FALSE])
        expect_identical(unname(predict(fit, data[rows, ], "link", device = device)), scores[rows, , drop = FALSE])
      }
    }
  })

  test_that(paste("thresholds are exact, however many and however spread, on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(2)
    spreads <- list(
      1e10 + 0:999, exp(rnorm(1000, sd = 40)), c(-1, 1) * .Machine$double.xmax, 5e-324 * 0:600, c(-Inf, Inf), 7
    )
    for (cuts in spreads) {
      data <- data.frame(x = c(cuts, cuts * (1 + 2^-52), cuts * (1 - 2^-53), NA, 0, Inf, -Inf))
      fit <- random_booster(data, rounds = length(cuts), depth = 1L)
      fit$forest$threshold[fit$forest$input == 0L] <- cuts
      expect_identical(predict(fit, data, "leaf", device = device), naive_leaves(fit$forest, data))
    }
  })

  test_that(paste("a sparse matrix predicts as its dense copy on", device), {
    if (device == "cuda") skip_without_gpu()
    skip_if_not_installed("Matrix")
    withr::local_seed(3)
    # Hundreds of columns do not fit in a card's shared memory.
    data <- forest_data(700, numbers = 1200L)[1:1200]
    data[] <- Map(function(column, share) replace(column, runif(700) > share, 0), data, c(0, 0.01, 0.3, 1))
    fit <- random_booster(data, rounds = 12L, depth = 8L, growth = 1)
    scores <- drop(naive_scores(fit$forest, data))
    expect_identical(predict(fit, as.matrix(data), device = device), scores)
    expect_identical(predict(fit, Matrix::Matrix(as.matrix(data), sparse = TRUE), device = device), scores)
  })

  test_that(paste("rows that take several batches keep their places on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(4)
    data <- forest_data(1001)
    fit <- random_booster(data, rounds = if (device == "cuda") 60L else 3L, outputs = 2L)
    rows <- rep_len(1:1001, 700000)
    long <- take_rows(data, rows)
    offset <- matrix(runif(2 * length(rows)), ncol = 2)
    expect_true(identical(
      unname(predict(fit, long, offset = offset, device = device, threads = 1)),
      naive_scores(fit$forest, data)[rows, ] + offset
    ))
    expect_true(identical(predict(fit, long, "leaf", device = device), naive_leaves(fit$forest, data)[rows, ]))
  })
}

test_that("every instruction set and count of threads gives the same predictions", {
  withr::local_seed(5)
  data <- forest_data(5000)
  fit <- random_booster(data, rounds = 30L, depth = 8L, growth = 0.95)
  scores <- drop(naive_scores(fit$forest, data))
  for (isa in c("base", "avx2", "widest")) {
    withr::local_envvar(EMBERBOOST_CPU_ISA = isa)
    for (threads in 1:2) expect_identical(predict(fit, data, device = "cpu", threads = threads), scores)
  }
})

test_that("rounds gives a prefix, and defaults to the best round", {
  withr::local_seed(6)
  data <- forest_data(50)
  fit <- random_booster(data, rounds = 5L, outputs = 2L)
  fit$best_round <- 3L
  expect_identical(unname(predict(fit, data)), naive_scores(head_forest(fit$forest, 3L), data))
  expect_identical(unname(predict(fit, data, rounds = 5)), naive_scores(fit$forest, data))
  expect_identical(unname(predict(fit, data, rounds = 0)), matrix(fit$forest$base, 50, 2, byrow = TRUE))
  expect_identical(predict(fit, data, "leaf", rounds = 2), naive_leaves(fit$forest, data)[, 1:4])
})

test_that("responses and classes follow from the link", {
  withr::local_seed(7)
  data <- forest_data(60)
  binary <- random_booster(data)
  binary$objective <- list(name = "binary", outputs = 1L, levels = c("no", "yes"))
  link <- predict(binary, data, "link")
  expect_equal(predict(binary, data, offset = 1:60 / 9), plogis(link + 1:60 / 9), tolerance = 1e-12)
  above <- factor(link > median(link), labels = c("no", "yes"))
  expect_identical(predict(binary, data, "class", offset = -median(link)), above)

  classes <- c("c", "a", "b")
  several <- random_booster(data, outputs = 3L)
  several$objective <- list(name = "multiclass", outputs = 3L, output_names = classes, levels = classes)
  link <- predict(several, data, "link")
  expect_identical(dimnames(link), list(NULL, classes))
  expect_equal(predict(several, data), exp(link) / rowSums(exp(link)), tolerance = 1e-12)
  expect_identical(predict(several, data, "class"), factor(classes[apply(link, 1, which.max)], classes))

  expect_identical(predict(binary, data[0, ]), numeric())
  expect_identical(predict(several, data[0, ]), link[0, ])
  expect_identical(predict(several, data[0, ], "class"), factor(character(), classes))
  expect_identical(dim(predict(several, data[0, ], "leaf")), c(0L, 9L))
})

test_that("bad arguments are named", {
  withr::local_seed(8)
  data <- forest_data(5)
  fit <- random_booster(data)
  refuses <- function(call, pattern) expect_error(call, pattern, class = "ember_error_input")
  refuses(predict(fit), "newdata")
  refuses(predict(fit, new_data = data), "Did you mean `newdata`")
  refuses(predict(fit, data, "shapp"), "Did you mean `shap`")
  refuses(predict(fit, data, "class"), "squared")
  refuses(predict(fit, data, rounds = 4), "rounds.*at most 3")
  refuses(predict(fit, data, offset = 1:4), "offset.*4 rows")
  refuses(predict(fit, data, offset = c(1, 2, NA, 4, 5)), "offset.*row 3")
  refuses(predict(fit, data, device = "tpu"), "device")
  refuses(predict(fit, data[-2]), "V2")
})

test_that("auto leaves a small job on the CPU, and gives a large one to a card", {
  withr::local_seed(9)
  pointer <- forest_pointer(random_booster(forest_data(5), rounds = 20L, depth = 7L, growth = 1))
  wants_card <- function(rows, type) .Call(ffi_card_is_faster, pointer, rows, result_codes[[type]], 20L, 1L)
  for (type in names(result_codes)) expect_false(wants_card(10L, type))
  for (type in c("response", "shap")) expect_true(wants_card(100000000L, type))
})

test_that("a model that was fitted with an offset is not silently used without one", {
  x <- cbind(a = 1:60)
  exposure <- log(rep(1:3, 20))
  fit <- emberboost(x, rep(c(1, 2, 4), 20), offset = exposure, objective = "poisson", rounds = 3)
  expect_error(predict(fit, x), "offset = 0", class = "ember_error_input")
  expect_equal(predict(fit, x, offset = exposure), predict(fit, x, offset = 0) * exp(exposure))
  expect_identical(dim(predict(fit, x, type = "leaf")), c(60L, 3L))
})

test_that("a large result is allocated once", {
  skip_if_not(capabilities("profmem"))
  fit <- quick_fit(as.matrix(mtcars[2:5]), mtcars$mpg, rounds = 100, max_depth = 1)
  rows <- matrix(0, 100001, 4)
  log <- withr::local_tempfile()
  utils::Rprofmem(log, threshold = 2e7)
  leaves <- predict(fit, rows, "leaf")
  utils::Rprofmem(NULL)
  expect_identical(dim(leaves), c(100001L, 100L))
  expect_length(grep("^[0-9]+ :", readLines(log)), 1L)
})
