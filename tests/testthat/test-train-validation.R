test_that("a data frame, a list and a dataset give the same history", {
  data <- mixed_frame()
  other <- mixed_frame(100, seed = 2)
  dataset <- ember_dataset(y ~ . + offset(a), data, weights = b)
  expected <- seeded_fit(dataset, validation = ember_dataset(other, other$y, other$b, reference = dataset))$history
  expect_identical(sum(expected$set == "validation"), 10L)
  with_gap <- rbind(other, transform(other[1, ], y = NA))
  expect_identical(seeded_fit(y ~ . + offset(a), data, weights = b, validation = with_gap)$history, expected)
  listed <- list(x = other, y = other$y, weights = other$b, offset = other$a)
  expect_identical(seeded_fit(data[c(1, 3, 4)], data$y, data$b, data$a, validation = listed)$history, expected)
})

test_that("a held-out fraction is scored alone, and has no effect on cuts or trees", {
  data <- mixed_frame()
  data$y <- data$y > 0
  held <- withr::with_seed(1, hold_out(data["y"], 0.25))
  fit <- seeded_fit(y ~ ., data, validation = 0.25)
  expect_identical(fit$rows, sum(!held))
  expect_identical(ember_cuts(fit), ember_cuts(ember_dataset(y ~ ., data[!held, ])))
  changed <- data
  changed[held, c("a", "s")] <- list(1e6, "new")
  expect_same_forest(seeded_fit(y ~ ., changed, validation = 0.25), fit)

  for (model in list(fit, seeded_fit(ember_dataset(y ~ ., data), validation = 0.25))) {
    p <- predict(model, data[held, ], rounds = 10)
    recorded <- model$history$value[model$history$set == "validation"][[10]]
    expect_equal(recorded, -mean(log(ifelse(data$y[held], p, 1 - p))), tolerance = 1e-5)
  }
})

test_that("a fraction keeps each class on both sides, and a lone row in training", {
  y <- factor(rep(c("common", "pair", "lone", "unused"), c(100, 2, 1, 0)), c("common", "pair", "lone", "unused"))
  expect_equal(as.vector(table(y[hold_out(list(y = y), 0.2)])), c(20, 1, 0, 0))
})

test_that("a fraction of numbers spans their range, and skips rows without weight", {
  held <- hold_out(list(y = 1:1102, weights = rep(1:0, c(1002, 100))), 0.1)
  expect_identical(tabulate(ceiling((which(held) - 1) / 100)), rep(10L, 10))
})

test_that("a fraction keeps groups whole", {
  group <- rep(1:20, 5)
  held <- hold_out(list(y = 1:100, group = group), 0.25)
  expect_identical(sort(as.vector(tapply(held, group, mean))), rep(c(0, 1), c(15, 5)))
  expect_null(hold_out(list(y = 1:100, group = rep(1L, 100)), 0.25))
})

test_that("validation data that cannot be used is explained", {
  data <- mixed_frame()
  expect_input_error(seeded_fit(y ~ ., data, validation = 1), "`validation` must be a number above 0 and below 1")
  expect_input_error(seeded_fit(y ~ ., data, validation = "yes"), "`validation` must be a data frame")
  expect_input_error(seeded_fit(y ~ ., data[1:2, ], validation = 0.5), "too few rows")
  expect_input_error(seeded_fit(y ~ ., data, validation = data[-5]), "lacks the column \"y\"")
  expect_input_error(seeded_fit(y ~ ., data, validation = data[-1]), "`validation` lacks the column \"a\"")
  expect_input_error(seeded_fit(y ~ ., data, validation = ember_dataset(y ~ ., data[1:99, ])), "`reference`")
  expect_input_error(seeded_fit(data[1:4], data$y, validation = data), "list\\(x = , y = \\)")
  expect_input_error(seeded_fit(y ~ ., data, validation = list(x = data, y = 1)), "In `validation`: `y` has 1 value")
  expect_input_error(seeded_fit(y ~ ., data, validation = list(x = data, y = 1, weight = 1)), "Did you mean `weights`")
  expect_input_error(seeded_fit(data[1:4], data$y, offset = data$a, validation = list(x = data, y = data$y)), "offset")
})

test_that("a fraction can hold out fewer rows than there are groups", {
  set.seed(1)
  fit <- emberboost(mtcars["wt"], mtcars$mpg, group = seq_len(32), validation = 0.2, rounds = 2)
  expect_identical(fit$rows, 26L)
})
