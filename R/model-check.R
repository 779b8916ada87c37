# Checks what a booster holds beyond what predictions need: reports read it, and a continued fit hands it to the core.

check_records <- function(fit) {
  features <- length(fit$schema$names)
  require_field(history_fits(fit[["history"]]), "history")
  require_field(settings_fit(fit[["settings"]], features), "settings")
  require_field(cuts_fit(fit[["cuts"]], features), "cuts")
  require_field(parameters_fit(fit$objective), "objective")
  require_field(declared_fit(fit$schema) && response_fits(fit$schema[["response"]]), "schema")
  formula <- fit$schema$formula
  require_field(inputs_fit(formula$inputs) && is.character(formula$unused %||% ""), "formula")
  require_field(is_text(fit[["device"]], 1L), "device")
  require_field(is.null(fit[["chosen"]]) || is_text(fit[["chosen"]], 1L), "chosen")
  require_field(is.null(fit[["blend"]]) || blend_fits(fit[["blend"]]), "blend")
  for (name in c("rows", "omitted")) require_field(is_count(fit[[name]], 0, .Machine$integer.max), name)
}

history_fits <- function(history) {
  if (!is.data.frame(history) || !is.list(history)) {
    return(FALSE)
  }
  rows <- nrow(history)
  history <- unclass(history)
  all(
    are_whole(history[["round"]], 0, Inf), is.numeric(history[["value"]]), lengths(history) == rows,
    is_text(history[["metric"]], rows), is_text(history[["set"]], rows)
  ) && all(history$set %in% c("train", "validation"))
}

settings_fit <- function(settings, features) {
  if (!is.list(settings) || !all(names(settings) %in% model_settings)) {
    return(FALSE)
  }
  checked <- tryCatch(check_settings(settings), ember_error_input = function(error) NULL)
  needed <- c(model_settings[lengths(default_settings[model_settings]) > 0L], "learning_rate", "min_rows")
  monotone <- checked[["monotone"]]
  all(needed %in% names(checked)) &&
    (is.null(monotone) || length(monotone) == features && are_whole(monotone, -1, 1)) &&
    all(vapply(checked[["interactions"]], are_whole, NA, 1, features))
}

cuts_fit <- function(cuts, features) {
  typeof(cuts) == "list" && length(cuts) == features && .Call(ffi_are_ascending, cuts)
}

parameters_fit <- function(objective) {
  range <- switch(objective$name, quantile = c(0, 1), tweedie = c(1, 2), huber = , aft = c(0, Inf))
  values <- objective[["parameters"]]
  if (is.null(range)) {
    return(is.null(values))
  }
  is.double(values) && length(values) == objective$outputs && isTRUE(all(values > range[[1L]] & values < range[[2L]]))
}

declared_fit <- function(schema) {
  declared <- schema[["declared"]]
  given <- which(lengths(declared) > 0L)
  is.list(declared) && length(declared) == length(schema$names) &&
    all(lengths(declared[given]) == lengths(schema$levels[given])) &&
    all(vapply(declared[given], are_whole, NA, 1, .Machine$integer.max / 2))
}

response_fits <- function(form) {
  is.null(form) || is.list(form) && is_text(form$kind, 1L) && form$kind %in% kind_families &&
    (form$kind != "duration" || isTRUE(form$units %in% duration_units))
}

blend_fits <- function(blend) {
  is_column <- function(name) (is.numeric(blend[[name]]) || is.logical(blend[[name]])) && !anyNA(blend[[name]])
  is.data.frame(blend) && nrow(blend) > 0L && all(lengths(blend) == nrow(blend)) &&
    all(vapply(c("rounds", kind_settings), is_column, NA))
}
