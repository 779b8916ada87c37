test_that("a term's column must be of the kind that it was", {
  data <- town_rows()
  fit <- reloaded(seeded_fit(y ~ I(x > 50) + offset(k), data))
  expect_input_error(predict(fit, transform(data, x = as.character(x))), "\"x\" holds a factor or text.*as.numeric")
  expect_input_error(predict(fit, transform(data, k = factor(k))), "\"k\" holds a factor")
  expect_identical(predict(fit, transform(data, x = NA)), predict(fit, transform(data, x = NA_real_)))
})

test_that("a term that uses a factor's codes gets those of training", {
  data <- transform(town_rows(), town = factor(town))
  fit <- firm_fit(y ~ ifelse(x > 1, town, NA), data)
  expect_row_by_row(fit, data)
  expect_identical(predict(fit, transform(data, town = factor(town, rev(levels(town))))), predict(fit, data))
  expect_identical(predict(fit, transform(data, town = as.character(town))), predict(fit, data))
  expect_identical(predict(fit, transform(data, town = "Oslo")), predict(fit, transform(data, town = NA)))
  parts <- list(data, transform(data, town = factor(town, rev(levels(town)))))
  expect_input_error(ember_dataset(y ~ as.integer(town), batches = from_list(parts)), "\"town\", whose levels differ")
})

test_that("a term that reads a factor's labels still reads a new one", {
  fit <- firm_fit(y ~ substr(town, 1, 1), transform(town_rows(), town = factor(town)))
  expect_identical(predict(fit, data.frame(town = "Rouen")), predict(fit, data.frame(town = "Rome")))
})

test_that("durations, times and logical values reach terms as they did in training", {
  data <- transform(
    town_rows(),
    took = as.difftime(x, units = "hours"), at = .POSIXct(3600 * k, "Asia/Tokyo"), open = town == "Rome"
  )
  fit <- reloaded(firm_fit(y ~ as.numeric(took) + format(at, "%H") + factor(open) + offset(took), data))
  other <- transform(data, at = .POSIXct(as.double(at), "UTC"), open = as.integer(open))
  units(other$took) <- "mins"
  expect_equal(predict(fit, other), predict(fit, data))
  expect_input_error(predict(fit, transform(data, open = 2)), "\"open\" holds 2")
})

test_that("a difference of times has the units of training in any rows", {
  data <- withr::with_seed(1, data.frame(start = .POSIXct(0, "UTC"), y = stats::rexp(500)))
  data$end <- data$start + 86400 * data$y
  for (formula in c(y ~ as.numeric(end - start), y ~ I(difftime(end, start) > 600), y ~ I(end - start))) {
    expect_row_by_row(reloaded(firm_fit(formula, data)), data)
  }
})

test_that("a polynomial in two columns predicts one row", {
  expect_row_by_row(seeded_fit(y ~ poly(x, k, degree = 2), town_rows()), town_rows())
})

test_that("a term or an offset that looks at other rows is refused, however seldom that shows", {
  data <- transform(town_rows(), id = c(1:599, 1L), gaps = replace(x, 333, NA))
  fill <- function(v) replace(v, is.na(v), mean(v, na.rm = TRUE))
  formulas <- c(
    y ~ k + offset(x - ave(x, town)), y ~ duplicated(id), y ~ fill(gaps), y ~ I(x > x[1]), y ~ I(x / length(x))
  )
  for (formula in formulas) expect_input_error(seeded_fit(formula, data), "depends on the other rows")
  expect_input_error(seeded_fit(y ~ fill(gaps), data[331:334, ]), "depends on the other rows")
})
