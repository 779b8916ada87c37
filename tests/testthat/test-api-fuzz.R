# A model that was edited at random, as a list or as a file, either works or gets one of our errors.
# EMBERBOOST_FUZZ multiplies the number of edits.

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

# Changes one part of a nested list, or one element of that part.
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

# Returns how many uses were refused.
use_every_way <- function(fit, data, device, label) {
  path <- withr::local_tempfile() # nolint: object_usage_linter. `uses` reads it.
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

test_that("a booster with a random edit works or is refused, in every function that takes one", {
  models <- fuzz_models()
  for (device in test_devices()) {
    # Several quantiles cannot be exported.
    expect_identical(vapply(models$fits, use_every_way, 0L, models$data, device, "unedited"), c(0L, 0L, 1L))
    refused <- vapply(fuzz_trials(90), function(seed) {
      edited <- withr::with_seed(seed, mutate(models$fits[[seed %% 3L + 1L]]))
      use_every_way(edited, models$data, device, paste("seed", seed))
    }, 0L)
    expect_true(any(refused == 0L) && any(refused > 8L))
  }
})

test_that("a file with a random edit and a matching checksum works or is refused", {
  models <- fuzz_models()
  path <- withr::local_tempfile()
  documents <- lapply(models$fits, function(fit) read_json_tree(ember_save(fit, path)))
  loaded <- vapply(fuzz_trials(90), function(seed) {
    document <- documents[[seed %% 3L + 1L]]
    document$model <- withr::with_seed(seed, mutate(document$model))
    write_json_tree(document, path)
    document$checksum <- tree_checksum(read_json_tree(path)$model)
    write_json_tree(document, path)
    fit <- tryCatch(suppressWarnings(ember_load(path)), ember_error_model = function(error) NULL)
    if (!is.null(fit)) use_every_way(fit, models$data, utils::tail(test_devices(), 1L), paste("seed", seed))
    !is.null(fit)
  }, NA)
  expect_true(any(loaded) && !all(loaded))
})

test_that("a file with random bytes changed, lost or repeated is refused or means the same", {
  models <- fuzz_models()
  path <- ember_save(models$fits[[1L]], withr::local_tempfile())
  bytes <- readBin(path, raw(), file.size(path))
  expected <- predict(models$fits[[1L]], models$data)
  withr::local_seed(1)
  for (trial in fuzz_trials(100)) {
    at <- sample.int(length(bytes) - 20L, 1L) + 0:pick(0, 0, 1, 20)
    noise <- as.raw(sample(0:255, length(at), TRUE))
    writeBin(pick(replace(bytes, at, noise), bytes[-at], append(bytes, bytes[at], at[[1L]]), bytes[1:at[[1L]]]), path)
    scores <- tryCatch(predict(ember_load(path), models$data), ember_error_model = function(error) expected)
    expect_identical(scores, expected)
  }
  writeLines(paste0('{"format": "emberboost", "model": ', strrep("[", 1e6), strrep("]", 1e6), "}"), path)
  expect_error(ember_load(path), class = "ember_error_model")
})
