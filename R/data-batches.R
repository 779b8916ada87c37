# Sources of rows that come a batch at a time.

# `read(i)` gives batch i, or NULL after the last, and is called with 1, 2, ... in each reading. `prepare(batch)` makes
# training data of it. `close()`, if any, ends the last reading.
new_batches <- function(read, prepare, close = NULL) {
  if (!is.function(read) || length(formals(args(read))) == 0L) {
    stop_input("{.arg batches} must be a function that takes a batch's number, as in {.code function(i) ...}.")
  }
  structure(list(read = read, prepare = prepare, close = close, seen = new.env()), class = "ember_batches")
}

# Batches have no labels until they are binned, so if any rank has them, all ranks bin first and join afterwards.
is_batched_anywhere <- function(rows) on_any_rank(inherits(rows, "ember_batches"))

# R would let several large batches pile up before it collected them.
bytes_between_collections <- 2^27

# Calls `visit(training)` for each batch. Every reading must give what the first did.
each_batch <- function(batches, visit) {
  first <- batches$seen$prints
  prints <- numeric()
  uncollected <- 0
  collected <- FALSE
  empty <- 0L
  repeat {
    i <- length(prints) + 1L
    batch <- locally(batches$read(i))
    if (is.null(batch)) break
    naming_part(paste("In batch", i), {
      batch <- batches$prepare(batch)
      prints[[i]] <- fingerprint(batch)
      if (!is.null(first) && !identical(prints[[i]], first[i])) stop_changed("It is not what it was the first time.")
      visit(batch)
    })
    empty <- if ((batch$source_count %||% nrow(batch$x)) == 0L) empty + 1L else 0L
    if (empty > most_empty_batches()) {
      stop_input("Batches {i - empty + 1L} to {i} are all empty. After the last batch, {.arg batches} must give NULL.")
    }
    uncollected <- uncollected + 8 * if (isS4(batch$x)) length(batch$x@x) else prod(dim(batch$x))
    batch <- NULL
    if (uncollected > bytes_between_collections) {
      gc(FALSE)
      uncollected <- 0
      collected <- TRUE
    }
  }
  if (collected) gc(FALSE)
  if (i <= length(first)) stop_changed(paste("Batch", i, "was there the first time, but not when it was read again."))
  batches$seen$prints <- prints
}

# A query that pages through a table gives empty results for ever.
most_empty_batches <- function() 10000L

stop_changed <- function(problem) {
  stop_input(c(problem, "Batches are read more than once, and batch {.var i} must hold the same rows each time."))
}

fingerprint <- function(training) {
  x <- training$x
  values <- if (isS4(x)) list(x@p, x@i, x@x) else x
  .Call(ffi_fingerprint, list(values, training[label_names]), resolve_threads(NULL))
}

no_rows <- function() list(x = new_frame(list(), 0L))

# Batches of list(x = , y = , ...). `reference` is NULL or a schema.
table_batches <- function(read, reference, close = NULL) {
  new_batches(read, close = close, function(batch) {
    if (is.data.frame(batch) && !is.null(reference$formula)) batch <- list(x = batch)
    if (!is.list(batch) || is.data.frame(batch) || is.null(batch[["x"]])) {
      stop_input(c(
        "A batch must be {.code list(x = , y = )}, or NULL after the last, not {describe_value(batch)}.",
        if (is.data.frame(batch)) "Data frames need a formula: {.code ember_dataset(y ~ ., batches = )}."
      ))
    }
    unknown <- names(batch)[!names(batch) %in% c("x", label_names)]
    if (length(unknown)) {
      stop_input("There is an unknown element {.val {unknown[[1]]}}.{suggest(unknown[[1]], label_names)}")
    }
    if (NROW(batch$x) == 0L && NROW(batch$y) == 0L) {
      return(no_rows())
    }
    training_from_table(batch$x, batch[names(batch) != "x"], reference, partial = TRUE)
  })
}

# Batches of data frames, for the formula method whose frame is `method`.
formula_batches <- function(read, method, caller, reference, close = NULL) {
  force(method)
  force(caller)
  new_batches(read, close = close, function(batch) {
    if (!is.data.frame(batch) && !is.matrix(batch)) {
      stop_input("With a formula, a batch must be a data frame, or NULL after the last, not {describe_value(batch)}.")
    }
    if (nrow(batch) == 0L) {
      return(no_rows())
    }
    batch <- formula_data(batch, "data")
    check_labels_by_row(method, caller, batch)
    check_own_columns(training_from_formula(method, caller, reference, batch, partial = TRUE), batch)
  })
}

# The code of the arguments that are looked up in the data.
label_codes <- function(method) {
  codes <- lapply(stats::setNames(nm = c("weights", "offset", "group", "time", "subset")), argument_code, method)
  Filter(Negate(is.null), codes)
}

# In one table, `offset(rank(x))` or `subset = 1:100` means what it says. Batch by batch it would mean something else.
check_labels_by_row <- function(method, caller, data) {
  env <- environment(method$formula) %||% caller
  codes <- label_codes(method)
  for (name in names(codes)) {
    check_by_row(name, codes[[name]], data, function(rows) evaluate_argument(name, method, rows, caller, env)$value)
  }
  for (code in read_terms(method$formula[[length(method$formula)]], character)$offsets) {
    if (!any(all.vars(resolve_names(code, env)) %in% names(data))) stop_outside_batches(term_label(code))
  }
}

check_by_row <- function(name, code, data, evaluate) {
  values <- evaluate(data)
  if (is.null(values)) {
    return(invisible())
  }
  if (!any(free_names(code)$values %in% names(data))) stop_outside_batches(name)
  if (name == "subset" && !is.logical(values)) stop_input("With batches, {.arg subset} must be logical.")
  if (is.call(code) && !is_row_by_row(values, data, evaluate, code)) {
    stop_input(c(
      "The value of {.code {term_label(code)}} in a row depends on the other rows, which other batches do not have.",
      "Compute it as a column first."
    ))
  }
}

stop_outside_batches <- function(name) stop_input("With batches, {.arg {name}} must come from their columns.")

# A vector that is found outside the data, and is as long as a batch, would be used again for every batch.
check_own_columns <- function(training, data) {
  plain <- setdiff(names(training$x), names(training$formula$expressions$features))
  for (name in setdiff(c(plain, training$formula$columns), column_names(data))) stop_outside_batches(name)
  training
}

# What a formula method has been given: training data, or batches that new_dataset() will read.
rows_from_formula <- function(method, caller, reference) {
  if (!is.null(method$batches)) {
    if (!is.null(method$data)) stop_input("Give {.arg data} or {.arg batches}, not both.")
    return(formula_batches(method$batches, method, caller, reference))
  }
  if (!is_arrow(method$data)) {
    return(training_from_formula(method, caller, reference))
  }
  used <- unlist(lapply(c(method$formula, label_codes(method)), all.names))
  source <- arrow_source(method$data, if (!any(c(".", "get", "eval") %in% used)) used)
  formula_batches(source$read, method, caller, reference, source$close)
}

# As training_from_table(), which also takes Arrow data if the formula of `reference` says what is in it.
rows_from_table <- function(x, labels, reference, name = "x") {
  if (!is_arrow(x)) {
    return(training_from_table(x, labels, reference, name))
  }
  if (is.null(reference$formula) || !all(vapply(labels, is.null, NA))) {
    stop_input("Arrow data needs a formula that names its response, as in {.code emberboost(y ~ ., data)}.")
  }
  source <- arrow_source(x, c(reference$source, reference$formula$columns))
  table_batches(source$read, reference, source$close)
}
