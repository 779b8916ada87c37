#' Fit one model on the workers of a cluster
#'
#' Each worker loads its own rows and trains on a GPU of its own, and NVIDIA's NCCL sums their histograms. The rows
#' never leave their worker. The sums are exact, so with the same cuts and the same [set.seed()] here, the trees are
#' those of [emberboost()] on the shards laid end to end, however many workers there are.
#'
#' For data that one R session can hold, `emberboost(device = c("cuda:0", "cuda:1"))` is simpler: it starts and stops
#' its own workers. For ranks on CPUs, use `emberboost(collective = "mpi")`.
#'
#' @section Workers:
#' Every worker needs this version of emberboost, a GPU and NCCL 2.19 or later. Unless the system finds `libnccl.so.2`,
#' give its path in the option `emberboost.nccl` here, or in the variable `EMBERBOOST_NCCL` there. The workers of each
#' machine take its cards in turn, or those that `device` names, and share its cores. Workers that have to share a card
#' give the same model, but slowly. Options whose names start with `emberboost.` apply to the workers too.
#'
#' Functions, such as `shard`, an `objective` or `callbacks`, run on every worker, with copies of the objects that they
#' use. What they print is shown when the fit ends.
#'
#' @section Failures:
#' A worker's error ends the fit on all of them, and is raised here with its class. A worker that dies, or that leaves
#' the others waiting for longer than the option `emberboost.timeout` (300 seconds), is an `ember_error_device`. `shard`
#' itself may take any time. The workers that are left can be used again, and [ember_recover()] has the rounds so far.
#'
#' On a socket cluster, such as `parallel::makeCluster()` gives, the others stop at once after an error or Ctrl-C. A
#' mirai cluster cannot be told to: its workers go on until they finish, or find that one of them is gone.
#'
#' @param cluster A cluster from [parallel::makeCluster()] or `mirai::make_cluster()`.
#' @param shard A `function(rank, ranks)` that each worker calls with its number, from 1, and the number of workers. It
#'   returns that worker's rows, which may be none but must have all columns. A ranking group's rows must all be in one
#'   shard. The result is one of:
#'   * The `data` for `formula`: a data frame, or Arrow data.
#'   * A list of arguments for [emberboost()], such as `list(x = , y = , weights = )` or `list(data = , validation = )`.
#'   * `list(batches = )`, with a function as in [ember_dataset()].
#'   * An [ember_dataset()] that was built with the same `reference` on all workers.
#' @param reference `NULL`, or a dataset or a model whose cuts and levels to use. Otherwise the cuts come from a sketch
#'   of all shards, as those of batches do.
#' @param formula A formula, as in [emberboost()], unless `shard` gives `x` and `y`.
#' @param weights,offset,group,time,subset With a formula, as in [emberboost()]: they are looked up in each shard.
#' @param ... The settings of [emberboost()]. Rows given here as `validation` are measured by the first worker.
#' @return A model, as from [emberboost()].
#' @seealso `vignette("scaling", package = "emberboost")`, and `cluster` in [ember_cv()] and [ember_tune()].
#' @examplesIf sum(ember_devices()$device != "cpu") >= 2 && nzchar(Sys.getenv("EMBERBOOST_NCCL"))
#' cluster <- parallel::makeCluster(2)
#' shard <- function(rank, ranks) iris[parallel::splitIndices(nrow(iris), ranks)[[rank]], ]
#' set.seed(1)
#' fit <- ember_distribute(cluster, shard, Species ~ ., rounds = 20)
#' parallel::stopCluster(cluster)
#' predict(fit, head(iris))
#' @export
ember_distribute <- function(cluster, shard, formula = NULL, ..., weights = NULL, offset = NULL, group = NULL,
                             time = NULL, subset = NULL, reference = NULL) {
  check_cluster(if (!missing(cluster)) cluster)
  if (missing(shard) || !is.function(shard) || !takes_arguments(shard, 2L)) {
    stop_input("{.arg shard} must be a {.code function(rank, ranks)} that returns a worker's rows.")
  }
  given <- check_fit_settings(list(...))
  if (is_row_choice(given[["validation"]])) stop_input("Rows as {.arg validation} must come from {.arg shard}.")
  if (inherits(given[["validation"]], c("ember_dataset", "ArrowObject", "arrow_dplyr_query"))) {
    stop_input("This {.arg validation} cannot be sent to workers. Give its rows, or have {.arg shard} return it.")
  }
  call <- match.call()
  model <- portable_model(formula, as.list(call)[intersect(names(call), c(label_names, "subset"))], parent.frame())
  if (inherits(reference, "ember_dataset")) {
    reference <- structure(unclass(reference)[c("schema", "cuts", "max_bins")], class = "ember_dataset")
  }
  model$reference <- reference
  fit <- with_pool(cluster, given_or_default(given, "device"), together = TRUE, function(pool) {
    must_bin <- ask_workers(pool, load_shard, portable_shard(shard), model, portable_settings(given), random_state())
    if (any(unlist(must_bin))) ask_workers(pool, bin_shard, nccl_unique_id(pool))
    fit_on_workers(pool, fit_shard, nccl_unique_id(pool))
  })
  call[[1L]] <- quote(ember_distribute)
  fit$call <- slim_call(call)
  fit
}

