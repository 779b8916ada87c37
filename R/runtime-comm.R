# The ranks that fit one model together, each on its own rows. While a team is at work, every rank calls the helpers
# here in the same order. In one process they exchange nothing, so code that uses them needs no second path.

teamwork <- new.env(parent = emptyenv())

# `pointer` comes from an engine. The fields are `rank` (from 0), `ranks`, `local_rank` and `index`.
new_team <- function(pointer) {
  facts <- as.list(.Call(ffi_team_facts, pointer))
  structure(c(list(pointer = pointer), lapply(facts[names(facts) != "bytes"], as.integer)), class = "ember_team")
}

# NULL in one process.
current_team <- function() teamwork$team

# For r_team() in the glue.
team_pointer <- function() teamwork$team$pointer

# The seconds that a rank waits for the others.
team_timeout <- function() {
  check_number(getOption("emberboost.timeout", 300), "emberboost.timeout", open = "low", or_inf = TRUE)
}

# Evaluates `code` with `team` at work, or with NULL as one process.
as_team <- function(team, code) {
  before <- teamwork$team
  on.exit(teamwork$team <- before)
  teamwork$team <- team
  code
}

# Evaluates `code` as the whole of a team's work, and closes the team. However a rank leaves early, the others are told.
with_team <- function(team, code) {
  force(team)
  failure <- simpleError("It was interrupted.")
  on.exit(close_team(team, failure))
  result <- as_team(team, withCallingHandlers(code, error = function(error) failure <<- error))
  as_team(team, gather(NULL)) # no rank succeeds unless all do
  failure <- NULL
  result
}

close_team <- function(team, failure = NULL) {
  .Call(ffi_team_close, team$pointer, if (!is.null(failure)) conditionMessage(failure))
}

# A list of every rank's value, in the order of the ranks.
gather <- function(value) {
  if (is.null(teamwork$team)) {
    return(list(value))
  }
  lapply(.Call(ffi_team_gather, team_pointer(), serialize(value, NULL, xdr = FALSE)), unserialize)
}

# For the user's own functions, in which a fit or a dataset is this process's alone.
alone <- function(code) as_team(NULL, code)

sum_ranks <- function(count) sum(unlist(gather(count)))
on_any_rank <- function(flag) any(unlist(gather(flag)))
on_every_rank <- function(flag) all(unlist(gather(flag)))
max_ranks <- function(values) max(unlist(gather(max(values, -Inf))))

# Only the first rank evaluates `code`, so its random numbers serve all.
from_first_rank <- function(code) gather(if (is_first_rank()) alone(code))[[1L]]

is_first_rank <- function() is.null(teamwork$team) || teamwork$team$rank == 0L

# The sum of the counts of the ranks before this one.
sum_before <- function(count) sum(unlist(gather(count))[seq_len(teamwork$team$rank %||% 0L)])

# All ranks' elements of a vector, or rows of a matrix, end to end. It is NULL on all ranks or on none.
bind_ranks <- function(values) {
  if (is.null(teamwork$team) || is.null(values)) {
    return(values)
  }
  bind_like(gather(unname(unclass(values))), values)
}

# Plain vectors or matrices end to end, with the class and other attributes of `values`.
bind_like <- function(pieces, values) {
  all <- if (is.matrix(values)) do.call(rbind, pieces) else unlist(pieces)
  if (is.matrix(values)) colnames(all) <- colnames(values)
  kept <- setdiff(names(attributes(values)), c("dim", "dimnames", "names"))
  attributes(all)[kept] <- attributes(values)[kept]
  all
}

# This rank's `rows` elements of a vector over all ranks' rows.
own_part <- function(values, rows) if (is.null(teamwork$team)) values else values[sum_before(rows) + seq_len(rows)]

# `each` has a named list for each rank, or NULL for one that has no say. At the first field in which two ranks differ,
# calls `complain(name, ranks, values)` with their numbers, from 1.
check_alike <- function(each, complain) {
  ranks <- which(!vapply(each, is.null, NA))
  for (rank in ranks[-1L]) {
    pair <- c(ranks[[1L]], rank)
    for (name in unique(unlist(lapply(each[pair], names)))) {
      values <- lapply(each[pair], `[[`, name)
      if (!identical(values[[1L]], values[[2L]])) complain(name, pair, values)
    }
  }
}
