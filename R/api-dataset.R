#' Bin data once, for any number of fits
#'
#' Finds each numeric column's cut points, bins every row and keeps the bins on the device. [emberboost()] does this
#' by itself; a dataset saves doing it again for each fit. No random numbers are used.
#'
#' The bins are freed when the dataset is garbage collected. They are not saved by [saveRDS()] nor sent to other
#' processes, so build the dataset again there.
#'
#' @inheritParams emberboost
#' @section Data larger than memory:
#' With `batches`, or with Arrow `data`, R holds one batch at a time, and keeps only the labels and the bins. Batches
#' of a few hundred thousand rows work well. They are read at least twice, from `i = 1`, and must give the same rows
#' each time. All need the same columns, which match by name, and the same labels; a batch may be empty, and a `group`
#' may span batches. Levels and classes are unified by label.
#'
#' Cuts then come from a sketch. They are exact for a column with up to `16 * max_bins` distinct values, and otherwise
#' each is within `1 / (8 * max_bins)` of the weight of its quantile. With the cuts of a `reference`, the trees are
#' those of the same rows in one table. A term that depends on all the rows, such as `scale(x)`, is an error unless
#' `reference` has fixed it.
#'
#' Arrow data is a `Dataset`, a dplyr query, a `Table` or a `RecordBatchReader`. In a dataset of CSV files, the text
#' `NA` is missing, as it is for [read.csv()]. Parquet files are read where they are,
#' by row groups. Other sources, and row groups of over 33 million cells, are first copied to [tempdir()]. A
#' query that joins or summarizes must end with `arrange()`, since its rows otherwise come in no fixed order.
#'
#' Bins that do not fit the card beside a fit, or the option `emberboost.device_memory`, stay in main memory and are
#' streamed to the card. That changes no model.
#'
#' @inheritSection emberboost Features
#' @param x A data frame, a numeric, integer or logical matrix, or a sparse matrix from the Matrix package.
#' @param y The response, as in [emberboost()]. If `reference` came from a formula, `x` may hold it instead.
#' @param max_bins The most bins for one column's values, from 2 to 4096. Missing values have a bin of their own.
#' @param reference Another dataset, whose columns, levels and cuts are reused in place of `max_bins`. A dataset for
#'   `validation` needs the training dataset here. Or a model, to continue with `init` or to refit: its levels and cuts
#'   are then joined by those of any new labels and ranges in these rows.
#' @param device `"auto"` (the device of a `reference` dataset, else a usable GPU, else the CPU), `"cpu"`, `"cuda"`,
#'   or one card, such as `"cuda:1"`.
#' @param threads The number of CPU threads. By default the option `emberboost.threads`, or else all usable cores.
#' @param batches A function of a number `i` that gives batch `i` of the rows, and `NULL` after the last. A batch is
#'   `list(x = , y = )`, with any `weights`, `offset` and `group`, or with a formula it is a data frame.
#' @param collective `"mpi"` if each rank of an MPI job gives its own rows. All then get the same cuts and levels.
#' @param ... Must be empty.
#' @return An object of class `ember_dataset`, with `print()`, `dim()` and `dimnames()` methods.
#' @seealso [ember_cuts()]
#' @examples
#' cars <- ember_dataset(mpg ~ ., mtcars)
#' cars
#' shallow <- emberboost(cars, rounds = 20, max_depth = 2)
#' deep <- emberboost(cars, rounds = 20, max_depth = 5)
#'
#' files <- replicate(3, tempfile())
#' invisible(Map(saveRDS, split(iris, iris$Species), files))
#' ember_dataset(Species ~ ., batches = function(i) if (i <= 3) readRDS(files[[i]]))
#' unlink(files)
#' @export
ember_dataset <- function(x, ...) {
  batched <- "batches" %in% ...names() && !"formula" %in% ...names()
  UseMethod("ember_dataset", before_collective(if (!missing(x)) x else if (!batched) named_input(...), ...))
}