# The formula and the code of `weights` and the like, as arguments, with the objects that they use as its environment.
portable_model <- function(formula, code, caller) {
  if (is.null(formula)) {
    for (name in names(code)) stop_input("Without a formula, {.arg shard} must return {.arg {name}} beside {.arg x}.")
    return(list())
  }
  if (!inherits(formula, "formula")) stop_input("{.arg formula} must be a formula, not {describe_value(formula)}.")
  objects <- c(
    capture_objects(free_names(as.call(c(quote(list), code))), caller),
    capture_objects(free_names(formula), environment(formula) %||% caller)
  )
  environment(formula) <- list2env(objects, parent = globalenv())
  c(list(formula = formula), code)
}

# A name such as `data` or `df` may stand for an object that only the workers have, where here it finds R's function.
portable_shard <- function(shard) {
  copy <- detach_function(shard)
  scope <- environment(copy)
  for (name in if (!isNamespace(scope)) intersect(ls(scope), free_names(body(shard))$values)) {
    home <- Find(function(package) identical(scope[[name]], asNamespace(package)[[name]]), c("stats", "utils"))
    if (!is.null(home)) rm(list = name, envir = scope)
  }
  copy
}

# ---- On a worker ----

# Each worker has random numbers of its own while it loads, and the caller's seed decides those too. Says whether the
# rows come in a form that only ember_dataset() takes.
load_shard <- function(shard, model, given, state) {
  set_random_state(state)
  set.seed(draw_seeds(worker$ranks)[[worker$rank]])
  rows <- shard_arguments(shard(worker$rank, worker$ranks), !is.null(model[["formula"]]))
  if (worker$rank > 1L) given$validation <- without_rows(given[["validation"]])
  for (name in intersect(names(rows), names(c(model, given)))) {
    stop_input("{.arg {name}} is both an argument and in the result of {.arg shard}.")
  }
  worker$arguments <- c(model, rows, given)
  any(c("batches", "reference") %in% names(worker$arguments))
}

shard_arguments <- function(rows, has_formula) {
  if (is.null(rows)) stop_input("{.arg shard} returned NULL. A worker without rows needs all columns and no rows.")
  if (inherits(rows, "ember_dataset")) {
    if (has_formula) stop_input("There is no {.arg formula} for a dataset. Give it to {.fn ember_dataset}.")
    return(list(dataset = on_own_device(rows)))
  }
  if (is.list(rows) && !is.object(rows) && any(c("x", "data", "batches") %in% names(rows))) {
    return(rows)
  }
  if (!has_formula) {
    stop_input("Without a formula, {.arg shard} must return {.code list(x = , y = )}, not {describe_value(rows)}.")
  }
  list(data = rows)
}

on_own_device <- function(dataset) {
  check_dataset(dataset, "shard")
  if (dataset$index == worker$index) {
    return(dataset)
  }
  worker$dataset <- unpack_dataset(pack_dataset(dataset), worker$index, resolve_threads(NULL))
}

# Validation rows in the same form, but none of them. Anything else is returned as it is.
without_rows <- function(validation) {
  if (is.data.frame(validation) || is.matrix(validation)) {
    return(take_rows(validation, integer()))
  }
  if (is.list(validation)) lapply(validation, take_rows, integer()) else validation
}

bin_shard <- function(nccl_id) {
  arguments <- worker$arguments
  binning <- names(arguments) %in% names(c(formals(ember_dataset.default), formals(ember_dataset.formula)))
  reference <- if (is.null(arguments[["reference"]])) list(reference = arguments[["init"]])
  worker$dataset <- call_as_rank(ember_dataset, c(arguments[binning], reference), nccl_id)
  worker$arguments <- c(list(dataset = worker$dataset), arguments[!binning | names(arguments) == "threads"])
  NULL
}

fit_shard <- function(nccl_id) call_as_rank(emberboost, c(worker$arguments, list(verbose = FALSE)), nccl_id)

# Code among the arguments, such as that of `weights`, finds its objects beside the formula's.
call_as_rank <- function(fn, arguments, nccl_id) {
  scope <- if (is.null(arguments[["formula"]])) globalenv() else environment(arguments[["formula"]])
  comm <- open_nccl_comm(nccl_id)
  on.exit(close_comm(comm, simpleError("It did not start.")))
  do.call(fn, c(arguments, list(device = device_name(worker$index), collective = comm)), envir = scope)
}
