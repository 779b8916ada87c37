test_that("text that is mostly numbers or dates is refused, with a value and the remedy", {
  data <- town_rows()
  x <- data$x
  days <- as.Date("2020-03-04") + data$k
  cases <- list(
    list(replace(x, 7, "n/a"), "\"n/a\".*na.strings"), list(replace(x, 1, "Sales report"), "\"Sales report\".*title"),
    list(chartr(".", ",", x), ",[0-9]+\".*dec = "), list(format(1e4 * x, big.mark = ","), "parse_number"),
    list(paste(x, "kg"), " kg\""), list(paste0(x, "cm"), "cm\""), list(paste0("$", x), "parse_number"),
    list(paste0(x, "%"), "parse_number"), list(as.character(x), "as.numeric"),
    list(c("0", "1", "n/a"), "n/a"), list(format(days, "%d/%m/%Y"), "/2020\".*as.Date"),
    list(format(days, "%d.%m.%y %H:%M"), "as.Date"), list(paste(data$k %% 28 + 1, "Mar 2020"), "as.Date"),
    list(replace(format(days), 9, "n/a"), "\"n/a\".*ISO")
  )
  for (case in cases) {
    bad <- with_column(data, "x", rep_len(case[[1]], nrow(data)))
    expect_input_error(seeded_fit(y ~ ., bad), paste0("Column \"x\".*", case[[2]], ".*factor"))
    expect_identical(ember_dataset(y ~ factor(x), bad)$schema$kind, "factor")
  }
})

test_that("every way to give data refuses it", {
  data <- town_rows()
  bad <- with_column(data, "x", replace(data$x, 7, "n/a"))
  fit <- seeded_fit(y ~ ., data)
  expect_input_error(seeded_fit(bad[1:3], bad$y), "n/a")
  expect_input_error(seeded_fit(y ~ I(x > 50), bad), "n/a")
  expect_input_error(seeded_fit(y ~ log(x), bad), "n/a")
  expect_input_error(seeded_fit(y ~ ., data, validation = bad), "n/a")
  expect_input_error(ember_dataset(y ~ ., batches = frame_batches(bad, c(300, 300))), "n/a")
  expect_input_error(ember_dataset(y ~ ., batches = from_list(list(data, bad))), "batch 2.*n/a")
  expect_input_error(ember_cv(y ~ ., bad), "n/a")
  expect_input_error(ember_tune(y ~ ., bad), "n/a")
  expect_input_error(ember_parsnip(y ~ ., bad), "n/a")
  expect_input_error(ember_refit(fit, bad), "n/a")
  expect_input_error(predict(fit, bad), "n/a")
  expect_input_error(ember_partial(fit, bad, "k"), "n/a")
  expect_input_error(importance(fit, "permutation", bad), "n/a")
})

test_that("codes and other labels with digits stay labels", {
  kept <- list(
    c("01234", "75001", "90210"), c("1st", "2nd", "3rd", "Crew"), c("9th", "10th", "11th"), c("18-24", "25-34", "35+"),
    c("None", "Norm", ">200", ">300"),
    c("A1", "B2", "C3"), c("12A", "12B", "14C", "14D"), c("36 months", "60 months"), c("1.2.3", "1.3.0", "2.0.1"),
    c("10.0.0.1", "10.0.0.2", "10.0.1.7"), c("9000000000000000001", "9000000000000000002", "9000000000000000003")
  )
  for (labels in kept) {
    dataset <- ember_dataset(data.frame(v = rep(labels, 9)), seq_len(9 * length(labels)))
    expect_setequal(dataset$schema$levels[[1]], labels)
  }
  late_zero <- data.frame(zip = c(rep(c("75001", "90210", "10115"), 10), "01234"), y = 1:31)
  expect_length(ember_dataset(y ~ zip, batches = frame_batches(late_zero, c(30, 1)))$schema$levels[[1]], 4L)
  expect_identical(ember_dataset(y ~ as.character(k), town_rows())$schema$kind, "factor")
})

test_that("a class that is not known is never read by its storage", {
  skip_if_not_installed("lubridate")
  data <- town_rows()
  data$time <- lubridate::seconds_to_period(round(600 * data$x))
  expect_input_error(seeded_fit(x ~ time, data), "\"time\".*Period.*as.numeric")
  expect_input_error(seeded_fit(time ~ x, data), "response must be")
  expect_input_error(seeded_fit(y ~ x, data, weights = time), "`weights` must be")
  expect_input_error(seeded_fit(y ~ x, data, group = time), "`group` must be")
  expect_input_error(predict(seeded_fit(y ~ x, data), with_column(data, "x", data$time)), "Period")
  expect_input_error(seeded_fit(y ~ x, with_column(data, "x", structure(data$x, class = "packed"))), "packed")
  expect_lt(max(abs(predict(firm_fit(x ~ as.numeric(time), data), data) - data$x)), 5)
})
