# The settings and the objective of one fit, from what the user gave and from the data.

# As check_settings(), with the model to continue checked too.
check_fit_settings <- function(given) {
  given <- check_settings(given)
  if (!is.null(given[["init"]])) {
    check_booster(given[["init"]])
    check_no_derived(given[["init"]], "It cannot be {.arg init}, but {.fn ember_refit} gives it new leaf values.")
  }
  for (name in if (is_best(given)) intersect(c("rounds", "validation", "init"), names(given))) {
    stop_input("{.code effort = \"best\"} chooses a new model's rounds by itself, so it takes no {.arg {name}}.")
  }
  for (name in if (!is.null(given[["folds"]])) intersect(c("rounds", "validation"), names(given))) {
    stop_input(c(
      "{.arg folds} serve to choose the settings, so they do not go with {.arg {name}}.",
      "Cross-validation is {.fn ember_cv}."
    ))
  }
  given
}

is_best <- function(given) identical(given[["effort"]], "best")

# Every setting: as given, else as in the model that is continued, else its default.
complete_settings <- function(given, dataset) {
  settings <- default_settings
  earlier <- given[["init"]]$settings
  inherited <- intersect(model_settings, names(earlier))
  settings[inherited] <- earlier[inherited]
  if (is.null(earlier) && !is.null(given[["max_depth"]]) && is.finite(given[["max_depth"]])) settings$max_leaves <- Inf
  settings[names(given)] <- given
  if (!is.null(settings$init)) settings$init <- widen_model(settings$init, dataset$schema)

  rows <- sum_ranks(dataset$weighted_rows)
  if (is.null(settings$min_rows)) settings$min_rows <- min(20L, max(1L, rows %/% 20L))
  if (is.null(settings$learning_rate)) settings$learning_rate <- default_learning_rate(settings$rounds, rows)
  if (is.null(settings$verbose)) settings$verbose <- interactive() && !isTRUE(getOption("knitr.in.progress"))
  settings$verbose <- settings$verbose && is_first_rank()
  settings$max_bins <- dataset$max_bins
  settings$threads <- resolve_threads(settings$threads)
  if (!is.null(given[["monotone"]])) settings["monotone"] <- list(resolve_monotone(settings$monotone, dataset$schema))
  if (!is.null(given[["interactions"]])) {
    settings["interactions"] <- list(resolve_interactions(settings$interactions, dataset$schema))
  }
  if (!is.null(earlier)) check_continued_constraints(settings, settings$init)
  settings
}

# Small steps generalize better, and on small data their extra rounds cost little.
default_learning_rate <- function(rounds, rows) if (is.null(rounds) && rows < 50000) 0.05 else 0.1

most_chosen_rounds <- 10000

# The settings for a fit that stops itself on validation rows. The cap ends fits whose loss falls for ever.
stopping_settings <- function(settings) {
  settings$rounds <- as.integer(min(max(100 / settings$learning_rate, 2000), most_chosen_rounds))
  if (is.null(settings$patience)) settings$patience <- as.integer(min(max(2.5 / settings$learning_rate, 20), 250))
  settings
}

# The defaults are those of a fit with `rounds`, so that the best round carries over to one.
fold_settings <- function(given, dataset) {
  settings <- complete_settings(replace(given, "rounds", given[["rounds"]] %||% 1L), dataset)
  if (is.null(given[["rounds"]])) stopping_settings(settings) else settings
}

# As check_fit_settings(), which all ranks must come out of alike.
agreed_settings <- function(given) {
  given <- check_fit_settings(locally(given))
  if (is.null(current_comm())) {
    return(given)
  }
  if (length(given[["device"]]) > 1L) stop_input("With {.arg collective}, each rank has one {.arg device}.")
  shared <- given[setdiff(names(given), c("device", "threads", "verbose"))]
  if (!is.null(shared[["init"]])) shared$init <- cli::hash_obj_md5(unclass(shared$init)[c("forest", "best_round")])
  if (!is.null(shared[["validation"]]) && !is_fraction(shared$validation)) {
    shared$validation <- if (is_row_choice(shared$validation)) "row numbers" else "rows"
  }
  if (!is.null(shared[["callbacks"]])) shared$callbacks <- length(c(shared$callbacks))
  shared <- c(list(), rapply(shared, deparse, "function", how = "replace"))
  check_alike(allgather(shared), function(name, ranks, values) {
    is_plain <- name %in% c("rounds", "patience", setdiff(model_settings, c("monotone", "interactions")))
    stop_input(paste0(
      "All ranks need the same settings, but {.arg {name}} differs between ranks {ranks}",
      if (is_plain) ": {describe_settings(values)}", "."
    ))
  })
  given
}

describe_settings <- function(values) {
  vapply(values, function(value) if (is.null(value)) "not given" else describe_value(value), "")
}

fit_objective <- function(given, settings, dataset) {
  if (is.null(settings$init) && is.null(settings$objective)) check_count_offset(dataset)
  check_offset_given(settings$init, dataset)
  objective <- if (is.null(settings$init)) resolve_objective(settings, dataset) else continued_objective(given)
  if (objective$name == "cox" && isTRUE(current_comm()$ranks > 1L)) {
    stop_input(c(
      "The objective {.val cox} cannot be shared among ranks: a row's gradient depends on all rows that outlast it.",
      "Use {.code objective = \"aft\"}, or one process."
    ))
  }
  for (name in intersect(names(given), names(objective_settings)[objective_settings != objective$name])) {
    stop_input("{.arg {name}} is for the objective {.val {objective_settings[[name]]}}, not {.val {objective$name}}.")
  }
  if (!is.null(dataset$strata) && objective$name != "cox") {
    stop_input("{.fn strata} is for the objective {.val cox}. For any other, name the column itself as a feature.")
  }
  objective
}

# The objective of `init`, which settings may repeat but not change. A function takes the place of its function.
continued_objective <- function(given) {
  init <- given[["init"]]
  objective <- init$objective
  if (is.function(given[["objective"]]) && is.function(objective$fn)) {
    objective$fn <- given[["objective"]]
    given[["objective"]] <- NULL
  }
  used <- c(list(objective = objective$name), init$settings[loss_settings[-1L]])
  for (name in intersect(loss_settings, names(given))) {
    if (!identical(given[[name]], used[[name]])) {
      stop_input("{.arg {name}} cannot change in a continued model: leave it out, and that of {.arg init} is used.")
    }
  }
  objective
}
