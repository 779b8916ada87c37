# Derived features: columns that the core computes from a row's own features. A list of recipes, named as the user
# sees them, follows the schema's features. src/math/derive_ops.h has the formulas.

most_operands <- 64L

term_fields <- c("low", "high", "fill", "weight")

# `operands` are features. `table` is a matrix: for a "sum", with a row for each of term_fields and a column for each
# operand; for a "cross", with a row for each operand and a column for each level.
new_recipe <- function(kind, operands, table = NULL) {
  c(list(kind = kind, operands = as.integer(operands)), if (!is.null(table)) list(table = unname(table)))
}

# A factor with a level for each combination that occurs in `columns`, the values of the `operands`.
cross_recipe <- function(operands, columns) {
  columns <- lapply(unname(columns), function(values) replace(values, is.na(values), -Inf))
  first <- first_equal(columns)
  columns <- lapply(columns, `[`, first == seq_along(first))
  new_recipe("cross", operands, do.call(rbind, lapply(columns, `[`, do.call(order, c(columns, method = "radix")))))
}

# As a forest's `levels`.
recipe_levels <- function(derived) {
  vapply(derived, function(recipe) if (recipe$kind == "cross") ncol(recipe$table) else 0L, 0L, USE.NAMES = FALSE)
}

recipe_operands <- function(derived) unlist(lapply(derived, `[[`, "operands"), use.names = FALSE)

# The `names` and `kind` of all the features that trees can split on.
with_derived_names <- function(schema, derived) {
  schema$names <- c(schema$names, names(derived) %||% character(length(derived))) # recipes on trial have none
  schema$kind <- c(schema$kind, c("number", "factor")[1L + (recipe_levels(derived) > 0L)])
  schema
}

# One feature as plain numbers: for a factor, the positions of its labels. It may be among `encoded$derived`.
feature_values <- function(encoded, feature) .Call(ffi_feature_values, encoded, feature)

# The other features stay where they are, so that even a large matrix is not copied.
with_feature <- function(encoded, feature, values) {
  encoded$parts <- c(encoded$parts, list(rep_len(values, encoded$rows)))
  encoded$part[[feature]] <- length(encoded$parts)
  encoded$column[[feature]] <- 1L
  encoded
}

# The same rows and labels, binned again with these recipes beside their own features. The dataset has its `encoded`
# rows, and the caller frees the result.
derived_dataset <- function(dataset, derived, threads) {
  encoded <- c(dataset$encoded, list(derived = derived))
  built <- .Call(ffi_dataset, encoded, dataset$weights, dataset$max_bins, NULL, dataset$index, threads)
  dataset[c("pointer", "cuts")] <- built[c("pointer", "cuts")]
  dataset$derived <- derived
  dataset$schema <- with_derived_names(dataset$schema, derived)
  dataset
}

are_valid_recipes <- function(derived, features) {
  is_valid <- function(recipe) {
    is.list(recipe) && is_text(recipe$kind, 1L) && is.integer(recipe$operands) &&
      are_whole(recipe$operands, 1, features) && length(recipe$operands) %in% seq_len(most_operands) &&
      fits_recipe(recipe[["table"]], recipe$kind, length(recipe$operands))
  }
  is.null(derived) || is.list(derived) && is_text(names(derived), length(derived)) && all(vapply(derived, is_valid, NA))
}

fits_recipe <- function(table, kind, operands) {
  is_table <- is.matrix(table) && is.double(table)
  switch(kind,
    product = ,
    ratio = is.null(table) && operands == 2L,
    sum = is_table && identical(dim(table), c(length(term_fields), operands)),
    cross = is_table && nrow(table) == operands && ncol(table) > 0L && !anyNA(table),
    FALSE
  )
}

# ---- Names ----

# `names` are the schema's. A long sum shows its first terms, which weigh the most.
recipe_name <- function(recipe, names) {
  operands <- names[recipe$operands]
  operands <- ifelse(grepl("[-+*/:^ ]", operands, useBytes = TRUE), paste0("`", operands, "`"), operands)
  shown <- seq_len(min(length(operands), 3L))
  switch(recipe$kind,
    product = paste(operands, collapse = " * "),
    ratio = paste(operands, collapse = " / "),
    cross = if (length(operands) == 1L) paste0("factor(", operands, ")") else paste(operands, collapse = ":"),
    sum = paste0(
      weighted_terms(recipe$table[match("weight", term_fields), shown], operands[shown]),
      if (length(operands) > 3L) " + ..."
    )
  )
}

weighted_terms <- function(weights, operands) {
  factors <- ifelse(abs(weights) == 1, "", paste(sprintf("%.6g", abs(weights)), "* "))
  sub("^\\+ ", "", paste0(ifelse(weights < 0, "- ", "+ "), factors, operands, collapse = " "))
}

# With names that differ from each other and from the schema's.
named_recipes <- function(derived, schema) {
  own <- vapply(derived, recipe_name, "", schema$names, USE.NAMES = FALSE)
  stats::setNames(derived, utils::tail(make.unique(c(schema$names, own), " #"), length(own)))
}
