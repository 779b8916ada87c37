# What the explanations share.

required_rows <- function(newdata, purpose) {
  if (is.null(newdata)) {
    stop_input("{.arg newdata} is needed for {.val {purpose}}: a model keeps none of its training data.")
  }
  newdata <- as_table(newdata, "newdata")
  if (!nrow(newdata)) stop_input("{.arg newdata} has no rows to explain.")
  newdata
}

# Rows x features x outputs, without the intercept. `...` are for predict_encoded().
shap_array <- function(fit, encoded, ...) {
  shap <- predict_encoded(fit, encoded, "shap", ...)
  features <- length(fit$forest$levels)
  attributes(shap) <- list(dim = c(encoded$rows, features + 1L, fit$objective$outputs))
  shap[, seq_len(features), , drop = FALSE]
}

# The inverse of encode_column().
decode_feature <- function(values, schema, feature) {
  kind <- schema$kind[[feature]]
  switch(kind,
    factor = ,
    ordered = structure(as.integer(values), levels = schema$levels[[feature]], class = union(kind, "factor")),
    logical = as.logical(values),
    date = .Date(as.double(values)),
    time = .POSIXct(as.double(values), schema$units[[feature]]),
    duration = .difftime(as.double(values), schema$units[[feature]]),
    values
  )
}
