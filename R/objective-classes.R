# What a user can say about classes: which is the event, and what each weighs. A binary response may also be shares:
# proportions, or a matrix of successes and failures.

are_shares <- function(y) {
  is.matrix(y) || is.double(y) && on_every_rank(first_outside(y, 0, 1) == 0) && !on_every_rank(is_zero_one(y))
}

share_levels <- function(y) {
  counts <- if (is.matrix(y)) y else cbind(y, 1 - y)
  for (side in which(!c(on_any_rank(any(counts[, 1L] > 0)), on_any_rank(any(counts[, 2L] > 0))))) {
    stop_input("{.arg y} has no {c('successes', 'failures')[[side]]}, so there is nothing to learn.")
  }
  c("0", "1")
}

# As glm() reads them: a row of successes and failures is its proportion, with the weight of its trials.
share_labels <- function(dataset) {
  y <- dataset$y
  if (!is.matrix(y)) {
    return(list(y = y, first_class = 0L))
  }
  cell <- first_outside(y, 0, 1e150)
  if (cell > 0) stop_input("Successes and failures cannot be negative, but {.arg y} is {describe_cell(dataset, cell)}.")
  trials <- as.double(y[, 1L]) + y[, 2L]
  list(y = ifelse(trials > 0, y[, 1L] / trials, 0), first_class = 0L, trials = trials)
}

with_event <- function(objective, event, y) {
  if (length(objective$levels) != 2L || objective$outputs != 1L || !is.factor(y) && are_shares(y)) {
    stop_input("{.arg event} is for a binary model of two classes.")
  }
  if (find_classes(event, objective$levels, "event") == 1L) {
    objective[c("levels", "reversed")] <- list(rev(objective$levels), TRUE)
  }
  objective
}

find_classes <- function(labels, levels, name) {
  positions <- match_labels(labels, levels)
  for (label in labels[is.na(positions)]) {
    stop_input("{.arg {name}} names {.val {label}}, but the classes are {.val {levels}}.")
  }
  positions
}

# The classes in the order of the response.
response_levels <- function(objective) if (isTRUE(objective$reversed)) rev(objective$levels) else objective$levels

# A weight for each of the objective's levels. Classes that are not named weigh 1.
resolve_class_weights <- function(asked, objective, dataset) {
  levels <- objective$levels
  if (is.null(levels)) stop_input("{.arg class_weights} needs a response of classes.")
  if (!is.null(names(asked))) {
    return(replace(rep(1, length(levels)), find_classes(names(asked), levels, "class_weights"), asked))
  }
  objective$class_weights <- rep(1, length(levels))
  labels <- objective_labels(objective, dataset)
  classes <- bind_ranks(as.integer(labels$y) - labels$first_class + 1L)
  totals <- sums_by(classes, length(levels), bind_ranks(labels$weights))
  totals[totals == 0] <- max(totals)
  if (identical(asked, "balanced")) mean(totals) / totals else replace(rep(1, length(levels)), which.min(totals), asked)
}
