# Partial dependence: the mean prediction when every row is given the same value of a feature.

#' Partial dependence
#'
#' Sets one or two features to each value of a grid in every row of `newdata`, and averages the predictions. The time
#' is that of one [predict()] for each point of the grid; a few thousand rows are usually enough.
#'
#' @param fit A model from [emberboost()].
#' @param newdata The rows to average over: a data frame, a numeric matrix or a sparse `Matrix`.
#' @param features The names of one or two features. For a formula such as `y ~ log(x)` or `y ~ poly(x, 2)`, name `x`
#'   to vary every term made from it.
#' @param grid The most values for each feature: by default 40 for one feature, and 20 each for two. Numbers take their
#'   quantiles in `newdata`, or all their values if there are few, and factors their commonest levels. Or a list, by
#'   feature, of the values themselves.
#' @param type `"response"` or `"link"`: the scale on which predictions are averaged.
#' @param weights A weight for each row in the average.
#' @inheritParams predict.emberboost
#' @param rounds How many of the model's rounds to use. The default is `fit$best_round`.
#' @return A data frame with a column for each feature, `output` if the model has several classes or outputs, and
#'   `prediction`. It has a [plot()][plot.emberboost] method.
#' @examples
#' set.seed(1)
#' fit <- emberboost(Ozone ~ ., airquality, rounds = 30)
#' ember_partial(fit, airquality, "Temp", grid = 5)
#' plot(ember_partial(fit, airquality, c("Temp", "Month"), grid = list(Month = c(5, 7, 9))))
#' @export
ember_partial <- function(fit, newdata, features, grid = NULL, type = "response", weights = NULL, rounds = NULL,
                          offset = NULL, device = "auto", threads = NULL) {
  pointer <- check_booster(fit)
  newdata <- required_rows(if (!missing(newdata)) newdata, "partial dependence")
  check_choice(type, c("response", "link"), "type")
  varied <- vary_features(fit$schema, newdata, if (!missing(features)) features)
  points <- partial_grid(varied$values, grid)
  shares <- row_shares(weights, nrow(newdata))
  offset <- offset %||% default_offset(fit, newdata)
  outputs <- fit$objective$output_names
  means <- vapply(seq_along(points[[1L]]), function(i) {
    encoded <- varied$encode(lapply(points, `[`, i))
    as.vector(crossprod(predict_encoded(fit, encoded, type, rounds, offset, device, threads, pointer), shares))
  }, numeric(fit$objective$outputs))

  columns <- c(
    lapply(points, rep, fit$objective$outputs),
    if (length(outputs)) list(output = rep(factor(make.unique(outputs), make.unique(outputs)), each = ncol(means))),
    list(prediction = as.vector(t(means)))
  )
  names(columns) <- make.unique(names(columns))
  new_table(columns, "ember_partial", features = names(points), title = prediction_title(fit$objective, type))
}

prediction_title <- function(objective, type) {
  if (type == "link") {
    "Mean score"
  } else if (objective$name == "binary") {
    paste("Probability of", short_labels(objective$levels[[2L]], 16L))
  } else {
    about_objective(objective$name)$title
  }
}

row_shares <- function(weights, rows) {
  weights <- as_numbers(weights %||% rep(1, rows), "weights")
  check_length(weights, "weights", rows)
  counted_rows(weights, NULL)
  weights <- weights / max(weights)
  weights / sum(weights)
}

