# Survival curves and median times, from a Cox model's `baseline` or an AFT model's `time_scale`.

# `scores` are the link scores of `newdata`. With `times`, a matrix of the probabilities of lasting beyond each.
survival_predictions <- function(fit, newdata, scores, type, times) {
  name <- fit$objective$name
  if (!name %in% c("cox", "aft")) {
    stop_input("{.code type = \"{type}\"} needs a survival model, but its objective is {.val {name}}.")
  }
  if (type == "time") {
    return(if (name == "aft") exp(scores) else by_stratum(fit, newdata, scores, 1L, median_times)[, 1L])
  }
  if (is.null(times)) stop_input("{.code type = \"survival\"} needs {.arg times}, as in {.code times = c(90, 365)}.")
  times <- as_numbers(times, "times")
  if (!length(times) || anyNA(times)) stop_input("{.arg times} must be numbers, none of them missing.")
  curves <- if (name == "aft") {
    scale <- fit[["time_scale"]] %||% fit$objective$parameters
    require_field(is.numeric(scale) && length(scale) == 1L && isTRUE(scale > 0), "time_scale")
    matrix(stats::pnorm(outer(scores, log(pmax(times, 0)), `-`) / scale), length(scores), length(times))
  } else {
    by_stratum(fit, newdata, scores, length(times), function(steps, scores) {
      exp(-exp(outer(scores, c(-Inf, steps$log_hazard)[findInterval(times, steps$time) + 1L], `+`)))
    })
  }
  short <- sprintf("%.15g", times)
  `colnames<-`(curves, ifelse(as.double(short) == times, short, sprintf("%.17g", times)))
}

# The first time at which each curve is at or under a half, or NA if it never is.
median_times <- function(steps, scores) {
  steps$time[findInterval(log(log(2)) - scores, steps$log_hazard, left.open = TRUE) + 1L]
}

# A matrix of `width` columns, filled by `from(steps, scores)` with each stratum's steps of the baseline.
by_stratum <- function(fit, newdata, scores, width, from) {
  baseline <- fit[["baseline"]]
  if (is.null(baseline)) stop_input("The model has no baseline hazard. Fit it again, or use {.fn ember_refit}.")
  require_field(is_valid_baseline(baseline), "baseline")
  known <- unique(baseline$stratum)
  given <- kept_strata(fit$schema$formula, newdata, "newdata") %||% rep("", length(scores))
  strata <- match_labels(given, known)
  for (row in utils::head(which(is.na(strata)), 1L)) {
    stop_input("Row {row} of {.arg newdata} is in the stratum {.val {given[[row]]}}, which training did not have.")
  }
  steps <- split(seq_len(nrow(baseline)), match(baseline$stratum, known))
  result <- matrix(NA_real_, length(scores), width)
  for (rows in split(seq_along(scores), strata)) {
    own <- lapply(baseline, `[`, steps[[strata[[rows[[1L]]]]]])
    require_field(!is.unsorted(own$time) && !is.unsorted(own$log_hazard), "baseline")
    result[rows, ] <- from(own, scores[rows])
  }
  result
}

is_valid_baseline <- function(baseline) {
  is_column <- function(values) is.numeric(values) && length(values) == nrow(baseline) && !anyNA(values)
  is.data.frame(baseline) && is_text(baseline[["stratum"]], nrow(baseline)) &&
    is_column(baseline[["time"]]) && is_column(baseline[["log_hazard"]])
}
