# An outline is what some rows show of the whole data's form. Those of batches and of ranks merge alike.
#   rows, formula  as in training data; the formula is that of the largest part, which has `largest` rows
#   labels         the labels, with no rows
#   response, log_offset  as in training data
# Unless a reference has fixed the schema, it also has `schema` and, for each feature,
#   blank   whether it has only been missing, so that its type is a guess
#   orders  the distinct vectors of levels that it has had as a factor
# and the `facts` of label_facts().

# NULL for no rows, which say nothing.
outline_of <- function(training, learn) {
  x <- training$x
  if (nrow(x) == 0L) {
    return(NULL)
  }
  labels <- empty_labels(training)
  outline <- list(rows = as.double(nrow(x)), largest = nrow(x), formula = training[["formula"]], labels = labels)
  outline[c("response", "log_offset")] <- list(training[["response"]], isTRUE(training$log_offset))
  if (!learn) {
    return(outline)
  }
  schema <- outline$schema <- learn_schema(x, training$counted)
  outline$facts <- label_facts(training, schema, exact = TRUE)
  outline$blank <- logical(length(schema$names))
  outline$orders <- vector("list", length(schema$names))
  if (is.data.frame(x)) {
    columns <- .subset(x, match(schema$source, column_names(x)))
    outline$blank <- vapply(columns, is_blank, NA, USE.NAMES = FALSE)
    for (j in which(vapply(columns, is.factor, NA))) {
      outline$orders[[j]] <- list(column_levels(columns[[j]], "ordered", NULL))
    }
  }
  outline
}

empty_labels <- function(data) {
  lapply(stats::setNames(nm = label_names), function(role) if (!is.null(data[[role]])) take_rows(data[[role]], 0L))
}

# `earlier` names the rows of `outline` in messages, which are about those of `more`.
merge_outlines <- function(outline, more, earlier) {
  if (is.null(outline) || is.null(more)) {
    return(outline %||% more)
  }
  check_alike(lapply(unique(list(outline$labels, more$labels)), describe_form), function(role, parts, forms) {
    stop_input("{.arg {role}} is {forms[[2]]}, but it is {forms[[1]]} in {earlier}.")
  })
  check_alike(lapply(list(outline$formula, more$formula), formula_terms), function(term, parts, codes) {
    stop_input(c(
      "The formula's {.code {term}} is not what it is in {earlier}.",
      "If it depends on all the rows, as {.fn scale}, {.fn poly} and {.fn mean} do, compute it as a column first."
    ))
  })
  if (!identical(outline$response, more$response)) {
    stop_input("The response is in other units than in {earlier}. Give it the same ones everywhere.")
  }
  outline$rows <- outline$rows + more$rows
  inputs <- merge_inputs(outline$formula$inputs, more$formula$inputs, earlier)
  if (more$largest > outline$largest) outline[c("largest", "formula")] <- more[c("largest", "formula")]
  if (!is.null(inputs)) outline$formula$inputs <- inputs
  features <- c("schema", "blank", "orders")
  if (!identical(outline[features], more[features])) outline <- merge_features(outline, more, earlier)
  if (!is.null(outline$facts)) {
    outline$facts <- merge_label_facts(outline$facts, more$facts, match(outline$schema$names, more$schema$names))
  }
  outline
}

# What scale(), poly() and the like found in the rows is part of the code of their terms.
formula_terms <- function(formula) {
  if (!is.null(formula)) c(formula$expressions$features, formula$expressions[c("response", "offset", "weights")])
}

merge_features <- function(outline, more, earlier) {
  schema <- outline$schema
  places <- match(schema$names, more$schema$names)
  lacking <- schema$names[is.na(places)]
  extra <- setdiff(more$schema$names, schema$names)
  if (length(lacking)) stop_input("Column {.val {lacking[[1]]}} is missing, but it is in {earlier}.")
  if (length(extra)) stop_input("Column {.val {extra[[1]]}} is not in {earlier}.")
  other <- lapply(more$schema[c("kind", "levels", "units")], `[`, places)
  orders <- more$orders[places]
  filled <- !more$blank[places]

  both <- filled & !outline$blank
  numbers <- kind_families[schema$kind] == "number" & kind_families[other$kind] == "number"
  clash <- match(TRUE, both & schema$kind != other$kind & !numbers)
  if (!is.na(clash)) {
    labels <- c(schema$levels[[clash]], other$levels[[clash]])
    stop_other_kind(schema$names[[clash]], other$kind[[clash]], schema$kind[[clash]], earlier, labels)
  }
  schema$kind[both & schema$kind != other$kind] <- "number"
  for (j in which(both & kind_families[schema$kind] == "labels")) {
    if (schema$kind[[j]] == "factor") schema$levels[[j]] <- union(schema$levels[[j]], other$levels[[j]])
    outline$orders[j] <- list(unique(c(outline$orders[[j]], orders[[j]])))
  }

  first <- filled & outline$blank
  for (field in names(other)) schema[[field]][first] <- other[[field]][first]
  outline$orders[first] <- orders[first]
  outline$blank[first] <- FALSE
  outline$schema <- schema
  outline
}

# The schema that learn_schema() and settle_labels() would give all the rows.
settle_schema <- function(outline) {
  schema <- outline$schema
  for (j in which(kind_families[schema$kind] == "labels")) {
    orders <- outline$orders[[j]]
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
  settle_labels(schema, outline$facts, is_text = lengths(outline$orders) == 0L)
}

# What decides the number that a value is sketched as.
number_coding <- function(schema) {
  list(schema$names, schema$levels[schema$kind == "ordered"], schema$units[schema$kind == "duration"])
}

# The outline of all ranks' rows.
agreed_outline <- function(outline) {
  each <- gather(outline)
  whole <- NULL
  for (rank in seq_along(each)) {
    whole <- naming_part(paste("On rank", rank), merge_outlines(whole, each[[rank]], "the ranks before it"))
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
