test_that("a booster predicts the same after serialization, and is written once", {
  withr::local_seed(1)
  data <- forest_data(40)
  fit <- random_booster(data, rounds = 10L)
  unused <- length(serialize(fit, NULL))
  scores <- predict(fit, data)
  expect_identical(forest_pointer(fit), forest_pointer(fit))
  expect_lt(length(serialize(fit, NULL)), unused + 100)
  expect_identical(predict(unserialize(serialize(fit, NULL)), data), scores)
  fit$pointer <- NULL
  expect_identical(predict(fit, data), scores)
})

test_that("an edited copy predicts from its own forest, and the original from its own", {
  withr::local_seed(2)
  data <- forest_data(40)
  fit <- random_booster(data)
  scores <- predict(fit, data)
  edited <- fit
  edited$forest$threshold[edited$forest$input %in% 0:4] <- 0.5
  expect_identical(predict(edited, data), drop(naive_scores(edited$forest, data)))
  expect_false(identical(predict(edited, data), scores))
  gc()
  expect_identical(predict(fit, data), scores)
  fit$forest$missing_left[] <- !fit$forest$missing_left & as.raw(1)
  expect_identical(predict(fit, data), drop(naive_scores(fit$forest, data)))
})

test_that("each kind of damage is a model error", {
  withr::local_seed(3)
  data <- forest_data(10)
  fit <- random_booster(data, depth = 6L, growth = 1)
  predict(fit, data)
  level_split <- match(5L, fit$forest$input)
  set_split <- which(fit$forest$input >= 7L & fit$forest$threshold < 0)[[1]]
  damages <- expression(
    forest <- NULL, forest$left <- NULL, forest$input <- as.double(forest$input), forest$value <- forest$value[-1],
    forest$left[2] <- 1L, forest$left[1] <- 1000000L, forest$input[1] <- 9L, forest$input[1] <- -1L,
    forest$input[127] <- 0L, forest$input[127] <- NA, forest$value[127] <- Inf, forest$threshold[1] <- NaN,
    forest$threshold[level_split] <- 0.5, forest$input[level_split] <- 6L, forest$rows[3] <- -1L,
    forest$missing_left[1] <- as.raw(2), forest$tree_start[2] <- 0L, forest$tree_start <- integer(),
    forest$base <- c(0, 0), forest$base <- NA_real_, forest$ranks <- forest$ranks[-1], forest$table_feature[1] <- 0L,
    forest$table_feature[1] <- 7L, forest$levels[6] <- 31L, rounds <- 4L, best_round <- 4L, best_round <- "1",
    forest$sets <- forest$sets[-1], forest$sets <- raw(), forest$sets <- 1:32, forest$threshold[set_split] <- -1.5,
    version <- 4L, version <- NULL, schema <- 1, schema$names <- "a", schema$levels[[7]] <- "a",
    schema$kind[1] <- "other", objective <- NULL, objective$name <- "other", objective$name <- "binary",
    objective$outputs <- 2L
  )
  for (damage in damages) {
    fields <- list2env(unclass(fit))
    eval(damage, fields)
    damaged <- structure(mget(names(fit), fields), class = class(fit))
    expect_error(predict(damaged, data), class = "ember_error_model", label = deparse(damage))
  }
  expect_error(check_booster(list()), class = "ember_error_input")
})

test_that("a forest with one random edit is refused or predicts what it says", {
  withr::local_seed(4)
  data <- forest_data(30)
  fit <- random_booster(data)
  refused <- vapply(1:300, function(trial) {
    name <- sample(names(fit$forest), 1)
    values <- fit$forest[[name]]
    value <- if (is.raw(values)) sample(0:3, 1) else sample(c(-2:10, NA, 2^31 - 1, 1 - 2^31), 1)
    fit$forest[[name]][sample.int(length(values), 1)] <- as.vector(value, typeof(values))
    scores <- tryCatch(predict(fit, data), ember_error_model = function(error) NULL)
    if (!is.null(scores)) expect_identical(scores, drop(naive_scores(fit$forest, data)))
    is.null(scores)
  }, NA)
  expect_true(any(refused) && !all(refused))
})

test_that("appended forests add up, each with its own tables", {
  withr::local_seed(5)
  data <- forest_data(60)
  first <- random_booster(data, outputs = 2L)
  second <- random_booster(data, outputs = 2L)
  both <- first
  both$forest <- append_forest(head_forest(first$forest, 2L), second$forest)
  both$rounds <- both$best_round <- 5L
  expect_equal(predict(both, data), predict(first, data, rounds = 2) + predict(second, data), tolerance = 1e-14)
})

test_that("a booster that has passed its checks is checked again after an edit", {
  fit <- quick_fit(mpg ~ ., mtcars)
  check_booster(fit)
  edited <- fit
  edited$best_round <- 99L
  expect_error(predict(edited, mtcars), "best_round", class = "ember_error_model")
  fit$cuts[[1]] <- rev(fit$cuts[[1]])
  expect_error(summary(fit), "cuts", class = "ember_error_model")
})
