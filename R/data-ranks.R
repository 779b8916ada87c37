# What the ranks must agree on before they fit one model: settings, the form of the labels, classes and groups.

# Evaluates `code` as one rank of `collective`: NULL for none, "mpi", or a team from new_team().
with_collective <- function(collective, code) {
  if (is.null(collective)) alone(code) else with_team(open_collective(collective), code)
}

open_collective <- function(collective) {
  if (inherits(collective, "ember_team")) {
    return(collective)
  }
  check_choice(collective, "mpi", "collective")
  mpi_team()
}

# Gives `value`, on which a generic dispatches. If evaluating it fails, the other ranks must not be left waiting.
before_collective <- function(value, ...) {
  place <- match("collective", ...names())
  if (is.na(place)) {
    return(value)
  }
  withCallingHandlers(value, error = function(error) {
    if (!is.null(...elt(place))) try(close_team(open_collective(...elt(place)), error), silent = TRUE)
  })
}

# `each` has a named list for each rank, or NULL for one that has no say. At the first field in which two ranks differ,
# calls `complain(name, ranks, values)` with their numbers, from 1.
check_alike <- function(each, complain) {
  ranks <- which(!vapply(each, is.null, NA))
  for (rank in ranks[-1L]) {
    pair <- c(ranks[[1L]], rank)
    for (name in unique(unlist(lapply(each[pair], names)))) {
      values <- lapply(each[pair], `[[`, name)
      if (!identical(values[[1L]], values[[2L]])) complain(name, pair, values)
    }
  }
}

# As check_settings(), which all ranks must come out of alike.
agreed_settings <- function(given) {
  given <- check_settings(alone(given))
  if (is.null(current_team())) {
    return(given)
  }
  if (length(given[["device"]]) > 1L) stop_input("With {.arg collective}, each rank has one {.arg device}.")
  shared <- given[setdiff(names(given), c("device", "threads", "verbose"))]
  if (!is.null(shared[["init"]])) shared$init <- cli::hash_obj_md5(unclass(shared$init)[c("forest", "best_round")])
  if (!is.null(shared[["validation"]]) && !is_fraction(shared$validation)) shared$validation <- "rows"
  if (!is.null(shared[["callbacks"]])) shared$callbacks <- length(c(shared$callbacks))
  check_alike(gather(c(list(), rapply(shared, deparse, "function", how = "replace"))), function(name, ranks, values) {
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

# Makes one rank's training data or dataset a part of the whole: all get the same classes, and groups are numbered
# through all ranks. A rank without rows takes the others' form. Joining again changes nothing.
join_ranks <- function(data, name = "the training data") {
  if (is.null(current_team())) {
    return(data)
  }
  rows <- NROW(data$y)
  forms <- gather(if (rows > 0L) c(empty_labels(data), list(formula = data[["formula"]])))
  model <- Find(Negate(is.null), forms)
  if (is.null(model)) stop_input("No rank has any rows of {name}.")
  check_alike(lapply(forms, describe_form), function(role, ranks, values) {
    stop_input("In {name}, {.arg {role}} is {values[[1]]} on rank {ranks[1]}, but {values[[2]]} on rank {ranks[2]}.")
  })
  check_same_terms(lapply(forms, `[[`, "formula"))
  if (rows == 0L) data[names(model)] <- model
  if (inherits(data, "ember_dataset")) check_same_bins(data, name)
  if (!is.null(data$weights) && max_ranks(data$weights) == 0) stop_input("{.arg weights} are all zero on every rank.")
  if (is.factor(data$y)) {
    text <- on_every_rank(rows == 0L || isTRUE(data$text_classes))
    data$y <- with_levels(data$y, merge_levels(lapply(forms, function(form) levels(form$y)), text))
  }
  if (!is.null(data$group)) data$group <- number_groups(data$group)
  data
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

# scale(), poly(), mean() and the like have left what they found in this rank's rows in the code of their terms.
check_same_terms <- function(formulas) {
  check_alike(lapply(formulas, formula_terms), function(term, ranks, values) {
    stop_input(c(
      "The formula's {.code {term}} differs between ranks {ranks}.",
      "If it depends on all the rows, as {.fn scale} and {.fn mean} do, compute it as a column first."
    ))
  })
}

check_same_bins <- function(dataset, name) {
  own <- list(device = dataset$device, bins = bins_hash(dataset))
  check_alike(gather(own), function(field, ranks, values) {
    if (field == "device") stop_device("Ranks {ranks} have {.val {values}}, but all need one kind of {.arg device}.")
    stop_input(c(
      "The columns, levels or cuts of {name} differ between ranks {ranks}.",
      "Give {.fn ember_dataset} the same {.arg reference} on all ranks, or {.arg collective}."
    ))
  })
}

with_levels <- function(y, levels) structure(as.integer(level_codes(y, levels)), levels = levels, class = class(y))

# Codes that still have their `ids` from identified_groups() are this rank's own.
number_groups <- function(group) {
  ids <- attr(group, "ids")
  each <- gather(ids)
  all <- unlist(each)
  twice <- anyDuplicated(all)
  if (twice) stop_shared_group(all[[twice]], rep(seq_along(each), lengths(each))[all == all[[twice]]])
  as.vector(group) + sum(lengths(each)[seq_len(current_team()$rank)])
}

# An integer64 arrives as a complex number.
stop_shared_group <- function(id, ranks) {
  stop_input(c(
    "The {.arg group} {.val {if (is.complex(id)) Re(id) else id}} has rows on ranks {ranks}.",
    "Keep each group's rows on one rank, and give groups on different ranks different values."
  ))
}

# The labels of all ranks' rows, for what must choose among them all.
all_labels <- function(data) {
  labels <- lapply(stats::setNames(nm = c("y", "weights", "group")), function(role) bind_ranks(data[[role]]))
  c(labels, list(rows = NROW(labels$y), originals = bind_ranks(data$copies$originals)))
}
