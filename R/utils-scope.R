# Copies out just the objects that some code uses, so that a model never holds the environment it was written in.

# The names that code reads from outside itself: list(values, functions). `bound` are its own.
free_names <- function(code, bound = character()) {
  found <- list2env(list(values = character(), functions = character(), bound = bound))
  visit_code(code, found)
  list(values = unique(found$values), functions = unique(found$functions))
}

visit_code <- function(code, found) {
  if (is.symbol(code)) found$values <- c(found$values, setdiff(as.character(code), c("", found$bound)))
  if (!is.call(code)) {
    return(invisible())
  }
  head <- if (is.symbol(code[[1L]])) as.character(code[[1L]]) else ""
  if (nzchar(head)) found$functions <- c(found$functions, setdiff(head, found$bound))
  parts <- as.list(code)
  if (head == "function") {
    inner <- free_names(as.call(c(quote(`{`), as.list(code[[2L]]), code[[3L]])), c(found$bound, names(code[[2L]])))
    for (role in names(inner)) found[[role]] <- c(found[[role]], inner[[role]])
  } else if (head %in% c("<-", "=", "for") && is.symbol(code[[2L]])) {
    visit_code(code[[3L]], found)
    found$bound <- c(found$bound, as.character(code[[2L]]))
    lapply(parts[-(1:3)], visit_code, found)
  } else if (!head %in% c("::", ":::")) {
    lapply(if (head %in% c("$", "@")) parts[2L] else if (nzchar(head)) parts[-1L] else parts, visit_code, found)
  }
}

# Writes each call of a package's function as pkg::fn(), so that it works where that package is not attached.
qualify_calls <- function(code, env) {
  if (!is.call(code)) {
    return(code)
  }
  code <- map_calls(code, function(part) qualify_calls(part, env))
  if (!is.symbol(code[[1L]])) {
    return(code)
  }
  name <- as.character(code[[1L]])
  fn <- get0(name, env, mode = "function")
  home <- if (is.function(fn)) environment(fn)
  if (isNamespace(home) && !isBaseNamespace(home) && name %in% getNamespaceExports(home)) {
    code[[1L]] <- call("::", as.symbol(getNamespaceName(home)), code[[1L]])
  }
  code
}

# The objects behind a result of free_names(), as a named list, without those of base R.
capture_objects <- function(used, env, copies = new.env(), prepare = identity) {
  objects <- c(
    mget(used$values, env, ifnotfound = list(NULL), inherits = TRUE),
    mget(setdiff(used$functions, used$values), env, "function", ifnotfound = list(NULL), inherits = TRUE)
  )
  is_own <- function(name) !identical(objects[[name]], get0(name, baseenv())) && exists(name, env)
  lapply(objects[Filter(is_own, names(objects))], detach_function, copies, prepare)
}

# A user's function, with an environment that holds only what it uses. Anything else is returned as it is.
# `copies` lists the functions met so far, which ends the search where functions call each other. Each goes through
# `prepare()` first.
detach_function <- function(fn, copies = new.env(), prepare = identity) {
  if (typeof(fn) != "closure" || isNamespace(environment(fn))) {
    return(fn)
  }
  for (pair in copies$pairs) {
    if (identical(pair$original, fn)) {
      return(pair$copy)
    }
  }
  copy <- prepare(utils::removeSource(fn))
  home <- environment(copy)
  environment(copy) <- new.env(parent = .BaseNamespaceEnv)
  copies$pairs <- c(copies$pairs, list(list(original = fn, copy = copy)))
  used <- free_names(call("function", formals(copy), body(copy)))
  used$values <- grep("^\\.\\.(\\.|[0-9]+)$", used$values, value = TRUE, invert = TRUE)
  list2env(capture_objects(used, home, copies, prepare), environment(copy))
  copy
}

# A call as it was typed. do.call() puts values where names were, so each large one becomes a name for its class.
slim_call <- function(code) {
  if (is.call(code) && identical(code[[1L]], quote(`~`))) {
    attributes(code) <- NULL
    return(if (length(all.names(code)) > 5000L) as.symbol("<formula>") else code)
  }
  if (is.call(code) && identical(code[[1L]], quote(`function`))) {
    return(call("function", code[[2L]], slim_call(code[[3L]])))
  }
  if (is.call(code)) {
    return(as.call(lapply(as.list(code), slim_call)))
  }
  if (is.symbol(code) || is_small_value(code)) code else as.symbol(paste0("<", class(code)[[1L]], ">"))
}

is_small_value <- function(value) {
  if (is.list(value)) {
    return(!is.object(value) && length(value) <= 20L && all(vapply(value, is_small_value, NA)))
  }
  is.null(value) || is.atomic(value) && length(value) <= 20L && is.null(dim(value))
}
