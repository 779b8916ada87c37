# Calls on the workers of a parallel or mirai cluster. Every call goes to all of them, since mirai cannot address one.
# A crew is an environment with the `cluster`, the workers' `ranks` and `devices` once they have begun (R/worker.R), and
#   ticket   the number of the last call, by which replies to calls that were given up are told apart
#   state    for each node: "idle", "busy", "silent" (it has outlasted the timeout once) or "gone"
#   own      whether the cluster was started for this crew, and ends with it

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

# Gives `use(crew)`, and leaves the workers as it found them. A NULL `cluster` stands for a new local worker for each of
# `device`. `together` says that they are to fit one model, which takes a card each and NCCL.
with_crew <- function(cluster, device, use, together = FALSE) {
  for (one in if (is_several(device)) device else list(device)) parse_device(one)
  crew <- list2env(list(own = is.null(cluster), timeout = team_timeout()))
  if (!crew$own) check_cluster(cluster)
  on.exit(dismiss(crew))
  crew$cluster <- cluster %||% start_local_workers(length(device))
  crew$state <- rep("idle", length(crew$cluster))
  post(crew, greet, function(k) list(c(dirname(system.file(package = "emberboost")), .libPaths())))
  greetings <- lapply(collect(crew), `[[`, "value")
  crew$ports <- lapply(crew$cluster, socket_port)
  crew$pids <- vapply(greetings, `[[`, 0L, "pid")
  roster <- list(id = vapply(greetings, `[[`, "", "id"), host = vapply(greetings, `[[`, "", "host"))
  if (anyDuplicated(roster$id)) stop_device("A worker of {.arg cluster} is gone, or is in it twice.")
  versions <- vapply(greetings, `[[`, "", "version")
  for (k in which(versions != getNamespaceVersion("emberboost"))) {
    stop_device("Worker {k} needs emberboost {getNamespaceVersion('emberboost')}, but has {versions[[k]]}.")
  }
  settings <- options()[startsWith(names(options()), "emberboost.")]
  places <- ask_workers(crew, begin_work, roster, device, together, settings)
  crew$devices <- vapply(places, `[[`, "", "device")
  crew$cards <- paste(roster$host, vapply(places, `[[`, "", "card"))
  crew$hosts <- roster$host
  use(crew)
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
ask_workers <- function(crew, task, ..., each = NULL) {
  shared <- list(...) # before the call starts, since one of them may make a call itself
  post(crew, serve, function(k) list(task, c(if (!is.null(each)) list(each(k)), shared), crew$ports[[k]]))
  replies <- collect(crew)
  ranks <- vapply(replies, `[[`, 0L, "rank")
  if (!setequal(ranks, seq_along(replies))) stop_device("A worker of {.arg cluster} is gone, or serves another call.")
  lapply(replies[order(ranks)], `[[`, "value")
}

# Starts `fn(ticket, ...)` on every node that is left, with the list `arguments(k)`.
post <- function(crew, fn, arguments) {
  crew$ticket <- worker_calls$count <- worker_calls$count + 1
  # mirai would wait for a new worker to connect.
  if (inherits(crew$cluster, "miraiCluster") && mirai::status(crew$cluster)$connections == 0L) crew$state[] <- "gone"
  for (k in which(crew$state != "gone")) {
    values <- c(list(crew$ticket), arguments(k))
    suspendInterrupts({
      if (crew$state[[k]] == "idle") crew$state[[k]] <- "busy"
      tryCatch(send_call(crew$cluster[[k]], fn, values), error = function(error) {
        crew$state[[k]] <- "gone"
      })
    })
  }
}

has_socket <- function(node) inherits(node$con, "sockconn")

# The next reply to the last call, with its `node`; an empty list if there is none, by `deadline` or at all.
next_reply <- function(crew, deadline) {
  waiting <- which(crew$state == "busy")
  left <- deadline - elapsed()
  if (!length(waiting) || left <= 0) {
    return(list())
  }
  k <- waiting[first_ready(crew$cluster[waiting], min(left, 1))]
  reply <- if (!is.na(k)) receive(crew, k)
  c(reply, list(node = k))
}

# The place of a node whose reply or loss can be read, or NA after so many seconds. A kind of node that cannot be asked
# counts as ready, and is then waited for.
first_ready <- function(nodes, seconds) {
  if (all(vapply(nodes, has_socket, NA))) {
    return(match(TRUE, socketSelect(lapply(nodes, `[[`, "con"), timeout = seconds)))
  }
  is_pending <- function(node) inherits(node, "miraiNode") && mirai::unresolved(node$mirai)
  start <- elapsed()
  while (is.na(place <- match(FALSE, vapply(nodes, is_pending, NA))) && elapsed() - start < seconds) {
    Sys.sleep(1e-4 + (elapsed() - start) / 50)
  }
  place
}

elapsed <- function() proc.time()[["elapsed"]]

# NULL for a reply to an earlier call, the user's own included. An interrupt in the middle of one would leave the rest
# of it in the socket.
receive <- function(crew, k) {
  node <- crew$cluster[[k]]
  read <- function() {
    got <- tryCatch(list(reply = read_reply(node)), error = function(error) NULL)
    reply <- got$reply
    # These are how parallel and mirai report a failure outside serve(); mirai's number is for a lost connection.
    failed <- inherits(reply, c("try-error", "errorValue"))
    if (is.null(got) || failed && is.numeric(reply)) {
      crew$state[[k]] <- "gone"
      return(list(error = worker_failure(k)))
    }
    if (!failed && !(is.list(reply) && identical(reply[["ticket"]], crew$ticket))) {
      return(NULL)
    }
    crew$state[[k]] <- "idle"
    if (failed) list(error = worker_failure(k, reply)) else reply
  }
  if (has_socket(node)) suspendInterrupts(read()) else read()
}

# Every node's reply to the last call. Raises the first error that has a cause of its own, without waiting for the rest.
collect <- function(crew) {
  for (k in which(crew$state == "gone")) stop(worker_failure(k))
  replies <- vector("list", length(crew$cluster))
  failure <- NULL
  deadline <- Inf
  while (length(reply <- next_reply(crew, deadline))) {
    if (length(reply) > 1L) replies[[reply$node]] <- reply
    if (is.null(reply$error)) next
    if (!inherits(reply$error, "ember_error_team")) {
      relay(reply$said)
      stop(reply$error)
    }
    failure <- failure %||% reply$error
    deadline <- min(deadline, elapsed() + grace_seconds)
  }
  if (!is.null(failure)) {
    crew$state[crew$state == "busy"] <- "silent"
    stop(failure)
  }
  for (said in unique(lapply(replies, `[[`, "said"))) relay(said)
  replies
}

relay <- function(said) {
  if (length(said$printed)) writeLines(said$printed)
  for (condition in said$conditions) if (inherits(condition, "warning")) warning(condition) else message(condition)
}

# A busy worker on a socket sees this call arrive, and gives up its work. Every reply is read, or the cluster's next
# user would get it.
dismiss <- function(crew) {
  if (is.null(crew$state)) {
    return()
  }
  if (crew$own) on.exit(stop_local_workers(crew))
  unread <- any(crew$state == "busy") && inherits(crew$cluster, "miraiCluster")
  post(crew, farewell, function(k) list())
  deadline <- elapsed() + if (crew$own) grace_seconds else crew$timeout
  while (!unread && length(reply <- next_reply(crew, deadline))) {
    if (!is.null(reply$recovered)) cut_short$booster <- reply$recovered
  }
  late <- which(crew$state %in% c("busy", "silent"))
  if (length(late) && !crew$own && !unread) {
    warning("Worker ", late[[1L]], " has not answered. Start a new cluster.", call. = FALSE)
  }
}

farewell <- local(envir = baseenv(), function(ticket) {
  c(list(ticket = ticket), if (isNamespaceLoaded("emberboost")) asNamespace("emberboost")$end_work())
})

stop_local_workers <- function(crew) {
  for (k in seq_along(crew$cluster)) {
    if (crew$state[[k]] %in% c("busy", "silent") && !is.null(crew$pids)) tools::pskill(crew$pids[[k]], tools::SIGKILL)
    tryCatch(parallel::stopCluster(crew$cluster[k]), error = function(error) close(crew$cluster[[k]]$con))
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
fit_on_workers <- function(crew, task, ...) {
  fitted <- ask_workers(crew, fit_with_state, random_state(), task, ...)[[1L]]
  set_random_state(fitted$state)
  fitted$fit
}
