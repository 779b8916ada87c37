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

test_that("a term or an offset that looks at other rows is refused, however seldom that shows", {
  data <- transform(town_rows(), id = c(1:599, 1L), gaps = replace(x, 333, NA))
  fill <- function(v) replace(v, is.na(v), mean(v, na.rm = TRUE))
  formulas <- c(y ~ k + offset(x - ave(x, town)), y ~ duplicated(id), y ~ fill(gaps), y ~ I(x > x[1]), y ~ I(x / length(x)))
  for (formula in formulas) expect_input_error(seeded_fit(formula, data), "depends on the other rows")
  expect_input_error(seeded_fit(y ~ fill(gaps), data[331:334, ]), "depends on the other rows")
})

test_that("an offset that is partly a vector must be given whole to predict()", {
  data <- transform(town_rows(), one = 1, y = 100 + x / 100)
  fit <- firm_fit(y ~ x + offset(one), data, offset = rep(99, 600))
  expect_input_error(predict(fit, data), "whole of it")
  expect_input_error(importance(fit, "permutation", data), "offset")
  expect_equal(predict(fit, data, offset = 100), data$y, tolerance = 1e-3)
})

test_that("a refit or a continued fit predicts with the offset that it had", {
  data <- transform(town_rows(), hundred = 100, half = 50, y = 100 + x / 100)
  first <- firm_fit(y ~ x + offset(hundred), data)
  dataset <- ember_dataset(y ~ x + offset(half), data, reference = first)
  fits <- list(
    ember_refit(first, y ~ x + offset(half), data = data), ember_refit(first, y ~ x, data), ember_refit(first, dataset),
    firm_fit(y ~ x + offset(half), data, init = first, rounds = 40L)
  )
  for (fit in fits) expect_equal(predict(fit, data), data$y, tolerance = 1e-3)
  for (fit in list(ember_refit(first, data, offset = data$half), firm_fit(data, data$y, offset = data$half, init = first))) {
    expect_input_error(predict(fit, data), "needs one")
    expect_equal(predict(fit, data, offset = 50), data$y, tolerance = 1e-3)
  }
})

# Random formulas over columns of every kind.

random_columns <- function(rows) {
  draw <- function(values) sample(values, rows, TRUE)
  start <- .POSIXct(1.6e9 + 3600 * draw(2000), sample(c("UTC", "Asia/Tokyo"), 1))
  data <- data.frame(
    number = stats::rnorm(rows), whole = draw(1:4) * 100000L, flag = draw(c(TRUE, FALSE)),
    text = draw(c("ant", "Bee", "cat ", "\u00e9mu")), level = factor(draw(c("b", "d", "e")), c("e", "a", "d", "b")),
    many = factor(draw(sprintf("m%02d", 1:40))), grade = ordered(draw(c("S", "M", "L")), c("S", "M", "L")),
    day = as.Date("2020-01-01") + draw(400), iso = format(as.Date("2020-01-01") + draw(400)), start = start,
    end = start + 86400 * stats::rexp(rows), took = as.difftime(stats::rexp(rows), units = sample(c("mins", "days"), 1))
  )
  data$y <- rowSums(scale(data.matrix(data)))
  for (name in sample(names(data)[1:12], 4)) data[[name]][sample(rows, 20)] <- NA
  data
}

random_term <- function() {
  labels <- function() pick("text", "level", "many", "grade")
  number <- function(depth = 2) {
    if (depth == 0) {
      return(sprintf(pick(
        "number%.0s", "whole%.0s", "flag%.0s", "as.numeric(took)%.0s", "as.numeric(end - start)%.0s",
        "as.numeric(iso)%.0s", "as.integer(factor(%s))", "nchar(as.character(%s))", "as.integer(level)%.0s",
        "ifelse(flag, grade, 0)%.0s", "as.numeric(day - min(day, na.rm = TRUE))%.0s"
      ), labels()))
    }
    inner <- number(depth - 1)
    switch(sample(6, 1),
      sprintf("log1p(abs(%s))", inner), sprintf("(%s - %s / 3)", inner, number(depth - 1)),
      sprintf("(%1$s - mean(%1$s, na.rm = TRUE))", inner), sprintf("pmax(%s, 1)", inner), inner,
      sprintf("ifelse(%s == 'b', 0, %s)", labels(), inner)
    )
  }
  switch(sample(9, 1),
    pick("number", "whole", "flag", "text", "level", "many", "grade", "day", "iso", "start", "took"),
    sprintf("I(%s)", number()), sprintf("scale(%s)", number()), sprintf("cut(%s + 0, c(-Inf, 0.5, 2, Inf))", number()),
    sprintf("interaction(%s, %s)", labels(), pick("flag", "whole")), sprintf("factor(%s)", pick("whole", "flag", "text")),
    sprintf("%s(%s)", pick("weekdays", "months"), pick("day", "iso", "start")),
    pick("I(end - start)", "I(grade > 'S')", "format(end, '%H')", "relevel(level, 'd')", "toupper(text)"),
    sprintf("I(%s > %s)", number(), number())
  )
}

test_that("rows predict the same singly, together, after droplevels() and after saving", {
  for (case in lattice_numbers("40")) {
    withr::local_seed(case)
    data <- random_columns(200L)
    offset <- if (case %% 3L == 0L) "offset(ifelse(is.na(level), 0, level) + ifelse(is.na(took), 0, as.numeric(took)))"
    formula <- stats::reformulate(c(replicate(4, random_term()), offset), "y")
    fit <- firm_fit(formula, data, min_rows = 3L)
    together <- predict(fit, data)
    rows <- c(sample(200L, 6L), which(!stats::complete.cases(data))[1:3])
    singly <- function(fit, tidy) vapply(rows, function(i) predict(fit, tidy(data[i, ])), 0)
    results <- list(
      singly(fit, identity), singly(fit, droplevels), predict(fit, droplevels(data[rows, ])),
      singly(reloaded(fit), droplevels), predict(unserialize(serialize(fit, NULL)), data[rows, ])
    )
    expect_gt(stats::sd(together), 0)
    expect_identical(results, rep(list(together[rows]), 5L), info = paste("case", case, deparse1(formula)))
  }
})
