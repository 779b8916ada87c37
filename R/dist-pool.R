# Calls on the workers of a parallel or mirai cluster. Every call goes to all of them, since mirai cannot address one.
# A pool is an environment with the `cluster`, the workers' `ranks` and `devices` once they have begun, and
#   call_id  the number of the last call, by which replies to calls that were given up are told apart
#   state    for each node: "idle", "busy", "silent" (it has outlasted the timeout once) or "gone"
#   own      whether the cluster was started for this pool, and ends with it

worker_calls <- list2env(list(count = 0))

# How long an error that only says that a rank is lost waits for that rank's own.
grace_seconds <- 5

# clusterCall() would wait for the reply. parallel has exported sendData() and recvData() only since R 4.4, so a socket
# is written and read here.
send_call <- function(node, fn, arguments) {
  call <- list(type = "EXEC", data = list(fun = fn, args = arguments, return = TRUE, tag = NULL), tag = NULL)
  if (has_socket(node)) {
    serialize(call, node$con, xdr = !inherits(node, "SOCK0node"))
  } else {
    getExportedValue("parallel", "sendData")(node, call)
  }
}

read_reply <- function(node) {
  (if (has_socket(node)) unserialize(node$con) else getExportedValue("parallel", "recvData")(node))$value
}

# NULL for a node without a socket.
socket_port <- function(node) if (has_socket(node)) sub(".*:", "", summary(node$con)$description)

check_cluster <- function(cluster) {
  if (!inherits(cluster, "cluster") || length(cluster) == 0L) {
    stop_input(paste(
      "{.arg cluster} must come from {.fn parallel::makeCluster} or {.fn mirai::make_cluster},",
      "not {describe_value(cluster)}."
    ))
  }
}

# Gives `use(pool)`, and leaves the workers as it found them. A NULL `cluster` stands for a new local worker for each of
# `device`. `together` says that they are to fit one model, which takes a card each and NCCL.
with_pool <- function(cluster, device, use, together = FALSE) {
  for (one in if (is_several(device)) device else list(device)) parse_device(one)
  pool <- list2env(list(own = is.null(cluster), timeout = comm_timeout()))
  if (!pool$own) check_cluster(cluster)
  on.exit(close_pool(pool))
  pool$cluster <- cluster %||% start_local_workers(length(device))
  pool$state <- rep("idle", length(pool$cluster))
  post(pool, handshake, function(k) list(c(dirname(system.file(package = "emberboost")), .libPaths())))
  handshakes <- lapply(collect(pool), `[[`, "value")
  pool$ports <- lapply(pool$cluster, socket_port)
  pool$pids <- vapply(handshakes, `[[`, 0L, "pid")
  members <- list(id = vapply(handshakes, `[[`, "", "id"), host = vapply(handshakes, `[[`, "", "host"))
  if (anyDuplicated(members$id)) stop_device("A worker of {.arg cluster} is gone, or is in it twice.")
  versions <- vapply(handshakes, `[[`, "", "version")
  for (k in which(versions != getNamespaceVersion("emberboost"))) {
    stop_device("Worker {k} needs emberboost {getNamespaceVersion('emberboost')}, but has {versions[[k]]}.")
  }
  settings <- options()[startsWith(names(options()), "emberboost.")]
  devices <- ask_workers(pool, begin_work, members, device, together, settings)
  pool$devices <- vapply(devices, `[[`, "", "device")
  pool$cards <- paste(members$host, vapply(devices, `[[`, "", "card"))
  pool$hosts <- members$host
  use(pool)
}

# Without no-delay, a reply of a few kilobytes can wait 40 ms.
start_local_workers <- function(count) {
  before <- options(socketOptions = "no-delay")
  on.exit(options(before))
  arguments <- c("-e", shQuote("options(socketOptions='no-delay')"))
  tryCatch(
    parallel::makePSOCKcluster(count, useXDR = FALSE, rscript_args = arguments),
    error = function(error) stop_device("The workers for {.arg device} did not start: {conditionMessage(error)}")
  )
}

# Each worker's `task(...)`, by rank. With `each`, node k gets `each(k)` as a first argument.
ask_workers <- function(pool, task, ..., each = NULL) {
  shared <- list(...) # before the call starts, since one of them may make a call itself
  post(pool, serve, function(k) list(task, c(if (!is.null(each)) list(each(k)), shared), pool$ports[[k]]))
  replies <- collect(pool)
  ranks <- vapply(replies, `[[`, 0L, "rank")
  if (!setequal(ranks, seq_along(replies))) stop_device("A worker of {.arg cluster} is gone, or serves another call.")
  lapply(replies[order(ranks)], `[[`, "value")
}

# Starts `fn(call_id, ...)` on every node that is left, with the list `arguments(k)`.
post <- function(pool, fn, arguments) {
  pool$call_id <- worker_calls$count <- worker_calls$count + 1
  # mirai would wait for a new worker to connect.
  if (inherits(pool$cluster, "miraiCluster") && mirai::status(pool$cluster)$connections == 0L) pool$state[] <- "gone"
  for (k in which(pool$state != "gone")) {
    values <- c(list(pool$call_id), arguments(k))
    suspendInterrupts({
      if (pool$state[[k]] == "idle") pool$state[[k]] <- "busy"
      tryCatch(send_call(pool$cluster[[k]], fn, values), error = function(error) {
        pool$state[[k]] <- "gone"
      })
    })
  }
}

