#' List the devices that can train
#'
#' The CPU is always there. A GPU is listed if this build of the package can run on it; printing the result says what
#' was built, and why a GPU cannot be used.
#'
#' @return A data frame with a row for each usable device: `device` (the name to pass as `device`), `name`,
#'   `threads` (of the CPU), and for a GPU its compute `capability` and its `memory` in bytes.
#' @examples
#' ember_devices()
#' @export
ember_devices <- function() {
  cards <- .Call(ffi_cards)
  usable <- which(is.na(cards$problem))
  devices <- data.frame(
    device = c("cpu", sprintf("cuda:%d", usable - 1L)),
    name = c(R.version$arch, cards$name[usable]),
    threads = c(.Call(ffi_threads, resolve_threads(NULL)), rep(NA, length(usable))),
    capability = c(NA, cards$capability[usable]),
    memory = c(NA, cards$memory[usable])
  )
  unusable <- which(!is.na(cards$problem))
  problems <- c(cards$absence, sprintf("cuda:%d: %s", unusable - 1L, cards$problem[unusable]))
  structure(devices, build = cards$build, problems = problems, class = c("ember_devices", "data.frame"))
}

#' @export
`[.ember_devices` <- function(x, ...) as.data.frame(x)[...]

#' @export
print.ember_devices <- function(x, ...) {
  build <- attr(x, "build")
  details <- ifelse(
    x$device == "cpu",
    sprintf("%d thread%s", x$threads, ifelse(x$threads == 1L, "", "s")),
    sprintf("compute capability %s, %.1f GiB", x$capability, x$memory / 2^30)
  )
  writeLines(c(
    paste0("emberboost was built ", if (is.null(build)) "for the CPU only" else paste("with", build), "."),
    paste0("  ", format(x$device), "  ", x$name, ", ", details),
    sprintf("GPU not usable: %s", attr(x, "problems"))
  ))
  invisible(x)
}

# -1 for the CPU, or the index of a card that is usable.
resolve_device <- function(device) {
  index <- parse_device(device)
  turn <- current_comm()$local_rank %||% ((worker$local_rank %||% 1L) - 1L)
  if (identical(index, -1L)) index else .Call(ffi_choose_card, index, device == "auto", turn)
}

# As resolve_device(), without touching a GPU: NA stands for whichever card is usable.
parse_device <- function(device) {
  if (is.character(device) && length(device) > 1L) {
    stop_input("{.arg device} must name one device here. Only fitting, folds and tuning take several cards.")
  }
  if (is.character(device) && isTRUE(startsWith(device, "cuda:")) && isTRUE(grepl("^cuda:[0-9]{1,4}$", device))) {
    return(as.integer(substring(device, 6L)))
  }
  if (identical(device, "gpu")) stop_input("{.arg device} cannot be {.val gpu}. Did you mean {.val cuda}?")
  if (check_choice(device, c("auto", "cpu", "cuda", "cuda:0"), "device") == "cpu") -1L else NA_integer_
}

device_kind <- function(index) if (index < 0L) "cpu" else "cuda"
device_name <- function(index) if (index < 0L) "cpu" else paste0("cuda:", index)

# The argument, then the option, then a rank's share, then 0, which the core takes as all usable cores.
# R CMD check allows only two.
resolve_threads <- function(threads) {
  if (is.null(threads)) threads <- getOption("emberboost.threads") %||% current_comm()$threads
  if (is.null(threads)) {
    return(if (nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) 2L else 0L)
  }
  as.integer(check_number(threads, "threads", 1, 4096, whole = TRUE))
}

is_several <- function(device) is.character(device) && length(device) > 1L

# The position of the first value that is missing or out of range, or 0.
first_outside <- function(values, low = -.Machine$double.xmax, high = .Machine$double.xmax) {
  .Call(ffi_first_outside, values, low, high, resolve_threads(NULL))
}

# What this process keeps while it is a worker of a cluster: see dist-worker.R.
worker <- new.env(parent = emptyenv())

# The inverse of resolve_threads(), which gives 0 for all of them.
given_threads <- function(threads) if (threads > 0L) threads
