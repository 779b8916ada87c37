# Evaluation sets: the rows that a fit measures, in the form that ffi_fit_set_evals() reads. A set is a list of
#   name        "train" or "validation"
#   pointer     its dataset's, and `places`: NULL, or the rows of that dataset that the set has
#   features    how many that dataset has
#   y, labels   the response as it was given, and the result of objective_labels()
#   copies      for training rows with factors, as with_copies() finds them
#   periods     for training rows with times, from factor_periods()
#   derived     NULL, or the recipes of the dataset's last features
#   milestones  NULL, or the only rounds at which it is measured, then 0
# and what plan_metrics() adds.

eval_sets <- function(dataset, validation, objective, settings, trial, metrics = fit_metrics(objective, settings)) {
  asked <- metrics$asked
  own <- metrics$own
  train <- eval_set("train", dataset, objective, settings)
  if (!is.null(validation)) {
    if (length(c(asked, own)) == 0L) {
      stop_input("With a function as {.arg objective}, {.arg validation} needs a {.arg metric} to measure.")
    }
    validation <- withCallingHandlers(
      eval_set("validation", rows_with_weight(validation), as_measured(objective, settings$metric), settings),
      ember_error_input = function(error) stop_as("input", paste("In `validation`:", conditionMessage(error)))
    )
    validation <- plan_metrics(validation, if (length(asked)) asked else own)
    # Sorting the training rows, or handing them to R, would cost more than the round itself.
    cheap <- Filter(function(metric) metric$row_by_row, asked)
    train <- plan_metrics(train, if (trial) list() else if (length(cheap)) cheap else own)
    return(list(train = train, validation = validation))
  }
  if (length(asked) == 0L && length(settings$callbacks) == 0L) {
    # Nobody asked, so a few rounds must do for a learning curve, and none if even planning them takes a sort.
    train$milestones <- c(milestones(settings$rounds), 0L)
    if (objective$name == "lambdarank") own <- list()
  }
  list(train = plan_metrics(train, if (length(asked)) asked else own))
}

fit_metrics <- function(objective, settings) {
  list(asked = resolve_metrics(settings$metric), own = resolve_metrics(own_metric(objective)))
}

# 1, 2, 3, 4, 6, 8, 12, 16, 24, ... and the last.
milestones <- function(rounds) {
  steps <- c(1, outer(2:3, 2^(0:30)))
  as.integer(c(steps[steps < rounds], rounds))
}

eval_set <- function(name, dataset, objective, settings) {
  earlier <- if (!is.null(settings$init)) earlier_scores(settings$init, dataset, settings$threads)
  list(
    name = name, pointer = dataset$pointer, places = dataset$places, objective = objective, y = dataset$y,
    features = length(dataset$schema$names), labels = objective_labels(objective, dataset, earlier),
    copies = if (name == "train") copies_for_factors(dataset, settings$threads),
    periods = if (name == "train") factor_periods(dataset), derived = dataset[["derived"]]
  )
}

copies_for_factors <- function(dataset, threads) {
  if (any(dataset$schema$kind == "factor")) with_copies(dataset, threads)$copies
}

# The link scores of the model that is continued, without any offset. The dataset has that model's cuts and levels.
earlier_scores <- function(init, dataset, threads) {
  binned_scores(dataset, head_forest(init$forest, rounds_before(init)), threads)
}

rows_with_weight <- function(dataset) {
  if (dataset$weighted_rows == dataset$rows) {
    return(dataset)
  }
  at_places(dataset, which(dataset$weights > 0))
}

# The same bins, with the labels of these ascending rows alone, which all have weight.
at_places <- function(dataset, places) {
  dataset <- take_training_rows(dataset, places)
  dataset[c("places", "rows", "weighted_rows")] <- list(as.integer(places), length(places), length(places))
  dataset
}
