# Draws a figure with base graphics. It stays within one figure region, so that par(mfrow) works. Lengths are inches.

draw_figure <- function(figure) {
  force(figure) # so that a mistake opens no device
  before <- graphics::par(c("mar", "xpd", "xaxs", "yaxs", "mgp"))
  on.exit(graphics::par(before))
  grDevices::dev.hold()
  on.exit(grDevices::dev.flush(), add = TRUE)
  graphics::par(mar = c(0, 0, 0, 0), xaxs = "i", yaxs = "i")
  graphics::plot.new()
  layout <- lay_out(figure, graphics::par("fin"))
  for (panel in seq_len(layout$count)) draw_panel(figure, layout, panel)

  middle <- (layout$low + layout$high) / 2
  room <- 1.9 * pmin(middle, layout$size - middle)
  fitted <- function(title, side) fitting_cex(title, layout$cex, room[[side]])
  text_at(middle[[1L]], layout$note_height + 0.8 * layout$line, figure$x$title, fitted(figure$x$title, 1L))
  text_at(0.7 * layout$line, middle[[2L]], figure$y$title, fitted(figure$y$title, 2L), srt = 90)
  text_at(layout$size[[1L]] - layout$line / 2, layout$line / 3, layout$note, 0.85 * layout$cex, c(1, 0), "grey40")
  cex <- fitting_cex(figure$title, 1.2 * layout$cex, 0.9 * room[[1L]])
  text_at(middle[[1L]], layout$size[[2L]] - layout$line / 2, figure$title, cex, c(0.5, 1), font = 2L)
  if (!is.null(figure$colour)) draw_legend(figure$colour, layout)
}

text_inches <- function(labels, cex) max(graphics::strwidth(c(labels, ""), "inches", cex), na.rm = TRUE)

# At most `cex`, and small enough that the widest label takes at most these inches.
fitting_cex <- function(labels, cex, inches) cex * min(1, inches / text_inches(labels, cex))

from_inches <- function(inches, side) {
  convert <- list(graphics::grconvertX, graphics::grconvertY)[[side]]
  convert(inches / graphics::par("fin")[[side]], "nfc", "user")
}

text_at <- function(x, y, labels, cex, adj = c(0.5, 0.5), col = inks[["text"]], ...) {
  if (length(labels)) {
    graphics::text(from_inches(x, 1L), from_inches(y, 2L), labels, adj = adj, cex = cex, col = col, xpd = NA, ...)
  }
}

# Margins are as wide as their text, which shrinks where it would overlap or crowd out the plot.
lay_out <- function(figure, size) {
  cex <- min(0.88, min(size) / 3.6)
  line <- graphics::par("csi") * cex
  count <- max(length(figure$panels), 1L)
  grid <- c(panel_columns(figure), ceiling(count / panel_columns(figure)))
  y_labels <- unlist(lapply(seq_len(count), function(panel) figure$y$ticks(panel_y_limits(figure, panel))$labels))
  x_labels <- figure$x$ticks(axis_limits(figure, "x"))$labels
  note <- if (!is.null(figure$note)) {
    paste(strwrap(figure$note, 0.9 * nchar(figure$note) * size[[1L]] / text_inches(figure$note, 0.85 * cex)),
      collapse = "\n"
    )
  }
  note_height <- if (is.null(note)) 0 else graphics::strheight(note, "inches", 0.85 * cex) + line / 2
  legend <- if (is.null(figure$colour)) 0 else legend_inches(figure$colour, 0.9 * cex, line)
  strip <- if (is.null(figure$panels)) 0 else 1.2 * line
  top <- line / 2 + strip + if (is.null(figure$title)) 0 else graphics::strheight(figure$title, "inches") + line

  upright <- !figure$x$grid && text_inches(x_labels, 0.9 * cex) * length(x_labels) > 0.55 * size[[1L]] / grid[[1L]]
  x_cex <- fitting_cex(x_labels, 0.9 * cex, if (upright) 0.3 * size[[2L]] else Inf)
  below <- if (upright) text_inches(x_labels, x_cex) + line / 2 else 1.2 * line * (length(x_labels) > 0L)
  bottom <- note_height + below + line * if (is.null(figure$x$title)) 0.3 else 1.5
  gap_y <- strip + line / 2
  height <- (size[[2L]] - bottom - top - (grid[[2L]] - 1) * gap_y) / grid[[2L]]

  y_cex <- fitting_cex(y_labels, 0.9 * cex, 0.38 * size[[1L]])
  if (!figure$y$grid) y_cex <- min(y_cex, 1.15 * cex * height / diff(figure$y$limits) / line)
  beside <- text_inches(y_labels, y_cex) + line / 2
  left <- beside + line * if (is.null(figure$y$title)) 0.3 else 1.5
  gap_x <- line + if (figure$free_y) beside else 0
  width <- (size[[1L]] - left - line - legend - (grid[[1L]] - 1) * gap_x) / grid[[1L]]
  if (min(width, height) <= 0) stop_input("The plot does not fit its device: make that larger.")
  if (upright) x_cex <- min(x_cex, 1.15 * cex * width / length(x_labels) / line)

  list(
    size = size, cex = cex, line = line, count = count, grid = grid, note = note, note_height = note_height,
    upright = upright, x_cex = x_cex, y_cex = y_cex, panel = c(width, height), step = c(width + gap_x, height + gap_y),
    low = c(left, bottom), high = c(size[[1L]] - line - legend, size[[2L]] - top)
  )
}

