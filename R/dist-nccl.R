# Joins the workers of a pool in a communicator whose sums go through NCCL.

# What open_nccl_comm() needs. NCCL waits for every rank from here on, so slow work, such as loading rows, comes first.
nccl_unique_id <- function(pool) {
  ask_workers(pool, prepare_nccl, anyDuplicated(pool$cards) > 0L, all(pool$hosts == pool$hosts[[1L]]))[[1L]]
}

# NCCL refuses two ranks on one card, unless each seems to be on a machine of its own. Ranks on one machine need not
# listen on any network. It reads both variables once in a process.
prepare_nccl <- function(shared_card, one_machine) {
  wanted <- c(
    NCCL_HOSTID = if (shared_card) paste0(Sys.info()[["nodename"]], "-", Sys.getpid()),
    NCCL_SOCKET_IFNAME = if (one_machine) "lo"
  )
  for (name in names(wanted)) if (!nzchar(Sys.getenv(name))) do.call(Sys.setenv, as.list(wanted[name]))
  if (worker$rank == 1L) .Call(ffi_nccl_id, nccl_library())
}

open_nccl_comm <- function(nccl_id) {
  new_comm(.Call(ffi_nccl_comm, nccl_library(), nccl_id, list(
    rank = worker$rank - 1L, ranks = worker$ranks, local_rank = worker$local_rank - 1L, index = worker$index,
    timeout = comm_timeout()
  )))
}
