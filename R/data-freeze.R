# Rewrites a term so that it means in any rows what it meant in training, and needs no more than it must.

summary_functions <- c("mean", "median", "sd", "var", "mad", "IQR", "min", "max", "range", "sum", "quantile")

# These evaluate their arguments elsewhere, or not at all.
quoting_functions <- c("~", "with", "within", "subset", "transform", "quote", "bquote", "substitute", "local", "::")

# get(name) and eval(as.name(name)) become the column that they name.
resolve_names <- function(code, env) {
  if (!is.call(code) || !any(c("get", "eval") %in% all.names(code))) {
    return(code)
  }
  operator <- operator_of(code)
  if (length(code) == 2L && (operator == "get" || operator == "eval" && operator_of(code[[2L]]) %in% name_makers)) {
    name <- tryCatch(eval(code[[2L]], env), error = function(error) NULL)
    if (is.symbol(name) || is_text(name, 1L) && nzchar(name)) {
      return(as.symbol(name))
    }
  }
  if (operator == "function") code else map_calls(code, function(part) resolve_names(part, env))
}

name_makers <- c("as.name", "as.symbol")

# Puts in what training's rows decided: summaries, the units of a difference of times, and the levels behind codes.
# `bare` is TRUE where a duration's units go on with its value, as a feature's do.
freeze_term <- function(code, data, env, bare = FALSE) {
  operator <- operator_of(code)
  if (operator %in% summary_functions) {
    return(evaluate_term(code, data, env))
  }
  if (!is.call(code) || operator %in% c("function", quoting_functions)) {
    return(code)
  }
  code <- map_calls(code, function(part) freeze_term(part, data, env, bare && operator %in% c("I", "(")))
  if (operator %in% c(number_casts, "relevel") && length(code) > 1L && is.call(code[[2L]])) {
    code[[2L]] <- freeze_levels(code[[2L]], data, env)
  }
  if (!bare && operator %in% c("-", "difftime")) freeze_units(code, data, env) else code
}

# A factor's codes follow its levels, which other rows would order differently or lack.
freeze_levels <- function(code, data, env) {
  value <- evaluate_term(code, data, env)
  is_frozen <- operator_of(code) == "factor" && "levels" %in% names(code)
  if (!is.factor(value) || is_frozen || is_nearly_distinct(nlevels(value), length(value))) {
    return(code)
  }
  as.call(c(quote(factor), code, list(levels = levels(value)), if (is.ordered(value)) list(ordered = TRUE)))
}

# R gives a difference of times the units that suit the smallest of them.
freeze_units <- function(code, data, env) {
  if (operator_of(code) == "difftime") {
    if (!"units" %in% names(match.call(difftime, code))) code$units <- units(evaluate_term(code, data, env))
    return(code)
  }
  is_time <- function(side) inherits(evaluate_term(side, data, env), "POSIXt")
  if (length(code) == 3L && is_time(code[[3L]]) && is_time(code[[2L]])) {
    return(call("difftime", code[[2L]], code[[3L]], units = units(evaluate_term(code, data, env))))
  }
  code
}

# These take a part of an object, or sum it up.
reducing_functions <- c("$", "[", "[[", "@", "nrow", "ncol", "length", "levels", "names", "unique", summary_functions)

# Replaces each part of an object of `env`, such as people$age[1], by a name for its value, which is assigned in
# `found`: the rest of the object is then not needed. `varying` names what does not come from `env`.
fold_constants <- function(code, env, varying, found, is_wanted = function(value) TRUE) {
  operator <- operator_of(code)
  if (!is.call(code) || operator %in% quoting_functions) {
    return(code)
  }
  if (operator == "function") varying <- c(varying, names(code[[2L]]), assigned_names(code))
  value <- if (operator %in% reducing_functions) constant_value(code, env, varying)
  name <- if (!is.null(value) && is_wanted(value)) term_label(code)
  if (is.null(name) || nchar(name, "bytes") > 1000L) {
    return(map_calls(code, function(part) fold_constants(part, env, varying, found, is_wanted)))
  }
  assign(name, value, found)
  as.symbol(name)
}

# NULL unless `code` is sure to give the same value whenever it runs.
constant_value <- function(code, env, varying) {
  used <- free_names(code)
  is_pure <- all(used$functions %in% c(reducing_functions, unlist(safe_functions)))
  if (is_pure && length(used$values) && !any(c(used$values, used$functions) %in% varying)) {
    tryCatch(eval(code, env), error = function(error) NULL)
  }
}

assigned_names <- function(code) {
  assignments <- Filter(function(call) operator_of(call) %in% c("<-", "<<-", "=", "for"), calls_within(code))
  unlist(lapply(assignments, function(call) all.vars(call[[2L]])))
}

# A user's function that holds only the parts of objects that it reads.
fold_function <- function(fn) {
  found <- new.env(parent = environment(fn))
  code <- fold_constants(call("function", formals(fn), body(fn)), environment(fn), character(), found)
  if (length(found)) eval(code, found) else fn
}