# Gives the features' `values` in the user's units, and `encode(point)`: the rows with the features set to a point.
vary_features <- function(schema, newdata, features) {
  calls <- schema$formula$expressions$features
  ingredients <- intersect(unlist(lapply(calls, all.vars)), schema$formula$columns)
  known <- union(schema$names, ingredients)
  if (!is.character(features) || !length(features) %in% 1:2 || anyNA(features) || anyDuplicated(features)) {
    stop_input("{.arg features} must name one or two different features, not {describe_value(features)}.")
  }
  for (name in setdiff(features, known)) stop_input("The model has no feature {.val {name}}.{suggest(name, known)}")
  encoded <- encode_features(schema, newdata)
  if (any(features %in% ingredients)) {
    return(vary_columns(schema, formula_data(newdata, "newdata"), features))
  }
  positions <- stats::setNames(match(features, schema$names), features)
  encode <- function(point) {
    Reduce(init = encoded, x = features, function(encoded, name) {
      j <- positions[[name]]
      values <- encode_column(point[[name]], name, 1L, schema$kind[[j]], schema$levels[[j]], schema$units[[j]])
      with_feature(encoded, j, as.vector(plain_numbers(values)))
    })
  }
  values <- lapply(positions, function(j) {
    has_no_labels <- kind_families[[schema$kind[[j]]]] == "labels" && !length(schema$levels[[j]])
    if (!has_no_labels) {
      return(decode_feature(feature_values(encoded, j), schema, j))
    }
    # No tree uses it, so the model has not kept them.
    if (schema$names[[j]] %in% schema$formula$unused) {
      stop_input("No tree uses {.val {schema$names[[j]]}}, so predictions do not depend on it.")
    }
    source_column(table_of_features(schema, newdata, "newdata"), encoded, j)
  })
  list(values = values, encode = encode)
}

# Columns that a formula computes features from are changed before it is applied.
vary_columns <- function(schema, newdata, features) {
  for (name in features) {
    if (!name %in% names(newdata) || column_width(newdata[[name]]) != 1L) {
      stop_input("{.val {name}} must be a plain column of {.arg newdata} here, since the formula is applied to it.")
    }
  }
  encode <- function(point) {
    columns <- unclass(newdata)
    columns[features] <- lapply(point, take_rows, rep(1L, nrow(newdata)))
    encode_features(schema, new_frame(columns, nrow(newdata)))
  }
  list(values = .subset(newdata, features), encode = encode)
}

# Every combination of the features' values, as a list of columns. The first varies fastest.
partial_grid <- function(values, grid) {
  size <- if (length(values) == 1L) 40 else 20
  if (!is.list(grid)) {
    size <- check_number(grid %||% size, "grid", 2, whole = TRUE)
    grid <- list()
  }
  is_named <- length(names(grid)) == length(grid) && all(names(grid) %in% names(values))
  if (!is_named || !all(lengths(grid) > 0L & vapply(grid, is.atomic, NA))) {
    stop_input("A list as {.arg grid} must hold vectors of values, named {.or {.val {names(values)}}}.")
  }
  axes <- Map(values, names(values), f = function(column, name) {
    if (is.null(grid[[name]])) grid_values(column, name, size) else known_values(grid[[name]], column, name)
  })
  if (prod(lengths(axes)) > 1e6) stop_input("{.arg grid} may have at most a million points.")
  Map(`[`, axes, expand.grid(lapply(axes, seq_along)))
}

# A mistyped level would otherwise pass as missing.
known_values <- function(given, column, name) {
  unknown <- if (is.factor(column)) setdiff(as.character(given), c(levels(column), NA))
  if (length(unknown)) stop_input("{.val {name}} has no {cli::qty(unknown)}level{?s} {.val {unknown}}.")
  given
}

grid_values <- function(column, name, size) {
  if (is.logical(column)) {
    return(c(FALSE, TRUE))
  }
  if (is.character(column)) column <- factor(column, column_levels(column, "factor", NULL))
  if (is.factor(column)) {
    labels <- levels(column)
    kept <- sort(utils::head(order(-tabulate(column, length(labels))), size))
    values <- factor(labels[kept], labels, ordered = is.ordered(column))
  } else {
    column <- sort(column[is.finite(column)])
    # In R 4.2, unique() drops a duration's class.
    distinct <- function(values) unname(values[!duplicated(values)])
    values <- distinct(column)
    if (length(values) > size) values <- distinct(column[round(seq(1, length(column), length.out = size))])
  }
  if (!length(values)) stop_input("{.val {name}} has no finite values in {.arg newdata}. Give some in {.arg grid}.")
  values
}
