# What a schema keeps of a formula, as `formula`, and evaluating that in new data:
#   expressions  `features` (the computed ones, by name), `response`, and any `offset`, `weights`, `group` and `strata`
#   columns      the names in those that stand for a value in each row, which new data must therefore have
#   scope        NULL, or the other objects that they use, by name
#   inputs       NULL, or what the columns that terms read were in training: see data-formula_inputs.R
#   unused       NULL, or the features that are no longer computed: see model-unused.R

# `data` has the columns as terms read them, and `present` names those that came from the user's data.
keep_formula <- function(expressions, environments, data, present, rows, inputs) {
  expressions <- Filter(length, expressions)
  columns <- character()
  scope <- list()
  is_per_row <- function(object) !is.function(object) && NROW(object) == rows && rows > 1L
  for (role in names(expressions)) {
    env <- environments[[role]]
    constants <- new.env(parent = env)
    portable <- function(code) {
      code <- freeze_term(code, data, env, bare = role == "features")
      qualify_calls(fold_constants(code, env, present, constants, Negate(is_per_row)), env)
    }
    qualified <- if (role == "features") lapply(expressions$features, portable) else portable(expressions[[role]])
    used <- free_names(as.call(c(quote(list), qualified)))
    outside <- list(values = setdiff(used$values, present), functions = used$functions)
    objects <- capture_objects(outside, constants, prepare = fold_function)
    per_row <- vapply(objects, is_per_row, NA)
    columns <- c(columns, intersect(used$values, present), names(objects)[per_row])
    scope[names(objects)[!per_row]] <- objects[!per_row]
    expressions[[role]] <- qualified
  }
  formula <- list(expressions = expressions, columns = unique(columns), scope = if (length(scope)) scope)
  formula$inputs <- inputs
  mark_coded_inputs(with_needed_objects(formula), data, rows)
}

# The expressions that are still evaluated, in one list.
live_expressions <- function(formula) {
  expressions <- formula$expressions
  features <- expressions$features
  c(features[!names(features) %in% formula$unused], expressions[names(expressions) != "features"])
}

# The formula without the objects and inputs that no expression reads.
with_needed_objects <- function(formula) {
  needed <- unlist(lapply(live_expressions(formula), function(code) unlist(free_names(code))))
  scope <- formula$scope[names(formula$scope) %in% needed]
  inputs <- formula$inputs[names(formula$inputs) %in% intersect(needed, formula$columns)]
  formula["scope"] <- list(if (length(scope)) scope)
  formula$inputs <- if (length(inputs)) inputs
  formula
}

# For rows whose offset does not all come from their columns, so that predict() asks for one.
without_offset <- function(formula) {
  if (is.null(formula$expressions$offset)) {
    return(formula)
  }
  formula$expressions$offset <- NULL
  with_needed_objects(formula)
}

# The columns of new data that a kept expression reads but does not find there.
lacking_columns <- function(formula, code, data) setdiff(intersect(all.vars(code), formula$columns), names(data))

formula_scope <- function(formula) list2env(as.list(formula$scope), parent = .BaseNamespaceEnv)

# The columns that these expressions read, as `inputs` has them.
read_columns <- function(formula, codes, data, name, inputs = formula$inputs) {
  needed <- formula$columns[formula$columns %in% unlist(lapply(codes, all.vars))]
  present <- names(data)
  if (!all(needed %in% present)) stop_missing_columns(setdiff(needed, present), name, data)
  check_unique_names(present[present %in% needed])
  conform_inputs(.subset(data, needed), inputs)
}

evaluate_kept <- function(formula, code, data, name, inputs = formula$inputs) {
  if (is.null(code)) {
    return(NULL)
  }
  evaluate_term(code, read_columns(formula, list(code), formula_data(data, name), name, inputs), formula_scope(formula))
}

marked_labels <- function(values, code) {
  is_made <- is.character(values) && is.null(dim(values)) && makes_labels(code)
  if (is_made) structure(as.vector(values), class = c("ember_labels", "character")) else values
}

# New data with the formula's computed features added to it.
formula_features <- function(schema, newdata, name) {
  formula <- schema$formula
  calls <- formula$expressions$features
  if (!length(calls)) {
    return(newdata)
  }
  data <- formula_data(as_table(newdata, name), name)
  rows <- nrow(data)
  # poly(a, b) would take a single `b` as its degree.
  if (rows == 1L && any(c("poly", "polym") %in% all.names(as.expression(calls)))) {
    return(take_rows(formula_features(schema, take_rows(data, c(1L, 1L)), name), 1L))
  }
  live <- calls[!names(calls) %in% formula$unused]
  columns <- elements_read(live, read_columns(formula, live, data, name))
  computed <- Map(evaluate_term, live, columns, list(formula_scope(formula)))
  for (label in formula$unused) computed[[label]] <- matrix(NA, rows, sum(schema$source == label))
  new_frame(c(.subset(data, !names(data) %in% names(calls)), computed), rows)
}

# The offset that the model's formula gives these rows, or NULL if it has none.
schema_offset <- function(fit, newdata, name = "newdata") {
  formula <- fit$schema$formula
  offset <- evaluate_kept(formula, formula$expressions$offset, newdata, name)
  if (!is.null(offset)) as_numbers(offset, "offset", matrix = TRUE)
}

# Each row's stratum as text, from a list of the values in strata(). It is missing if any of them is.
strata_labels <- function(values) {
  values <- lapply(values, function(column) tidy_text(as.character(column)))
  is_missing <- Reduce(`|`, lapply(values, function(text) is.na(text) | !nzchar(text)))
  replace(do.call(paste, c(values, sep = ", ")), is_missing, NA)
}

# NULL if the formula has no strata.
kept_strata <- function(formula, newdata, name) {
  values <- evaluate_kept(formula, formula$expressions$strata, newdata, name)
  if (!is.null(values)) strata_labels(values)
}

# The formula's response in these rows, as response_fields() gives it.
kept_response <- function(schema, newdata, name) {
  formula <- schema$formula
  code <- formula$expressions$response
  values <- evaluate_kept(formula, code, newdata, name, if (is.call(code)) formula$inputs)
  response_fields(marked_labels(values, code), schema[["response"]])
}

# NULL for a model without a formula.
schema_response <- function(fit, newdata, name = "newdata") kept_response(fit$schema, newdata, name)$y

# The names in a formula that predict() would look up in the user's workspace, where they could be anything.
unbound_names <- function(formula) {
  used <- free_names(as.call(c(quote(list), live_expressions(formula))))
  values <- Filter(Negate(is_base_constant), setdiff(used$values, c(formula$columns, names(formula$scope))))
  c(values, paste0(setdiff(used$functions, c(safe_functions$base, "::", "structure")), "()", recycle0 = TRUE))
}

is_base_constant <- function(name) {
  name == ".Machine" || !startsWith(name, ".") && is.atomic(get0(name, baseenv(), ifnotfound = list()))
}
