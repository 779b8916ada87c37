# Slow and obvious versions of the metrics that depend on order.

naive_auc <- function(score, positive, weights = rep(1, length(score))) {
  wins <- (sign(outer(score[positive], score[!positive], "-")) + 1) / 2
  pairs <- outer(weights[positive], weights[!positive])
  sum(wins * pairs) / sum(pairs)
}

naive_average_precision <- function(score, positive, weights = rep(1, length(score))) {
  precision <- function(bar) stats::weighted.mean(positive[score >= bar], weights[score >= bar])
  stats::weighted.mean(vapply(score[positive], precision, 0), weights[positive])
}

permutations <- function(count) {
  if (count == 1L) {
    return(list(1L))
  }
  shorter <- permutations(count - 1L)
  unlist(lapply(seq_len(count) - 1L, function(place) lapply(shorter, append, count, place)), recursive = FALSE)
}

# The mean of a list's `worth` over every way to break its ties, then over the groups that have a relevant row.
naive_list_metric <- function(worth, score, relevance, group, depth = Inf, weights = rep(1, length(score))) {
  groups <- Filter(function(rows) any(relevance[rows] > 0), split(seq_along(score), group))
  values <- vapply(groups, function(rows) {
    mean(vapply(permutations(length(rows)), function(ties) worth(relevance[rows][order(-score[rows], ties)], depth), 0))
  }, 0)
  stats::weighted.mean(values, vapply(groups, function(rows) mean(weights[rows]), 0))
}

ndcg_of_list <- function(relevance, depth) {
  dcg <- function(ranked) sum(((2^ranked - 1) / log2(seq_along(ranked) + 1))[seq_along(ranked) <= depth])
  dcg(relevance) / dcg(sort(relevance, decreasing = TRUE))
}

precision_of_list <- function(relevance, depth) {
  hit <- relevance > 0
  sum((cumsum(hit) / seq_along(hit))[hit & seq_along(hit) <= depth]) / min(sum(hit), depth)
}

history_of <- function(fit, metric, set = "validation") {
  fit$history$value[fit$history$set == set & fit$history$metric == metric]
}

# Features with missing values, a small factor and a large one, and a signal that depends on them all.
watched_rows <- function(rows, seed) {
  withr::local_seed(seed)
  x <- data.frame(
    a = stats::rnorm(rows), b = replace(stats::runif(rows), sample.int(rows, rows %/% 10L), NA),
    small = factor(sample(letters[1:4], rows, TRUE), letters[1:4]), large = factor(sample.int(40L, rows, TRUE), 1:40)
  )
  signal <- x$a + is.na(x$b) + (x$small == "b") + sin(as.integer(x$large))
  list(x = x, signal = signal, noisy = signal + stats::rnorm(rows), weights = stats::rexp(rows))
}

# Fits a few rounds to `response(rows)`, and expects each validation metric to equal its function of (predictions, y,
# weights) at every round. Shallow trees leave many ties.
expect_metrics <- function(response, oracles, ..., weighted = TRUE, offset = NULL, type = "response") {
  train <- watched_rows(400L, 1L)
  held <- watched_rows(150L, 2L)
  weights <- if (weighted) held$weights else rep(1, 150L)
  part <- function(rows) list(x = rows$x, y = response(rows), offset = if (!is.null(offset)) offset(rows))
  validation <- c(part(held), list(weights = weights))
  histories <- lapply(test_devices(), function(device) { # nolint: object_usage_linter. From helper-devices.R.
    withr::local_seed(3L)
    fit <- do.call(emberboost, c(part(train), list(
      validation = validation, metric = names(oracles), rounds = 6, max_depth = 2, learning_rate = 0.3,
      device = device, ...
    )))
    for (name in names(oracles)) {
      expected <- vapply(1:6, function(round) {
        oracles[[name]](predict(fit, held$x, type, rounds = round, offset = validation$offset), validation$y, weights)
      }, 0)
      testthat::expect_equal(history_of(fit, name), expected, tolerance = 1e-5, label = paste(name, "on", device))
    }
    fit$history
  })
  for (other in histories[-1L]) testthat::expect_identical(other, histories[[1L]])
}
