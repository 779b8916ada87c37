# Takes from a model the labels that its trees do not need.

# `fit` is a booster, or any list with its `forest` and `schema`.
without_unused_labels <- function(fit) {
  schema <- fit$schema
  labelled <- lengths(schema$levels) > 0L
  if (!any(labelled) && !length(schema$formula$inputs)) {
    return(fit)
  }
  used <- read_features(fit)
  fit$schema <- without_labels(schema, which(labelled & !used))
  fit$forest <- without_levels(fit$forest, which(labelled & !used))
  if (!is.null(schema$formula)) fit$schema$formula <- without_unused_terms(schema$formula, schema$source[used])
  fit
}

# No node reads these features, or their tables.
without_levels <- function(forest, features) {
  kept <- !(forest$table_feature + 1L) %in% features
  if (!all(kept)) {
    forest$ranks <- forest$ranks[rep(kept, forest$levels[forest$table_feature + 1L])]
    forest$table_feature <- forest$table_feature[kept]
    ranked <- which(forest$input >= length(forest$levels))
    forest$input[ranked] <- forest$input[ranked] - cumsum(!kept)[forest$input[ranked] - length(forest$levels) + 1L]
  }
  forest$levels[features] <- 0L
  forest
}

# A term that reads labels cannot be evaluated without them. If no tree uses it, it becomes a list of its columns.
without_unused_terms <- function(formula, used) {
  labelled <- names(Filter(function(input) input$kind %in% c("factor", "ordered"), formula$inputs))
  features <- formula$expressions$features
  unused <- names(Filter(function(code) any(all.vars(code) %in% labelled), features[!names(features) %in% used]))
  if (!length(unused)) {
    return(formula)
  }
  formula$expressions$features[unused] <- lapply(features[unused], function(code) {
    as.call(c(quote(list), lapply(intersect(all.vars(code), formula$columns), as.symbol)))
  })
  formula$unused <- union(formula$unused, unused)
  with_needed_objects(formula)
}
