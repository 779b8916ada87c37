# A small table with a number, a factor and text, each of which moves `y`.
mixed_frame <- function(rows = 300L, seed = 1L) {
  withr::local_seed(seed)
  data <- data.frame(
    a = stats::rnorm(rows), b = stats::runif(rows), f = factor(sample(c("low", "mid", "top"), rows, TRUE)),
    s = sample(c("x", "y"), rows, TRUE)
  )
  data$y <- data$a + 2 * (data$f == "mid") - (data$s == "x") + stats::rnorm(rows, sd = 0.1)
  data
}

# A short fit that does not depend on the state of the generator.
seeded_fit <- function(..., rounds = 10L) withr::with_seed(1L, emberboost(..., rounds = rounds))

expect_same_forest <- function(object, expected) testthat::expect_identical(object$forest, expected$forest)

expect_input_error <- function(object, regexp) testthat::expect_error(object, regexp, class = "ember_error_input")

# The share of the variance of `y` that a model of these features alone explains.
explained_share <- function(x, y) {
  fit <- seeded_fit(x, y, rounds = 30L, learning_rate = 0.5, min_rows = 1L)
  1 - mean((predict(fit, x) - y)^2) / stats::var(y)
}
