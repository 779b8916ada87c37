# Surv responses, read as the plain matrices that they are, so that the survival package need not be loaded.

check_surv_kind <- function(y, name, kinds) {
  kind <- attr(y, "type")
  if (!isTRUE(kind %in% kinds)) {
    stop_input(c(
      "The objective {.val {name}} takes {.or {surv_kinds[kinds]}} times, but {.arg y} holds {surv_kinds[kind]} ones.",
      if (isTRUE(kind %in% c("left", "interval"))) "The objective {.val aft} takes those."
    ))
  }
}

check_events <- function(y) {
  if (identical(attr(y, "type"), "right") && on_every_rank(first_outside(unclass(y)[, 2L], 0, 0) == 0)) {
    stop_input("{.arg y} has no events: every time is censored, so there is nothing to fit.")
  }
}

# The two ends of the interval that holds each time.
aft_labels <- function(dataset) {
  check_surv_kind(dataset$y, "aft", c("right", "left", "interval"))
  kind <- attr(dataset$y, "type")
  y <- unclass(dataset$y)
  # As in an interval's status: 0 for right-censored, 1 for exact, 2 for left-censored and 3 for an interval.
  status <- if (kind == "left") 2 - y[, 2L] else y[, ncol(y)]
  lower <- upper <- y[, 1L]
  lower[status == 2] <- 0
  upper[status == 0] <- Inf
  upper[status == 3] <- y[status == 3, 2L]
  if (min(lower, Inf) < 0 || min(upper, Inf) <= 0) {
    stop_input(paste(
      "The objective {.val aft} needs times above zero,",
      "but {.arg y} is {describe_cell(dataset, which.max(lower < 0 | upper <= 0))}."
    ))
  }
  cbind(lower, upper)
}

# The standard deviation of log time, by maximum likelihood without features.
aft_scale <- function(dataset) {
  sample <- sample_labels(dataset, aft_labels(dataset), 2e4)
  ends <- log(sample$y) - (sample$offset[seq_len(nrow(sample$y))] %||% 0)
  known <- ends[is.finite(ends)]
  spread <- if (length(known) > 1L) stats::sd(known) else 0
  if (spread == 0) {
    return(1)
  }
  ends <- (ends - mean(known)) / spread
  exact <- ends[, 2L] - ends[, 1L] < 1e-6
  weights <- sample$weights %||% rep(1, nrow(ends))
  weights <- weights / max(weights)
  mean_loss <- function(at) {
    z <- (ends - at[[1L]]) / exp(at[[2L]])
    # Mirrored into the lower tail, where pnorm() keeps its digits.
    low <- stats::pnorm(pmin(z[!exact, 1L], -z[!exact, 2L]), log.p = TRUE)
    high <- stats::pnorm(pmin(z[!exact, 2L], -z[!exact, 1L]), log.p = TRUE)
    censored <- sum(weights[!exact] * (high + log1p(-exp(low - high))))
    (sum(weights[exact] * (z[exact, 1L]^2 / 2 + at[[2L]])) - censored) / sum(weights)
  }
  best <- stats::optim(c(0, 0), mean_loss, method = "L-BFGS-B", lower = c(-50, -3), upper = c(50, 3))
  spread * exp(best$par[[2L]])
}
