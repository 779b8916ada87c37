test_that("a formula, x and y, and a dataset give the same trees", {
  data <- mixed_frame()
  expected <- seeded_fit(data[c("a", "f", "s")], data$y, weights = data$b, offset = data$a)
  expect_same_forest(withr::with_seed(1, emberboost(y ~ ., data, weights = b, offset = a, rounds = 10)), expected)
  expect_same_forest(seeded_fit(y ~ . + offset(a), data, weights = data$b), expected)
  expect_same_forest(seeded_fit(ember_dataset(y ~ ., data, b, a)), expected)
  expect_same_forest(seeded_fit(dataset = ember_dataset(data[c("a", "f", "s")], data$y, data$b, data$a)), expected)
  expect_same_forest(seeded_fit(data = data, formula = y ~ ., weights = b, offset = a), expected)
})

test_that("variables come from the data, then from around the formula", {
  data <- mixed_frame()
  a <- data$b
  outside <- data$a
  y <- data$y
  expected <- seeded_fit(y ~ a, data)
  expect_same_forest(seeded_fit(y ~ outside, data), expected)
  expect_same_forest(seeded_fit(y ~ outside), expected)
  expect_same_forest(seeded_fit(y ~ a, as.list(data)), expected)
  expect_same_forest(seeded_fit(y ~ a, list2env(data)), expected)
  expect_input_error(predict(seeded_fit(y ~ abs(outside), data), data), "lacks the column \"outside\"")
})

test_that("subset takes what lm() takes", {
  data <- mixed_frame()
  data$b[[1]] <- NA
  rows <- which(data$b > 0.3)
  expected <- seeded_fit(y ~ ., data[rows, ])
  expect_same_forest(seeded_fit(y ~ ., data, subset = b > 0.3), expected)
  expect_same_forest(seeded_fit(y ~ ., data, subset = rows), expected)
  expect_same_forest(seeded_fit(y ~ ., data, subset = -setdiff(1:300, rows)), expected)
  expect_same_forest(seeded_fit(y ~ ., data, subset = as.character(rows)), expected)
  expect_input_error(seeded_fit(y ~ ., data, subset = 301), "`subset`")
  expect_input_error(seeded_fit(y ~ ., data, subset = b > 1), "no rows")
})

test_that("rows without a response are left out and counted, and errors give the user's row", {
  data <- mixed_frame()
  data$y[c(2, 5)] <- NA
  data$a[[7]] <- NA
  fit <- seeded_fit(y ~ ., data)
  expect_same_forest(fit, seeded_fit(y ~ ., data[-c(2, 5), ]))
  expect_identical(c(fit$rows, fit$omitted), c(298L, 2L))
  expect_input_error(seeded_fit(y ~ ., data, weights = abs(a)), "`weights` is missing in row 7")
  expect_input_error(seeded_fit(y ~ ., data[c(2, 5), ]), "every response is missing")
})

test_that("transformations keep what they learned in training", {
  skip_if_not_installed("splines")
  data <- mixed_frame()
  ns <- splines::ns
  fit <- seeded_fit(y ~ scale(a) + poly(b, 2) + ns(a, 3) + factor(s) + I(a * b), data)
  expect_identical(predict(fit, data[7, ]), predict(fit, data)[7])
  expect_null(fit$schema$formula$scope)
  more <- seeded_fit(y ~ scale(a) + poly(b, 2) + ns(a, 3) + factor(s) + I(a * b), data[1:99, ], init = fit)
  expect_identical(more$schema$formula$expressions$features, fit$schema$formula$expressions$features)
})

test_that("a summary in a formula keeps its value from training", {
  data <- mixed_frame()
  fit <- seeded_fit(y ~ I(a - mean(a)) + I(b / max(data$b)) + cut(a, quantile(a)), data)
  expect_identical(predict(fit, data[7, ]), predict(fit, data)[7])
  expect_null(fit$schema$formula$scope)
})

test_that("the formula's offset and response are found in new data", {
  data <- mixed_frame()
  fit <- seeded_fit(exp(y) ~ f + offset(log(b)), data, offset = 2 * a)
  expect_identical(schema_offset(fit, data), log(data$b) + 2 * data$a)
  expect_identical(schema_response(fit, data), exp(data$y))
  expect_input_error(schema_offset(fit, data[-2]), "lacks the column \"b\"")
  expect_null(schema_offset(seeded_fit(y ~ f, data), data))
})

