# What must hold of any model, over seeded cases that mix kinds of column, objectives and settings at random.
# EMBERBOOST_LATTICE chooses the cases.

property_case <- function(number) {
  withr::local_seed(number)
  rows <- pick(40, 257, 900)
  x <- lattice_frame(rows, pick(1, 3, 6), names(lattice_kinds))
  x$trend <- stats::rnorm(rows)
  signal <- lattice_signal(x) + x$trend
  target <- pick(
    list(y = signal), list(y = signal > stats::median(signal)), list(y = cut(rank(signal, ties.method = "first"), 3L)),
    list(y = signal, objective = pick("absolute", "huber", "quantile")),
    list(y = exp(pmin(signal, 6)), objective = pick("poisson", "gamma", "tweedie"))
  )
  settings <- lattice_tree_settings(names(x), character())
  settings$monotone <- c(trend = pick(-1, 1))
  list(
    x = x, weights = sometimes(0.5, stats::rlnorm(rows), rep(1, rows)), number = number,
    arguments = c(target, settings, list(rounds = 4, sampling = sometimes(0.2, "gradient")))
  )
}

property_fit <- function(case, device, x = case$x, weights = case$weights, ...) {
  arguments <- c(list(x = x, weights = weights, device = device), utils::modifyList(case$arguments, list(...)))
  withr::with_seed(case$number, do.call(emberboost, arguments))
}

for_each_case <- function(check) {
  for (number in lattice_numbers("25")) {
    case <- property_case(number)
    for (device in test_devices()) check(case, property_fit(case, device), device, paste("case", number, "on", device))
  }
}

test_that("a row's prediction depends on that row alone, and survives saving", {
  path <- withr::local_tempfile()
  for_each_case(function(case, fit, device, label) {
    link <- function(fit, x) unname(as.matrix(predict(fit, x, type = "link", device = device)))
    scores <- link(fit, case$x)
    expect_true(all(is.finite(scores)), label = label)
    rows <- withr::with_seed(case$number, sample(nrow(case$x), 30L, TRUE))
    other <- droplevels(rev(case$x)[rows, , drop = FALSE])
    expect_identical(link(fit, other), scores[rows, , drop = FALSE], label = label)
    expect_identical(link(ember_load(ember_save(fit, path)), case$x), scores, label = label)
  })
})

test_that("scores are the sums of their leaves, and of their SHAP values", {
  for_each_case(function(case, fit, device, label) {
    scores <- unname(as.matrix(predict(fit, case$x, type = "link", device = device)))
    leaves <- predict(fit, case$x, type = "leaf", device = device)
    forest <- fit$forest
    values <- array(forest$value[forest$tree_start[col(leaves)] + leaves], c(dim(scores), fit$rounds))
    expect_equal(sweep(rowSums(values, dims = 2L), 2L, forest$base, `+`), scores, label = label)
    shap <- array(predict(fit, case$x, type = "shap", device = device), c(dim(case$x) + 0:1, ncol(scores)))
    expect_equal(apply(shap, c(1L, 3L), sum), scores, tolerance = 1e-7, label = label)
  })
})

test_that("trees keep their caps and constraints", {
  for_each_case(function(case, fit, device, label) {
    nodes <- ember_trees(fit)
    settings <- case$arguments
    expect_lte(max(nodes$depth), settings$max_depth, label = label)
    expect_lte(max(tabulate(nodes$tree[is.na(nodes$left)])), settings$max_leaves, label = label)
    expect_gte(min(nodes$rows[nodes$depth > 0L], Inf), settings$min_rows, label = label)
    grid <- case$x[rep(1:10, each = 40L), , drop = FALSE]
    grid$trend <- c(-Inf, seq(-3, 3, length.out = 38L), Inf)
    steps <- diff(matrix(predict(fit, grid, type = "link", device = device), 40L))
    expect_gte(min(steps * settings$monotone), 0, label = label)
  })
})

test_that("units of features and weights do not matter, nor do the values in rows of weight zero", {
  for_each_case(function(case, fit, device, label) {
    splits <- c("input", "left", "missing_left", "value", "rows")
    x <- case$x
    x$trend <- 1e6 + x$trend * 1024
    rescaled <- property_fit(case, device, x, case$weights * 2^-40)
    expect_identical(rescaled$forest[splits], fit$forest[splits], label = label)

    weights <- replace(case$weights, 1:7, 0)
    x <- case$x
    x[1:7, ] <- x[14:8, ]
    x$trend[1:7] <- 1e300
    changed <- property_fit(case, device, x, weights, y = replace(case$arguments$y, 1:7, case$arguments$y[[20L]]))
    expect_identical(changed$forest, property_fit(case, device, weights = weights)$forest, label = label)
  })
})
