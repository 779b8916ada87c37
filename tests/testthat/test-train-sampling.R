for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("gradient sampling keeps its share of rows, and estimates sums without bias"), {
    set.seed(1)
    x <- cbind(side = rep(0:1, 10000))
    y <- rlnorm(20000, sd = 1.5) + 3 * x[, 1L]
    weights <- rep(1:0, c(16000, 4000))
    # So slow a rate leaves every round the same gradients to sample.
    nodes_of <- function(...) {
      ember_trees(emberboost(x, y, weights = weights, ..., rounds = 100, learning_rate = 1e-6, device = device))
    }
    exact <- nodes_of()$value[[2L]]
    for (fraction in c(0.05, 0.5, 0.95)) {
      nodes <- nodes_of(sampling = "gradient", row_fraction = fraction)
      expect_equal(mean(nodes$rows[nodes$node == 1L]), fraction * 16000, tolerance = 0.015)
      expect_equal(mean(nodes$cover[nodes$node == 1L]), 16000, tolerance = 0.015)
      expect_equal(mean(nodes$value[nodes$node == 2L]) / exact, 1, tolerance = 0.03)
    }
    spread_of <- function(sampling) with(nodes_of(sampling = sampling, row_fraction = 0.2), sd(value[node == 2L]))
    expect_lt(spread_of("gradient"), spread_of("uniform") / 2)
  })

  test_that(on_device("gradient sampling copes with gradients that are all zero"), {
    x <- signal_rows(500)$x
    fit <- emberboost(x, rep(2, 500), sampling = "gradient", row_fraction = 0.3, rounds = 3, device = device)
    expect_identical(unique(predict(fit, x)), 2)
  })
}
