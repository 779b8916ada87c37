# Splits a dataset's rows into folds. Folds are an integer for each row, from 1, and NA for a row without weight.

# Every fold is a fit that stays open while the others grow.
most_folds <- 1000L

# `count` folds, or as many as there are rows or groups. Groups stay whole, and so do a row's copies. Otherwise rows are
# dealt in order of their response, so that each fold gets its share of every class and of every stretch of the numbers.
assign_folds <- function(labels, count) by_originals(labels, function(labels) deal_folds(labels, count))

deal_folds <- function(dataset, count) {
  rows <- if (is.null(dataset$weights)) seq_len(dataset$rows) else which(dataset$weights > 0)
  y <- take_rows(dataset$y, rows)
  folds <- if (is.null(dataset$group)) {
    deal(fold_strata(y, count), seq_len(count))
  } else {
    group <- group_codes(dataset$group[rows])
    sizes <- tabulate(group)
    means <- rowsum(as.double(unclass(y))[seq_along(group)], group)[, 1L] / sizes
    # Back and forth, so that the first fold does not get the largest group of every turn.
    deal(c(list(-sizes), fold_strata(means, count)), c(seq_len(count), count:1))[group]
  }
  replace(rep(NA_integer_, dataset$rows), rows, folds)
}

# Keys to sort by. Rows with equal keys are alike enough to be dealt in any order.
fold_strata <- function(y, count) {
  if (is.factor(y) || is.logical(y) && !is.matrix(y)) {
    return(list(as.integer(y)))
  }
  values <- if (is.matrix(y)) unclass(y)[, 1L] else y
  sorted <- order(values, method = "radix")
  # Equal values share the stretch in which the first of them falls.
  ranks <- cummax(seq_along(sorted) * c(TRUE, diff(as.double(values[sorted])) != 0))
  stretch <- replace(ranks, sorted, (ranks - 1L) %/% count)
  if (inherits(y, "Surv")) list(unclass(y)[, ncol(y)], stretch) else list(stretch)
}

deal <- function(keys, turns) {
  count <- length(keys[[1L]])
  sorted <- do.call(order, c(unname(keys), list(stats::runif(count), method = "radix")))
  replace(integer(count), sorted, rep_len(turns, count))
}

# The user's `folds`: a count, each row's fold, or a list of each fold's rows.
resolve_folds <- function(folds, dataset) {
  folds <- folds %||% 5
  if (is.numeric(folds) && length(folds) == 1L) {
    count <- as.integer(check_number(folds, "folds", 2, most_folds, whole = TRUE))
    folds <- assign_folds(all_labels(dataset), count)
    possible <- max(folds, na.rm = TRUE)
    if (possible < count) {
      noun <- if (is.null(dataset$group)) "row" else "group"
      stop_input(paste0("{.arg folds} is {count}, but the data has only {possible} ", noun, "{?s}."))
    }
    return(folds)
  }
  if (is.list(folds) && !is.object(folds)) folds <- folds_from_rows(folds, dataset$source_count)
  is_labels <- typeof(folds) %in% c("logical", "integer", "double", "character")
  if (!is_labels || column_width(folds) != 1L || length(folds) < 2L) {
    stop_input("{.arg folds} must be a count, each row's fold or a list of rows, not {describe_value(folds)}.")
  }
  if (length(folds) != dataset$rows) check_length(folds, "folds", dataset$source_count)
  if (length(folds) == dataset$source_count && !is.null(dataset$source_rows)) folds <- folds[dataset$source_rows]
  number_folds(folds, dataset)
}

folds_from_rows <- function(held, rows) {
  listed <- unlist(held, use.names = FALSE)
  if (!length(listed) || !are_whole(listed, 1, rows) || anyDuplicated(listed)) {
    stop_input("A list in {.arg folds} must hold each fold's held-out row numbers, up to {rows} and none twice.")
  }
  replace(rep(NA_integer_, rows), listed, rep(seq_along(held), lengths(held)))
}

# From 1, in the order of the labels.
number_folds <- function(labels, dataset) {
  counted <- rep_len((dataset$weights %||% 1) > 0, dataset$rows)
  lacking <- match(TRUE, is.na(labels) & counted)
  if (!is.na(lacking)) stop_input("{.arg folds} gives no fold to row {dataset$source_rows[lacking] %||% lacking}.")
  labels <- if (inherits(labels, "integer64")) group_codes(labels) else as.vector(unclass(labels))
  distinct <- sort(unique(labels[counted]), method = "radix")
  if (length(distinct) < 2L || length(distinct) > most_folds) {
    stop_input("{.arg folds} must name from 2 to {with_commas(most_folds)} folds, not {length(distinct)}.")
  }
  replace(match(labels, distinct), !counted, NA_integer_)
}

# What each fold trains and validates on, for new_job().
fold_parts <- function(dataset, folds, objective, settings, trial, chosen = seq_len(max(folds, na.rm = TRUE))) {
  if (objective$name == "custom" && is.null(settings$metric)) {
    stop_input("With a function as {.arg objective}, the folds need a {.arg metric} to measure.")
  }
  dataset <- with_copies(dataset, settings$threads)
  lapply(chosen, function(fold) {
    split <- split_dataset(dataset, !is.na(folds) & folds == fold)
    withCallingHandlers(
      eval_sets(split$train, split$validation, objective, settings, trial),
      ember_error_undefined_metric = function(error) {
        error$message <- paste0("In fold ", fold, " of `folds`: ", conditionMessage(error), " Use fewer folds.")
        stop(error)
      }
    )
  })
}

# The validation metrics at the best round, with a row for each fold.
best_values <- function(run) {
  batch <- Find(function(batch) batch$set == "validation" && run$best_round %in% batch$rounds, run$batches)
  do.call(rbind, lapply(batch$each, function(values) values[batch$rounds == run$best_round, , drop = FALSE]))
}

held_scores <- function(k, run, rounds) {
  binned_scores(run$job$parts[[k]]$validation, forest_so_far(run, k, rounds), run$job$settings$threads)
}
