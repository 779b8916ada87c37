for (device in c("cpu", "cuda")) {
  test_that(paste("a tree small enough to work by hand has the right values on", device), {
    if (device == "cuda") skip_without_gpu()
    # The score is 8 where a and b are both above 0, which each is in half of the rows.
    data <- data.frame(a = c(1, 1), b = c(1, -1), unused = 0)
    fit <- random_booster(data, rounds = 1L)
    fit$forest[c("base", "tree_start", node_fields)] <- list(
      0, c(0L, 5L), c(0L, -1L, 1L, -1L, -1L), c(1L, 0L, 3L, 0L, 0L), numeric(5), raw(5), c(2, 0, 4, 0, 8), numeric(5),
      numeric(5), c(4L, 2L, 2L, 1L, 1L)
    )
    expect_equal(
      predict(fit, data, "shap", device = device),
      cbind(a = c(3, 1), b = c(3, -3), unused = 0, "(Intercept)" = 2)
    )
    expect_equal(predict(fit, data, "interactions", device = device)[1, "a", ], c(2, 1, 0, 0), ignore_attr = TRUE)
  })

  test_that(paste("values and interactions are the brute-force ones on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(1)
    data <- forest_data(34, numbers = 3L)
    for (depth in c(0L, 1L, 2L, 4L, 7L)) expect_shapley(random_booster(data, depth = depth), data, device)
    expect_shapley(random_booster(data, outputs = 3L), data, device)
    expect_shapley(random_booster(data, depth = 6L, empty = 0.3), data, device)
    expect_shapley(random_booster(data[1], depth = 6L, empty = 0.1), data[1], device)
  })

  test_that(paste("deep paths, with more features than one pass has points for, are exact on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(2)
    data <- forest_data(5, numbers = 10L)
    fit <- random_booster(data, rounds = 1L, depth = 70L, growth = 1, chain = TRUE)
    expect_length(unique(input_features(fit$forest)[fit$forest$input[fit$forest$input >= 0L] + 1L]), 13L)
    expect_shapley(fit, data, device)

    data <- forest_data(40, numbers = 200L)
    fit <- random_booster(data, rounds = 2L, depth = 400L, growth = 1, chain = TRUE)
    expect_lt(max(abs(rowSums(predict(fit, data, "shap", device = device)) - predict(fit, data))), 1e-12)
  })

  test_that(paste("rows sum to the link at any scale, with rounds and an offset, on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(3)
    data <- forest_data(300)
    scale <- c(1e-200, 1, 1e200)
    fit <- random_booster(data, rounds = 4L, depth = 7L, outputs = 3L)
    fit$forest$base <- fit$forest$base * scale
    fit$forest$value <- fit$forest$value * rep(rep(scale, 4), diff(fit$forest$tree_start))
    offset <- outer(rnorm(300), scale)
    for (rounds in c(0, 2, 4)) {
      link <- predict(fit, data, "link", rounds, offset)
      values <- predict(fit, data, "shap", rounds, offset, device)
      expect_lt(max(abs(t(apply(values, 3, rowSums) - link) / scale)), 1e-12)
    }
  })

  test_that(paste("rows that take several batches keep their places on", device), {
    if (device == "cuda") skip_without_gpu()
    withr::local_seed(4)
    data <- forest_data(101, numbers = 40L)
    fit <- random_booster(data, rounds = 6L, depth = 5L, growth = 1)
    rows <- rep_len(1:101, if (device == "cuda") 42000 else 1500)
    for (type in c("shap", "interactions")) {
      long <- predict(fit, data[rows, ], type, offset = rows, device = device, threads = 1)
      short <- predict(fit, data, type, offset = 1:101, device = "cpu")
      expect_true(identical(matrix(long, length(rows)), matrix(short, 101)[rows, ]))
    }
  })
}

