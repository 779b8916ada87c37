# Three features and a smooth signal of about unit size.
signal_rows <- function(rows, seed = 1) {
  set.seed(seed)
  x <- cbind(a = runif(rows), b = runif(rows), c = runif(rows))
  list(x = x, signal = 2 * x[, "a"] - 1 + sin(5 * x[, "b"]) / 2)
}

# Two factors whose effects add on the link scale, so that stumps converge to a generalized linear model.
additive_rows <- function(rows = 1500) {
  set.seed(2)
  data <- data.frame(f = factor(sample(3, rows, TRUE)), g = factor(sample(2, rows, TRUE)))
  data$w <- sample(4, rows, TRUE)
  data$o <- rnorm(rows, sd = 0.4)
  data$eta <- c(-0.5, 0, 0.6)[data$f] + c(0, 0.4)[data$g] + data$o
  data
}

additive_link <- function(data, y, device, ..., rounds = 150) {
  fit <- emberboost(
    data[c("f", "g")], y, weights = data$w, offset = data$o, ..., rounds = rounds, max_depth = 1, learning_rate = 0.5,
    l2 = 0, device = device
  )
  predict(fit, data, type = "link", offset = data$o)
}

# For one output of one round: each row's leaf and what it adds, and the scores before the round.
one_step <- function(fit, x, round, output = 1L, offset = NULL) {
  link <- function(rounds) as.matrix(predict(fit, x, type = "link", rounds = rounds, offset = offset))
  before <- link(round - 1L)
  leaf <- predict(fit, x, type = "leaf", rounds = round)[, (round - 1L) * ncol(before) + output]
  list(leaf = leaf, before = before, added = unname(link(round)[, output] - before[, output]))
}

# The leaves of the first and the last round are Newton steps for terms(scores), which gives list(g, h) with weights.
# Where it also gives an `l2_share`, l2 is multiplied by each leaf's mean of that.
expect_newton_leaves <- function(fit, x, terms, output = 1L, offset = NULL, tolerance = 2e-3) {
  for (round in c(1L, fit$rounds)) {
    step <- one_step(fit, x, round, output, offset)
    sums <- lapply(terms(drop(step$before)), function(part) ave(unname(part), step$leaf, FUN = sum))
    testthat::expect_gt(length(unique(step$leaf)), 2L)
    l2 <- fit$settings$l2 * if (is.null(sums$l2_share)) 1 else sums$l2_share / tabulate(step$leaf)[step$leaf]
    wanted <- -fit$settings$learning_rate * sums[[1L]] / (sums[[2L]] + l2)
    testthat::expect_equal(step$added, wanted, tolerance = tolerance)
  }
}

# The curvature as the safeguard leaves it.
guarded <- function(g, h, learning_rate = 0.1) list(g, pmax(h, abs(g) * learning_rate / 4))

# For a gradient of up - down.
log_link_curvature <- function(up, down, second_derivative) {
  pmax(second_derivative, (up + down) / 2 * pmin(4 / abs(log(up / down)), 1))
}

numeric_terms <- function(loss, score, step = 1e-3) {
  up <- loss(score + step)
  down <- loss(score - step)
  list((up - down) / (2 * step), (up - 2 * loss(score) + down) / step^2)
}

# The link never falls along feature "a", whatever the others are.
expect_rising_in_a <- function(fit) {
  grid <- as.matrix(expand.grid(a = seq(0, 1, length.out = 80), b = seq(0, 1, length.out = 9), c = c(0.1, 0.5, 0.9)))
  rises <- diff(matrix(predict(fit, grid, type = "link"), 80))
  testthat::expect_gte(min(rises), 0)
  testthat::expect_gt(max(rises), 0)
}

root_mean_square <- function(error) sqrt(mean(error^2))
