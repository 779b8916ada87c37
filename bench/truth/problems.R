# The parts that families are made of. A problem is a list with an entry for each row in each of its parts:
#   x, y, weights, offset, group   what an engine is given
#   truth                          the score without noise or offset, in a column for each output
#   judged                         if present, the rows that count towards the error
# A signal makes x and a truth whose standard deviation is about 1. A response then scales the truth and adds y.

uniform <- function(n, columns) as.data.frame(matrix(stats::runif(n * columns), n))

# Friedman's function of five columns in [0, 1]. Each output takes them in another order.
friedman <- function(x, outputs = 1) {
  drop(vapply(seq_len(outputs), function(output) {
    v <- x[if (output == 1) 1:5 else sample(5)]
    (10 * sin(pi * v[[1]] * v[[2]]) + 20 * (v[[3]] - 0.5)^2 + 10 * v[[4]] + 5 * v[[5]] - 14.4) / 4.9
  }, numeric(nrow(x))))
}

# ---- Signals in numbers ----

smooth <- function(n, columns = 6, outputs = 1) {
  x <- uniform(n, columns)
  list(x = x, truth = friedman(x, outputs))
}

# The same signal in features that are shown through `shown`.
disguised <- function(n, shown) {
  problem <- smooth(n)
  problem$x[] <- lapply(problem$x, shown)
  problem
}

# Each value of a feature has an effect of its own, so two values in one bin are an error that stays.
jagged <- function(n, values, step = 1) {
  code <- sample(values, n, TRUE)
  x <- cbind(uniform(n, 1), value = code * step)
  list(x = x, truth = stats::rnorm(values)[code] + x$V1)
}

# Features with so few values that rows repeat by chance.
few_valued <- function(n, values, columns) {
  x <- ceiling(uniform(n, columns) * values)
  cell <- 1 + drop(as.matrix(x[1:3] - 1) %*% values^(0:2))
  list(x = x, truth = stats::rnorm(values^3)[cell])
}

# A code such as -99999 stands in for a share of one feature's values, and means something.
coded <- function(n, code, share) {
  problem <- smooth(n)
  rows <- stats::runif(n) < share
  problem$x$V4[rows] <- code
  problem$truth <- ifelse(rows, 5, problem$truth)
  problem
}

# Only the far tail of a skewed feature has an effect.
tail_effect <- function(n) {
  x <- cbind(uniform(n, 2), amount = stats::rlnorm(n, sdlog = 1.5))
  list(x = x, truth = x$V1 + pmin(x$amount, 200) / 10)
}

# The truth takes a missing value as `meaning`, so it is known from what an engine sees.
with_missing <- function(n, share, meaning) {
  x <- uniform(n, 6)
  lost <- matrix(stats::runif(n * 6) < share, n)
  list(x = replace(x, lost, NA), truth = friedman(replace(x, lost, meaning)))
}

sparse <- function(n, columns, density, values = stats::runif) {
  x <- Matrix::rsparsematrix(n, columns, density, rand.x = values)
  colnames(x) <- paste0("V", seq_len(columns))
  truth <- as.vector(x %*% (stats::rnorm(columns) / sqrt(seq_len(columns))))
  list(x = x, truth = (truth - mean(truth)) / stats::sd(truth))
}

# Classes about random centres. Their log odds are linear in the features.
clusters <- function(n, classes, skew = 0) {
  prior <- seq_len(classes)^-skew
  centres <- matrix(stats::rnorm(classes * 4), classes)
  x <- centres[sample(classes, n, TRUE, prior), ] + stats::rnorm(n * 4)
  list(x = as.data.frame(x), truth = sweep(x %*% t(centres), 2L, log(prior) - rowSums(centres^2) / 2, "+"))
}

# ---- Signals in factors ----

# The k-th fullest level has a share in proportion to k^-skew. A level's code says nothing of its share.
draw_factor <- function(n, levels, skew = 0) {
  factor(sample(levels, n, TRUE, sample(seq_len(levels)^-skew)), seq_len(levels))
}

# Each takes the features, with the factor in `f`, and a function that draws an effect for each level of a factor.
level_effects <- list(
  main = function(x, effect) effect(x$f) + 2 * (x$V1 - 0.5),
  slopes = function(x, effect) effect(x$f) * 3.5 * (x$V1 - 0.5),
  seasons = function(x, effect) effect(x$f) * sin(2 * pi * x$V1) + effect(x$f) * cos(2 * pi * x$V1),
  masked = function(x, effect) effect(x$f) + 40 * (x$V1 - 0.5),
  crossed = function(x, effect) (effect(x$f) + effect(x$g)) / 2 + effect(x$f) * effect(x$g),
  noise = function(x, effect) sin(2 * pi * x$V1) + 2 * (x$V2 - 0.5)
)

by_level <- function(n, kind, levels, skew = 0, outputs = 1) {
  x <- cbind(uniform(n, 2), f = draw_factor(n, levels, skew))
  if (kind %in% c("crossed", "noise")) x$g <- draw_factor(n, levels, skew)
  effect <- function(f) stats::rnorm(nlevels(f))[f]
  list(x = x, truth = drop(replicate(outputs, level_effects[[kind]](x, effect))))
}

# As in a model matrix.
indicators <- function(n, levels) {
  problem <- by_level(n, "slopes", levels)
  problem$x <- stats::model.matrix(~ 0 + ., problem$x)
  problem
}

# Items within stores within regions, with ever smaller effects.
nested <- function(n) {
  item <- draw_factor(n, 2000, skew = 0.7)
  x <- cbind(uniform(n, 2), item, store = factor(as.integer(item) %% 100), region = factor(as.integer(item) %% 10))
  effect <- function(f) stats::rnorm(nlevels(f))[f]
  list(x = x, truth = effect(x$region) + effect(x$store) * x$V1 + 0.3 * effect(item))
}

