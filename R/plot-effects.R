# The figures of what features do to predictions: SHAP values and partial dependence.

shap_figure <- function(fit, newdata, top, outputs, max_rows) {
  max_rows <- check_number(max_rows, "max_rows", 1, whole = TRUE, or_inf = TRUE)
  names <- fit$objective$output_names
  outputs <- choose_outputs(outputs, names, most_panels)
  newdata <- as_table(newdata, "newdata")
  rows <- unique(round(seq(1, nrow(newdata), length.out = min(max_rows, nrow(newdata)))))
  encoded <- encode_features(fit$schema, take_rows(newdata, rows))
  shap <- shap_array(fit, encoded)[, , outputs, drop = FALSE]
  shown <- rev(utils::head(order(-rowSums(colMeans(abs(shap)))), check_top(top, 12L)))
  shap <- shap[, shown, , drop = FALSE]
  width <- diff(widen(range(shap))) / 100
  encoded$derived <- fit[["derived"]]
  features <- model_features(fit)$names
  shades <- unlist(lapply(shown, function(j) value_shades(feature_values(encoded, j), fit$forest$levels[[j]] > 0L)))
  panels <- seq_along(outputs)
  new_figure(
    list(
      new_layer("segment", x = 0, xend = 0, y = 0.5, yend = length(shown) + 0.5, panel = panels, ink = inks[["guide"]]),
      new_layer(
        "dot",
        x = as.vector(shap), y = as.vector(slice.index(shap, 2L)) + as.vector(apply(shap, 2:3, swarm_offsets, width)),
        colour = shades, panel = as.vector(slice.index(shap, 3L))
      )
    ),
    number_axis("SHAP value: what the feature adds to the score"), category_axis(features[shown]),
    colour = gradient_scale(
      "Value", c(0, 1), c("#1F6FA8", "#9A7FB0", "#E0541B"), list(breaks = c(0, 1), labels = c("Low", "High"))
    ),
    panels = names[outputs],
    notes = c(
      shown_note(length(shown), length(features), "features"),
      shown_note(length(outputs), length(names), "outputs"), shown_note(length(rows), nrow(newdata), "rows"),
      if (anyNA(shades)) "Grey is a factor's level or a missing value."
    )
  )
}

# From 0 to 1 by rank, so that an outlier does not wash out the rest. The levels of a factor have no order.
value_shades <- function(values, is_factor) {
  if (is_factor || all(is.na(values))) {
    return(rep(NA_real_, length(values)))
  }
  ranks <- rank(values, na.last = "keep")
  limits <- widen(range(ranks, na.rm = TRUE))
  (ranks - limits[[1L]]) / diff(limits)
}

# Spreads points that are within `width` of each other to both sides of their line, without random numbers.
swarm_offsets <- function(values, width) {
  bins <- round(values / width)
  ranked <- order(bins)
  position <- integer(length(values))
  position[ranked] <- sequence(rle(bins[ranked])$lengths)
  0.4 * position %/% 2L * (-1)^position / max(position %/% 2L, 4L)
}

model_partial_figure <- function(fit, newdata, features, outputs) {
  partial_figure(ember_partial(fit, newdata, features, offset = schema_offset(fit, newdata) %||% 0), outputs)
}

partial_figure <- function(partial, outputs = NULL, ...) {
  check_no_dots("outputs", ...)
  # subset() drops attributes.
  features <- attr(partial, "features") %||% setdiff(names(partial), c("output", "prediction"))
  if (!length(features) %in% 1:2 || ncol(partial) == length(features)) {
    stop_input("Plot the result of {.fn ember_partial} with just its own columns.")
  }
  output <- if (ncol(partial) > length(features) + 1L) partial[[length(features) + 1L]]
  chosen <- choose_outputs(outputs, levels(output), if (length(features) == 1L) most_colours else most_panels)
  position <- if (is.null(output)) rep(1L, nrow(partial)) else match(as.integer(output), chosen)
  columns <- unclass(partial)[seq_along(features)]
  kept <- !is.na(position) & Reduce(`&`, lapply(columns, function(values) is_category(values) | is.finite(values)))
  if (!any(kept)) stop_input("{.val {features}} has no finite values to plot.")
  effect <- list(
    features = Map(axis_feature, lapply(columns, `[`, kept), features), value = partial[[ncol(partial)]][kept],
    title = attr(partial, "title") %||% "Mean prediction", output = position[kept],
    outputs = levels(output)[chosen], notes = shown_note(length(chosen), nlevels(output), "outputs")
  )
  effect$notes <- c(effect$notes, unlist(lapply(effect$features, `[[`, "note")))
  if (length(features) == 1L) single_effect_figure(effect) else joint_effect_figure(effect)
}

