# Chooses the objective from the settings and the response. An objective is a plain list:
#   name        as the user gives it, or "custom" with the user's function in `fn`
#   outputs     scores a row, and `output_names` where there are several
#   levels      the classes, or NULL
#   parameters  NULL, or one for each output: the quantile, Huber's delta, Tweedie's power or the AFT scale
# and, where they were asked for, `class_weights` for each of `levels`; `gains`; and `reversed`, if the `event` has put
# two `levels` in the other order than the response's.

max_outputs <- 1000L

objective_name <- function(asked, y) {
  if (!is.null(asked)) {
    if (is.function(asked)) "custom" else asked
  } else if (inherits(y, "Surv")) {
    "cox"
  } else if (is.factor(y) || is.logical(y)) {
    if (length(class_levels(y)) > 2L) "multiclass" else "binary"
  } else {
    "squared"
  }
}

# Rows of weight zero bring no class and no event, though the user's function still sees them.
counted_response <- function(dataset, asked) {
  y <- dataset$y
  if (is.null(y)) stop_input("There is no response to fit: give {.arg y}.")
  if (dataset$weighted_rows == dataset$rows || is.function(asked)) y else take_rows(y, which(dataset$weights > 0))
}

resolve_objective <- function(settings, dataset) {
  y <- counted_response(dataset, settings$objective)
  name <- objective_name(settings$objective, y)
  check_response_type(name, y)
  if (inherits(y, "Surv")) check_events(y)
  # Its square would be zero, and with it every loss and gain.
  if (on_every_rank(first_outside(y, -1e-150, 1e-150) == 0) && on_any_rank(first_outside(y, 0, 0) > 0)) {
    stop_input("Every value of {.arg y} is below 1e-150 in size. Please rescale it.")
  }
  objective <- list(name = name, outputs = 1L, output_names = NULL, levels = NULL, parameters = NULL)
  if (about_objective(name)$response == "classes" || (name == "custom" && is.factor(y))) {
    objective$levels <- if (name == "binary" && are_shares(y)) share_levels(y) else checked_levels(name, y)
    if (name == "multiclass" || length(objective$levels) > 2L) objective$output_names <- objective$levels
  } else if (name == "quantile") {
    quantiles <- sort(objective_parameter(name, settings, dataset))
    if (length(quantiles) > 1L) objective$output_names <- paste0(signif(100 * quantiles, 12), "%")
  } else if (NCOL(y) > 1L && !inherits(y, "Surv")) {
    objective$output_names <- colnames(y) %||% paste0("y", seq_len(ncol(y)))
  }
  objective$outputs <- max(1L, length(objective$output_names))
  if (objective$outputs > max_outputs) {
    stop_input("A model has at most {max_outputs} classes or outputs, but this one would have {objective$outputs}.")
  }
  if (name == "custom") objective$fn <- settings$objective
  if (!is.null(settings$event)) objective <- with_event(objective, settings$event, y)
  if (!is.null(settings$gains) && name != "lambdarank") stop_input("{.arg gains} is for {.val lambdarank} alone.")
  objective$gains <- settings$gains
  with_data_defaults(objective, settings, dataset)
}

# The parts of an objective that may be measured on the dataset's rows.
with_data_defaults <- function(objective, settings, dataset) {
  values <- objective_parameter(objective$name, settings, dataset)
  if (objective$name == "quantile") values <- sort(values)
  if (!is.null(values)) objective$parameters <- rep_len(as.double(values), objective$outputs)
  if (!is.null(settings$class_weights)) {
    objective$class_weights <- resolve_class_weights(settings$class_weights, objective, dataset)
  }
  objective
}

# The value of the objective's own setting, or NULL if it has none.
objective_parameter <- function(name, settings, dataset) {
  parameter <- about_objective(name)$parameter
  if (!is.null(parameter)) settings[[parameter$name]] %||% parameter$default %||% parameter$from_data(dataset)
}

# The labels of the classes that occur.
class_levels <- function(y) {
  if (!is.null(current_comm())) y <- bind_ranks(unique(y))
  if (is.factor(y)) {
    both <- nlevels(y) == 2L && first_outside(y, 1, 1) > 0 && first_outside(y, 2, 2) > 0
    if (both) levels(y) else levels(y)[used_levels(y)]
  } else if (is_zero_one(y)) {
    zero_one_levels(y)[c(first_outside(y, 1, 1), first_outside(y, 0, 0)) > 0]
  } else {
    unique(as.character(sort(as.double(unique(y)))))
  }
}

checked_levels <- function(name, y) {
  levels <- class_levels(y)
  if (length(levels) < 2L) stop_input("{.arg y} has only one class, {.val {levels}}, so there is nothing to learn.")
  if (name == "binary" && length(levels) > 2L) {
    stop_input("The objective {.val binary} needs two classes, but {.arg y} has {length(levels)}: {.val {levels}}.")
  }
  levels
}

# Maps a rows x outputs matrix of scores to the response scale.
inverse_link <- function(objective, scores, threads = NULL) {
  .Call(ffi_inverse_link, objective, scores, resolve_threads(threads))
}
