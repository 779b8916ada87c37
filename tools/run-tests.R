# Tests the installed package and closes with a count of tests:  run-tests.R FOLDER [--filter REGEX]
arguments <- commandArgs(TRUE)
if (!(length(arguments) == 1 || (length(arguments) == 3 && arguments[[2]] == "--filter"))) {
  stop("The only option is --filter REGEX, which chooses test files.", call. = FALSE)
}

Sys.setenv(NOT_CRAN = "true")
results <- as.data.frame(testthat::test_dir(
  arguments[[1]],
  filter = if (length(arguments) == 3) arguments[[3]],
  reporter = "summary", package = "emberboost", load_package = "installed", stop_on_failure = FALSE
))

failed <- results$failed > 0 | results$error
skipped <- results$skipped & !failed
passed <- !failed & !skipped
cat(sprintf("%d passed, %d failed, %d skipped\n", sum(passed), sum(failed), sum(skipped)))
quit(status = any(failed) || !any(passed))
