cut_short <- new.env(parent = emptyenv())

#' Recover the rounds of a fit that was cut short
#'
#' Ctrl-C (Esc in RStudio) stops a fit and frees its device memory. So does an error, in a callback for instance. The
#' rounds that were complete by then are kept as a model, until another fit is cut short.
#' A fit that chooses its own settings keeps the best trial that had ended, as the mean of its models of each fold.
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

# Gives the value of `work`. If that does not finish, keeps any model that so_far() gives for ember_recover(), and lets
# the interrupt or error go on, so that a loop around the fit stops too.
recoverably <- function(work, so_far) {
  finished <- interrupted <- FALSE
  on.exit(if (!finished) keep_cut_short(suspendInterrupts(so_far()), interrupted))
  result <- withCallingHandlers(work, interrupt = function(condition) interrupted <<- TRUE)
  finished <- TRUE
  result
}

keep_cut_short <- function(booster, interrupted) {
  if (is.null(booster)) {
    return()
  }
  cut_short$booster <- booster
  when <- if (identical(booster$chosen, "cut short")) "after some trials" else paste("after round", booster$rounds)
  if (interrupted) message("Interrupted ", when, ". `ember_recover()` returns the model so far.")
}
