# Real NCCL ranks. With fewer cards than workers, the package has them share one.

skip_without_nccl <- function() {
  skip_without_gpu()
  if (!identical(Sys.getenv("EMBERBOOST_REQUIRE_GPU"), "true")) {
    tryCatch(.Call(ffi_nccl_version, nccl_library()), ember_error = function(error) skip(conditionMessage(error)))
  }
}

skip_without_nccl()
withr::local_options(emberboost.timeout = 20)
cluster <- local_workers(3L)
cards <- rep_len(ember_devices()$device[-1L], 2L)

test_that("ranks exchange blocks of any size", check_gather(cluster))
test_that("two and three NCCL ranks grow the trees of one process", check_shards_match(cluster))
test_that("so they do with other objectives, metrics and data", {
  check_rank_cases(cluster, "^(classes|ranking|quantiles|binary|constraints|sparse|large)$")
})
test_that("several cards in `device` grow the trees of one", check_cards_match(cards))
test_that("a rank's error ends the fit on all", check_failing_rank(cluster[1:2]))
test_that("ranks with other settings are refused", check_other_settings(cluster[1:2]))

test_that("folds and candidates on GPU workers give the local result", {
  data <- mixed_frame()
  on_cards <- list(cluster = cluster, device = "cuda")
  expect_as_local(ember_cv, y ~ ., data, learning_rate = 0.5, patience = 3, spread = on_cards)
  expect_as_local(ember_tune, y ~ ., data, grid = 9, rounds = 6, spread = on_cards)
  expect_identical(ember_cv(y ~ ., data, rounds = 1, cluster = cluster)$device, "cuda")
  expect_usable(cluster)
})

test_that("a rank that does not answer ends the fit at the timeout", check_silent_rank(cluster[1:2], 2.5))
test_that("a rank that is killed ends the fit on all", check_killed_rank(cluster))
