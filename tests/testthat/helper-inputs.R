# Rows as a CSV file would hold them. `y` follows the number and the town.
town_rows <- function(rows = 600L) {
  withr::local_seed(1)
  towns <- c("Paris", "Z\u00fcrich", "Rome")
  data <- data.frame(
    x = round(stats::runif(rows, 0, 100), 2), town = sample(towns, rows, TRUE), k = sample(100L, rows, TRUE)
  )
  data$y <- data$x / 10 + 5 * match(data$town, towns) + stats::rnorm(rows, sd = 0.3)
  data
}

# A fit that is close to its limit after a few rounds.
firm_fit <- function(..., rounds = 20L) seeded_fit(..., rounds = rounds, learning_rate = 0.5)

with_column <- function(data, name, values) replace(data, name, list(values))

reloaded <- function(fit) ember_load(ember_save(fit, withr::local_tempfile()))

holds_text <- function(object, text) length(grepRaw(text, serialize(object, NULL), fixed = TRUE)) > 0L

expect_row_by_row <- function(fit, data, rows = 1:12) {
  singly <- vapply(rows, function(i) predict(fit, droplevels(data[i, , drop = FALSE])), 0)
  testthat::expect_identical(singly, predict(fit, data)[rows])
}
