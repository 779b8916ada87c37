# A forest is a plain list of the vectors that src/forest.h describes, counting from 0 as it does.

node_fields <- c("input", "left", "threshold", "missing_left", "value", "gain", "cover", "rows")

set_bytes <- 32L

# A booster's `pointer`, which is empty until the booster is first used and again after readRDS().
new_forest_pointer <- function() .Call(ffi_forest_handle)

# The checked forest, for C. It is made again whenever the booster's forest is not the one that it was last made from.
forest_pointer <- function(fit) .Call(ffi_forest_model, fit$pointer, fit$forest)

# Checks a whole booster. Returns forest_pointer(), invisibly, which keeps the last booster that passed each check.
check_booster <- function(fit) {
  pointer <- .Call(ffi_known_model, fit, "booster")
  if (is.null(pointer)) {
    pointer <- check_predictor(fit)
    check_records(unclass(fit))
    attr(pointer, "booster") <- fit
  }
  invisible(pointer)
}

# As check_booster(), for the forest and all else that predictions rely on.
check_predictor <- function(fit) .Call(ffi_known_model, fit, "predictor") %||% check_new_predictor(fit)

check_new_predictor <- function(fit) {
  if (!inherits(fit, "emberboost") || !is.list(fit)) {
    stop_input("Expected a model from {.fn emberboost}, not {describe_value(fit)}.")
  }
  booster <- fit
  fit <- unclass(fit)
  if (!identical(fit$version, booster_version)) check_version(fit$version)
  pointer <- forest_pointer(fit)
  forest <- fit$forest
  rounds <- (length(forest$tree_start) - 1L) / length(forest$base)
  require_field(is_count(fit$rounds, rounds, rounds), "rounds")
  require_field(is_count(fit$best_round, 0, rounds), "best_round")
  require_field(schema_fits(fit$schema, forest$levels), "schema")
  require_field(objective_fits(fit$objective, length(forest$base)), "objective")
  attr(pointer, "predictor") <- booster
  pointer
}

check_version <- function(version) {
  require_field(is_count(version, 1, Inf), "version")
  if (version > booster_version) {
    stop_model("The model has format {version}, but this emberboost reads {booster_version}. Update the package.")
  }
}

require_field <- function(holds, name) {
  if (!holds) stop_model("The model is damaged: its {.field {name}} is not valid, or does not fit its trees.")
}

is_count <- function(value, low, high) {
  is.numeric(value) && length(value) == 1L && is.finite(value) && all(value >= low, value <= high, value %% 1 == 0)
}

is_text <- function(value, count) is.character(value) && length(value) == count && !anyNA(value)

schema_fits <- function(schema, levels) {
  count <- length(levels)
  is.list(schema) && all(
    is_text(schema$names, count), is_text(schema$source, count), is_text(schema$kind, count),
    is.list(schema$levels), is.character(schema$units), is.integer(schema$position), !anyNA(schema$position),
    lengths(schema[c("levels", "units", "position")]) == count,
    isTRUE(schema$named) || isFALSE(schema$named), is.null(schema$formula) || formula_fits(schema$formula)
  ) && features_fit(schema, levels)
}

formula_fits <- function(formula) {
  is_named <- function(values) is.null(values) || is.list(values) && is_text(names(values), length(values))
  is.list(formula) && is.list(formula$expressions) && all(
    is.character(formula$columns), !is.null(formula$expressions$response), is_named(formula$scope),
    is_named(formula$expressions$features), vapply(formula$expressions$features, is.language, NA)
  )
}

features_fit <- function(schema, levels) {
  sizes <- lengths(schema$levels, use.names = FALSE)
  all(schema$kind %in% names(kind_families), sizes * (schema$kind == "factor") == levels, schema$position >= 0L) &&
    schema$position[[1L]] <= 1L && all(vapply(schema$levels[sizes > 0L], is.character, NA)) &&
    all(schema$units[schema$kind == "duration"] %in% c("secs", "mins", "hours", "days", "weeks"))
}

objective_fits <- function(objective, outputs) {
  is.list(objective) && is_text(objective$name, 1L) && all(
    objective$name %in% c(objective_names, "custom"), is_count(objective$outputs, outputs, outputs),
    if (outputs == 1L) is.null(objective$output_names) else is_text(objective$output_names, outputs),
    outputs == 1L || !objective$name %in% c("binary", "poisson", "gamma", "tweedie", "cox", "aft", "lambdarank"),
    if (is.null(objective$levels)) {
      !objective$name %in% c("binary", "multiclass")
    } else {
      is.character(objective$levels) && length(objective$levels) == max(outputs, 2L)
    }
  )
}

# The forest of these rounds, in this order.
take_rounds <- function(forest, rounds) {
  outputs <- length(forest$base)
  trees <- rep((rounds - 1L) * outputs, each = outputs) + seq_len(outputs)
  starts <- forest$tree_start[trees]
  sizes <- forest$tree_start[trees + 1L] - starts
  forest[node_fields] <- lapply(forest[node_fields], `[`, sequence(sizes, starts + 1L))
  forest$tree_start <- c(0L, cumsum(sizes))
  forest
}

# The forest's first `rounds` rounds, without a copy if that is all of them.
head_forest <- function(forest, rounds) {
  if (rounds * length(forest$base) + 1L == length(forest$tree_start)) forest else take_rounds(forest, seq_len(rounds))
}

# One forest whose scores are the sum of both. They have the same features and outputs.
append_forest <- function(first, second) {
  if (as.double(length(first$input)) + length(second$input) > .Machine$integer.max) {
    stop_input("A model holds at most 2,147,483,647 nodes: use fewer or smaller trees.")
  }
  second$input <- second$input + length(first$table_feature) * (second$input >= length(second$levels))
  named_set <- second$input >= length(second$levels) & second$threshold < 0
  second$threshold[named_set] <- second$threshold[named_set] - length(first$sets) / set_bytes
  second$tree_start <- second$tree_start[-1L] + length(first$input)
  joined <- c("tree_start", node_fields, "table_feature", "ranks")
  first[joined] <- Map(c, first[joined], second[joined])
  first$sets <- c(raw(), first$sets, second$sets) # format 1 has none
  first$base <- first$base + second$base
  first
}
