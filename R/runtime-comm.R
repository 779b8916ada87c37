# A communicator, as in MPI, joins the ranks that fit one model, each on its own rows. While one is active, every rank
# calls the helpers here in the same order. In one process they exchange nothing, so their callers need no second path.

active <- new.env(parent = emptyenv())

# `pointer` comes from an engine. The fields are `rank` (from 0), `ranks`, `local_rank` and `index`.
new_comm <- function(pointer) {
  facts <- as.list(.Call(ffi_comm_facts, pointer))
  structure(c(list(pointer = pointer), lapply(facts[names(facts) != "bytes"], as.integer)), class = "ember_comm")
}

# NULL in one process.
current_comm <- function() active$comm

comm_pointer <- function() active$comm$pointer

# The seconds that a rank waits for the others.
comm_timeout <- function() {
  check_number(getOption("emberboost.timeout", 300), "emberboost.timeout", open = "low", or_inf = TRUE)
}

# Evaluates `code` with `comm` active, or with NULL as one process.
using_comm <- function(comm, code) {
  before <- active$comm
  on.exit(active$comm <- before)
  active$comm <- comm
  code
}

# Evaluates `code` with `comm` active, and closes it. However a rank leaves early, the others are told.
with_comm <- function(comm, code) {
  force(comm)
  failure <- simpleError("It was interrupted.")
  on.exit(close_comm(comm, failure))
  result <- using_comm(comm, withCallingHandlers(code, error = function(error) failure <<- error))
  using_comm(comm, allgather(NULL)) # no rank succeeds unless all do
  failure <- NULL
  result
}

close_comm <- function(comm, failure = NULL) {
  .Call(ffi_comm_close, comm$pointer, if (!is.null(failure)) conditionMessage(failure))
}

# A list of every rank's value, in the order of the ranks.
allgather <- function(value) {
  if (is.null(active$comm)) {
    return(list(value))
  }
  lapply(.Call(ffi_comm_gather, comm_pointer(), serialize(value, NULL, xdr = FALSE)), unserialize)
}

# For the user's own functions, in which a fit or a dataset is this process's alone.
locally <- function(code) using_comm(NULL, code)

sum_ranks <- function(count) sum(unlist(allgather(count)))
on_any_rank <- function(flag) any(unlist(allgather(flag)))
on_every_rank <- function(flag) all(unlist(allgather(flag)))
max_ranks <- function(values) max(unlist(allgather(max(values, -Inf))))

# Only the first rank evaluates `code`, so its random numbers serve all.
from_first_rank <- function(code) allgather(if (is_first_rank()) locally(code))[[1L]]

is_first_rank <- function() is.null(active$comm) || active$comm$rank == 0L

# The sum of the counts of the ranks before this one.
sum_before <- function(count) sum(unlist(allgather(count))[seq_len(active$comm$rank %||% 0L)])

# All ranks' elements of a vector, or rows of a matrix, end to end. It is NULL on all ranks or on none.
bind_ranks <- function(values) {
  if (is.null(active$comm) || is.null(values)) {
    return(values)
  }
  bind_like(allgather(unname(unclass(values))), values)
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
own_part <- function(values, rows) if (is.null(active$comm)) values else values[sum_before(rows) + seq_len(rows)]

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

is_distributed <- function() !is.null(current_comm())
