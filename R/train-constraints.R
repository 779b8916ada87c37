# Turns constraints by name into constraints by feature number.

# The features behind each name, as a list. A matrix column's name stands for all of its features.
find_features <- function(wanted, schema, name) {
  wanted <- enc2utf8(wanted)
  positions <- as.list(match(wanted, schema$names))
  for (k in which(is.na(positions))) {
    positions[[k]] <- which(schema$source == wanted[[k]])
    if (!length(positions[[k]])) {
      stop_input("{.arg {name}} names an unknown feature, {.val {wanted[[k]]}}.{suggest(wanted[[k]], schema$names)}")
    }
  }
  positions
}

# -1, 0 or 1 for each feature, or NULL for no constraint.
resolve_monotone <- function(monotone, schema) {
  if (is.list(monotone)) monotone <- unlist(monotone)
  if (!length(monotone)) {
    return(NULL)
  }
  if (!is.numeric(monotone) || !all(monotone %in% -1:1)) {
    stop_input("{.arg monotone} must hold 1 (rising), -1 (falling) or 0, as in {.code c(age = 1, debt = -1)}.")
  }
  count <- length(schema$names)
  if (is.null(names(monotone))) {
    if (length(monotone) != count) {
      stop_input("{.arg monotone} needs names, as in {.code c(age = 1)}, or a value for each of {count} feature{?s}.")
    }
    signs <- as.integer(monotone)
  } else {
    positions <- find_features(names(monotone), schema, "monotone")
    features <- unlist(positions)
    twice <- schema$names[features[duplicated(features)]]
    if (length(twice)) stop_input("{.arg monotone} names {.val {twice}} more than once.")
    signs <- replace(integer(count), features, rep(as.integer(monotone), lengths(positions)))
  }
  unordered <- schema$names[signs != 0L & schema$kind == "factor"]
  if (length(unordered)) {
    stop_input("{.arg monotone} cannot apply to {.val {unordered}}: levels need an order. Use an ordered factor.")
  }
  if (any(signs != 0L)) signs
}

# Sets of feature numbers that cover every feature, or NULL for no constraint.
resolve_interactions <- function(interactions, schema) {
  count <- length(schema$names)
  is_set <- function(set) is.character(set) || is.numeric(set) && all(set %in% seq_len(count))
  if (!is.list(interactions) || !all(vapply(interactions, is_set, NA))) {
    stop_input("{.arg interactions} must be a list of sets of features, as in {.code list(c(\"a\", \"b\"), \"c\")}.")
  }
  sets <- lapply(unname(interactions[lengths(interactions) > 0L]), function(set) {
    sort(unique(as.integer(if (is.character(set)) unlist(find_features(set, schema, "interactions")) else set)))
  })
  unlisted <- setdiff(seq_len(count), unlist(sets))
  if (length(sets)) c(sets, if (length(unlisted)) list(unlisted))
}

# The constraints for the user's features and then the `derived`, which have no monotone operand. Each of those joins
# the interaction sets that hold all of its operands. Every feature of the user's is in some set.
with_derived_constraints <- function(settings, derived) {
  if (length(settings$monotone)) settings$monotone <- c(settings$monotone, integer(length(derived)))
  own <- max(0L, unlist(settings$interactions))
  settings$interactions <- lapply(settings$interactions, function(set) {
    c(set, own + which(vapply(derived, function(recipe) all(recipe$operands %in% set), NA, USE.NAMES = FALSE)))
  })
  settings
}

# New trees cannot undo what earlier ones break, so a continued model takes only constraints that those keep.
check_continued_constraints <- function(settings, init) {
  changed <- !identical(settings[c("monotone", "interactions")], init$settings[c("monotone", "interactions")])
  if (!changed) {
    return(invisible())
  }
  used <- used_features(head_forest(init$forest, rounds_before(init)))
  monotone <- settings$monotone %||% 0L
  broken <- init$schema$names[used & monotone != 0L & monotone != (init$settings$monotone %||% 0L)]
  if (length(broken)) {
    stop_input(c(
      "{.arg monotone} cannot hold for {.val {broken}}: the trees of {.arg init} were grown without that constraint.",
      "Fit a new model with it."
    ))
  }
  is_allowed <- function(old) any(vapply(settings$interactions, function(set) all(old[used[old]] %in% set), NA))
  earlier <- init$settings$interactions %||% list(which(used))
  if (length(settings$interactions) && !all(vapply(earlier, is_allowed, NA))) {
    stop_input(c(
      "{.arg interactions} cannot hold: the trees of {.arg init} were grown with looser ones.",
      "Fit a new model with them."
    ))
  }
}
