# Parts of help pages, as lines of roxygen, which come from the tables of settings, objectives and metrics.

# `cells(name, row)` gives one line's cells.
table_lines <- function(header, table, cells) {
  lines <- c(list(header, rep("---", length(header))), Map(cells, names(table), table))
  paste("|", vapply(lines, paste, "", collapse = " | "), "|")
}

as_code <- function(words, quote = "") toString(sprintf("`%s%s%s`", quote, words, quote))

setting_sections <- function() {
  titles <- c(loss = "The loss", rounds = "Rounds", trees = "Trees", machine = "Where it runs")
  unlist(Map(names(titles), titles, f = function(section, title) {
    rows <- Filter(function(row) row$section == section, setting_table)
    c(paste0("@section ", title, ":"), table_lines(c("Setting", "Default", "Meaning"), rows, function(name, row) {
      c(as_code(name), row$shown, paste(row$help, collapse = " "))
    }))
  }), use.names = FALSE)
}

peers_section <- function() {
  header <- c("Setting", "Default", "In XGBoost, LightGBM, CatBoost, gbm or parsnip")
  c("@section Names in other libraries:", table_lines(header, setting_table, function(name, row) {
    c(as_code(name), row$shown, as_code(row$peers))
  }))
}

objectives_section <- function() {
  header <- c("`objective`", "Response", "Loss for a row", "Prediction", "Default metric", "In other libraries")
  c("@section The objectives:", table_lines(header, objective_table, function(name, row) {
    response <- response_words(row)
    c(as_code(name, "\""), response, row$loss, row$prediction, as_code(row$metric, "\""), as_code(row$peers))
  }))
}

metrics_section <- function() {
  c("@section Metrics by name:", table_lines(c("Name", "Better", "Needs", "Is"), metric_table(), function(name, row) {
    c(as_code(name, "\""), if (row$maximize) "Higher" else "Lower", row$needs, row$help)
  }))
}
