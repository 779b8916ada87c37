# A model in LightGBM's text format.

#' Export a model to LightGBM's format
#'
#' Writes LightGBM's text model, which LightGBM and the serving tools built for it can read. They then give the same
#' predictions and SHAP values as [predict()]. To keep a model for R, use [ember_save()]: an export has no labels.
#'
#' @section What the exported model reads:
#' It takes a matrix of doubles, with the features in the order of training. Spaces and punctuation that LightGBM
#' forbids in names become `_`.
#'
#' | Feature | Its value |
#' |---|---|
#' | A factor, ordered or not | The level's position in the training factor, from 0: `as.integer(x) - 1` |
#' | Text | Its position, from 0, in `sort(unique(x), method = "radix")` of the training column |
#' | A logical value | 0 or 1 |
#' | A date, a time, a duration | Days since 1970, seconds since 1970, and the number of the training column's units |
#' | A term such as `log(x)` | The term's value, which you compute |
#' | A missing value or a new level | `NaN` |
#'
#' @section What cannot be exported:
#' These give an error of class `ember_error_model`: several quantiles, which LightGBM would let cross; and a model
#' trained with an offset, which LightGBM cannot read from a row, unless `offset` fixes it.
#'
#' @inheritParams ember_save
#' @param path The file's name, which usually ends in `.txt`. It is written completely or not at all.
#' @param rounds The number of rounds to export. By default `fit$best_round`, as in [predict()].
#' @param offset One number to build into every score. For example, 0 exports a model with `offset(log(days))` as the
#'   rate for one day.
#' @return `path`, invisibly.
#' @examples
#' fit <- emberboost(mpg ~ ., mtcars, rounds = 10)
#' path <- tempfile(fileext = ".txt")
#' ember_export(fit, path)
#' readLines(path, n = 8)
#' unlink(path)
#' @export
ember_export <- function(fit, path, rounds = NULL, offset = NULL) {
  forest <- checked_forest(fit)
  target <- check_path(path)
  objective <- lightgbm_objective(fit$objective)
  if (is.null(offset) && isTRUE(fit$schema$has_offset)) {
    stop_model(c(
      "The model was trained with an offset, which LightGBM's format cannot hold.",
      "Export it with {.code offset = 0}, and add each row's offset to the raw score where you serve it."
    ))
  }
  if (!is.null(offset)) forest$base <- forest$base + check_number(offset, "offset", -Inf)
  trees <- lightgbm_trees(forest, fit$schema, used_trees(fit, rounds))
  header <- c(
    "tree", "version=v4",
    paste0(c("num_class=", "num_tree_per_iteration="), length(forest$base)),
    "label_index=0",
    paste0("max_feature_idx=", length(forest$levels) - 1L),
    paste0("objective=", objective),
    paste0("feature_names=", spaced(lightgbm_names(fit$schema$names))),
    paste0("feature_infos=", spaced(lightgbm_ranges(forest, fit$schema))),
    paste0("tree_sizes=", spaced(nchar(trees, "bytes") + 1L))
  )
  write_atomically(c(header, "", trees, "end of trees"), target)
  invisible(path)
}

spaced <- function(values) paste(values, collapse = " ")

# A reader takes only the link function from this: "poisson" means exp(), and "custom" none for any number of outputs.
lightgbm_objective <- function(objective) {
  if (objective$name == "multiclass") {
    return(paste0("multiclass num_class:", objective$outputs))
  }
  if (objective$name == "quantile" && objective$outputs > 1L) {
    stop_model(c(
      "LightGBM's format cannot keep several quantiles from crossing.",
      "Fit and export a model for each quantile."
    ))
  }
  if (objective$outputs > 1L) {
    return("custom")
  }
  switch(objective$name,
    squared = "regression",
    absolute = "regression_l1",
    binary = "binary sigmoid:1",
    cox = ,
    aft = "poisson",
    objective$name
  )
}

lightgbm_names <- function(names) {
  make.unique(gsub("[][{}\":,=\\\\[:space:][:cntrl:]]", "_", printable(names)), sep = "_")
}

# The codes of the levels that the model knows, from 0.
level_positions <- function(schema, feature) {
  declared <- schema$declared[[feature]]
  (if (is.null(declared)) seq_along(schema$levels[[feature]]) else declared) - 1L
}

lightgbm_ranges <- function(forest, schema) {
  ranges <- rep("[-1e+300:1e+300]", length(forest$levels))
  factors <- which(forest$levels > 0L)
  ranges[factors] <- vapply(factors, function(j) paste(c(-1L, level_positions(schema, j)), collapse = ":"), "")
  ranges
}

