blend_data <- withr::with_seed(1L, {
  data <- mixed_frame()
  data$id <- factor(sample(40L, 300L, TRUE))
  data$y <- data$y + as.integer(data$id) %% 2L + stats::rnorm(300L, sd = 0.5)
  data
})

# A default fit whose trials come out two to one for the first kind of tree and the third.
blended_fit <- function(formula = y ~ ., ...) {
  testthat::skip_if_not_installed("testthat", "3.1.7")
  testthat::local_mocked_bindings(blend_weights = function(...) c(2, 0, 1, 0, 0, 0) / 3)
  withr::with_seed(1L, emberboost(formula, blend_data, ...))
}

test_that("a blend's first rounds are the mean of its members' first rounds, for every class", {
  first <- seeded_fit(f ~ ., blend_data, rounds = 4L, max_depth = 2)
  second <- withr::with_seed(2L, emberboost(f ~ ., blend_data, rounds = 8L))
  first <- widen_model(first, second$schema)
  blend <- first
  blend$forest <- blend_forests(list(first$forest, second$forest), c(0.25, 0.75))
  blend$rounds <- blend$best_round <- 12L
  link <- function(fit, rounds) predict(fit, blend_data, type = "link", rounds = rounds)
  for (k in 1:4) expect_equal(link(blend, 3L * k), 0.25 * link(first, k) + 0.75 * link(second, 2L * k))
})

# A search of blend_data, and the response of its held-out rows.
blend_search <- function(...) {
  dataset <- ember_dataset(y ~ ., blend_data)
  settings <- complete_settings(list(...), dataset)
  objective <- resolve_objective(settings, dataset)
  parts <- trial_parts(dataset, objective, settings, search_plan(300L, 5L, "standard"))
  search <- new_search(dataset, objective, settings, parts, NULL)
  search$y <- unlist(lapply(parts, function(part) part$validation$y))
  search
}

test_that("trials whose errors cancel are blended, and a poor one is left out", {
  search <- blend_search()
  weights_for <- function(errors, picks) {
    trials <- lapply(errors, function(error) list(loss = abs(error), scores = cbind(search$y + error)))
    blend_weights(trials, search, picks)
  }
  expect_equal(weights_for(c(9, 1, -2), 3L), c(0, 2, 1) / 3)
  expect_equal(weights_for(c(1, 9, -1), 8L), c(1, 0, 1) / 2)
  expect_equal(weights_for(c(2, 9, 1), 8L), c(0, 0, 1))
  expect_equal(weights_for(c(9, 1, -2), 1L), c(0, 1, 0))
})

test_that("a blend is stretched by half of what would suit its held-out rows, whatever the metric", {
  for (search in list(blend_search(), blend_search(metric = "concordance"))) {
    stretch_for <- function(factor) {
      blend_stretch(list(list(scores = cbind(5 + (search$y - 5) / factor), base = 5)), 1, search)
    }
    expect_equal(vapply(c(0.92, 1, 1.12, 3), stretch_for, 0), c(0.96, 1, 1.06, 1.12))
  }
})

test_that("the stretch is in the model's trees, and in its held-out score", {
  skip_if_not(exists("local_mocked_bindings", asNamespace("testthat")))
  stretched <- function(stretch) {
    testthat::local_mocked_bindings(blend_stretch = function(...) stretch)
    blended_fit()
  }
  plain <- stretched(1)
  doubled <- stretched(2)
  expect_equal(predict(doubled, blend_data) - doubled$forest$base, 2 * (predict(plain, blend_data) - plain$forest$base))
  expect_gt(doubled$holdout$value, 1.5 * plain$holdout$value)
})

test_that("a blend's history is that of its predictions, with weights and an offset", {
  weights <- rep(0:2, 100L)
  fit <- blended_fit(y ~ . + offset(b), weights = weights, metric = c("mae", "rmse"))
  history <- fit$history[fit$history$metric == "mae", ]
  expect_identical(history$round, milestones(fit$rounds))
  errors <- vapply(history$round, function(round) {
    stats::weighted.mean(abs(predict(fit, blend_data, rounds = round) - blend_data$y), weights)
  }, 0)
  expect_equal(history$value, errors, tolerance = 1e-5)
})

test_that("a blend says what it holds, and is saved whole", {
  fit <- blended_fit()
  expect_identical(sum(fit$blend$rounds), fit$rounds)
  shown <- capture.output(print(fit))
  expect_match(shown[[6]], paste0("Trees: +", fit$blend$rounds[[1]], " rounds: at most 48 leaves, depth at most 6"))
  expect_match(shown[[7]], "^ +[0-9]+ rounds: depth at most 3, random thresholds$")
  expect_match(shown[[8]], "Settings: +learning rate 0[.][0-9]+, l2 3, row_fraction 0.8$")
  loaded <- ember_load(ember_save(fit, withr::local_tempfile(fileext = ".json")))
  expect_identical(capture.output(print(loaded)), shown)
  expect_identical(predict(loaded, blend_data), predict(fit, blend_data))
})

test_that("a blend is explained, continued and refitted as any model", {
  fit <- blended_fit()
  fitted <- predict(fit, blend_data)
  expect_equal(rowSums(predict(fit, blend_data, type = "shap")), fitted, ignore_attr = TRUE)
  expect_setequal(importance(fit)$feature[1:2], c("a", "f"))
  more <- seeded_fit(y ~ ., blend_data, init = fit)
  expect_equal(predict(more, blend_data, rounds = fit$rounds), fitted)
  # At the rate that the blend records, its trees learn about as much again.
  refitted <- predict(ember_refit(fit, blend_data), blend_data)
  expect_equal(stats::sd(refitted - blend_data$y), stats::sd(fitted - blend_data$y), tolerance = 0.15)
})

test_that("a blend keeps monotone constraints", {
  fit <- blended_fit(monotone = c(a = 1))
  for (row in 1:5) {
    grid <- blend_data[rep(row, 200L), ]
    grid$a <- seq(-3, 3, length.out = 200L)
    expect_false(is.unsorted(predict(fit, grid)))
  }
})