panel_y_limits <- function(figure, panel) {
  if (figure$free_y) axis_limits(figure, "y", panel) else axis_limits(figure, "y")
}

draw_panel <- function(figure, layout, panel) {
  column <- (panel - 1L) %% layout$grid[[1L]]
  left <- layout$low[[1L]] + column * layout$step[[1L]]
  top <- layout$high[[2L]] - (panel - 1L) %/% layout$grid[[1L]] * layout$step[[2L]]
  edges <- c(left, left + layout$panel[[1L]], top - layout$panel[[2L]], top)
  graphics::par(plt = edges / rep(layout$size, each = 2L), new = TRUE, xpd = FALSE)
  graphics::plot.new()
  limits <- list(x = axis_limits(figure, "x"), y = panel_y_limits(figure, panel))
  graphics::plot.window(limits$x, limits$y)
  x <- figure$x$ticks(limits$x)
  y <- figure$y$ticks(limits$y)
  graphics::abline(v = if (figure$x$grid) x$breaks, h = if (figure$y$grid) y$breaks, col = inks[["grid"]])
  for (layer in figure$layers) draw_layer(layer, figure, panel)

  draw_ticks <- function(side, ticks, ...) {
    graphics::axis(side, ticks$breaks, ticks$labels, tick = FALSE, col.axis = "grey30", ...)
  }
  if (panel + layout$grid[[1L]] > layout$count) {
    graphics::par(mgp = c(0, if (layout$upright) 0.3 else 0.1, 0))
    draw_ticks(1L, x, cex.axis = layout$x_cex, las = 1L + layout$upright, gap.axis = if (layout$upright) -1 else 0.5)
  }
  graphics::par(mgp = c(0, 0.3, 0))
  if (column == 0L || figure$free_y) {
    draw_ticks(2L, y, cex.axis = layout$y_cex, las = 1L, gap.axis = if (figure$y$grid) 0.25 else -1)
  }
  title <- figure$panels[panel]
  cex <- fitting_cex(title, layout$cex, 0.9 * layout$panel[[1L]])
  text_at(mean(edges[1:2]), top + 0.6 * layout$line, title, cex, font = 2L)
}

scale_colours <- function(scale, values) {
  if (is.null(scale$range)) {
    return(scale$palette[values])
  }
  steps <- grDevices::colorRampPalette(scale$palette, space = "Lab")(101L)
  colours <- steps[round(100 * (values - scale$range[[1L]]) / diff(scale$range)) + 1L]
  replace(colours, is.na(colours), inks[["missing"]])
}

draw_layer <- function(layer, figure, panel) {
  marks <- layer$marks[layer$marks$panel == panel, , drop = FALSE]
  colour <- if (is.null(marks$colour)) rep(layer$ink, nrow(marks)) else scale_colours(figure$colour, marks$colour)
  switch(layer$kind,
    line = for (same in split(seq_along(colour), colour)) {
      graphics::lines(marks$x[same], marks$y[same], col = colour[same], lwd = 2)
    },
    point = graphics::points(marks$x, marks$y, col = colour, pch = 16L, cex = 1.1),
    dot = graphics::points(marks$x, marks$y, col = colour, pch = 16L, cex = 0.45),
    rect = graphics::rect(marks$x, marks$y, marks$xend, marks$yend, col = colour, border = colour, lwd = 0.3),
    segment = graphics::segments(marks$x, marks$y, marks$xend, marks$yend, col = colour),
    label = graphics::text(
      marks$x, marks$y, marks$label,
      col = colour, cex = label_points(layer, figure, graphics::par("pin")) / prod(unlist(graphics::par("ps", "cex")))
    )
  )
}

legend_inches <- function(scale, cex, line) {
  max(text_inches(scale$labels, cex) + 1.2 * line, text_inches(scale$title, cex)) + line / 2
}

draw_legend <- function(scale, layout) {
  line <- layout$line
  cex <- 0.9 * layout$cex
  left <- layout$high[[1L]] + line
  is_gradient <- !is.null(scale$range)
  height <- line * if (is_gradient) 6 else length(scale$labels)
  bottom <- (layout$low[[2L]] + layout$high[[2L]] - height) / 2
  if (is_gradient) {
    low <- bottom + height * (0:49) / 50
    high <- low + height / 50
    colours <- scale_colours(scale, seq(scale$range[[1L]], scale$range[[2L]], length.out = 50L))
    positions <- bottom + height * (scale$breaks - scale$range[[1L]]) / diff(scale$range)
  } else {
    positions <- bottom + height - line * (seq_along(scale$labels) - 0.5)
    low <- positions - line / 5
    high <- positions + line / 5
    colours <- scale$palette
  }
  graphics::rect(
    from_inches(left, 1L), from_inches(low, 2L), from_inches(left + 0.8 * line, 1L), from_inches(high, 2L),
    col = colours, border = colours, xpd = NA
  )
  text_at(left + 1.2 * line, positions, scale$labels, cex, c(0, 0.5))
  text_at(left, bottom + height + 0.6 * line, scale$title, cex, c(0, 0))
}
