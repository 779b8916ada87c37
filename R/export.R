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
  pointer <- check_booster(fit)
  forest <- fit$forest
  target <- check_path(path)
  objective <- lightgbm_objective(fit$objective)
  if (is.null(offset) && isTRUE(fit$schema$has_offset)) {
    stop_model(c(
      "The model was trained with an offset, which LightGBM's format cannot hold.",
      "Export it with {.code offset = 0}, and add each row's offset to the raw score where you serve it."
    ))
  }
  base <- forest$base + if (is.null(offset)) 0 else check_number(offset, "offset", -Inf)
  codes <- level_positions(fit$schema)
  count <- length(used_trees(fit, rounds))
  header <- c(
    "tree", "version=v4",
    paste0(c("num_class=", "num_tree_per_iteration="), length(forest$base)),
    "label_index=0",
    paste0("max_feature_idx=", length(forest$levels) - 1L),
    paste0("objective=", objective),
    paste0("feature_names=", spaced(lightgbm_names(fit$schema$names))),
    paste0("feature_infos=", spaced(lightgbm_ranges(codes)))
  )
  header <- paste(header, collapse = "\n")
  write_atomically(target, function(draft) {
    .Call(ffi_export, pointer, count, base, fit$schema$kind == "ordered", codes, header, draft, target)
  })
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
  unusual <- grep("[^A-Za-z0-9_.]", names, perl = TRUE, useBytes = TRUE) # the full search is slow
  names[unusual] <- gsub("[][{}\":,=\\\\[:space:][:cntrl:]]", "_", printable(names[unusual]))
  make.unique(names, sep = "_")
}

# For each unordered factor, the codes of the levels that the model knows, from 0.
level_positions <- function(schema) {
  codes <- vector("list", length(schema$names))
  for (j in which(schema$kind == "factor" & lengths(schema$levels) > 0L)) {
    declared <- schema$declared[[j]]
    codes[[j]] <- as.integer(if (length(declared)) declared else seq_along(schema$levels[[j]])) - 1L
  }
  codes
}

lightgbm_ranges <- function(codes) {
  factors <- lengths(codes) > 0L
  ranges <- rep("[-1e+300:1e+300]", length(codes))
  replace(ranges, factors, vapply(codes[factors], function(known) paste(c(-1L, known), collapse = ":"), ""))
}