test_that("values are identical on every device and instruction set, in a group or alone", {
  withr::local_seed(5)
  data <- forest_data(300, numbers = 20L)
  for (depth in c(3L, 6L, 8L, 10L, 12L, 15L)) {
    fit <- random_booster(data, rounds = 2L, depth = depth, growth = if (depth > 10L) 0.7 else 0.9, empty = 0.02)
    for (type in c("shap", "interactions")) {
      wanted <- predict(fit, data, type, device = "cpu", threads = 1)
      expect_identical(c(predict(fit, data[7, ], type, device = "cpu")), matrix(wanted, 300)[7, ])
      for (device in test_devices()) expect_true(identical(predict(fit, data, type, device = device), wanted))
      for (isa in c("base", "avx2")) {
        withr::with_envvar(c(EMBERBOOST_CPU_ISA = isa), {
          expect_true(identical(predict(fit, data, type, device = "cpu", threads = 2), wanted))
        })
      }
    }
  }
})

test_that("results are named by feature and output, even with no rows", {
  withr::local_seed(6)
  data <- forest_data(3, numbers = 1L)
  terms <- c(names(data), "(Intercept)")
  one <- random_booster(data)
  two <- random_booster(data, outputs = 2L)
  expect_identical(dimnames(predict(one, data, "shap")), list(NULL, terms))
  expect_identical(dimnames(predict(two, data, "shap")), list(NULL, terms, c("y1", "y2")))
  expect_identical(dimnames(predict(one, data, "interactions")), list(NULL, terms, terms))
  expect_identical(dim(predict(two, data[0, ], "interactions")), c(0L, 5L, 5L, 2L))
})

test_that("a sparse matrix is explained as its dense copy, and too large a result is refused", {
  skip_if_not_installed("Matrix")
  withr::local_seed(7)
  sparse <- Matrix::rsparsematrix(300, 2000, 0.05, dimnames = list(NULL, paste0("V", 1:2000)))
  fit <- random_booster(as.data.frame(as.matrix(sparse)))
  expect_identical(predict(fit, sparse, "shap"), predict(fit, as.matrix(sparse), "shap"))
  tall <- methods::new("dgCMatrix", Dim = c(2000000000L, 2000L), p = integer(2001))
  expect_error(predict(fit, tall, "interactions"), "fewer rows", class = "ember_error_memory")
})

test_that("fitted models of every objective are explained, and predict the same on each device", {
  skip_if_not_installed("survival")
  withr::local_seed(8)
  x <- forest_data(400, numbers = 2L, missing = 0.05)
  signal <- rowSums(cbind(x$V1, as.integer(x$few) %% 2, as.integer(x$many) %% 2), na.rm = TRUE) + rnorm(400)
  grades <- cut(signal, 3)
  events <- survival::Surv(exp(-signal), runif(400) < 0.8)
  cases <- list(
    list(cbind(a = signal, b = -signal)), list(signal > 1), list(grades), list(events),
    list(events, objective = "aft"), list(signal, objective = "absolute"), list(signal, objective = "huber"),
    list(signal, objective = "quantile", quantiles = c(0.1, 0.9)), list(exp(signal), objective = "gamma"),
    list(round(exp(signal)), objective = "poisson", offset = runif(400)), list(exp(signal), objective = "tweedie"),
    list(as.integer(grades), objective = "lambdarank", group = rep(1:20, 20)),
    list(signal, objective = function(score, y) list(gradient = score - y, hessian = rep(1, length(y))))
  )
  for (case in cases) {
    fit <- do.call(emberboost, c(list(x), case, rounds = 3, min_rows = 5, device = "cpu", threads = 1))
    scores <- naive_scores(fit$forest, droplevels(x))
    for (device in test_devices()) {
      values <- predict(fit, x, "shap", offset = 0, device = device)
      expect_identical(c(predict(fit, x, "link", offset = 0, device = device)), c(scores))
      expect_identical(predict(fit, x, offset = 0, device = device), predict(fit, x, offset = 0, device = "cpu"))
      expect_equal(c(apply(values, setdiff(seq_along(dim(values)), 2L), sum)), c(scores), tolerance = 1e-12)
    }
  }
})
