# Builds a dataset from rows that are in several parts: batches, ranks, or both. A first reading surveys them, for the
# schema, the labels and the cuts, and a second bins them. No more than one batch's values are ever held.

# `parts` comes from new_batches(), or is one rank's training data.
dataset_from_parts <- function(parts, place, name) {
  survey <- new_survey(place, name)
  on.exit(close_survey(survey))
  each_part(parts, function(training) survey_part(survey, training))
  whole <- agreed_outline(survey$outline)
  if (is.null(whole) && name == "validation") stop_input("{.arg validation} has no rows with a response.")
  if (is.null(whole)) stop_no_rows(survey$omitted)
  if (max_ranks(survey$weighted_rows) == 0) stop_no_weight()
  schema <- place$reference$schema %||% settle_schema(whole)
  cuts <- place$reference$cuts %||% sketched_cuts(survey, parts, schema)
  close_survey(survey)

  rows <- survey$outline$rows %||% 0
  stored <- agreed_sparsity(survey$stored %||% numeric(length(schema$names)), whole$rows, place$index)
  built <- .Call(ffi_dataset_open, rows, cuts, factor_sizes(schema), stored, place$index, place$threads)
  unfinished <- built
  on.exit(free_dataset(unfinished), add = TRUE)
  each_part(parts, function(training) {
    if (nrow(training$x) > 0L) .Call(ffi_dataset_add, built$pointer, encode_table(schema, training$x, name))
  })
  .Call(ffi_dataset_finish, built$pointer)
  training <- join_labels(survey, whole)
  if (is.null(place$reference)) check_text_classes(training)
  unfinished <- NULL
  describe_dataset(built, schema, training, as.integer(rows), place)
}

each_part <- function(parts, visit) if (inherits(parts, "ember_batches")) each_batch(parts, visit) else visit(parts)

new_survey <- function(place, name) {
  list2env(list(place = place, name = name, labels = list(), omitted = 0L, source_count = 0, weighted_rows = 0))
}

close_survey <- function(survey) {
  if (!is.null(survey$sketch)) .Call(ffi_sketch_free, survey$sketch)
  survey$sketch <- NULL
}

survey_part <- function(survey, training) {
  rows <- nrow(training$x)
  reference <- survey$place$reference
  survey$outline <- merge_outlines(survey$outline, outline_of(training, is.null(reference)), "the batches before it")
  if (rows > 0L) {
    part <- lapply(stats::setNames(nm = c(label_names, "source_rows", "text_classes")), function(name) training[[name]])
    survey$labels[[length(survey$labels) + 1L]] <- c(part, list(rows = rows, skipped = survey$source_count))
    survey$weighted_rows <- survey$weighted_rows + weighted_count(training)
  }
  survey$omitted <- survey$omitted + (training$omitted %||% 0L)
  survey$source_count <- survey$source_count + (training$source_count %||% rows)
  check_size(NULL, "batches", c(survey$source_count, 1))
  measure_part(survey, training, reference$schema %||% survey$outline$schema)
}

weighted_count <- function(training) if (is.null(training$counted)) nrow(training$x) else sum(training$counted)

# Counts sparse entries and, where cuts are wanted, sketches the numbers.
measure_part <- function(survey, training, schema) {
  if (nrow(training$x) == 0L) {
    return(invisible())
  }
  # Matching a factor's values with many levels is slow, and neither needs their codes.
  schema$levels[schema$kind == "factor"] <- list("")
  encoded <- encode_table(schema, training$x, survey$name)
  survey$stored <- (survey$stored %||% 0) + .Call(ffi_stored_counts, encoded)
  if (is.null(survey$place$reference$cuts) && weighted_count(training) > 0L) {
    .Call(ffi_sketch_add, survey_sketch(survey, schema), encoded, training$weights)
  }
}

survey_sketch <- function(survey, schema) {
  place <- survey$place
  survey$sketch <- survey$sketch %||%
    .Call(ffi_sketch_open, length(schema$names), place$max_bins, place$index, place$threads)
}

# Later rows can change what earlier values stand for, as by a new level amid ordered ones. They are then read again.
sketched_cuts <- function(survey, parts, schema) {
  own <- if (is.null(survey$place$reference)) survey$outline
  several_orders <- lengths(own$orders) > 1L & own$schema$kind == "ordered"
  if (!is.null(own) && (any(several_orders) || !identical(number_coding(own$schema), number_coding(schema)))) {
    close_survey(survey)
    survey$stored <- NULL
    each_part(parts, function(training) measure_part(survey, training, schema))
  }
  .Call(ffi_sketch_cuts, survey_sketch(survey, schema), team_pointer())
}

# This rank's stored entries of each column that stays sparse on all ranks, and -1 for the others.
agreed_sparsity <- function(stored, all_rows, index) {
  sparse <- .Call(ffi_stays_sparse, Reduce(`+`, gather(stored)), all_rows, index)
  as.integer(ifelse(sparse, stored, -1))
}

# The labels of all of this rank's parts, as training data without features.
join_labels <- function(survey, whole) {
  parts <- survey$labels
  field <- function(name) lapply(parts, `[[`, name)
  training <- if (length(parts) == 0L) whole$labels else parts[[1L]][c(label_names, "source_rows")]
  training$text_classes <- length(parts) > 0L && all(unlist(field("text_classes")))
  if (length(parts) > 1L) {
    for (role in c("y", "weights", "offset")) training[role] <- list(bind_labels(field(role), training$text_classes))
    training[c("group", "source_rows")] <- list(bind_groups(field("group")), NULL)
  }
  if (any(unlist(field("skipped")) > 0) && survey$source_count > survey$outline$rows) {
    training$source_rows <- unlist(lapply(parts, function(part) {
      as.integer(part$skipped) + part$source_rows %||% seq_len(part$rows)
    }))
  }
  training[c("formula", "response", "log_offset")] <- whole[c("formula", "response", "log_offset")]
  c(training, list(
    omitted = survey$omitted, source_count = as.integer(survey$source_count),
    weighted_rows = as.integer(survey$weighted_rows)
  ))
}

bind_labels <- function(parts, text) {
  first <- parts[[1L]]
  if (is.factor(first)) {
    labels <- merge_levels(lapply(parts, levels), text)
    codes <- unlist(lapply(parts, function(part) as.integer(level_codes(part, labels))))
    return(structure(codes, levels = labels, class = class(first)))
  }
  if (!is.matrix(first)) {
    return(unlist(parts, use.names = FALSE))
  }
  bind_like(lapply(parts, unclass), first)
}

# `parts` come from identified_groups(). A group may span batches.
bind_groups <- function(parts) {
  if (is.null(parts[[1L]])) {
    return(NULL)
  }
  ids <- lapply(parts, attr, "ids")
  # Readers give a batch's 64-bit integers as plain numbers where they fit.
  if (any(vapply(ids, is.complex, NA))) {
    ids <- lapply(ids, function(id) if (is.numeric(id)) complex(real = id, imaginary = id %% 65536) else id)
  }
  all <- unlist(ids)
  distinct <- unique(all)
  before <- rep(cumsum(lengths(ids)) - lengths(ids), lengths(parts))
  structure(match(all, distinct)[unlist(parts) + before], ids = distinct)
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
