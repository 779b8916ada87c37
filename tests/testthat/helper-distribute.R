# What ember_distribute() and several cards in `device` must do. test-api-distribute.R runs it on a mock of NCCL, and
# test-dist-nccl.R on a card. `cluster` has three workers, and `cards` is two names for `device`.

# Few distinct numbers, so that the cuts of shards are those of all rows. The last rows have a level and a class alone.
shardable_rows <- function(rows = 600L) {
  data <- varied_rows(rows)[c("x", "shop", "city", "size", "open", "y")]
  data$x <- round(data$x, 1L)
  data$shop <- replace(as.character(data$shop), rows - 0:29, "west")
  data$kind <- replace(ifelse(data$y > 5, "high", "low"), rows - 0:19, "odd")
  data$w <- rep_len(c(1, 2, 0, 4), rows)
  data
}

# Gives each worker the rows up to its element of `ends`.
shard_by <- function(data, ends) {
  force(data)
  force(ends)
  function(rank, ranks) data[seq_len(nrow(data)) > c(0, ends)[[rank]] & seq_len(nrow(data)) <= ends[[rank]], ]
}

# The model, and the random numbers that are left, are those of `alone`.
expect_same_model <- function(together, alone) {
  run <- function(fit) {
    withr::local_seed(3L)
    c(unclass(fit)[c("forest", "history", "best_round", "rows", "omitted", "cuts")], stats::runif(1L))
  }
  testthat::expect_identical(run(together), run(alone))
}

# The last rank's block is larger than what goes to the card at once.
check_gather <- function(cluster) {
  block <- function(rank) seq_len(c(0, 5, 7e5)[[rank]]) / rank
  run <- function(nccl_id, block) with_comm(open_nccl_comm(nccl_id), allgather(block(worker$rank)))
  environment(block) <- environment(run) <- asNamespace("emberboost")
  results <- with_pool(cluster, "auto", together = TRUE, function(pool) {
    ask_workers(pool, run, nccl_unique_id(pool), block)
  })
  testthat::expect_true(identical(results, rep(list(lapply(1:3, block)), 3L)))
}

check_shards_match <- function(cluster) {
  data <- shardable_rows()
  data$y[[500L]] <- NA
  weighted <- function(fit, ...) {
    fit(..., y ~ . - kind - w, weights = w, rounds = 4, row_fraction = 0.7) # nolint: object_usage_linter. A column.
  }
  expect_same_model(
    weighted(ember_distribute, cluster[1:2], shard_by(data, c(130, 600))),
    weighted(emberboost, data = data, device = "cpu")
  )
  by_kind <- function(fit, ...) fit(..., kind ~ . - y, rounds = 3, max_depth = 3, validation = data[1:99, ])
  expect_same_model(
    by_kind(ember_distribute, cluster, shard_by(data, c(0, 410, 600))),
    by_kind(emberboost, data = data, device = "cpu")
  )
}

# The cases of helper-ranks.R. They share one communicator, since NCCL takes a second or so to start.
check_rank_cases <- function(cluster, filter) {
  run <- function(nccl_id, helper, filter) {
    sys.source(helper, cases <- new.env(parent = asNamespace("emberboost")))
    comm <- open_nccl_comm(nccl_id)
    close <- close_comm
    utils::assignInNamespace("close_comm", function(comm, why) if (!is.null(why)) close(comm, why), "emberboost")
    on.exit({
      utils::assignInNamespace("close_comm", close, "emberboost")
      close(comm)
    })
    cases$run_rank_cases(worker$rank, worker$ranks, function() comm, device_name(worker$index), filter)
  }
  environment(run) <- asNamespace("emberboost")
  results <- with_pool(cluster, "auto", together = TRUE, function(pool) {
    ask_workers(pool, run, nccl_unique_id(pool), normalizePath(testthat::test_path("helper-ranks.R")), filter)
  })
  expect_same_models(results, withr::with_preserve_seed(run_rank_cases(filter = filter)))
}

check_cards_match <- function(cards) {
  data <- varied_rows(500L)
  fit <- function(device) emberboost(y ~ ., data, validation = 0.2, rounds = 4, max_bins = 300, device = device)
  expect_same_model(fit(cards), fit("cpu"))
}

endless_fit <- function(cluster, shard = shard_by(mixed_frame(), c(100, 200, 300)), ...) {
  ember_distribute(cluster, shard, y ~ ., rounds = 1e8, max_depth = 2, ...)
}

check_failing_rank <- function(cluster) {
  fail <- on_worker(2L, stop(errorCondition("No {luck}.", class = "my_error")), after = 3L)
  testthat::expect_error(
    endless_fit(cluster, callbacks = fail), "On worker 2: No {luck}.",
    fixed = TRUE, class = "my_error"
  )
  testthat::expect_gte(ember_recover()$rounds, 3L)
  expect_usable(cluster)
}

check_other_settings <- function(cluster) {
  rows <- mixed_frame()
  shard <- function(rank, ranks) list(data = rows, l2 = rank)
  testthat::expect_error(endless_fit(cluster, shard), "l2", class = "ember_error_input")
  expect_usable(cluster)
}

# The sleeper leaves the other rank waiting in the middle of a sum.
check_silent_rank <- function(cluster, seconds) {
  withr::local_options(emberboost.timeout = seconds)
  testthat::expect_error(
    endless_fit(cluster, callbacks = on_worker(2L, Sys.sleep(seconds + 0.2), after = 2L)),
    paste("within", seconds, "seconds"),
    class = "ember_error_device"
  )
  expect_usable(cluster)
}

check_killed_rank <- function(cluster) {
  withr::local_options(emberboost.timeout = 15)
  testthat::expect_silent(testthat::expect_error(
    endless_fit(cluster, callbacks = on_worker(3L, die(), after = 3L)), "Worker 3 is gone",
    class = "ember_error_device"
  ))
  expect_usable(cluster[1:2])
  fit <- ember_distribute(cluster[1:2], shard_by(mixed_frame(), c(100, 300)), y ~ ., rounds = 2)
  testthat::expect_identical(c(fit$rows, fit$rounds), c(300L, 2L))
}
