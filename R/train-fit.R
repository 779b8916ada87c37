# One model from a dataset, on the device that holds its bins.

# `validation` is in any form but a fraction.
fit_dataset <- function(dataset, validation, given, call) {
  dataset <- join_ranks(dataset)
  if (is_best(given)) dataset <- with_encoded_rows(dataset)
  settings <- complete_settings(given, dataset)
  objective <- fit_objective(given, settings, dataset)
  if (!is.null(validation) && !inherits(validation, "ember_dataset")) {
    rows <- validation_rows(validation, dataset$schema)
    if (!is_batched_anywhere(rows)) rows <- join_ranks(rows, "`validation`")
    validation <- bin_validation(rows, dataset, settings$threads)
    on.exit(free_dataset(validation))
  }
  if (!is.null(validation)) {
    check_dataset(validation, "validation")
    validation <- join_ranks(validation, "`validation`")
    check_validation(validation, dataset)
  }

  facts <- booster_facts(dataset, objective, settings, call)
  if (is.null(settings$rounds) && is.null(validation)) {
    return(fit_by_default(dataset, objective, settings, given, facts))
  }
  if (is.null(settings$rounds)) {
    settings <- stopping_settings(settings)
    facts$chosen <- "validation"
  }
  boost(dataset, objective, settings, validation, booster_maker(facts))
}

# Derived features are computed from the rows' values: the dataset's `table`, which only emberboost() can give it.
with_encoded_rows <- function(dataset) {
  if (is.null(dataset[["table"]]) || is_distributed()) {
    stop_input(c(
      "{.code effort = \"best\"} derives features from the values of all rows, on one device.",
      "It takes a data frame or a matrix: not a dataset, Arrow data, several cards or several ranks."
    ))
  }
  dataset$encoded <- encode_table(dataset$schema, dataset$table, "x")
  dataset
}
