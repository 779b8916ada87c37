test_that("every kind of column is learned from by value", {
  skip_if_not_installed("bit64")
  step <- rep(0:39, 2)
  y <- as.double(step >= 20)
  columns <- list(
    step, step >= 20, 1e10 + step, as.Date("2024-01-01") + step, as.POSIXct("2024-01-01", "UTC") + step,
    as.POSIXlt(as.POSIXct("2024-01-01", "UTC") + step), as.difftime(step, units = "mins"),
    bit64::as.integer64(step - 20) * 1000000000L, factor(step), ordered(step), paste("level", step %/% 10), I(step),
    structure(as.double(step), labels = c(none = 0), class = c("haven_labelled", "vctrs_vctr", "double")),
    cbind(0, step), ifelse(step >= 20, Inf, -Inf), ifelse(step >= 20, NA, 1)
  )
  for (column in columns) expect_gt(explained_share(new_frame(list(v = column), 80L), y), 0.95)
})

test_that("times and durations mean the same in any zone or units", {
  data <- data.frame(at = as.POSIXct("2024-01-01", "UTC") + 3600 * 1:80, took = as.difftime(80:1 %% 9, units = "hours"))
  fit <- seeded_fit(data, sin(1:80) + as.double(data$took))
  other <- data
  units(other$took) <- "mins"
  other$at <- as.POSIXlt(data$at, tz = "Asia/Tokyo")
  expect_identical(predict(fit, other), predict(fit, data))
  expect_input_error(predict(fit, transform(data, at = as.Date(at))), "\"at\" holds dates")
})

test_that("levels match by label, whatever their order or type", {
  data <- mixed_frame()
  fit <- seeded_fit(y ~ ., data)
  expected <- predict(fit, data)
  expect_identical(predict(fit, transform(data, f = factor(f, c("top", "new", "mid", "low")))), expected)
  expect_identical(predict(fit, transform(data, f = as.character(f), s = factor(s))), expected)
  expect_identical(predict(fit, droplevels(data[1, ])), expected[1])
  expect_identical(predict(fit, data[2, ]), expected[2])
})

test_that("an unseen level is missing, even if the factor declared it", {
  data <- mixed_frame()
  data$f <- factor(data$f, c("unused", levels(data$f)))
  data$y[1:30] <- 9
  data$f[1:30] <- NA
  fit <- seeded_fit(y ~ ., data)
  expect_same_forest(fit, seeded_fit(y ~ ., droplevels(data)))
  expect_same_forest(fit, seeded_fit(y ~ ., transform(data, f = addNA(f))))
  expect_identical(fit$schema$declared[[3]], 2:4)
  for (label in c("unused", "new")) {
    expect_warning(predicted <- predict(fit, transform(data, f = label)), class = "ember_warning_unseen")
    expect_identical(predicted, predict(fit, transform(data, f = NA)))
  }
})

test_that("text has the same levels in any encoding and collation", {
  text <- c("b", "B", "\u00e9", "a", "Z")
  latin <- iconv(text, "UTF-8", "latin1")
  expect_identical(column_levels(c(latin, text, NA), "factor", NULL), c("B", "Z", "a", "b", "\u00e9"))
  fit <- seeded_fit(data.frame(v = rep(text, 20)), rep(1:5, 20))
  expect_identical(predict(fit, data.frame(v = latin)), predict(fit, data.frame(v = text)))
  expect_length(unique(predict(fit, data.frame(v = factor(latin)))), 5L)
})

test_that("text may have any number of levels", {
  for (count in c(255L, 256L, 257L, 100000L)) {
    id <- rep(seq_len(count), if (count > 1000L) 4L else 10L)
    expect_gt(explained_share(data.frame(v = sprintf("id%d", id)), id %% 2), 0.9)
  }
})

test_that("values that SPSS declares missing are missing", {
  column <- structure(c(1, 2, 98, 99, -1), na_values = -1, na_range = c(90, 99), class = "haven_labelled_spss")
  expect_identical(encode_column(column, "v", 5L, "number", NULL, NA), c(1, 2, NA, NA, NA))
})

test_that("a column that cannot be used, or has changed its kind, is named", {
  data <- mixed_frame()
  fit <- seeded_fit(y ~ ., data)
  expect_input_error(predict(fit, transform(data, f = 1)), "\"f\" holds numbers")
  expect_input_error(predict(fit, transform(data, a = factor(a))), "\"a\" holds a factor")
  data$bad <- as.list(data$a)
  expect_input_error(seeded_fit(y ~ ., data), "\"bad\" cannot be used")
  data$bad <- complex(real = data$a)
  expect_input_error(seeded_fit(y ~ ., data), "\"bad\" cannot be used")
})

test_that("a level counts as used wherever its one row is", {
  codes <- replace(rep(c(1L, NA, 0L, 9L), 50000), c(4097, 100001, 200000), c(2L, 4L, 5L))
  column <- structure(codes, levels = letters[1:6], class = "factor")
  expect_identical(used_levels(column), c(TRUE, TRUE, FALSE, TRUE, TRUE, FALSE))
  expect_identical(used_levels(factor(character(), "a")), FALSE)
})

test_that("a long factor with other levels means what its labels do", {
  data <- varied_rows(600)
  fit <- quick_fit(y ~ shop + city, data)
  other <- text <- data
  for (name in c("shop", "city")) {
    text[[name]] <- replace(as.character(data[[name]]), 1:20, c("new", NA))
    other[[name]] <- factor(text[[name]], c("unused", "new", rev(levels(data[[name]]))))
  }
  expect_s3_class(encode_features(fit$schema, other)$parts[[2]], "ember_recoded")
  expect_identical(predict(fit, other, "shap"), predict(fit, text, "shap"))
  expect_identical(ember_partial(fit, other, "city"), ember_partial(fit, text, "city"))
  more <- function(rows) quick_fit(y ~ shop + city, rows, init = fit)$forest
  expect_identical(more(other), more(text))
})
