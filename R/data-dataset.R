# A dataset: the bins, which the core holds on a device, and the labels that go with them.

new_dataset_object <- function(built, schema, training, rows, binning) {
  schema["formula"] <- list(training[["formula"]])
  schema$has_offset <- !is.null(training$offset)
  schema$response <- schema[["response"]] %||% training[["response"]]
  dataset <- list(
    pointer = built$pointer, schema = schema, cuts = built$cuts, max_bins = binning$max_bins, rows = rows,
    weighted_rows = training$weighted_rows, omitted = training$omitted, source_rows = training$source_rows,
    source_count = training$source_count %||% rows,
    y = training$y, weights = training$weights, offset = training$offset, group = training$group,
    time = training$time, strata = training$strata,
    text_classes = isTRUE(training$text_classes), log_offset = isTRUE(training$log_offset),
    device = device_kind(binning$index), index = binning$index
  )
  class(dataset) <- "ember_dataset"
  dataset
}

is_alive <- function(dataset) .Call(ffi_dataset_alive, dataset$pointer)

# Moves bins off the card if so many fits on the `sets` of eval_sets() need the room, or back if they leave enough.
make_room <- function(sets, fits) {
  .Call(ffi_make_room, sets$train$pointer, sets$validation$pointer, sets$train$objective$outputs, fits)
}

# Frees the bins now rather than at the next collection. Accepts NULL.
free_dataset <- function(dataset) invisible(.Call(ffi_dataset_free, dataset$pointer))

check_dataset <- function(dataset, name) {
  if (!is_alive(dataset)) {
    stop_input(c(
      "The bins of {.arg {name}} are gone: a dataset's bins are neither saved nor sent to another process.",
      "Please rebuild it with {.fn ember_dataset}."
    ))
  }
  if (is.null(dataset$y)) stop_input("{.arg {name}} has no response. Give {.fn ember_dataset} a {.arg y}.")
  if (!has_sound_labels(dataset)) {
    stop_input("The labels of {.arg {name}} were edited and are not valid. Give them to {.fn ember_dataset} instead.")
  }
}

# The core trusts labels, and a dataset is a list that anyone can edit.
has_sound_labels <- function(dataset) {
  sound <- function(values, types, ...) {
    is.null(values) || typeof(values) %in% types && NROW(values) == dataset$rows && first_outside(values, ...) == 0
  }
  y <- dataset$y
  weights <- dataset$weights
  # Held-out rows, and those of one rank, keep the group numbers that they have among all.
  groups <- if (is.null(current_comm())) max(dataset$rows, dataset$source_count) else size_limits[["rows"]]
  is_count(dataset$rows, 0, Inf) && all(
    if (is.factor(y)) sound(y, "integer", 1, nlevels(y)) else sound(y, c("double", "integer", "logical")),
    sound(dataset$offset, "double"), sound(dataset$group, "integer", 1, groups), sound(weights, "double", 0),
    sound(dataset$time, "double"), sound(dataset$strata, "integer", 1, nlevels(dataset$strata))
  ) && isTRUE(dataset$weighted_rows == dataset$rows - if (is.null(weights)) 0L else count_zeros(weights))
}

# For each of the ascending `features`, the rows with weight in each of its bins on all ranks, the missing bin first.
count_bins <- function(dataset, features) {
  counted <- if (!is.null(dataset$weights)) dataset$weights > 0
  levels <- factor_sizes(dataset$schema)
  count <- function(feature, j) {
    bins <- as.integer(feature$bins)
    if (!is.null(counted)) bins <- bins[if (is.null(feature$rows)) counted else counted[feature$rows + 1L]]
    counts <- tabulate(bins + 1L, max(length(dataset$cuts[[j]]) + 1L, levels[[j]]) + 1L)
    zero <- sum(dataset$cuts[[j]] < 0) + 2L # holds the rows that a sparse column does not store
    replace(counts, zero, counts[[zero]] + dataset$weighted_rows - length(bins))
  }
  # About 64 MB of bins are fetched at a time.
  own <- lapply(unname(split(features, features %/% (1 + 2^26 %/% max(dataset$rows, 1)))), function(near) {
    Map(count, .Call(ffi_dataset_bins, dataset$pointer, min(near), max(near))[near - min(near) + 1L], near)
  })
  Reduce(function(a, b) Map(`+`, a, b), allgather(unlist(own, recursive = FALSE)))
}

count_zeros <- function(values) if (first_outside(values, .Machine$double.xmin) == 0) 0L else sum(values == 0)

has_same_bins <- function(dataset, other) {
  fields <- c("names", "kind", "levels")
  identical(dataset$schema[fields], other$schema[fields]) && identical(unname(dataset$cuts), unname(other$cuts))
}

bins_hash <- function(dataset) {
  cli::hash_obj_md5(c(dataset$schema[c("names", "kind", "levels")], list(unname(dataset$cuts))))
}

# A forest's link scores, rows x outputs and without any offset, on a dataset or on a set from eval_set().
binned_scores <- function(rows, forest, threads) .Call(ffi_score_binned, rows$pointer, rows$places, forest, threads)

source_rows <- function(dataset) dataset$source_rows %||% seq_len(dataset$rows)

weights_without <- function(weights, dropped) if (is.null(weights)) as.double(!dropped) else weights * !dropped

# The same bins, with no weight on the dropped rows.
dataset_without <- function(dataset, dropped) with_weights(dataset, weights_without(dataset$weights, dropped))

with_weights <- function(dataset, weights) {
  dataset$weights <- weights
  dataset$weighted_rows <- sum(weights > 0)
  dataset
}

weighted_rows <- function(data) if (is.null(data$weights)) seq_len(data$rows) else which(data$weights > 0)

split_dataset <- function(dataset, held) {
  list(train = dataset_without(dataset, held), validation = dataset_without(dataset, !held))
}
