#' Predict from a model, or explain its predictions
#'
#' Columns of `newdata` are matched by name and factor levels by label, overlooking blanks, Unicode form and letter
#' case. A level that training did not see counts as missing. If that is most of a column's values, in three rows or
#' more, there is a warning of class `ember_warning_unseen`, unless training had under four rows for each label.
#' Every type of result is identical on the CPU and on a GPU.
#'
#' SHAP values are exact Shapley values of the link, in which a feature that is left out follows both branches of a
#' split in proportion to their training rows. The intercept is the mean link over those rows, plus any offset.
#' Interaction values share each pair's joint effect equally between `[i, j]` and `[j, i]`, and keep the rest of a
#' feature's SHAP value on the diagonal.
#'
#' @param object A model from [emberboost()].
#' @param newdata A data frame, a numeric matrix or a sparse `Matrix`.
#' @param type What to return; see Value.
#' @param rounds How many of the model's rounds to use. The default is `object$best_round`, and 0 gives the base score.
#' @param offset Added to the link: one number, one for each row, or a matrix with a column for each output. The default
#'   is the formula's offset, evaluated in `newdata`; a model that was fitted with any other offset needs the
#'   whole of it here.
#' @param device `"cpu"`, `"cuda"`, a card such as `"cuda:1"`, or `"auto"` for whichever should be faster at this size.
#' @param threads The number of CPU threads. The default is the option `emberboost.threads`, or else all usable cores.
#' @param ... Not used; anything here is an error.
#' @return A result with a row for each row of `newdata`:
#'
#' | `type` | Result |
#' |---|---|
#' | `"response"` | A vector (for two classes, the second's probability), or a matrix with a column for each output |
#' | `"class"` | A factor with the training levels |
#' | `"link"` | The raw scores, shaped as the response. Those of several quantiles may cross |
#' | `"leaf"` | An integer matrix with a column for each tree, holding the leaf's `node` in [ember_trees()] |
#' | `"shap"` | A matrix with a column for each feature and `"(Intercept)"` last, whose rows sum to the link |
#' | `"interactions"` | An array of rows, features and features, whose third dimension sums to the SHAP values |
#'
#' The features include any that `effort = "best"` derived. With several classes or outputs, `"shap"` and
#' `"interactions"` have one more dimension for them, at the end.
#' @examples
#' fit <- emberboost(Species ~ ., data = iris, rounds = 20, device = "cpu", threads = 1)
#' flowers <- iris[c(1, 51, 101), ]
#' predict(fit, flowers)
#' predict(fit, flowers, type = "class")
#' predict(fit, flowers, type = "shap")[, , "virginica"]
#' @export
predict.emberboost <- function(object, newdata, type = "response", rounds = NULL, offset = NULL, device = "auto",
                               threads = NULL, ...) {
  if (...length()) check_no_dots(c("newdata", "type", "rounds", "offset", "device", "threads"), ...)
  pointer <- check_predictor(object)
  if (missing(newdata)) stop_input("{.arg newdata} is needed: a model keeps none of its training data.")
  object <- unclass(object)
  if (!missing(type)) check_choice(type, names(result_codes), "type")
  table <- table_of_features(object$schema, newdata, "newdata")
  encoded <- encode_table(object$schema, table, "newdata")
  if (encoded$rows >= fewest_unseen) warn_of_unseen_labels(object$schema, table, encoded)
  if (is.null(offset) && type != "leaf") offset <- default_offset(object, newdata)
  predict_encoded(object, encoded, type, rounds, offset, device, threads, pointer)
}

default_offset <- function(fit, newdata) {
  offset <- if (!is.null(fit$schema$formula)) schema_offset(fit, newdata)
  if (is.null(offset) && isTRUE(fit$schema$has_offset)) {
    stop_input(c(
      "The model was fitted with an offset, so it needs one for {.arg newdata}.",
      "Give the whole of it as {.arg offset}, or {.code offset = 0} to leave it out."
    ))
  }
  offset
}

# Each type's eb_result in src/predict/predict.h.
result_codes <- c(response = 0L, class = 0L, link = 0L, leaf = 1L, shap = 2L, interactions = 3L)

# As predict(), for a result of encode_features(). No offset is looked up.
predict_encoded <- function(fit, encoded, type = "response", rounds = NULL, offset = NULL, device = "auto",
                            threads = NULL, pointer = check_predictor(fit)) {
  force(pointer)
  objective <- fit$objective
  if (type == "class" && is.null(objective$levels)) {
    stop_input("{.code type = \"class\"} needs a model of classes, but its objective is {.val {objective$name}}.")
  }
  rounds <- if (is.null(rounds)) fit$best_round else check_number(rounds, "rounds", 0, fit$rounds, whole = TRUE)
  threads <- resolve_threads(threads)
  if (!is.null(offset)) offset <- prediction_offset(offset, encoded$rows, objective$outputs)
  encoded$derived <- fit[["derived"]]
  code <- result_codes[[type]]
  link <- if (type == "response") objective
  # The result is shaped here: once it has passed through tryCatch(), R would copy it first.
  run <- function(index) {
    values <- .Call(ffi_predict, pointer, encoded, code, rounds, offset, link, index, threads)
    if (code > 0L || objective$outputs > 1L) attributes(values) <- result_shape(fit, type, encoded$rows, rounds)
    values
  }
  values <- if (!identical(device, "auto")) {
    run(resolve_device(device))
  } else if (.Call(ffi_card_is_faster, pointer, encoded$rows, code, rounds, threads)) {
    # A card that others have filled is no reason to fail, since the CPU gives the same answer.
    tryCatch(run(resolve_device(device)), ember_error_memory = function(error) run(-1L))
  } else {
    run(-1L)
  }
  if (type == "class") likeliest_class(values, objective$levels) else values
}

# A double for each row and output.
prediction_offset <- function(offset, rows, outputs) {
  offset <- as_numbers(offset, "offset", matrix = TRUE)
  if (length(offset) != 1L && (NROW(offset) != rows || !NCOL(offset) %in% c(1L, outputs))) {
    stop_input(c(
      "{.arg offset} has {NROW(offset)} row{?s} and {NCOL(offset)} column{?s}.",
      "It needs a row for each of the {rows} in {.arg newdata}, and one column or one for each output ({outputs})."
    ))
  }
  bad <- match(FALSE, is.finite(offset))
  if (!is.na(bad)) {
    stop_input("{.arg offset} must be finite, but row {as.integer((bad - 1) %% NROW(offset) + 1)} is {offset[[bad]]}.")
  }
  rep_len(as.double(offset), as.double(rows) * outputs)
}

# The result's attributes.
result_shape <- function(fit, type, rows, rounds) {
  outputs <- fit$objective$outputs
  if (type == "leaf") {
    return(list(dim = c(rows, rounds * outputs)))
  }
  feature_axes <- switch(type, shap = 1L, interactions = 2L, 0L)
  axes <- c(
    if (feature_axes) rep(list(c(fit$schema$names, names(fit[["derived"]]), "(Intercept)")), feature_axes),
    if (outputs > 1L) list(fit$objective$output_names)
  )
  if (length(axes)) list(dim = c(rows, lengths(axes)), dimnames = c(list(NULL), axes))
}

# A tie goes to the earlier class.
likeliest_class <- function(scores, levels) {
  codes <- if (is.matrix(scores)) max.col(scores, ties.method = "first") else 1L + (scores > 0)
  `attributes<-`(codes, list(levels = levels, class = "factor"))
}
