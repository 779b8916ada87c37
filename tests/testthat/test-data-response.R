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

test_that("ranks judge text by all of their rows", {
  skip_without_mpi()
  data <- data.frame(
    zip = c("01234", "75001", "90210", "10115")[c(rep(1:4, 15), rep(2:4, 20))], id = paste0("person", 1:120),
    day = format(as.Date("2020-01-01") + 1:120), answer = c(rep(c("Yes", "no"), 30), rep(c("YES", "No"), 30))
  )
  results <- under_mpirun(2L, bquote({
    rows <- .(data)[60 * (rank - 1) + 1:60, ]
    set.seed(1)
    fit <- emberboost(answer ~ . + toupper(zip == "01234"), rows, rounds = 5, device = "cpu", collective = "mpi")
    refusal <- tryCatch(emberboost(id ~ zip, rows, collective = "mpi"), ember_error = conditionMessage)
    report(list(fit = unclass(fit)[c("schema", "objective", "forest")], refusal = refusal))
  }))
  expect_clean_exit(results)
  expected <- unclass(seeded_fit(answer ~ . + toupper(zip == "01234"), data, rounds = 5, device = "cpu"))
  for (result in results) {
    expect_identical(result$fit, expected[names(result$fit)])
    expect_match(result$refusal, "nearly every value")
  }
})
