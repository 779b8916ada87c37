# A forest is a plain list of the vectors that src/predict/forest.h describes, counting from 0 as it does.

node_fields <- c("input", "left", "threshold", "missing_left", "value", "gain", "cover", "rows")

set_bytes <- 32L

# A booster's `pointer`, which is empty until the booster is first used and again after readRDS().
new_forest_pointer <- function() .Call(ffi_forest_handle)

# The checked forest, for C. It is made again whenever the booster's forest is not the one that it was last made from.
forest_pointer <- function(fit) .Call(ffi_forest_model, fit$pointer, fit$forest)

forest_rounds <- function(forest) (length(forest$tree_start) - 1L) %/% length(forest$base)

# The forest of these rounds, in this order.
take_rounds <- function(forest, rounds) {
  outputs <- length(forest$base)
  trees <- rep((rounds - 1L) * outputs, each = outputs) + seq_len(outputs)
  starts <- forest$tree_start[trees]
  sizes <- forest$tree_start[trees + 1L] - starts
  forest[node_fields] <- lapply(forest[node_fields], `[`, sequence(sizes, starts + 1L))
  forest$tree_start <- c(0L, cumsum(sizes))
  forest
}

# The forest's first `rounds` rounds, without a copy if that is all of them.
head_forest <- function(forest, rounds) {
  if (rounds * length(forest$base) + 1L == length(forest$tree_start)) forest else take_rounds(forest, seq_len(rounds))
}

# One forest whose scores are the sum of both. They have the same features and outputs.
append_forest <- function(first, second) {
  if (as.double(length(first$input)) + length(second$input) > .Machine$integer.max) {
    stop_input("A model holds at most 2,147,483,647 nodes: use fewer or smaller trees.")
  }
  second$input <- second$input + length(first$table_feature) * (second$input >= length(second$levels))
  named_set <- second$input >= length(second$levels) & second$threshold < 0
  second$threshold[named_set] <- second$threshold[named_set] - length(first$sets) / set_bytes
  second$tree_start <- second$tree_start[-1L] + length(first$input)
  joined <- c("tree_start", node_fields, "table_feature", "ranks")
  first[joined] <- Map(c, first[joined], second[joined])
  first$sets <- c(raw(), first$sets, second$sets) # format 1 has none
  first$base <- first$base + second$base
  first
}

# The feature, from 1, behind each of the forest's inputs.
input_features <- function(forest) {
  c(seq_along(forest$levels), forest$table_feature + 1L)
}

used_features <- function(forest) {
  inputs <- input_features(forest)
  seq_along(forest$levels) %in% inputs[tabulate(forest$input + 1L, length(inputs)) > 0L]
}

# For each feature, the `type` "count" of its splits in the first `trees` trees, or the total of that field.
split_totals <- function(forest, type, trees = length(forest$tree_start) - 1L) {
  splits <- which(forest$input[seq_len(forest$tree_start[trees + 1L])] >= 0L)
  features <- input_features(forest)[forest$input[splits] + 1L]
  sums_by(features, length(forest$levels), if (type != "count") forest[[type]][splits])
}

# The trees of the first `rounds` rounds: by default, those that predictions use.
used_trees <- function(fit, rounds = NULL) {
  seq_len(check_number(rounds %||% fit$best_round, "rounds", 1, fit$rounds, whole = TRUE) * fit$objective$outputs)
}

rounds_before <- function(init) if (is.null(init)) 0L else as.integer(init$best_round)
