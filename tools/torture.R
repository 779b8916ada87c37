# tools/platform adds this to a copy of the package. With EMBERBOOST_TORTURE set, R then collects garbage at every
# allocation that our C code makes, which exposes any object that it left unprotected.
.Call <- function(routine, ...) { # nolint: object_name_linter. It stands in for base R's.
  # Torturing the R functions that C calls back would take hours, and test only R.
  spare <- function(fn) {
    function(...) {
      torturing <- gctorture(FALSE)
      on.exit(gctorture(torturing))
      fn(...)
    }
  }
  arguments <- lapply(list(...), function(value) if (is.function(value)) spare(value) else value)
  call <- as.call(c(base::.Call, list(routine), arguments))
  on.exit(gctorture(FALSE))
  gctorture(nzchar(Sys.getenv("EMBERBOOST_TORTURE")))
  eval(call)
}
