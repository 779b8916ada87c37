# Decides which labels a feature keeps, once all of its rows have been seen.

# A column with fewer values than this for each label is expected to have new labels in new data.
values_per_label <- 4

# What finish_labels() needs to know of each feature of learn_schema()'s. Those of parts of the rows merge.
#   present   the count of its values, which is exact if `exact`, and otherwise only where it is small
#   given     for text, its labels in all the rows that the user gave, even those that are left out
#   computed  whether a term made the text to be labels
label_facts <- function(training, schema, exact) {
  count <- length(schema$names)
  facts <- list(present = numeric(count), given = vector("list", count), computed = logical(count))
  features <- which(schema$kind == "factor")
  positions <- if (length(features)) match(schema$source[features], column_names(training$x))
  for (k in seq_along(features)) {
    j <- features[[k]]
    column <- .subset2(training$x, positions[[k]])
    labels <- schema$levels[[j]]
    facts$present[[j]] <- count_present(column, training$counted, if (exact) Inf else values_per_label * length(labels))
    facts$computed[[j]] <- inherits(column, "ember_labels")
    if (is.factor(column)) next
    is_whole <- is.null(training$counted) && is.null(training$all_rows)
    if (!is_whole) labels <- column_levels(.subset2(training$all_rows %||% training$x, positions[[k]]), "factor", NULL)
    facts$given[[j]] <- labels
  }
  facts
}

# `positions` gives each feature's position in `more`.
merge_label_facts <- function(facts, more, positions) {
  more <- lapply(more, `[`, positions)
  for (j in which(lengths(more$given) > 0L)) facts$given[[j]] <- union(facts$given[[j]], more$given[[j]])
  list(present = facts$present + more$present, given = facts$given, computed = facts$computed | more$computed)
}

# `is_text` marks the features that were never a factor. Their blanks are missing.
finish_labels <- function(schema, facts, is_text = lengths(facts$given) > 0L) {
  schema$diverse <- logical(length(schema$names))
  for (j in which(schema$kind == "factor")) {
    labels <- schema$levels[[j]]
    if (is_text[[j]]) {
      labels <- labels[nzchar(labels)]
      if (!facts$computed[[j]]) check_text_labels(labels, column_subject(schema$names[[j]]))
    }
    if (is_nearly_distinct(length(labels), facts$present[[j]])) {
      schema <- without_labels(schema, j)
      next
    }
    if (is_text[[j]] && length(labels) < length(facts$given[[j]])) {
      schema$declared[[j]] <- match(labels, sort_text(facts$given[[j]]))
    }
    schema$levels[[j]] <- labels
    schema$diverse[[j]] <- facts$present[[j]] < values_per_label * length(labels)
  }
  schema
}

# Every value of such a feature is missing.
without_labels <- function(schema, features) {
  schema$levels[features] <- list(character())
  schema$declared[features] <- list(NULL)
  schema
}

# Warns of each feature whose labels in `x` are mostly new, as when they are spelt or coded otherwise than in training.
warn_of_unseen_labels <- function(schema, x, encoded) {
  for (j in which(lengths(schema$levels) > 0L)) {
    part <- encoded$parts[[encoded$part[[j]]]]
    has_gaps <- if (is.list(part)) any(part$recode[-1L] == 0L) else !is.factor(part) && anyNA(part)
    if (!has_gaps || isTRUE(schema$diverse[j])) next
    rows <- even_positions(encoded$rows, 1000L)
    labels <- take_rows(source_column(x, encoded, j), rows)
    labels <- as.character(if (is.factor(labels)) level_labels(labels) else labels)
    labels <- labels[!is.na(labels) & !tidy_text(labels) %in% missing_text]
    unseen <- labels[is.na(match_labels(labels, schema$levels[[j]]))]
    if (length(unseen) >= fewest_unseen && length(unseen) > length(labels) / 2) {
      warning(warningCondition(class = "ember_warning_unseen", format_lines(envir = environment(), c(
        "Most labels of {.val {schema$names[[j]]}} are new to the model, which takes them as missing.",
        "One is {.val {printable(unseen[[1]])}}; one in training was {.val {printable(schema$levels[[j]][[1]])}}."
      ))))
    }
  }
}

# A new label in a row or two is no surprise.
fewest_unseen <- 3L
