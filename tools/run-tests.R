# Tests the installed package and closes with a count of tests:  run-tests.R FOLDER [--filter REGEX]
# If EMBERBOOST_EXPECTED_SKIPS is set, a skip whose reason does not match that regular expression is a failure.
arguments <- commandArgs(TRUE)
if (!(length(arguments) == 1 || (length(arguments) == 3 && arguments[[2]] == "--filter"))) {
  stop("The only option is --filter REGEX, which chooses test files.", call. = FALSE)
}

# testthat's results leave out a skip at the top of a file, though it stands for all the tests below it.
skips <- data.frame(file = character(), reason = character())
reporter <- R6::R6Class(inherit = testthat::SummaryReporter, public = list(
  file = NULL,
  start_file = function(filename) {
    self$file <- filename
    super$start_file(filename)
  },
  add_result = function(context, test, result) {
    if (inherits(result, "expectation_skip")) {
      reason <- sub("^Reason: ", "", conditionMessage(result))
      skips[nrow(skips) + 1L, ] <<- list(self$file, reason)
    }
    super$add_result(context, test, result)
  }
))$new()

Sys.setenv(NOT_CRAN = "true")
results <- as.data.frame(testthat::test_dir(
  arguments[[1]],
  filter = if (length(arguments) == 3) arguments[[3]],
  reporter = reporter, package = "emberboost", load_package = "installed", stop_on_failure = FALSE
))

unexpected <- skips[!grepl(Sys.getenv("EMBERBOOST_EXPECTED_SKIPS"), skips$reason), ]
cat(sprintf("Unexpected skip in %s: %s\n", unexpected$file, unexpected$reason), sep = "")
failed <- results$failed > 0 | results$error
passed <- !failed & !results$skipped
failures <- sum(failed) + nrow(unexpected)
cat(sprintf("%d passed, %d failed, %d skipped\n", sum(passed), failures, nrow(skips) - nrow(unexpected)))
quit(status = failures > 0 || !any(passed))
