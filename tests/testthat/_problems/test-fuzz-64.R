# Extracted from test-fuzz.R:64

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "emberboost", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
fuzz_trials <- function(count) seq_len(count * as.double(Sys.getenv("EMBERBOOST_FUZZ", "1")))
fuzz_models <- function() {
  data <- varied_rows(120)
  data$wait <- as.difftime(data$noise, units = "mins")
  data$class <- cut(data$y, 3L)
  fit <- function(formula, ...) quick_fit(formula, data, ..., rounds = 2, max_leaves = 5)
  list(data = data, fits = list(
    fit(y ~ x + log(noise) + shop + city + size + wait, monotone = c(x = 1), interactions = list(c("x", "city"))),
    fit(class ~ x + city + day + open, validation = 0.3),
    fit(y ~ x + shop + offset(noise), objective = "quantile", quantiles = c(0.2, 0.8))
  ))
}
odd_value <- function() {
  pick(NULL, NA, NA_integer_, NaN, -1L, 0L, 1L, 3L, 1000000L, .Machine$integer.max, 0.5, -Inf, 1e300, "a", "", list())
}
mutate <- function(value, top = TRUE) {
  if (is.list(value) && length(value) && (top || stats::runif(1) < 0.9)) {
    shape <- oldClass(value)
    parts <- unclass(value)
    k <- sample.int(length(parts), 1L, prob = pmin(lengths(parts), 8) + 1)
    parts[k] <- list(mutate(parts[[k]], FALSE))
    return(structure(parts, class = shape))
  }
  if (!is.vector(value) || !length(value)) {
    return(odd_value())
  }
  k <- sample.int(length(value), 1L)
  element <- tryCatch(suppressWarnings(as.vector(c(odd_value(), NA)[[1L]], typeof(value))), error = function(e) NA)
  pick(odd_value(), value[-k], c(value, value[k]), rev(value), as.list(value), replace(value, k, element),
    replace(value, k, element), replace(value, k, element)
  )
}
use_every_way <- function(fit, data, device, label) {
  path <- withr::local_tempfile()
  uses <- expression(
    predict(fit, data, device = device), predict(fit, data[1:5, ], type = "interactions", device = device),
    utils::capture.output(summary(fit)), ember_trees(fit), importance(fit), ember_cuts(fit),
    ember_partial(fit, data, "x", grid = 2), ember_export(fit, path, offset = 0), ember_save(fit, path),
    ember_refit(fit, data, device = device),
    emberboost(ember_dataset(data, reference = fit, device = device), init = fit, rounds = 1)
  )
  refused <- vapply(uses, function(use) {
    outcome <- tryCatch(suppressWarnings(eval(use)), error = identity)
    if (inherits(outcome, "error") && !inherits(outcome, "ember_error")) {
      testthat::fail(paste0(label, ": ", deparse1(use), " gave: ", conditionMessage(outcome)))
    }
    inherits(outcome, "error")
  }, NA)
  sum(refused)
}

# test -------------------------------------------------------------------------
models <- fuzz_models()
for (device in test_devices()) {
    for (fit in models$fits) expect_identical(use_every_way(fit, models$data, device, "unedited"), 0L)
    refused <- vapply(fuzz_trials(120), function(seed) {
      edited <- withr::with_seed(seed, mutate(models$fits[[seed %% 3L + 1L]]))
      use_every_way(edited, models$data, device, paste("seed", seed))
    }, 0L)
    expect_true(any(refused == 0L) && any(refused > 8L))
  }