has_socket <- function(node) inherits(node$con, "sockconn")

# The next reply to the last call, with its `node`; an empty list if there is none, by `deadline` or at all.
next_reply <- function(pool, deadline) {
  waiting <- which(pool$state == "busy")
  left <- deadline - elapsed()
  if (!length(waiting) || left <= 0) {
    return(list())
  }
  k <- waiting[first_ready(pool$cluster[waiting], min(left, 1))]
  reply <- if (!is.na(k)) receive(pool, k)
  c(reply, list(node = k))
}

# The position of a node whose reply or loss can be read, or NA after so many seconds. A kind of node that cannot be
# asked counts as ready, and is then waited for.
first_ready <- function(nodes, seconds) {
  if (all(vapply(nodes, has_socket, NA))) {
    return(match(TRUE, socketSelect(lapply(nodes, `[[`, "con"), timeout = seconds)))
  }
  is_pending <- function(node) inherits(node, "miraiNode") && mirai::unresolved(node$mirai)
  start <- elapsed()
  while (is.na(position <- match(FALSE, vapply(nodes, is_pending, NA))) && elapsed() - start < seconds) {
    Sys.sleep(1e-4 + (elapsed() - start) / 50)
  }
  position
}

elapsed <- function() proc.time()[["elapsed"]]

# NULL for a reply to an earlier call, the user's own included. An interrupt in the middle of one would leave the rest
# of it in the socket.
receive <- function(pool, k) {
  node <- pool$cluster[[k]]
  read <- function() {
    got <- tryCatch(list(reply = read_reply(node)), error = function(error) NULL)
    reply <- got$reply
    # These are how parallel and mirai report a failure outside serve(); mirai's number is for a lost connection.
    failed <- inherits(reply, c("try-error", "errorValue"))
    if (is.null(got) || failed && is.numeric(reply)) {
      pool$state[[k]] <- "gone"
      return(list(error = worker_failure(k)))
    }
    if (!failed && !(is.list(reply) && identical(reply[["call_id"]], pool$call_id))) {
      return(NULL)
    }
    pool$state[[k]] <- "idle"
    if (failed) list(error = worker_failure(k, reply)) else reply
  }
  if (has_socket(node)) suspendInterrupts(read()) else read()
}

# Every node's reply to the last call. Raises the first error that has a cause of its own, without waiting for the rest.
collect <- function(pool) {
  for (k in which(pool$state == "gone")) stop(worker_failure(k))
  replies <- vector("list", length(pool$cluster))
  failure <- NULL
  deadline <- Inf
  while (length(reply <- next_reply(pool, deadline))) {
    if (length(reply) > 1L) replies[[reply$node]] <- reply
    if (is.null(reply$error)) next
    if (!inherits(reply$error, "ember_error_team")) {
      relay(reply$output)
      stop(reply$error)
    }
    failure <- failure %||% reply$error
    deadline <- min(deadline, elapsed() + grace_seconds)
  }
  if (!is.null(failure)) {
    pool$state[pool$state == "busy"] <- "silent"
    stop(failure)
  }
  for (output in unique(lapply(replies, `[[`, "output"))) relay(output)
  replies
}

relay <- function(output) {
  if (length(output$printed)) writeLines(output$printed)
  for (condition in output$conditions) if (inherits(condition, "warning")) warning(condition) else message(condition)
}

# A busy worker on a socket sees this call arrive, and gives up its work. Every reply is read, or the cluster's next
# user would get it.
close_pool <- function(pool) {
  if (is.null(pool$state)) {
    return()
  }
  if (pool$own) on.exit(stop_local_workers(pool))
  unread <- any(pool$state == "busy") && inherits(pool$cluster, "miraiCluster")
  post(pool, release_worker, function(k) list())
  deadline <- elapsed() + if (pool$own) grace_seconds else pool$timeout
  while (!unread && length(reply <- next_reply(pool, deadline))) {
    if (!is.null(reply$recovered)) cut_short$booster <- reply$recovered
  }
  late <- which(pool$state %in% c("busy", "silent"))
  if (length(late) && !pool$own && !unread) {
    warning("Worker ", late[[1L]], " has not answered. Start a new cluster.", call. = FALSE)
  }
}

release_worker <- local(envir = baseenv(), function(call_id) {
  c(list(call_id = call_id), if (isNamespaceLoaded("emberboost")) asNamespace("emberboost")$end_work())
})

stop_local_workers <- function(pool) {
  for (k in seq_along(pool$cluster)) {
    if (pool$state[[k]] %in% c("busy", "silent") && !is.null(pool$pids)) tools::pskill(pool$pids[[k]], tools::SIGKILL)
    tryCatch(parallel::stopCluster(pool$cluster[k]), error = function(error) close(pool$cluster[[k]]$con))
  }
}

# Settings whose functions take along just the objects that they use. A worker shows no progress.
portable_settings <- function(given) {
  portable <- function(value) {
    if (is.list(value) && !is.object(value)) lapply(value, portable) else detach_function(value)
  }
  portable(given[setdiff(names(given), c("device", "verbose"))])
}

# The model that the workers' `task(...)` fits with the caller's random numbers, which it uses up as a local fit would.
fit_on_workers <- function(pool, task, ...) {
  fitted <- ask_workers(pool, fit_with_state, random_state(), task, ...)[[1L]]
  set_random_state(fitted$state)
  fitted$fit
}