is_category <- function(values) is.factor(values) || is.logical(values) || is.character(values)

# A feature's values as positions `at` on an axis, with `labels` if they are categories.
axis_feature <- function(values, name) {
  if (is_category(values)) {
    labels <- unique(as.character(values))
    return(list(
      name = name, at = match(as.character(values), labels), labels = replace(labels, is.na(labels), "NA"),
      has_order = is.ordered(values) || is.logical(values), note = shown_note(length(labels), nlevels(values), "levels")
    ))
  }
  if (inherits(values, "difftime")) name <- paste0(name, " (", units(values), ")")
  ticks <- if (inherits(values, c("Date", "POSIXct"))) calendar_ticks(values) else number_ticks
  list(name = name, at = as.double(values), ticks = ticks)
}

single_effect_figure <- function(effect) {
  feature <- effect$features[[1L]]
  scale <- if (length(effect$outputs)) discrete_scale(effect$outputs)
  colour <- if (length(effect$outputs)) effect$output
  if (is.null(feature$labels)) {
    layers <- curve_layers(feature$at, effect$value, colour, 1L)
    return(new_figure(
      layers, number_axis(feature$name, feature$ticks), number_axis(effect$title), scale,
      notes = effect$notes
    ))
  }
  upwards <- if (feature$has_order) seq_along(feature$labels) else order(effect$value[!duplicated(feature$at)])
  rows <- match(feature$at, upwards)
  limits <- range(effect$value, finite = TRUE)
  layers <- list(
    new_layer("segment", x = limits[[1L]], xend = limits[[2L]], y = unique(rows), yend = unique(rows), ink = "grey85"),
    new_layer("point", x = effect$value, y = rows, colour = colour)
  )
  new_figure(
    layers, number_axis(effect$title), category_axis(feature$labels[upwards], feature$name), scale,
    notes = effect$notes
  )
}

curve_layers <- function(x, y, colour, panel) {
  count <- length(unique(x))
  list(
    if (count > 1L) new_layer("line", x = x, y = y, colour = colour, panel = panel),
    if (count <= 12L) new_layer("point", x = x, y = y, colour = colour, panel = panel)
  )
}

# Curves where one feature is a number and the other has few levels; otherwise a heat map.
joint_effect_figure <- function(effect) {
  counts <- vapply(effect$features, function(feature) length(feature$labels), 0L)
  features <- effect$features[order(counts)]
  x <- features[[1L]]
  y <- features[[2L]]
  if (min(counts) == 0L && max(counts) %in% seq_len(most_colours)) {
    return(new_figure(
      curve_layers(x$at, effect$value, y$at, effect$output), number_axis(x$name, x$ticks), number_axis(effect$title),
      discrete_scale(y$labels, y$name), effect$outputs,
      notes = effect$notes
    ))
  }
  across <- cell_edges(x)
  up <- cell_edges(y)
  cells <- new_layer(
    "rect",
    x = across$low, xend = across$high, y = up$low, yend = up$high, colour = effect$value, panel = effect$output
  )
  scale <- gradient_scale(
    sub(" ", "\n", effect$title), range(effect$value, finite = TRUE), rev(grDevices::hcl.colors(9L, "YlOrBr"))
  )
  new_figure(list(cells), across$axis, up$axis, scale, effect$outputs, notes = effect$notes)
}

# Cells meet midway between the grid's values.
cell_edges <- function(feature) {
  grid <- sort(unique(feature$at))
  ends <- if (is.null(feature$labels)) widen(range(grid)) else range(grid) + c(-0.5, 0.5)
  edges <- c(ends[[1L]], grid[-1L] - diff(grid) / 2, ends[[2L]])
  cell <- match(feature$at, grid)
  axis <- if (is.null(feature$labels)) {
    number_axis(feature$name, feature$ticks, ends)
  } else {
    category_axis(feature$labels, feature$name)
  }
  list(low = edges[cell], high = edges[cell + 1L], axis = axis)
}
