# emberboost as an engine for features.py:  features.R FEATURE... JOB
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(here, "engine.R"))

table <- jsonlite::fromJSON(file.path(here, "features.json"), simplifyMatrix = FALSE)

read_response <- function(name) {
  y <- read_doubles(name)
  switch(name,
    train_y = ,
    class = structure(as.integer(y) + 1L, levels = paste0("c", 0:max(y)), class = "factor"),
    time = survival::Surv(abs(y), y > 0),
    outputs = matrix(y, nrow(x)),
    y
  )
}

with_factors <- function(levels) {
  frame <- columns
  codes <- matrix(as.integer(read_doubles(paste0("codes", levels))) + 1L, nrow(x))
  for (i in seq_along(table$factor_columns)) {
    frame[[table$factor_columns[[i]] + 1L]] <- structure(codes[, i], levels = paste0("l", 1:levels), class = "factor")
  }
  list2DF(frame)
}

# The time in the loop over rounds, apart from sending labels and choosing base scores. It includes the first round,
# which also sets up the grower.
clock <- new.env()
invisible(compiler::enableJIT(0)) # or R would compile the traced function while it is timed
invisible(suppressMessages(trace(
  "run_rounds", bquote(assign("start", Sys.time(), .(clock))),
  exit = bquote(assign("end", Sys.time(), .(clock))), where = asNamespace("emberboost"), print = FALSE
)))

time_feature <- function(feature) {
  y <- read_response(if (is.null(feature$response)) "train_y" else feature$response)
  if (isTRUE(feature$starts)) y <- survival::Surv(y[, 1] * (seq_len(nrow(x)) %% 7) / 7, y[, 1], y[, 2])
  data <- if (is.null(feature$strata)) {
    ember_dataset(
      if (is.null(feature$levels)) x else with_factors(feature$levels), y,
      group = if (!is.null(feature$group_rows)) (seq_len(nrow(x)) - 1L) %/% feature$group_rows,
      max_bins = c(feature$max_bins, 255)[[1]], device = job$device
    )
  } else {
    frame <- list2DF(c(columns, list(site = seq_len(nrow(x)) %% feature$strata)))
    ember_dataset(y ~ . - site + strata(site), frame, device = job$device)
  }
  settings <- as.list(feature$emberboost)
  settings$monotone <- unlist(settings$monotone)
  if (!is.null(feature$validation)) {
    rows <- seq_len(nrow(x) * feature$validation)
    settings$validation <- ember_dataset(x[rows, ], y[rows], reference = data)
  }
  # A feature's kernels load when first used, which a short fit would feel.
  if (nrow(x) < 1e6) fit_shape(data, job$shapes[[1]], 2, settings)
  fit <- timed(fit_shape(data, job$shapes[[1]], job$rounds, settings))
  seconds <- as.numeric(clock$end) - as.numeric(clock$start)
  c(1000 * seconds / fit$value$rounds, fit$value$rounds, fit$seconds - seconds)
}

features <- table$features[utils::head(commandArgs(TRUE), -1)]
x <- read_matrix("train_x")
colnames(x) <- paste0("x", seq_len(ncol(x)) - 1L)
delayedAssign("columns", lapply(stats::setNames(nm = colnames(x)), function(name) x[, name]))
wait_for_turn()

# As for the peer, a tiny fit first starts the context and loads the kernels.
invisible(fit_shape(ember_dataset(x[1:5000, ], x[1:5000, 1] > 1, device = job$device), c(3, 8), 2))
for (name in names(features)) {
  tryCatch(
    cat(name, time_feature(features[[name]]), "\n", file = file.path(job$folder, "times"), append = TRUE),
    ember_error = function(error) message("# ", name, ": ", conditionMessage(error))
  )
}
announce("trained")
