# LambdaRank's gradients and hessians for one group, from the matrix of all its pairs.
pair_terms <- function(score, y) {
  place <- rank(-score)
  gain <- 2^y - 1
  discount <- 1 / log2(1 + place)
  best <- sum(head(sort(gain, decreasing = TRUE) / log2(1 + seq_along(y)), 30))
  lead <- outer(score, score, "-")
  counts <- outer(y, y, ">") & outer(place, place, pmin) <= 30
  if (!any(counts)) {
    return(cbind(0 * y, 0))
  }
  swap <- abs(outer(gain, gain, "-") * outer(discount, discount, "-")) / best
  pull <- counts * swap / (0.01 + abs(lead)) * plogis(-lead)
  curvature <- pull * plogis(lead)
  total <- 2 * sum(pull)
  cbind(colSums(pull) - rowSums(pull), colSums(curvature) + rowSums(curvature)) * log2(1 + total) / total
}

relevance <- function(rows) findInterval(rows$signal + rnorm(length(rows$signal), sd = 0.3), c(0, 0.6, 1))

for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("leaves are Newton steps for the pairs of groups whose rows are scattered"), {
    rows <- signal_rows(600)
    y <- relevance(rows)
    group <- sample(c("alone", sample(letters[1:12], 599, TRUE, (1:12)^2)))
    offset <- sample(600) / 300 # which keeps scores from tying
    fit <- emberboost(
      rows$x, y, group = group, offset = offset, objective = "lambdarank", rounds = 3, max_leaves = 5, device = device
    )
    expect_newton_leaves(fit, rows$x, offset = offset, function(score) {
      terms <- matrix(0, 600, 2)
      for (own in split(1:600, group)) terms[own, ] <- pair_terms(score[own], y[own])
      guarded(terms[, 1L], terms[, 2L])
    })
  })

  test_that(on_device("one huge group, sorted by relevance, is ranked well"), {
    rows <- signal_rows(30000)
    y <- relevance(rows)
    sorted <- order(y, decreasing = TRUE)
    fit <- emberboost(
      rows$x[sorted, ], y[sorted], group = rep(1, 30000), objective = "lambdarank", rounds = 15, device = device
    )
    fresh <- signal_rows(5000, seed = 2)
    expect_gt(mean(fresh$signal[order(-predict(fit, fresh$x))[1:50]]), quantile(fresh$signal, 0.9))
  })

  test_that(on_device("rows of weight zero are in no pair"), {
    rows <- signal_rows(240)
    y <- relevance(rows)
    group <- sample(10, 240, TRUE)
    forest_of <- function(used, weights) {
      set.seed(1)
      emberboost(
        rows$x[used, ], y[used], weights = weights, group = group[used], objective = "lambdarank", rounds = 5,
        device = device
      )$forest
    }
    expect_identical(forest_of(1:240, rep(1:0, c(180, 60))), forest_of(1:180, NULL))
  })
}
