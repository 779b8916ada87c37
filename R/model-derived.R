# A model's derived features: its forest has one more feature for each recipe in `derived`.

# The `names` and `kind` of each of the forest's features.
model_features <- function(fit) with_derived_names(fit$schema, fit[["derived"]])

# The forest with the features `levels`, among which its own are at `positions`. Those that it lacks are NA there,
# and no node or table reads them.
move_features <- function(forest, positions, levels) {
  inputs <- c(-1L, positions - 1L, length(levels) + seq_along(forest$table_feature) - 1L)
  forest$input <- inputs[forest$input + 2L]
  forest$table_feature <- positions[forest$table_feature + 1L] - 1L
  forest$levels <- levels
  forest
}

# `models` are lists of a `forest` and its `derived`, over the same `own` count of features. Gives their `forests` over
# one list of `derived`.
on_shared_features <- function(models, own) {
  each <- lapply(models, function(model) unname(model[["derived"]]))
  derived <- unique(unlist(each, recursive = FALSE))
  keys <- function(recipes) vapply(recipes, cli::hash_obj_md5, "")
  known <- keys(derived)
  levels <- c(models[[1L]]$forest$levels[seq_len(own)], recipe_levels(derived))
  forests <- Map(models, each, f = function(model, recipes) {
    move_features(model$forest, c(seq_len(own), own + match(keys(recipes), known)), levels)
  })
  list(forests = forests, derived = derived)
}

# `fit` is any list with a `forest` and its `derived`.
without_unused_recipes <- function(fit) {
  if (!length(fit[["derived"]])) {
    return(fit)
  }
  own <- length(fit$forest$levels) - length(fit$derived)
  kept <- replace(used_features(fit$forest), seq_len(own), TRUE)
  forest <- without_levels(fit$forest, which(!kept))
  fit$forest <- move_features(forest, replace(cumsum(kept), !kept, NA), forest$levels[kept])
  fit$derived <- if (any(kept[-seq_len(own)])) fit$derived[kept[-seq_len(own)]]
  fit
}

# Of the schema's features, those that are `used` by trees or by the derived features that are.
read_features <- function(fit, used = used_features(fit$forest)) {
  own <- seq_along(fit$schema$names)
  used[own] | own %in% recipe_operands(fit[["derived"]][used[-own]])
}

# For a use that cannot compute derived features. `reason` is in cli markup.
check_no_derived <- function(fit, reason) {
  if (length(fit[["derived"]])) {
    stop_input(c(
      "The model splits on derived features, such as {.val {names(fit$derived)[[1]]}}.", reason,
      "A model fitted without {.code effort = \"best\"} has none."
    ))
  }
}
