# What survival curves need beside the trees: a Cox model's baseline hazard, and an AFT model's spread of log time.

# About the most rows that these come from, and the most steps of one stratum's hazard.
curve_limits <- c(rows = 200000L, steps = 1000L)

# `scores_of(rows)` gives the model's link scores of some of the dataset's rows, without any offset.
with_curves <- function(fit, dataset, scores_of) {
  is_cox <- fit$objective$name == "cox"
  if (!is_cox && (fit$objective$name != "aft" || !is.null(fit[["time_scale"]]))) {
    return(fit)
  }
  places <- curve_rows(dataset)
  rows <- scored_rows(dataset, places, scores_of(places))
  if (is_cox) replace(fit, "baseline", list(breslow_hazard(rows))) else with_time_scale(fit, rows)
}

# Spread evenly within each stratum. None is thinned to under five rows for each step that it may have.
curve_rows <- function(dataset) {
  places <- weighted_rows(dataset)
  strata <- split(places, dataset$strata[places] %||% 1L, drop = !is.null(dataset$strata))
  most <- max(curve_limits[["rows"]] %/% length(strata), 5L * curve_limits[["steps"]])
  sort(unlist(use.names = FALSE, lapply(strata, function(own) {
    count <- sum_ranks(length(own))
    own[own_part(replace(logical(count), even_positions(count, most), TRUE), length(own))]
  })))
}

# The fit's own scale is that of a model without features, unless the user gave it. `rows` are from scored_rows().
with_time_scale <- function(fit, rows) {
  fit$time_scale <- fit$settings$aft_scale %||% aft_scale(rows)
  fit
}

# For each `stratum` and each `time` of an event, the `log_hazard` up to then of a row whose score is 0.
breslow_hazard <- function(rows) {
  y <- unclass(rows$y)
  sets <- risk_sets(y, rows$strata)
  row <- sets$row + 1L
  top <- max(rows$offset)
  weights <- ((rows$weights %||% rep(1, rows$rows)) / max(rows$weights %||% 1))[row]
  risks <- exp(rows$offset[row] - top) * weights
  running <- function(values) stats::ave(values, sets$stratum_first, FUN = cumsum)
  at_risk <- running(risks)[sets$end]
  if (!is.null(sets$entry)) {
    late <- running(replace(risks, sets$entry + 1L, risks))
    at_risk <- at_risk - ifelse(sets$late_end > sets$stratum_first, late[pmax(sets$late_end, 1L)], 0)
  }
  steps <- y[row, ncol(y)] * weights / pmax(at_risk, risks, .Machine$double.xmin)

  # From here on, the earliest time comes first.
  hazards <- stats::ave(rev(steps), rev(sets$stratum_first), FUN = cumsum)
  kept <- which(rev(steps) > 0)
  kept <- kept[!duplicated(rev(sets$end)[kept], fromLast = TRUE)]
  kept <- unlist(lapply(split(kept, rev(sets$stratum_first)[kept]), function(own) {
    own[even_positions(length(own), curve_limits[["steps"]])]
  }), use.names = FALSE)
  strata <- if (is.null(rows$strata)) rep("", rows$rows) else as.character(rows$strata)
  stratum <- strata[rev(row)[kept]]
  # A stratum without events keeps a step of no hazard, so that it is known.
  quiet <- setdiff(strata, stratum)
  new_table(list(
    stratum = c(stratum, quiet), time = c(y[rev(row)[kept], ncol(y) - 1L], numeric(length(quiet)), use.names = FALSE),
    log_hazard = c(log(hazards[kept]) - top, rep(-Inf, length(quiet)), use.names = FALSE)
  ))
}
