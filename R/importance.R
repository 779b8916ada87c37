# How much each feature matters to a model.

#' Feature importance
#'
#' @param x A model from [emberboost()].
#' @param type `"gain"`, `"count"` or `"cover"`.
#' @param ... Not used.
#' @return A data frame with columns `feature` and `importance`, most important first.
#' @export
importance <- function(x, ...) {
  UseMethod("importance")
}

#' @rdname importance
#' @export
importance.emberboost <- function(x, type = "gain", ...) {
  values <- split_importance(checked_forest(x), type, x$best_round)
  order <- order(-values)
  new_table(list(feature = x$schema$names[order], importance = values[order]), "ember_importance", type = type)
}

split_importance <- function(forest, type, rounds) {
  at <- which(forest$input[seq_len(forest$tree_start[rounds * forest$outputs + 1L])] >= 0L)
  feature <- input_features(forest)[forest$input[at] + 1L]
  totals <- numeric(length(forest$levels))
  amount <- if (type == "count") rep(1, length(at)) else forest[[type]][at]
  totals[unique(feature)] <- rowsum(amount, feature, reorder = FALSE)
  totals
}