#' @rdname ember_dataset
#' @export
ember_dataset.default <- function(x, y = NULL, weights = NULL, offset = NULL, group = NULL, max_bins = 255,
                                  reference = NULL, device = "auto", threads = NULL, ..., batches = NULL,
                                  collective = NULL) {
  given <- !missing(x)
  with_collective(collective, {
    check_no_dots(names(formals(ember_dataset.default)), ...)
    place <- agreed_place(dataset_place(max_bins, reference, device, threads))
    labels <- alone(list(y = y, weights = weights, offset = offset, group = group))
    if (given && is.null(batches)) {
      new_dataset(with_offset_code(rows_from_table(x, labels, reference$schema), substitute(offset)), place)
    } else if (given || !all(vapply(labels, is.null, NA))) {
      stop_input("With {.arg batches}, each batch brings its own {.arg x}, {.arg y} and other labels.")
    } else {
      new_dataset(table_batches(batches, reference$schema), place)
    }
  })
}

#' @rdname ember_dataset
#' @export
ember_dataset.formula <- function(formula, data = NULL, weights = NULL, offset = NULL, group = NULL, subset = NULL,
                                  max_bins = 255, reference = NULL, device = "auto", threads = NULL, ...,
                                  batches = NULL, collective = NULL) {
  with_collective(collective, {
    check_no_dots(names(formals(ember_dataset.formula)), ...)
    place <- agreed_place(dataset_place(max_bins, reference, device, threads))
    new_dataset(rows_from_formula(environment(), parent.frame(), reference$schema), place)
  })
}

# What to dispatch on when the first argument goes by another name than `x`.
named_input <- function(...) {
  place <- match(c("formula", "dataset"), ...names())
  if (all(is.na(place))) {
    stop_input("Give the data first: a formula and {.arg data}, {.arg x} and {.arg y}, or a dataset.")
  }
  ...elt(place[!is.na(place)][[1L]])
}

# How and where to bin.
dataset_place <- function(max_bins, reference, device, threads) {
  if (inherits(reference, "emberboost")) {
    check_booster(reference)
    max_bins <- reference$settings$max_bins
  } else if (inherits(reference, "ember_dataset")) {
    max_bins <- reference$max_bins
    if (identical(device, "auto") && is_alive(reference)) device <- device_name(reference$index)
  } else if (!is.null(reference)) {
    stop_input("{.arg reference} must be a dataset or a model, not {describe_value(reference)}.")
  }
  list(
    max_bins = check_max_bins(max_bins, "max_bins"), reference = reference, index = resolve_device(device),
    threads = resolve_threads(threads)
  )
}

check_max_bins <- function(value, name) as.integer(check_number(value, name, 2, 4096, whole = TRUE))

# Ranks that bin together must do it alike.
agreed_place <- function(place) {
  if (is_one_rank()) {
    reference <- if (!is.null(place$reference)) bins_hash(place$reference)
    own <- list(max_bins = place$max_bins, reference = reference, device = device_kind(place$index))
    check_alike(gather(own), function(name, ranks, values) {
      stop_input("All ranks need the same {.arg {name}}, but it differs between ranks {ranks}.")
    })
  }
  place
}

bins_hash <- function(dataset) {
  cli::hash_obj_md5(c(dataset$schema[c("names", "kind", "levels")], list(unname(dataset$cuts))))
}

# `training` is training data, or comes from new_batches().
new_dataset <- function(training, place, name = "x") {
  if (inherits(training, "ember_batches") && is.function(training$close)) on.exit(training$close())
  if (inherits(place$reference, "emberboost")) place$reference <- continued_reference(training, place, name)
  bin_training(training, place, name)
}

# A reference gives the schema, and may give the cuts.
bin_training <- function(training, place, name = "x") {
  if (inherits(training, "ember_batches") || is_one_rank()) {
    return(dataset_from_parts(training, place, name))
  }
  if (is.null(place$reference)) check_text_classes(training)
  schema <- place$reference$schema %||% training_schema(training)
  encoded <- encode_table(schema, training$x, name)
  built <- .Call(
    ffi_dataset, encoded, training$weights, place$max_bins, place$reference$cuts, place$index, place$threads
  )
  training$weighted_rows <- weighted_count(training)
  describe_dataset(built, schema, training, encoded$rows, place)
}

