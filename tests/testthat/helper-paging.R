# The CPU's memory is counted, and capped, as a card's is.
local_card <- function(device, cap = NULL, envir = parent.frame()) {
  if (device == "cpu") withr::local_envvar(EMBERBOOST_PRETEND_CARD = "1", .local_envir = envir)
  withr::local_options(emberboost.device_memory = cap, .local_envir = envir)
}

with_paging <- function(code) withr::with_envvar(c(EMBERBOOST_PAGED = "1"), code)

# The most that `code` held on a card beyond what was held before.
card_peak <- function(code) {
  gc()
  held <- audit()[["card_bytes"]]
  force(code)
  audit()[["peak_card_bytes"]] - held
}

is_paged <- function(dataset) .Call(ffi_dataset_paged, dataset$pointer) # nolint: object_usage_linter.
