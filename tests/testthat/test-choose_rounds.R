test_that("signal gets more rounds than noise, and the final fit has all rows", {
  data <- mixed_frame()
  signal <- seeded_fit(y ~ ., data, rounds = NULL)
  noise <- seeded_fit(y ~ b, data, rounds = NULL)
  expect_gt(signal$rounds, 4 * noise$rounds)
  expect_identical(c(signal$rows, signal$best_round), c(300L, signal$rounds))
  expect_false("validation" %in% signal$history$set)
  test <- mixed_frame(seed = 2)
  expect_lt(sqrt(mean((predict(signal, test) - test$y)^2)), 0.3)
  expect_same_forest(seeded_fit(y ~ ., data, rounds = NULL), signal)
})

test_that("with validation, the one fit stops early on it", {
  fit <- seeded_fit(y ~ b, mixed_frame(), validation = mixed_frame(seed = 2), patience = 5, rounds = NULL)
  expect_identical(fit$rounds, fit$best_round + 5L)
})

test_that("tiny data and rare classes are learned", {
  for (rows in c(2, 5, 12, 20)) {
    data <- data.frame(a = seq_len(rows), y = seq_len(rows) > rows / 2)
    expect_identical(predict(seeded_fit(y ~ a, data, rounds = NULL), data) > 0.5, data$y)
  }
  expect_equal(predict(seeded_fit(y ~ a, data.frame(a = 1, y = 7), rounds = NULL), data.frame(a = 2)), 7)
  rare <- iris[c(1:100, 101), ]
  expect_identical(colnames(predict(seeded_fit(Species ~ ., rare, rounds = NULL), rare)), levels(iris$Species))
})
