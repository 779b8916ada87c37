# Homes whose price follows the area of a room, and pairs of `street` and `style` that neither tells alone.
homes <- function(rows = 400L, seed = 1L) {
  effects <- withr::with_seed(7L, matrix(stats::rnorm(64L), 8L))
  withr::local_seed(seed)
  data <- data.frame(
    area = stats::runif(rows, 20, 200), rooms = stats::runif(rows, 1, 10), age = stats::rnorm(rows),
    street = factor(sample(letters[1:8], rows, TRUE)), style = sample(LETTERS[1:8], rows, TRUE)
  )
  pair <- effects[cbind(as.integer(data$street), match(data$style, LETTERS))]
  data$price <- 2 * sin(3 * log(data$area / data$rooms)) + data$age + pair + stats::rnorm(rows, sd = 0.1)
  data
}

# `effort = "best"` with small trees and short trials, which keep it quick.
best_fit <- function(..., max_leaves = 6, patience = 3, max_bins = 32) {
  withr::local_seed(1L)
  emberboost(..., effort = "best", max_leaves = max_leaves, patience = patience, max_bins = max_bins)
}

# One such model of homes() for all tests.
homes_model <- local({
  fit <- NULL
  function() fit <<- fit %||% best_fit(price ~ ., homes(), device = "cpu", threads = 1L)
})