test_that("the response and the group are never features", {
  data <- mixed_frame()
  expect_identical(colnames(ember_dataset(cbind(y, abs(a)) ~ ., data, group = s)), c("b", "f"))
  expect_identical(colnames(ember_dataset(y ~ y + a, data)), "a")
})

test_that("a dot covers 20,000 columns", {
  data <- new_frame(stats::setNames(rep(list(c(1, 2, 3, 4)), 20001), c("y", paste0("x", 1:20000))), 4L)
  expect_identical(dim(ember_dataset(y ~ . - x7, data)), c(4L, 19999L))
})

test_that("a bad formula is explained", {
  data <- mixed_frame()
  expect_input_error(seeded_fit(~a, data), "needs a response")
  expect_input_error(seeded_fit(data$nothing ~ a, data), "is NULL")
  expect_input_error(seeded_fit(Species ~ Petal.Lenght, iris), "Did you mean `Petal.Length`")
  expect_input_error(seeded_fit(Species ~ . - Petal.Lenght, iris), "no column \"Petal.Lenght\"")
  expect_input_error(seeded_fit(y ~ a + time, data), "no column \"time\"")
  expect_input_error(seeded_fit(y ~ log(s), data), "Cannot evaluate `log\\(s\\)`")
  expect_input_error(seeded_fit(y ~ mean(a), data), "has 1 row")
  expect_input_error(seeded_fit(y ~ 1, data), "no feature columns")
  expect_input_error(seeded_fit(data, y ~ .), "formula comes first")
})

test_that("a factor's codes keep their meaning, and a term that depends on the other rows is refused", {
  data <- mixed_frame()
  fit <- seeded_fit(y ~ as.numeric(f) + as.integer(factor(s)) + cut(a, c(-9, 0, 9)) + factor(b > 0.5), data)
  rows <- which(data$f == "mid" & data$s == "y")
  expect_identical(predict(fit, droplevels(data[rows, ])), predict(fit, data)[rows])
  expect_identical(predict(ember_load(ember_save(fit, withr::local_tempfile())), data), predict(fit, data))
  for (formula in c(y ~ rank(a), y ~ cut(a, 3), y ~ cumsum(b), y ~ ave(a, f))) {
    expect_input_error(seeded_fit(formula, data), "depends on the other rows")
  }
})

test_that("the dot leaves out the column that gives the weights, however it is named", {
  data <- transform(mixed_frame(), w = 1 + (y > 1))
  features <- c("a", "b", "f", "s")
  expect_identical(colnames(ember_dataset(y ~ ., data, weights = w)), features)
  expect_identical(colnames(ember_dataset(y ~ ., data, weights = data$w)), features)
  expect_identical(colnames(ember_dataset(y ~ ., data, weights = data[["w"]])), features)
  expect_identical(colnames(ember_dataset(y ~ ., batches = frame_batches(data, c(99, 201)), weights = w)), features)
  expect_identical(ember_parsnip(y ~ ., data, data$w, rounds = 1)$schema$names, features)
  expect_identical(colnames(ember_dataset(y ~ . + w, data, weights = w)), c(features, "w"))
  expect_identical(colnames(ember_dataset(y ~ ., data, weights = 1 / b)), c(features, "w"))
})

test_that("get() names a column, as it does for lm(), and the dot leaves that response out", {
  data <- mixed_frame()
  target <- "y"
  chosen <- "a"
  expected <- seeded_fit(y ~ ., data)
  for (formula in c(get(target) ~ ., eval(as.name(target)) ~ ., data[[target]] ~ .)) {
    expect_same_forest(seeded_fit(formula, data), expected)
  }
  fit <- reloaded(seeded_fit(get(target) ~ get(chosen) + abs(get("b")), data))
  expect_identical(predict(fit, data), predict(seeded_fit(y ~ a + b, data), data))
})

test_that("what other packages give a meaning of their own is refused", {
  data <- town_rows()
  expect_input_error(emberboost(y ~ x, data, subset = k %% 2), "zeros and ones.*logical")
  expect_input_error(seeded_fit(y ~ x + (1 | k), data), "random effect")
  expect_input_error(seeded_fit(y ~ (1 + x || town), data), "random effect")
  for (formula in c(y ~ x + cluster(k), y ~ x + survival::frailty(k), y ~ frailty.gamma(k))) {
    expect_input_error(seeded_fit(formula, data), "has no meaning here")
  }
  expect_input_error(seeded_fit(y ~ x * strata(town), data), "is for the objective \"cox\"")
  expect_same_forest(seeded_fit(y ~ (x > 50 | k > 90), data), seeded_fit(y ~ I(x > 50 | k > 90), data))
})
