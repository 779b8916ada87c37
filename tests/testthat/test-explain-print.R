test_that("a model says what it is, what was left out and how its rounds were chosen", {
  shown <- capture.output(seeded_fit(Ozone > 50 ~ ., airquality, rounds = NULL, device = "cpu"))
  expect_identical(shown[1:4], c(
    "An emberboost model, trained on the CPU", "  Objective: binary (\"TRUE\" against \"FALSE\")",
    "  Rows:      116 (37 with a missing response left out)", "  Features:  5 numeric"
  ))
  expect_match(shown[[5]], "chosen by early stopping on held-out rows")
})

test_that("a model with validation shows its best round and score", {
  fit <- seeded_fit(y ~ b, mixed_frame(), validation = mixed_frame(seed = 2), metric = "rmse", rounds = 30)
  expect_output(print(fit), paste("30; predictions use the best,", fit$best_round))
  best <- min(fit$history$value[fit$history$set == "validation"])
  expect_output(print(fit), paste("Validation: +rmse", format(best, digits = 4)))
})

test_that("a dataset shows its size and labels, with users' text quoted", {
  data <- transform(mixed_frame(1200), y = ifelse(y > 0, "a,\nb", "{c}"))
  dataset <- ember_dataset(y ~ ., data, weights = 2 * b, device = "cpu")
  expect_identical(capture.output(dataset), c(
    "An emberboost dataset, binned on the CPU", "  Rows:     1,200", "  Features: 4 (2 numeric, 2 factor)",
    "  Response: classes (\"a,\\nb\", \"{c}\")", "  With:     weights", "  Bins:     at most 255 a column"
  ))
  expect_output(print(unserialize(serialize(dataset, NULL))), "rebuild")
})

test_that("commas go where format() puts them", {
  for (values in list(c(0, 999), c(-1234567.1234, 1000.5), c(0.00012345, 0.5), c(1e20, 2.5e21), c(1, 1e3, 1e6))) {
    expect_identical(number_labels(values), format(values, digits = 13L, big.mark = ",", scientific = 4L, trim = TRUE))
  }
})

test_that("commas go in the whole part of a number, and a large score keeps that part", {
  expect_identical(with_commas(integer()), character())
  plain <- c("0", "999", "-999", "1000", "-123456", "1234567.12345", "0.00012345", "1e+100", "NA", "Inf")
  grouped <- c("0", "999", "-999", "1,000", "-123,456", "1,234,567.12345", "0.00012345", "1e+100", "NA", "Inf")
  expect_identical(group_digits(plain), grouped)
  history <- data.frame(round = 1L, set = "train", metric = c("a", "b", "c"), value = c(0.123456, 123456.7, NA))
  expect_identical(scores_lines(list(history = history, best_round = 1L)), c(Training = "a 0.1235, b 123457, c NA"))
})
