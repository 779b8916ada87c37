test_that("ISO dates as text are dates, in training and in new data", {
  dates <- data.frame(day = as.Date("2020-01-01") + c(NA, 2:400), y = 1:400)
  text <- with_column(dates, "day", c("", format(dates$day[-1])))
  odd <- c(TRUE, FALSE)
  fit <- firm_fit(y ~ day, text[odd, ])
  expect_same_forest(fit, firm_fit(y ~ day, dates[odd, ]))
  expect_lt(max(abs(predict(fit, text) - text$y)[-1]), 20)
  expect_identical(predict(fit, text), predict(fit, dates))
  expect_identical(predict(fit, transform(text, day = factor(day))), predict(fit, dates))
  batched <- ember_dataset(y ~ day, batches = frame_batches(text, c(100, 300)))
  expect_identical(batched$cuts, ember_dataset(y ~ day, dates)$cuts)
  expect_input_error(predict(fit, data.frame(day = "03/04/2020")), "\"day\".*\"03/04/2020\".*format")
  expect_input_error(predict(fit, data.frame(day = "2021-02-30")), "2021-02-30")
})

test_that("each spelling of a time gives its instant", {
  spellings <- c(
    "2020-03-04 12:30:00", "2020-03-04T12:30", "2020-03-04T12:30:00Z", "2020-03-04 12:30:00 UTC",
    "2020-03-04T14:00:00+01:30", "2020-03-04T07:30-05", "2020-03-04 12:00:00-0030", "2020-03-04 12:30:00.25",
    "2020-03-04", NA
  )
  expected <- as.POSIXct("2020-03-04 12:30:00", "UTC") + c(rep(0, 7), 0.25, -45000, NA)
  expect_identical(iso_kind(spellings[-10]), "time")
  expect_identical(read_iso(spellings, "at", "time", "UTC"), expected)
  expect_identical(read_iso(c("8:30", "23:59:01"), "at", "duration", "secs"), .difftime(c(30600, 86341), "secs"))
})

test_that("days are counted as R counts them, and nothing but ISO is read", {
  days <- as.Date(c("1600-02-29", "1900-02-28", "1900-03-01", "2000-02-29", "9999-12-31"))
  days <- c(days, as.Date("1968-01-01") + 0:3000)
  expect_identical(read_iso(format(days), "day", "date", NA), days)
  others <- c(
    "1900-02-29", "2020-13-01", "2020-00-10", "2020-04-31", "2020-3-4", "2020-03-04x", "2020-03-04 ",
    "2020-03-04T25:00", "2020-03-04 12:60", "2020-03-04 12:30+1", "2020-03-04 12:30+01:", "2020-03-04 12:30 PM",
    "12:3", "123:00", "1", "", NA
  )
  expect_identical(parse_iso(others), list(form = integer(17), seconds = rep(NA_real_, 17)))
})

test_that("times without a zone are in the zone of training", {
  data <- data.frame(at = as.POSIXct("2024-03-27", "Europe/Paris") + 3600 * 1:200, y = 1:200)
  fit <- seeded_fit(y ~ at, data)
  expect_identical(predict(fit, transform(data, at = format(at))), predict(fit, data))
})

test_that("a term gets dates or text, as its function wants", {
  dates <- data.frame(day = as.Date("2020-01-01") + 1:400, y = 1:400 %% 7 + 1:400 %/% 30)
  text <- transform(dates, day = format(day))
  for (formula in c(y ~ weekdays(day), y ~ as.numeric(day), y ~ format(day, "%m"), y ~ substr(day, 6, 7))) {
    fit <- seeded_fit(formula, text)
    expect_same_forest(fit, seeded_fit(formula, dates))
    expect_identical(predict(fit, dates), predict(fit, text))
  }
})