# ---- Responses ----

respond <- function(problem, truth, draw) {
  problem$truth <- truth
  problem$y <- draw(if (is.null(problem$offset)) truth else truth + problem$offset)
  problem
}

# `noise(n)` must be centred on whatever the objective estimates.
numbers <- function(problem, sd = 0.3, noise = stats::rnorm, scale = 1, shift = 0) {
  respond(problem, shift + scale * problem$truth, function(score) score + scale * sd * noise(length(score)))
}

student <- function(df) function(n) stats::rt(n, df)

# Normal, but for a share of wild values.
contaminated <- function(share, size) function(n) stats::rnorm(n, sd = ifelse(stats::runif(n) < share, size, 1))

# Skewed noise, whose spread changes with a feature.
quantiles_of <- function(problem, quantiles) {
  spread <- 0.2 + 0.6 * problem$x$V2
  problem$y <- problem$truth + spread * stats::rexp(length(spread))
  problem$truth <- drop(problem$truth + outer(spread, stats::qexp(quantiles)))
  problem
}

coins <- function(problem, strength = 2, shift = 0) {
  respond(problem, shift + strength * problem$truth, function(s) stats::rbinom(length(s), 1, stats::plogis(s)))
}

classes <- function(problem, strength = 2) {
  gumbel <- function(n) -log(stats::rexp(n))
  respond(problem, strength * problem$truth, function(s) factor(max.col(s + gumbel(length(s))), seq_len(ncol(s))))
}

# `unit` is what one event is worth.
counts <- function(problem, mean = 3, strength = 1, unit = 1) {
  truth <- log(mean * unit) + strength * problem$truth
  respond(problem, truth, function(s) unit * stats::rpois(length(s), exp(s) / unit))
}

amounts <- function(problem, mean = 1, strength = 1, shape = 5) {
  respond(problem, log(mean) + strength * problem$truth, function(s) exp(s) * stats::rgamma(length(s), shape, shape))
}

# Tweedie's distribution: a Poisson number of gamma amounts.
claims <- function(problem, power = 1.5, dispersion = 0.5, unit = 1) {
  respond(problem, log(unit) + problem$truth, function(s) {
    mean <- exp(s) / unit
    events <- stats::rpois(length(s), mean^(2 - power) / (dispersion * (2 - power)))
    scale <- dispersion * (power - 1) * mean^(power - 1)
    unit * stats::rgamma(length(s), events * (2 - power) / (power - 1), scale = scale)
  })
}

censor <- function(time, limit) survival::Surv(pmin(time, limit), time <= limit)

# Exponential times. A `tick` rounds them up, which makes ties.
hazards <- function(problem, censoring = 0.3, tick = 1e-9) {
  ticks <- function(time) ceiling(time / tick)
  respond(problem, 1.5 * problem$truth, function(s) {
    censor(ticks(stats::rexp(length(s), exp(s))), ticks(stats::rexp(length(s), censoring)))
  })
}

# Log-normal times. With `visits`, only the visits on either side are known.
lifetimes <- function(problem, censoring = 0.3, visits = NULL) {
  respond(problem, problem$truth, function(s) {
    time <- exp(s + stats::rnorm(length(s), sd = 0.5))
    if (is.null(visits)) {
      return(censor(time, stats::rexp(length(s), censoring)))
    }
    last <- findInterval(time, visits)
    survival::Surv(c(NA, visits)[last + 1], c(visits, NA)[last + 1], type = "interval2")
  })
}

# Relevance from 0 to 4, in groups of `size`. The truth is a row's expected gain.
relevance <- function(problem, size, shift = -1) {
  chance <- stats::plogis(shift + 1.5 * problem$truth)
  problem$group <- as.integer(ceiling(seq_along(chance) / size))
  problem$y <- stats::rbinom(length(chance), 4, chance)
  problem$truth <- (1 + chance)^4 - 1
  problem
}

# ---- Changes to a problem ----

with_part <- function(problem, ...) c(problem, list(...))

with_noise_factor <- function(problem, levels) {
  problem$x$f <- draw_factor(nrow(problem$x), levels)
  problem
}

# A flagged share of the rows lies `distance` away. Unless `judge_far`, the error is that of the others.
with_far_group <- function(problem, share, distance, judge_far = FALSE) {
  far <- stats::runif(length(problem$y)) < share
  problem$x$far <- as.numeric(far)
  problem$y <- problem$y + distance * far
  problem$truth <- problem$truth + distance * far
  if (!judge_far) problem$judged <- !far
  problem
}

# Two rows with the same features, whose responses cancel.
with_opposite_pair <- function(problem, size) {
  problem$x[2L, ] <- problem$x[1L, ]
  problem$y[1:2] <- c(size, -size)
  problem
}

# Weights that are the inverse of each row's variance.
with_precisions <- function(problem, sdlog) {
  weights <- stats::rlnorm(length(problem$truth), sdlog = sdlog)
  with_part(numbers(problem, sd = 0.5 / sqrt(weights)), weights = weights)
}

# A share of the rows has no weight, and a response that would mislead.
with_ignored_rows <- function(problem, share) {
  weights <- as.numeric(stats::runif(length(problem$y)) > share)
  problem$y[weights == 0] <- 1000
  with_part(problem, weights = weights)
}

# Each picks from n training rows, with repeats.
tripled <- function(n) rep(seq_len(n), 3)
resampled <- function(n) sample(n, replace = TRUE)
joined <- function(n) rep(seq_len(n), 1 + stats::rgeom(n, 0.3))