# The text of each tree. LightGBM numbers splits from 0, and leaves from -1 downwards.
lightgbm_trees <- function(forest, schema, trees) {
  nodes <- forest_nodes(forest, trees)
  at <- nodes$at
  splits <- distinct_splits(forest, at)
  rules <- lightgbm_rules(forest, schema, splits$at)
  is_split <- !is.na(splits$id)
  id <- splits$id[is_split]
  tree <- structure(nodes$tree, levels = as.character(trees), class = "factor")
  number <- integer(length(at))
  number[is_split] <- sequence(tabulate(tree[is_split], length(trees))) - 1L
  number[!is_split] <- -sequence(tabulate(tree[!is_split], length(trees)))
  left <- (at - nodes$node + 1L + forest$left[at])[is_split]

  # The format has no base score, so each output's first tree carries it.
  value <- forest$value[at] + c(forest$base, numeric(length(trees)))[nodes$tree]
  is_set <- rules$words[id] > 0L
  set_tree <- tree[is_split][is_set]
  sets <- tabulate(set_tree, length(trees))
  threshold <- replace(rules$threshold[id], is_set, sequence(sets) - 1L)

  by_tree <- function(values, of) vapply(split(values, of), spaced, "")
  of_splits <- function(values) by_tree(values, tree[is_split])
  of_leaves <- function(values) by_tree(values, tree[!is_split])
  paste0(
    "Tree=", trees - 1L, "\nnum_leaves=", tabulate(tree[!is_split], length(trees)), "\nnum_cat=", sets,
    "\nsplit_feature=", of_splits(rules$feature[id] - 1L),
    "\nsplit_gain=", of_splits(sprintf("%.7g", forest$gain[at[is_split]])),
    "\nthreshold=", of_splits(threshold),
    "\ndecision_type=", of_splits(rules$decision[id]),
    "\nleft_child=", of_splits(number[left + rules$swapped[id]]),
    "\nright_child=", of_splits(number[left + !rules$swapped[id]]),
    "\nleaf_value=", of_leaves(sprintf("%.17g", value[!is_split])),
    "\nleaf_weight=", of_leaves(sprintf("%.7g", forest$cover[at[!is_split]])),
    "\nleaf_count=", of_leaves(forest$rows[at[!is_split]]),
    "\ninternal_value=", of_splits(sprintf("%.7g", value[is_split])),
    "\ninternal_weight=", of_splits(sprintf("%.7g", forest$cover[at[is_split]])),
    "\ninternal_count=", of_splits(forest$rows[at[is_split]]),
    ifelse(sets == 0L, "", paste0(
      "\ncat_boundaries=0 ", vapply(split(rules$words[id[is_set]], set_tree), function(n) spaced(cumsum(n)), ""),
      "\ncat_threshold=", by_tree(rules$bits[id[is_set]], set_tree)
    )),
    "\nis_linear=0\nshrinkage=1\n\n"
  )
}

# For the nodes `at`. A decision is 8 (NaN is missing), plus 2 if missing goes left, or plus 1 for a set of levels.
# LightGBM sends a missing level right, so where we send it left the children are `swapped` and the set is inverted.
lightgbm_rules <- function(forest, schema, at) {
  feature <- input_features(forest)[forest$input[at] + 1L]
  missing_left <- as.logical(forest$missing_left[at])
  is_set <- forest$levels[feature] > 0L
  threshold <- forest$threshold[at]
  is_ordered <- schema$kind[feature] == "ordered"
  threshold[is_ordered] <- floor(threshold[is_ordered]) - 0.5

  words <- vector("list", length(at))
  for (same in split(which(is_set), feature[is_set])) {
    positions <- level_positions(schema, feature[same[1]])
    words[same] <- Map(left_levels(forest, at[same]), missing_left[same], f = function(set, inverted) {
      bit_words(positions[xor(seq_along(positions) %in% set, inverted)])
    })
  }
  list(
    feature = feature, threshold = tolower(sprintf("%.17g", threshold)), swapped = is_set & missing_left,
    decision = 8L + ifelse(is_set, 1L, 2L * missing_left), words = lengths(words), bits = vapply(words, spaced, "")
  )
}

# A set of numbers from 0, as the text of unsigned 32-bit words.
bit_words <- function(members) {
  bits <- matrix(0, 32L, max(members, 0L) %/% 32L + 1L)
  bits[members + 1L] <- 1
  sprintf("%.0f", colSums(bits * 2^(0:31)))
}
