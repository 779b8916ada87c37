saved_size <- function(object) length(serialize(object, NULL))

test_that("a model made inside a function keeps what its formula uses, and nothing else", {
  data <- mixed_frame()
  fit_inside <- function() {
    ballast <- stats::runif(1e5)
    power <- 3
    twice <- function(v) 2 * v
    bend <- function(v) {
      ballast <- twice(v)
      ballast^power
    }
    seeded_fit(y ~ bend(a) + I(b * power), data)
  }
  fit <- fit_inside()
  expect_lt(saved_size(fit), 2e5)
  by_hand <- data.frame(p = (2 * data$a)^3, q = data$b * 3)
  copy <- unserialize(serialize(fit, NULL))
  expect_identical(predict(copy, cbind(data, power = 0)), predict(seeded_fit(by_hand, data$y), by_hand))
})

test_that("do.call() leaves no data in the call", {
  ballast <- stats::runif(1e5)
  fit <- do.call(emberboost, list(y ~ ., mixed_frame(2e4), rounds = 1))
  expect_lt(saved_size(fit), length(ballast))
  expect_identical(deparse1(fit$call), "emberboost(formula = y ~ ., data = `<data.frame>`, rounds = 1)")
})

test_that("functions that call each other are copied once", {
  even <- function(n) n == 0 || odd(n - 1)
  odd <- function(n) n != 0 && even(n - 1)
  copy <- detach_function(even)
  expect_identical(c(copy(4), copy(5)), c(TRUE, FALSE))
  expect_identical(ls(environment(copy)), "odd")
})

test_that("fields, arguments and local variables are not free names", {
  used <- free_names(quote(function(a, b = d) for (i in a) k <- stats::sd(e$field[, i]) + k))
  expect_setequal(used$values, c("d", "e", "k"))
})

test_that("a term or its function brings only the part of an object that it uses", {
  data <- town_rows()
  people <- data.frame(email = sprintf("person%04d@example.org", 1:600), x = data$x)
  some <- people[1:200, ]
  rates <- data.frame(town = unique(data$town), rate = 1:3, contact = people$email[1:3])
  centre <- function(v) v - mean(people$x)
  shifted <- function(v) {
    some <- list(x = 5)
    centre(v) + some$x[1]
  }
  formulas <- c(
    y ~ centre(x), y ~ shifted(x), y ~ I(x - some$x[1]), y ~ I(x - people$x[1]),
    y ~ I(rates$rate[match(town, rates$town)])
  )
  for (formula in formulas) {
    fit <- seeded_fit(formula, data)
    expect_false(holds_text(fit, "person0"))
    expect_lt(saved_size(fit$schema), 8 * nrow(people))
    column <- data.frame(v = eval(formula[[3]], data))
    expect_identical(predict(fit, data), predict(seeded_fit(column, data$y), column))
  }
  fit <- seeded_fit(y ~ I(x - some$x[1]), data)
  expect_identical(predict(reloaded(fit), data), predict(fit, data))
})
