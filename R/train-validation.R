# Turns each form of `validation` into a dataset with the training data's bins.

is_fraction <- function(validation) is.numeric(validation) && length(validation) == 1L && is.null(dim(validation))

is_row_choice <- function(validation) {
  (is.logical(validation) || is.numeric(validation) && length(validation) != 1L) && is.null(dim(validation))
}

# Whether it takes rows from the training data.
is_hold_out <- function(validation) is_fraction(validation) || is_row_choice(validation)

# Marks the rows that such a `validation` holds out.
held_rows <- function(dataset, validation, threads) {
  if (is_fraction(validation)) {
    return(hold_out_fraction(dataset, validation, threads))
  }
  held <- source_rows(dataset) %in% subset_rows(validation, NULL, dataset$source_count, "validation")
  counts <- vapply(list(held, !held), function(side) sum_ranks(sum(side & (dataset$weights %||% 1) > 0)), 0)
  if (any(counts == 0)) stop_input("{.arg validation} must hold out some of the rows that are used, but not all.")
  held
}

# Marks about `fraction` of the rows that have weight, or gives NULL if there are too few to part. `data` comes
# from all_labels(). Groups stay whole, each class keeps a row on either side where it has two, and numbers are sampled
# evenly along their range.
hold_out <- function(data, fraction) {
  rows <- NROW(data$y)
  candidates <- if (is.null(data$weights)) seq_len(rows) else which(data$weights > 0)
  chosen <- if (!is.null(data$group)) {
    group <- data$group[candidates]
    groups <- unique(group)
    group %in% groups[sample_strata(rep(1L, length(groups)), fraction)]
  } else if (is.factor(data$y) || is.logical(data$y) && is.null(dim(data$y))) {
    sample_strata(as.integer(data$y)[candidates] + is.logical(data$y), fraction)
  } else {
    sample_evenly(take_rows(unclass(data$y), candidates), fraction, inherits(data$y, "Surv"))
  }
  if (any(chosen)) replace(logical(rows), candidates[chosen], TRUE)
}

sample_strata <- function(stratum, fraction) {
  sizes <- tabulate(stratum)
  wanted <- pmin(pmax(round(sizes * fraction), 1), sizes - 1L)
  shuffled <- order(stratum, stats::runif(length(stratum)), method = "radix")
  replace(logical(length(stratum)), shuffled, sequence(sizes) <= rep(wanted, sizes))
}

# One row from each of equal stretches of the sorted rows. Both ends stay, so that training has, say, a positive count.
sample_evenly <- function(y, fraction, is_survival) {
  count <- NROW(y)
  if (count < 3L) {
    return(logical(count))
  }
  keys <- if (!is.matrix(y)) list(y) else if (is_survival) list(y[, ncol(y)], y[, 1L]) else list(y[, 1L])
  sorted <- do.call(order, c(unname(keys), list(stats::runif(count), method = "radix")))
  wanted <- min(max(round(count * fraction), 1), count - 2L)
  bounds <- floor(0:wanted * (count - 2) / wanted)
  replace(logical(count), sorted[2 + bounds[-1L - wanted] + floor(stats::runif(wanted) * diff(bounds))], TRUE)
}

hold_out_fraction <- function(dataset, fraction, threads) {
  fraction <- check_number(fraction, "validation", 0, 1, open = c("low", "high"))
  labels <- all_labels(with_copies(dataset, threads))
  if (!is.null(labels$time)) {
    return(own_part(latest_rows(labels, fraction), dataset$rows))
  }
  held <- from_first_rank(by_originals(labels, function(labels) hold_out(labels, fraction)))
  if (is.null(held)) {
    stop_input(paste("There are too few", if (is.null(labels$group)) "rows" else "groups", "for {.arg validation}."))
  }
  own_part(held, dataset$rows)
}

# Held rows stay in the training data without weight, which keeps them from its cuts, levels and trees and copies none.
split_training <- function(training, held) {
  validation <- take_training_rows(training, which(held))
  validation["counted"] <- list(NULL)
  validation$source_count <- training$source_count %||% length(held)
  training$weights <- weights_without(training$weights, held)
  training$counted <- training$weights > 0
  list(train = training, validation = validation)
}

# Checked rows from a data frame or list(x = , y = ).
validation_rows <- function(validation, schema) {
  if (is_arrow(validation)) {
    return(rows_from_table(validation, list(), schema, "validation"))
  }
  if (is.data.frame(validation) || is.matrix(validation)) {
    if (is.null(schema$formula)) {
      stop_input("Without a formula to name the response, {.arg validation} must be {.code list(x = , y = )}.")
    }
    validation <- list(x = validation)
  } else if (!is.list(validation) || !all(c("x", "y") %in% names(validation))) {
    stop_input(paste(
      "{.arg validation} must be a data frame, {.code list(x = , y = )}, a dataset, a fraction or row numbers,",
      "not {describe_value(validation)}."
    ))
  }
  unknown <- setdiff(names(validation), c("x", label_names))
  if (length(unknown)) {
    stop_input("{.arg validation} has an unknown element {.val {unknown[[1]]}}.{suggest(unknown[[1]], label_names)}")
  }
  tryCatch(
    training_from_table(validation$x, validation[names(validation) != "x"], schema, "validation"),
    ember_error_input = function(error) stop_input("In {.arg validation}: {conditionMessage(error)}")
  )
}

# A new dataset, which the caller frees.
bin_validation <- function(rows, dataset, threads) {
  binning <- list(max_bins = dataset$max_bins, reference = dataset, index = dataset$index, threads = threads)
  new_dataset(rows, binning, "validation")
}

check_validation <- function(validation, dataset) {
  if (!has_same_bins(validation, dataset)) {
    stop_input("{.arg validation} has its own cuts or levels. Build it with the training dataset as {.arg reference}.")
  }
  if (validation$index != dataset$index) {
    stop_input(paste(
      "{.arg validation} is on {.val {device_name(validation$index)}},",
      "but the training data is on {.val {device_name(dataset$index)}}."
    ))
  }
  if (is.null(validation$offset) != is.null(dataset$offset)) {
    stop_input("Either both the training data and {.arg validation} have an {.arg offset}, or neither has.")
  }
}
