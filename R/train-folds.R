# Splits a dataset's rows into folds. A fold is a list of the `test` rows that it holds out, and the rows that it may
# `train` on, which are NULL for all others. Rows count through all ranks.

# Every fold is a fit that stays open while the others grow.
most_folds <- 1000L

# `count` folds, or as many as the data allows. `labels` come from all_labels().
make_folds <- function(labels, count) {
  if (is.null(labels$time)) folds_of(assign_folds(labels, count)) else time_folds(labels, count)
}

folds_of <- function(numbers) unname(lapply(split(seq_along(numbers), numbers), function(rows) list(test = rows)))

# Each row's fold from 1, or NA if it has no weight. Groups stay whole, and so do a row's copies. Otherwise rows are
# dealt in order of their response, so that each fold gets its share of every class and of every stretch of the numbers.
assign_folds <- function(labels, count) by_originals(labels, function(labels) deal_folds(labels, count))

deal_folds <- function(dataset, count) {
  rows <- weighted_rows(dataset)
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

# The user's `folds`: a count, each row's fold, a list of each fold's rows, or an rset.
resolve_folds <- function(folds, dataset) {
  folds <- folds %||% 5
  if (is.numeric(folds) && length(folds) == 1L) {
    return(counted_folds(as.integer(check_number(folds, "folds", 2, most_folds, whole = TRUE)), dataset))
  }
  if (is_distributed()) stop_input("Among ranks or cards, {.arg folds} can only be a count.")
  if (inherits(folds, "rset")) folds <- rset_rows(folds, dataset$source_count)
  if (is.list(folds) && !is.object(folds)) {
    if (any(vapply(folds, is.list, NA))) {
      return(listed_folds(folds, dataset))
    }
    folds <- folds_from_rows(folds, dataset$source_count)
  }
  is_labels <- typeof(folds) %in% c("logical", "integer", "double", "character")
  if (!is_labels || column_width(folds) != 1L || length(folds) < 2L) {
    stop_input("{.arg folds} must be a count, each row's fold, a list of rows or an rset, not {describe_value(folds)}.")
  }
  if (length(folds) != dataset$rows) check_length(folds, "folds", dataset$source_count)
  if (length(folds) == dataset$source_count && !is.null(dataset$source_rows)) folds <- folds[dataset$source_rows]
  folds_of(number_folds(folds, dataset))
}

counted_folds <- function(count, dataset) {
  labels <- all_labels(dataset)
  folds <- from_first_rank(make_folds(labels, count))
  if (length(folds) < count) {
    if (!is.null(dataset$time)) stop_few_times("folds", dataset)
    noun <- if (is.null(dataset$group)) "row" else "group"
    stop_input(paste0("{.arg folds} is {count}, but the data has only {length(folds)} ", noun, "{?s}."))
  }
  folds
}

rset_rows <- function(rset, rows) {
  if (!requireNamespace("rsample", quietly = TRUE)) stop_input("An rset needs the package {.pkg rsample}.")
  lapply(rset$splits, function(split) {
    if (nrow(split$data) != rows) stop_input("{.arg folds} splits {nrow(split$data)} row{?s}, but the data has {rows}.")
    list(train = as.integer(split, data = "analysis"), test = as.integer(split, data = "assessment"))
  })
}

# From the user's `list(train = , test = )`. Rows that were left out or have no weight are in neither.
listed_folds <- function(folds, dataset) {
  if (length(folds) > most_folds) stop_input("{.arg folds} has over {with_commas(most_folds)} folds.")
  count <- dataset$source_count
  counted <- replace(source_rows(dataset), (dataset$weights %||% 1) == 0, NA)
  lapply(seq_along(folds), function(k) {
    fold <- folds[[k]]
    if (!is.list(fold) || !setequal(names(fold), c("train", "test")) || !all(vapply(fold, are_whole, NA, 1, count))) {
      stop_input("Fold {k} of {.arg folds} must be {.code list(train = , test = )} of rows up to {count}.")
    }
    both <- intersect(fold$train, fold$test)
    if (length(both)) stop_input("Fold {k} of {.arg folds} both trains and tests on row {both[[1]]}.")
    fold <- lapply(fold, function(rows) as.vector(stats::na.omit(match(rows, counted))))
    for (side in names(fold)[!lengths(fold)]) stop_input("Fold {k} of {.arg folds} has no rows to {side} on.")
    list(test = sort(unique(fold$test)), train = fold$train)
  })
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

# The fold's `train` rows, as the dataset with no weight on the others, and its `validation` rows. A row that it trains
# on several times, as in a bootstrap, has so many times its weight.
split_fold <- function(dataset, fold) {
  places <- own_rows(fold$test, dataset$rows)
  if (!is.null(dataset$weights)) places <- places[dataset$weights[places] > 0]
  train <- if (is.null(fold$train)) {
    weights <- dataset$weights %||% rep(1, dataset$rows)
    weights[places] <- 0
    replace(dataset, c("weights", "weighted_rows"), list(weights, dataset$weighted_rows - length(places)))
  } else {
    with_weights(dataset, (dataset$weights %||% 1) * tabulate(own_rows(fold$train, dataset$rows), dataset$rows))
  }
  list(train = train, validation = at_places(dataset, places))
}

# With `time`, what an objective takes from the response comes from rows that are before every fold.
fold_objective <- function(given, settings, dataset, folds) {
  objective <- fit_objective(given, settings, dataset)
  if (is.null(dataset$time) || !is.null(settings$init)) {
    return(objective)
  }
  with_data_defaults(objective, settings, split_fold(dataset, folds[[1L]])$train)
}

# What each fold trains and validates on, for new_job().
fold_parts <- function(dataset, folds, objective, settings, trial, chosen = seq_along(folds)) {
  if (objective$name == "custom" && is.null(settings$metric)) {
    stop_input("With a function as {.arg objective}, the folds need a {.arg metric} to measure.")
  }
  dataset <- with_copies(dataset, settings$threads)
  metrics <- fit_metrics(objective, settings)
  lapply(chosen, function(fold) {
    split <- split_fold(dataset, folds[[fold]])
    withCallingHandlers(
      eval_sets(split$train, split$validation, objective, settings, trial, metrics),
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

held_places <- function(parts, dataset) {
  unlist(lapply(parts, function(part) part$validation$places %||% seq_len(dataset$rows)))
}

held_scores <- function(k, run, rounds) {
  binned_scores(run$job$parts[[k]]$validation, forest_so_far(run, k, rounds), run$job$settings$threads)
}
