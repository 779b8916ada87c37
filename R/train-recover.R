cut_short <- new.env(parent = emptyenv())

#' Recover the rounds of a fit that was cut short
#'
#' Ctrl-C (Esc in RStudio) stops a fit and frees its device memory. So does an error, in a callback for instance. The
#' rounds that were complete by then are kept as a model, until another fit is cut short.
#' Nothing is kept while settings are being chosen from the data, or their blend is fitted.
#'
#' @return The model from the last fit in this session that was cut short after at least one round. Use it like any
#'   other, or pass it as `init` to carry on.
#' @seealso [ember_validation] for callbacks and `init`.
#' @examples
#' fail <- function(state) if (state$round == 5) stop("The disk is full.")
#' try(emberboost(mpg ~ ., mtcars, rounds = 20, callbacks = fail))
#' ember_recover()$rounds
#' @export
ember_recover <- function() {
  if (is.null(cut_short$booster)) stop_input("There is nothing to recover: no fit was cut short after its first round.")
  cut_short$booster
}

# Evaluates `rounds` and returns booster(). If that does not finish, keeps booster() for ember_recover(), and lets the
# interrupt or error go on, so that a loop around the fit stops too.
recoverably <- function(rounds, run, booster) {
  finished <- interrupted <- FALSE
  on.exit(if (!finished && run$round > run$first) {
    cut_short$booster <- suspendInterrupts(booster())
    if (interrupted) message("Interrupted after round ", run$round, ". `ember_recover()` returns the model so far.")
  })
  withCallingHandlers(rounds, interrupt = function(condition) interrupted <<- TRUE)
  result <- booster()
  finished <- TRUE
  result
}
