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
  if (isTRUE(attr(y, "type") %in% cox_kinds) && on_every_rank(first_outside(unclass(y)[, ncol(y)], 0, 0) == 0)) {
    stop_input("{.arg y} has no events: every time is censored, so there is nothing to fit.")
  }
}

cox_kinds <- c("right", "counting")

# `y` has each row's last time and its event. The core sorts plain times by itself.
cox_labels <- function(dataset) {
  check_surv_kind(dataset$y, "cox", cox_kinds)
  y <- unclass(dataset$y)
  if (ncol(y) == 2L && is.null(dataset$strata)) {
    return(list(y = dataset$y))
  }
  if (ncol(y) == 3L && any(y[, 1L] >= y[, 2L])) {
    stop_input("Each start must be before its stop, but {.arg y} starts at {describe_cell(dataset, which.max(y[, 1L] >= y[, 2L]))}.")
  }
  list(y = y[, ncol(y) - 1:0, drop = FALSE], risk_sets = do.call(cbind, risk_sets(y, dataset$strata)))
}

# The arrays of an eb_order in src/math/order_ops.h, counting from 0. `y` is a plain matrix of any start, stop and event.
risk_sets <- function(y, strata) {
  times <- y[, -ncol(y), drop = FALSE]
  latest_first <- sort(unique(c(times)), decreasing = TRUE, method = "radix")
  span <- length(latest_first) + 1
  # One key for the stratum and the time.
  origins <- (if (is.null(strata)) numeric(nrow(y)) else as.integer(strata) - 1) * span
  stops <- origins + match(times[, ncol(times)], latest_first)
  row <- order(stops, method = "radix")
  stops <- stops[row]
  origins <- origins[row]
  starts <- origins + if (ncol(times) == 2L) match(times[row, 1L], latest_first) else span
  sets <- list(
    row = row - 1L, first = findInterval(stops - 1, stops), end = findInterval(stops, stops),
    stratum_first = findInterval(origins, stops), until = findInterval(starts - 1, stops)
  )
  if (ncol(times) == 1L) {
    return(sets)
  }
  entries <- order(starts, method = "radix")
  c(sets, list(entry = replace(row, entries, seq_along(row) - 1L), late_end = findInterval(stops, starts[entries])))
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