describe_dataset <- function(built, schema, training, rows, place) {
  schema["formula"] <- list(training[["formula"]])
  schema$has_offset <- !is.null(training$offset)
  schema$response <- schema[["response"]] %||% training[["response"]]
  dataset <- list(
    pointer = built$pointer, schema = schema, cuts = built$cuts, max_bins = place$max_bins, rows = rows,
    weighted_rows = training$weighted_rows, omitted = training$omitted, source_rows = training$source_rows,
    source_count = training$source_count %||% rows,
    y = training$y, weights = training$weights, offset = training$offset, group = training$group,
    text_classes = isTRUE(training$text_classes), log_offset = isTRUE(training$log_offset),
    device = device_kind(place$index), index = place$index
  )
  class(dataset) <- "ember_dataset"
  dataset
}

is_alive <- function(dataset) .Call(ffi_dataset_alive, dataset$pointer)

is_paged <- function(dataset) .Call(ffi_dataset_paged, dataset$pointer)

# Moves bins off the card if so many fits on the `sets` of watched_sets() need the room, or back if they leave enough.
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
  groups <- if (is.null(current_team())) max(dataset$rows, dataset$source_count) else size_limits[["rows"]]
  is_count(dataset$rows, 0, Inf) && all(
    if (is.factor(y)) sound(y, "integer", 1, nlevels(y)) else sound(y, c("double", "integer", "logical")),
    sound(dataset$offset, "double"), sound(dataset$group, "integer", 1, groups), sound(weights, "double", 0)
  ) && isTRUE(dataset$weighted_rows == dataset$rows - if (is.null(weights)) 0L else count_zeros(weights))
}

# For each of the ascending `features`, the rows with weight in each of its bins on all ranks, the missing bin first.
count_bins <- function(dataset, features) {
  counted <- if (!is.null(dataset$weights)) dataset$weights > 0
  count <- function(feature, j) {
    bins <- as.integer(feature$bins)
    if (!is.null(counted)) bins <- bins[if (is.null(feature$rows)) counted else counted[feature$rows + 1L]]
    counts <- tabulate(bins + 1L, max(length(dataset$cuts[[j]]) + 1L, length(dataset$schema$levels[[j]])) + 1L)
    zero <- sum(dataset$cuts[[j]] < 0) + 2L # holds the rows that a sparse column does not store
    replace(counts, zero, counts[[zero]] + dataset$weighted_rows - length(bins))
  }
  # About 64 MB of bins are fetched at a time.
  own <- lapply(unname(split(features, features %/% (1 + 2^26 %/% max(dataset$rows, 1)))), function(near) {
    Map(count, .Call(ffi_dataset_bins, dataset$pointer, min(near), max(near))[near - min(near) + 1L], near)
  })
  Reduce(function(a, b) Map(`+`, a, b), gather(unlist(own, recursive = FALSE)))
}

count_zeros <- function(values) if (first_outside(values, .Machine$double.xmin) == 0) 0L else sum(values == 0)

has_same_bins <- function(dataset, other) {
  fields <- c("names", "kind", "levels")
  identical(dataset$schema[fields], other$schema[fields]) && identical(unname(dataset$cuts), unname(other$cuts))
}

#' The cut points of each numeric column
#'
#' Cuts are weighted quantiles of all rows, and are the same on every device. A value that equals a cut goes to the
#' left of it. Every threshold in a tree is one of these.
#'
#' @param dataset An [ember_dataset()], or a model.
#' @return A named list with the ascending cut points of each column that is not a factor. Dates are in days and
#'   times in seconds since 1970, and durations in their own units.
#' @examples
#' ember_cuts(ember_dataset(Species ~ ., iris, max_bins = 4))
#' @export
ember_cuts <- function(dataset) {
  if (!inherits(dataset, c("ember_dataset", "emberboost"))) {
    stop_input("{.arg dataset} must come from {.fn ember_dataset} or {.fn emberboost}, not {describe_value(dataset)}.")
  }
  if (inherits(dataset, "emberboost")) check_booster(dataset)
  stats::setNames(dataset$cuts, dataset$schema$names)[kind_families[dataset$schema$kind] != "labels"]
}

#' @export
dim.ember_dataset <- function(x) c(x$rows, length(x$schema$names))

#' @export
dimnames.ember_dataset <- function(x) list(NULL, x$schema$names)

#' @export
`[.ember_dataset` <- function(x, ...) {
  if (...length() > 1L) stop_input("A dataset holds bins, not values. Take rows or columns before {.fn ember_dataset}.")
  unclass(x)[...]
}
