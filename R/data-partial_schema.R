# The partial schema of one batch or rank. Partial schemas can be merged, and `seen` is that of the parts so far.
#   rows, formula  as in training data; the formula is that of the largest part, which has `largest` rows
#   labels         the labels, with no rows
#   response, log_offset  as in training data
# Unless a reference has fixed the schema, it also has `schema` and, for each feature,
#   blank   whether it has only been missing, so that its type is a guess
#   orders  the distinct vectors of levels that it has had as a factor
# and the `facts` of label_facts().

# NULL for no rows, which say nothing.
partial_schema <- function(training, learn) {
  x <- training$x
  if (nrow(x) == 0L) {
    return(NULL)
  }
  labels <- empty_labels(training)
  seen <- list(rows = as.double(nrow(x)), largest = nrow(x), formula = training[["formula"]], labels = labels)
  seen[c("response", "log_offset")] <- list(training[["response"]], isTRUE(training$log_offset))
  if (!learn) {
    return(seen)
  }
  schema <- seen$schema <- learn_schema(x, training$counted)
  seen$facts <- label_facts(training, schema, exact = TRUE)
  seen$blank <- logical(length(schema$names))
  seen$orders <- vector("list", length(schema$names))
  if (is.data.frame(x)) {
    columns <- .subset(x, match(schema$source, column_names(x)))
    seen$blank <- vapply(columns, is_blank, NA, USE.NAMES = FALSE)
    for (j in which(vapply(columns, is.factor, NA))) {
      seen$orders[[j]] <- list(column_levels(columns[[j]], "ordered", NULL))
    }
  }
  seen
}

empty_labels <- function(data) {
  lapply(stats::setNames(nm = label_names), function(role) if (!is.null(data[[role]])) take_rows(data[[role]], 0L))
}

# `earlier` names the rows of `seen` in messages, which are about those of `more`.
merge_partial_schemas <- function(seen, more, earlier) {
  if (is.null(seen) || is.null(more)) {
    return(seen %||% more)
  }
  check_alike(lapply(unique(list(seen$labels, more$labels)), describe_form), function(role, parts, forms) {
    stop_input("{.arg {role}} is {forms[[2]]}, but it is {forms[[1]]} in {earlier}.")
  })
  check_alike(lapply(list(seen$formula, more$formula), formula_terms), function(term, parts, codes) {
    stop_input(c(
      "The formula's {.code {term}} is not what it is in {earlier}.",
      "If it depends on all the rows, as {.fn scale}, {.fn poly} and {.fn mean} do, compute it as a column first."
    ))
  })
  if (!identical(seen$response, more$response)) {
    stop_input("The response is in other units than in {earlier}. Give it the same ones everywhere.")
  }
  seen$rows <- seen$rows + more$rows
  inputs <- merge_inputs(seen$formula$inputs, more$formula$inputs, earlier)
  if (more$largest > seen$largest) seen[c("largest", "formula")] <- more[c("largest", "formula")]
  if (!is.null(inputs)) seen$formula$inputs <- inputs
  features <- c("schema", "blank", "orders")
  if (!identical(seen[features], more[features])) seen <- merge_features(seen, more, earlier)
  if (!is.null(seen$facts)) {
    seen$facts <- merge_label_facts(seen$facts, more$facts, match(seen$schema$names, more$schema$names))
  }
  seen
}

# What scale(), poly() and the like found in the rows is part of the code of their terms.
formula_terms <- function(formula) {
  if (!is.null(formula)) c(formula$expressions$features, formula$expressions[c("response", "offset", "weights")])
}

merge_features <- function(seen, more, earlier) {
  schema <- seen$schema
  positions <- match(schema$names, more$schema$names)
  lacking <- schema$names[is.na(positions)]
  extra <- setdiff(more$schema$names, schema$names)
  if (length(lacking)) stop_input("Column {.val {lacking[[1]]}} is missing, but it is in {earlier}.")
  if (length(extra)) stop_input("Column {.val {extra[[1]]}} is not in {earlier}.")
  other <- lapply(more$schema[c("kind", "levels", "units")], `[`, positions)
  orders <- more$orders[positions]
  filled <- !more$blank[positions]

  both <- filled & !seen$blank
  numbers <- kind_families[schema$kind] == "number" & kind_families[other$kind] == "number"
  clash <- match(TRUE, both & schema$kind != other$kind & !numbers)
  if (!is.na(clash)) {
    labels <- c(schema$levels[[clash]], other$levels[[clash]])
    stop_other_kind(schema$names[[clash]], other$kind[[clash]], schema$kind[[clash]], earlier, labels)
  }
  schema$kind[both & schema$kind != other$kind] <- "number"
  for (j in which(both & kind_families[schema$kind] == "labels")) {
    if (schema$kind[[j]] == "factor") schema$levels[[j]] <- union(schema$levels[[j]], other$levels[[j]])
    seen$orders[j] <- list(unique(c(seen$orders[[j]], orders[[j]])))
  }

  first <- filled & seen$blank
  for (field in names(other)) schema[[field]][first] <- other[[field]][first]
  seen$orders[first] <- orders[first]
  seen$blank[first] <- FALSE
  seen$schema <- schema
  seen
}

# The schema that learn_schema() and finish_labels() would give all the rows.
finish_schema <- function(seen) {
  schema <- seen$schema
  for (j in which(kind_families[schema$kind] == "labels")) {
    orders <- seen$orders[[j]]
    if (schema$kind[[j]] == "ordered") {
      schema$levels[[j]] <- merge_ordered_levels(orders, schema$names[[j]])
      next
    }
    used <- schema$levels[[j]]
    declared <- if (length(orders)) merge_levels(orders)
    schema$levels[[j]] <- c(declared[declared %in% used], sort_text(setdiff(used, declared)))
    has_unused <- all(used %in% declared) && length(used) < length(declared)
    schema$declared[j] <- list(if (has_unused) which(declared %in% used))
  }
  finish_labels(schema, seen$facts, is_text = lengths(seen$orders) == 0L)
}

# What decides the number that a value is sketched as.
number_coding <- function(schema) {
  list(schema$names, schema$levels[schema$kind == "ordered"], schema$units[schema$kind == "duration"])
}

# The partial schema of all ranks' rows.
schema_of_all_ranks <- function(seen) {
  each <- allgather(seen)
  whole <- NULL
  for (rank in seq_along(each)) {
    whole <- naming_part(paste("On rank", rank), merge_partial_schemas(whole, each[[rank]], "the ranks before it"))
  }
  whole
}

describe_form <- function(form) {
  if (is.null(form)) {
    return(NULL)
  }
  lapply(form[label_names], function(values) {
    if (inherits(values, "Surv")) {
      paste(surv_kinds[attr(values, "type")], "times")
    } else if (is.matrix(values)) {
      paste(c(ncol(values), "columns", colnames(values)), collapse = " ")
    } else if (is.null(values)) {
      "absent"
    } else {
      if (is.factor(values)) "classes" else if (is.logical(values)) "logical" else "numbers"
    }
  })
}
