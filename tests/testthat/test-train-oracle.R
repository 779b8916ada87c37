# A loss whose hessian varies from row to row.
pseudo_huber <- function(score, y) {
  root <- sqrt(1 + (score - y)^2)
  list(gradient = (score - y) / root, hessian = 0.05 + 1 / root)
}

oracle_case <- function(number) {
  set.seed(number)
  rows <- pick(2, 9, 31, 33, 64, 100, 100, 257, 600, 1500)
  sparse <- rows >= 100 && sometimes(0.3, TRUE, FALSE)
  kinds <- c("normal", "normal", "skewed", "few", "rare", "sorted", "infinite", "constant", "factor", "factor")
  columns <- if (rows > 257) pick(1, 3, 5) else pick(1, 2, 4, 7, 18)
  x <- if (sparse) lattice_sparse(rows, 2 * columns) else droplevels(lattice_frame(rows, columns, kinds))
  frame <- if (sparse) as.data.frame(as.matrix(x)) else x
  settings <- lattice_tree_settings(names(frame), names(Filter(is.numeric, frame)))
  settings$max_depth <- min(settings$max_depth, if (rows > 257) 3 else if (rows > 64) 5 else Inf)
  settings$objective <- pick("squared", pseudo_huber)
  settings$rounds <- 2
  weights <- sometimes(0.2, c(1, stats::rbinom(rows - 1, 1, 0.8)))
  y <- replicate(pick(1, 1, 2), lattice_signal(frame) + stats::rnorm(rows, sd = 0.05))
  list(x = x, frame = frame, y = y, weights = weights, settings = settings)
}

near_oracle <- function(a, b, name) {
  exact <- mapply(identical, a, b)
  if (!name %in% c("value", "gain", "cover")) {
    return(exact)
  }
  exact | (abs(a - b) <= 1e-5 * abs(b) + 1e-6 * max(abs(b), 1e-3, na.rm = TRUE)) %in% TRUE
}

# "same" for each tree that matches. The first that does not ends the case, as "close call" or with what differs.
compare_with_oracle <- function(case, number, device) {
  set.seed(number)
  seed <- sample.int(.Machine$integer.max, 1)
  set.seed(number)
  data <- list(case$x, drop(case$y), weights = case$weights, device = device, threads = 1)
  fit <- do.call(emberboost, c(data, case$settings))
  weighted <- if (is.null(case$weights)) TRUE else case$weights > 0
  custom <- is.function(case$settings$objective)
  centred <- sweep(case$y, 2L, fit$forest$base)
  scores <- apply(centred, 2L, function(y) list(high = 0, low = if (custom) 0 else as_float(as_float(y) - y)))
  records <- vector("list", ncol(case$y))
  outcomes <- character()
  for (round in seq_len(case$settings$rounds)) {
    for (output in seq_len(ncol(case$y))) {
      own <- scores[[output]]
      terms <- if (custom) {
        pseudo_huber(fit$forest$base[[output]] + (own$high + own$low), case$y[, output])
      } else {
        list(gradient = as_float(own$high - as_float(centred[, output])) + own$low)
      }
      want <- oracle_tree(
        case$frame, ember_cuts(fit), terms$gradient, terms$hessian, weighted, case$settings,
        oracle_keys(seed, round, output), records[[output]]
      )
      got <- ember_trees(fit, length(outcomes) + 1)
      got$levels <- vapply(got$levels, paste, "", collapse = ",")
      difference <- first_difference(list(emberboost = got[names(want$table)], oracle = want$table), near_oracle)
      if (!is.null(difference)) {
        return(c(outcomes, if (want$close_call) "close call" else paste0("tree ", got$tree[[1]], ", ", difference)))
      }
      outcomes <- c(outcomes, "same")
      scores[[output]] <- oracle_add(own, got$value[want$leaf])
      records[[output]] <- want$records
    }
  }
  outcomes
}

for (device in test_devices()) {
  test_that(paste("trees match the naive grower on", device), {
    skip_if_not_installed("Matrix")
    withr::local_envvar(EMBERBOOST_KEEP_SPARSE = "1")
    withr::local_preserve_seed()
    last <- character()
    for (number in lattice_numbers("60")) {
      case <- oracle_case(number)
      outcome <- utils::tail(compare_with_oracle(case, number, device), 1)
      expect(outcome %in% c("same", "close call"), paste0(describe_case(number, case$x, case$settings), "\n", outcome))
      last <- c(last, outcome)
    }
    expect_lte(sum(last == "close call"), 1 + 0.05 * length(last))
  })

  test_that(paste("a tree worked by hand is grown on", device), {
    # The mean is 4, so the gradients are 3, 3, 1, -1, -3, -3, and 3 bits hold them exactly. With l2 = 1:
    #   the root cuts at 3.5:  7^2 / 4 + 7^2 / 4 - 0 = 24.5, where 2.5 gives 6^2 / 3 + 6^2 / 5 = 19.2
    #   its left child:        6^2 / 3 + 1^2 / 2 - 7^2 / 4 = 0.25 at 2.5, and its right child the same at 4.5
    # The children tie, so the third leaf goes to the left one.
    fit <- emberboost(
      data.frame(x = 1:6), c(1, 1, 3, 5, 7, 7),
      rounds = 1, learning_rate = 1, max_leaves = 3, min_rows = 1, l2 = 1, gradient_bits = 3, device = device
    )
    tree <- ember_trees(fit)
    expect_identical(tree$threshold, c(3.5, 2.5, NA, NA, NA))
    expect_identical(tree$rows, c(6L, 3L, 3L, 2L, 1L))
    expect_identical(tree$missing, c("right", "left", NA, NA, NA))
    expect_equal(tree$gain, c(24.5, 0.25, NA, NA, NA), tolerance = 1e-6)
    expect_equal(tree$value, c(0, -7 / 4, 7 / 4, -2, -1 / 2))
  })
}

test_that("random thresholds match the naive grower in nodes with more values than bins, and with fewer", {
  withr::local_seed(1L)
  # With two columns of about 255 bins, the CPU finds a node's range from its rows once it has under about 128.
  x <- data.frame(a = rnorm(600), b = replace(rnorm(600), 1:30, NA))
  settings <- oracle_case(1)$settings
  settings[c("monotone", "interactions")] <- NULL
  settings <- utils::modifyList(settings, list(
    objective = "squared", extra_trees = TRUE, max_depth = 6, max_leaves = 64, min_rows = 1, min_hessian = 0,
    min_gain = 0, l1 = 0, max_step = Inf, max_bins = 256, row_fraction = 1, column_fraction = 1, node_fraction = 1
  ))
  case <- list(x = x, frame = x, y = cbind(sin(3 * x$a) + rnorm(600)), settings = settings)
  expect_identical(compare_with_oracle(case, 1, "cpu"), c("same", "same"))
})
