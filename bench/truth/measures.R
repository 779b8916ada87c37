# Errors of scores against the truth. Each is zero at the truth, and grows in proportion to a small mistake, so that a
# ratio means the same under every objective. Each is a function(score, fresh, settings), where `fresh` is a problem.

# With several outputs, the geometric mean, so that their units do not matter.
distance <- function(score, fresh, settings) exp(mean(log(sqrt(colMeans(as.matrix(score - fresh$truth)^2)))))

# For a truth that spans orders of magnitude, where the largest few rows would be all that counted.
relative_distance <- function(score, fresh, settings) mean(abs(score / fresh$truth - 1))

# For a score whose level means nothing.
centred_distance <- function(score, fresh, settings) stats::sd(score - fresh$truth)

log_softmax <- function(score) {
  if (NCOL(score) == 1L) score <- cbind(0, score)
  score <- score - score[cbind(seq_len(nrow(score)), max.col(score, "first"))]
  score - log(rowSums(exp(score)))
}

# The root of the expected log loss beyond the truth's.
excess_log_loss <- function(score, fresh, settings) {
  offset <- if (is.null(fresh$offset)) 0 else fresh$offset
  truth <- log_softmax(fresh$truth + offset)
  sqrt(mean(rowSums(exp(truth) * (truth - log_softmax(score + offset)))))
}

# The same for the deviance of a variance in proportion to mean^power. Poisson's power is 1, and gamma's 2.
excess_deviance <- function(score, fresh, settings) {
  power <- switch(settings$objective, poisson = 1, gamma = 2, settings$tweedie_power)
  rise <- function(rate, miss) if (rate == 0) miss else expm1(rate * miss) / rate
  miss <- score - fresh$truth
  size <- exp((2 - power) * (fresh$truth + if (is.null(fresh$offset)) 0 else fresh$offset))
  sqrt(sum(size * (rise(2 - power, miss) - rise(1 - power, miss))) / sum(size))
}

# The root of the share of the best expected DCG that is lost. All ranks count, since few groups may be long.
lost_gain <- function(score, fresh, settings) {
  dcg <- function(gains) sum(gains / log2(1 + seq_along(gains)))
  kept <- vapply(split(seq_along(score), fresh$group), function(rows) {
    gains <- fresh$truth[rows]
    dcg(gains[order(-score[rows])]) / dcg(sort(gains, decreasing = TRUE))
  }, 0)
  sqrt(1 - mean(kept))
}

measure_for <- function(objective) {
  switch(objective,
    binary = , multiclass = excess_log_loss,
    poisson = , gamma = , tweedie = excess_deviance,
    cox = centred_distance,
    lambdarank = lost_gain,
    distance
  )
}
