# What the explanations share: reading and swapping the features of an encode_features() result.

required_rows <- function(newdata, purpose) {
  if (is.null(newdata)) {
    stop_input("{.arg newdata} is needed for {.val {purpose}}: a model keeps none of its training data.")
  }
  newdata <- as_table(newdata, "newdata")
  if (!nrow(newdata)) stop_input("{.arg newdata} has no rows to explain.")
  newdata
}

# One feature as plain numbers: for a factor, the positions of its labels in the schema.
feature_values <- function(encoded, feature) {
  part <- encoded$parts[[encoded$part[[feature]]]]
  if (inherits(part, "ember_recoded")) part <- level_labels(part$column, replace(part$recode, !part$recode, NA)[-1L])
  if (length(dim(part)) == 2L) part <- part[, encoded$column[[feature]]]
  as.vector(plain_numbers(part))
}

# The other features stay where they are, so that even a large matrix is not copied.
with_feature <- function(encoded, feature, values) {
  encoded$parts <- c(encoded$parts, list(rep_len(values, encoded$rows)))
  encoded$part[[feature]] <- length(encoded$parts)
  encoded$column[[feature]] <- 1L
  encoded
}

# Rows x features x outputs, without the intercept. `...` are for predict_encoded().
shap_array <- function(fit, encoded, ...) {
  shap <- predict_encoded(fit, encoded, "shap", ...)
  features <- length(fit$schema$names)
  attributes(shap) <- list(dim = c(encoded$rows, features + 1L, fit$objective$outputs))
  shap[, seq_len(features), , drop = FALSE]
}
