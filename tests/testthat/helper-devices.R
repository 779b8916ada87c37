has_gpu <- function() nrow(ember_devices()) > 1L

# On a GPU host, EMBERBOOST_REQUIRE_GPU=true turns the skip into a failure, so that a broken build cannot pass.
skip_without_gpu <- function() {
  if (has_gpu()) {
    return(invisible())
  }
  reason <- paste("no usable GPU:", paste(attr(ember_devices(), "problems"), collapse = " "))
  if (identical(Sys.getenv("EMBERBOOST_REQUIRE_GPU"), "true")) stop(reason, call. = FALSE)
  testthat::skip(reason)
}

# The devices to run a test on: for (device in test_devices()) ...
test_devices <- function() c("cpu", if (has_gpu()) "cuda")
