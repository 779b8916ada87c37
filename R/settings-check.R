# Checks the settings that arrive in `...`, and fills in their defaults.

leaf_limit <- 16384

# NULL leaves the choice to the data, the objective or the boosting loop.
default_settings <- list(
  objective = NULL, quantiles = NULL, huber_delta = NULL, tweedie_power = NULL, aft_scale = NULL,
  rounds = NULL, learning_rate = NULL, max_depth = Inf, max_leaves = 31, min_rows = NULL, min_hessian = 1e-3,
  min_gain = 0, l1 = 0, l2 = 1, max_step = NULL,
  row_fraction = 1, sampling = "uniform", column_fraction = 1, node_fraction = 1, extra_trees = FALSE,
  monotone = NULL, interactions = NULL, max_bins = 255L, gradient_bits = 16L,
  validation = NULL, metric = NULL, patience = NULL, init = NULL, callbacks = NULL,
  device = "auto", threads = NULL, verbose = NULL
)

# What a booster records, and so what a fit that continues it starts from.
model_settings <- setdiff(
  names(default_settings),
  c("objective", "rounds", "validation", "metric", "patience", "init", "callbacks", "device", "threads", "verbose")
)

# The objective that each of these settings belongs to.
objective_settings <- c(quantiles = "quantile", huber_delta = "huber", tweedie_power = "tweedie", aft_scale = "aft")

check_objective <- function(value, name) {
  if (is.function(value)) {
    if (!takes_arguments(value, 2L)) stop_input("{.arg objective} must take two arguments: {.code function(score, y)}.")
    return(value)
  }
  if (is.character(value) && isTRUE(value %in% names(peer_objectives))) {
    stop_input("{.arg objective} cannot be {.val {value}}: emberboost calls it {.val {peer_objectives[[value]]}}.")
  }
  check_choice(value, objective_names, name)
}

check_quantiles <- function(value, name) {
  if (!is.numeric(value) || !length(value) || anyNA(value) || any(value <= 0 | value >= 1) || anyDuplicated(value)) {
    stop_input("{.arg quantiles} must be different numbers between 0 and 1, not {describe_value(value)}.")
  }
  as.double(value)
}

# The rest of the model is checked by check_fit_settings().
check_init <- function(value, name) {
  if (!inherits(value, "emberboost")) {
    stop_input("{.arg init} must be a model from {.fn emberboost}, not {describe_value(value)}.")
  }
  value
}

# Settings without an entry are checked where they are used, since that takes the data or the objective.
setting_checks <- list(
  objective = check_objective, quantiles = check_quantiles, init = check_init,
  huber_delta = check_width, aft_scale = check_width,
  tweedie_power = function(value, name) check_number(value, name, 1, 2, open = c("low", "high")),
  rounds = check_count, min_rows = check_count,
  patience = function(value, name) check_number(value, name, 1, whole = TRUE, or_inf = TRUE),
  learning_rate = check_fraction, row_fraction = check_fraction,
  column_fraction = check_fraction, node_fraction = check_fraction,
  min_hessian = check_amount, min_gain = check_amount, l1 = check_amount, l2 = check_amount,
  max_depth = function(value, name) check_number(value, name, 1, .Machine$integer.max, whole = TRUE, or_inf = TRUE),
  max_leaves = function(value, name) check_number(value, name, 2, leaf_limit, whole = TRUE, or_inf = TRUE),
  max_step = function(value, name) check_number(value, name, open = "low", or_inf = TRUE),
  max_bins = function(value, name) check_max_bins(value, name),
  gradient_bits = function(value, name) as.integer(check_number(value, name, 2, 16, whole = TRUE)),
  sampling = function(value, name) check_choice(value, c("uniform", "gradient"), name),
  extra_trees = function(value, name) check_flag(value, name),
  verbose = function(value, name) check_flag(if (is.numeric(value)) value > 0 else value, name)
)

# The settings that the user gave, checked as far as they can be without the data. NULL means the default.
check_settings <- function(given) {
  labels <- names(given)
  if (length(given) && (is.null(labels) || !all(nzchar(labels)))) {
    stop_input("Every setting needs its name, as in {.code rounds = 100}.")
  }
  unknown <- labels[!labels %in% names(default_settings)]
  if (length(unknown)) stop_unknown_setting(unknown[[1L]])
  if (anyDuplicated(labels)) stop_input("{.arg {labels[[anyDuplicated(labels)]]}} is given twice.")
  given <- given[!vapply(given, is.null, NA)]
  for (name in names(given)[names(given) %in% names(setting_checks)]) {
    given[[name]] <- setting_checks[[name]](given[[name]], name)
  }
  given
}

given_or_default <- function(given, name) given[[name]] %||% default_settings[[name]]

stop_unknown_setting <- function(name) {
  if (name %in% names(peer_settings)) {
    stop_input("There is no setting {.arg {name}}: emberboost calls it {.arg {peer_settings[[name]]}}.")
  }
  if (name %in% names(misplaced_settings)) {
    stop_input(paste("There is no setting {.arg {name}} here.", misplaced_settings[[name]]))
  }
  stop_input("There is no setting {.arg {name}}.{suggest(name, c(names(default_settings), label_names, 'subset'))}")
}
