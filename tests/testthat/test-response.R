test_that("yes is the event, in any letter case", {
  data <- town_rows()
  for (answers in list(c("no", "Yes"), c("NO", "yes"), c("n", "Y"), c("false", "True"))) {
    expect_gt(predict(firm_fit(data["x"], answers[1 + (data$x > 50)]), data.frame(x = 90)), 0.9)
  }
  data <- data[order(-data$x), ]
  data$y <- ifelse(data$x > 50, c("Yes", "YES"), c("no", "No "))
  whole <- ember_dataset(y ~ x, data)
  expect_identical(whole$y == levels(whole$y)[[2]], data$x > 50)
  expect_identical(ember_dataset(y ~ x, batches = frame_batches(data, c(1, 99, 500)))$y, whole$y)
  fit <- seeded_fit(whole, validation = ember_dataset(y ~ x, transform(data, y = tolower(y)), reference = whole))
  expect_identical(fit$objective$levels, c("No", "YES"))
})

test_that("a text response of numbers, or of values that are nearly all distinct, is refused", {
  data <- town_rows()
  bad <- transform(data, y = replace(round(y, 1), 3, "n/a"))
  expect_input_error(seeded_fit(y ~ ., bad), "response `y`.*n/a")
  expect_input_error(seeded_fit(y ~ ., data, validation = bad), "response.*n/a")
  expect_input_error(ember_dataset(y ~ ., batches = frame_batches(bad, c(300, 300))), "n/a")
  expect_input_error(seeded_fit(data["x"], paste0("note", 1:600)), "nearly every value.*factor")
  expect_length(seeded_fit(as.character(k %% 3) ~ x, data)$objective$levels, 3L)
})

test_that("a response keeps its units", {
  hours <- transform(town_rows(), y = as.difftime(x, units = "hours"))
  minutes <- hours
  units(minutes$y) <- "mins"
  for (fit in list(firm_fit(y ~ x, hours), reloaded(firm_fit(hours["x"], hours$y)))) {
    expect_equal(mean(predict(ember_refit(fit, minutes["x"], minutes$y), hours)), mean(hours$x), tolerance = 1e-3)
  }
  fit <- firm_fit(y ~ x, hours, validation = minutes)
  expect_equal(fit$history, firm_fit(y ~ x, hours, validation = hours)$history)
  expect_equal(predict(ember_refit(fit, minutes), hours), predict(ember_refit(fit, hours), hours))
  expect_input_error(ember_dataset(y ~ x, batches = from_list(list(hours, minutes))), "other units")
})
