# Puts the levels of several batches or ranks in one order.

# `orders` is a list of vectors of labels. Gives each label once, in the order that factor() would have given all the
# rows where that fits every vector, and otherwise in order of appearance. With `text`, they are a text response's.
merge_levels <- function(orders, text = FALSE) {
  orders <- unique(lapply(orders, function(order) enc2utf8(as.character(order))))
  labels <- unique(unlist(orders))
  if (text) {
    return(text_classes(labels))
  }
  if (any(lengths(orders) == length(labels))) {
    return(orders[[match(length(labels), lengths(orders))]])
  }
  sorts <- list(
    function() labels[order(suppressWarnings(as.double(labels)), labels, method = "radix")],
    function() sort(labels, method = "radix"),
    function() sort(labels)
  )
  for (sorted in sorts) {
    candidate <- sorted()
    if (!any(vapply(orders, function(order) is.unsorted(match(order, candidate)), NA))) {
      return(candidate)
    }
  }
  labels
}

# The one order that agrees with every vector. For an ordered factor anything else would be a guess.
merge_ordered_levels <- function(orders, name) {
  if (length(orders) == 1L) {
    return(orders[[1L]])
  }
  labels <- unique(unlist(orders))
  codes <- lapply(orders, match, labels)
  steps <- unique(do.call(rbind, lapply(codes, function(own) cbind(own[-length(own)], own[-1L]))))
  followers <- split(steps[, 2L], factor(steps[, 1L], seq_along(labels)))
  waiting <- tabulate(steps[, 2L], length(labels))
  ready <- which(waiting == 0L)
  merged <- integer(length(labels))
  for (position in seq_along(labels)) {
    if (length(ready) != 1L) {
      stop_input(c(
        paste(
          "The levels of the ordered column {.val {name}} differ between batches or ranks,",
          if (length(ready)) "and none says how {.val {labels[ready[1:2]]}} compare." else "and contradict each other."
        ),
        "Give it the same levels everywhere."
      ))
    }
    merged[[position]] <- ready
    after <- followers[[ready]]
    waiting[after] <- waiting[after] - 1L
    ready <- after[waiting[after] == 0L]
  }
  labels[merged]
}

# In each pair, the second is the event.
answer_pairs <- list(c("no", "yes"), c("n", "y"), c("false", "true"))

# The classes that tidy labels stand for, in order. A pair of answers is two classes in any letter case.
text_classes <- function(labels) {
  labels <- sort_text(labels[nzchar(labels)])
  folded <- tolower(labels)
  pair <- Find(function(pair) setequal(folded, pair), answer_pairs)
  if (is.null(pair)) labels else labels[match(pair, folded)]
}
