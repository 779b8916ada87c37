for (device in test_devices()) {
  on_device <- function(name) paste0(name, " (", device, ")")

  test_that(on_device("a refit on the training rows gives the model back, for every kind of objective"), {
    skip_if_not_installed("survival")
    rows <- signal_rows(600)
    y <- exp(rows$signal + rnorm(600, sd = 0.3))
    times <- survival::Surv(y, rbinom(600, 1, 0.8))
    cases <- list(
      list(y = y, l1 = 1, max_step = 0.5), list(y = y, objective = "gamma", offset = rows$x[, "c"]),
      list(y = y, objective = "quantile", quantiles = c(0.3, 0.8)), list(y = times), list(y = times, objective = "aft"),
      list(y = round(y), objective = "lambdarank", group = rep(1:30, 20)), list(y = cut(y, 3)),
      list(y = y, objective = function(score, y) list(score - y, 1))
    )
    for (case in cases) {
      case <- c(list(x = rows$x, weights = rexp(600), device = device), case)
      fit <- do.call(emberboost, c(case, rounds = 6, max_leaves = 5, gradient_bits = 10))
      labels <- case[intersect(names(case), c("x", "y", "weights", "offset", "group", "device"))]
      expect_equal(do.call(ember_refit, c(list(fit), labels))$forest, fit$forest, tolerance = 1e-6)
    }
  })

  test_that(on_device("a refit keeps the splits, and takes Newton steps on the new rows"), {
    old <- signal_rows(800)
    new <- signal_rows(500, seed = 2)
    y <- 50 - 3 * new$signal
    fit <- emberboost(old$x, old$signal, rounds = 10, max_leaves = 6, device = device)
    before <- predict(fit, new$x)
    refitted <- ember_refit(fit, new$x, y, learning_rate = 0.3, device = device)
    expect_identical(predict(refitted, new$x, type = "leaf"), predict(fit, new$x, type = "leaf"))
    expect_equal(predict(refitted, new$x, rounds = 0)[[1L]], mean(y))
    expect_newton_leaves(refitted, new$x, function(score) list(score - y, rep(1, 500)), tolerance = 1e-5)
    expect_identical(predict(fit, new$x), before)

    dataset <- ember_dataset(new$x, y, reference = fit, device = device)
    expect_identical(ember_refit(fit, dataset, learning_rate = 0.3)$forest, refitted$forest)
  })

  test_that(on_device("monotone constraints hold after a refit on rows that defy them"), {
    old <- signal_rows(800)
    new <- signal_rows(60, seed = 2)
    for (name in c("squared", "absolute")) {
      fit <- emberboost(old$x, old$signal, objective = name, monotone = c(a = 1), rounds = 20, device = device)
      expect_rising_in_a(ember_refit(fit, new$x, cos(9 * new$x[, "a"]) + rnorm(60), device = device))
    }
  })
}

test_that("a leaf with no new rows takes the value of the node above it", {
  data <- data.frame(a = rep(1:3, each = 30), y = rep(c(0, 10, 12), each = 30))
  fit <- emberboost(y ~ a, data, rounds = 1, learning_rate = 1, l2 = 0, device = "cpu")
  refitted <- ember_refit(fit, data.frame(a = c(1, 2), y = c(5, 7)))
  expect_equal(predict(refitted, data.frame(a = 1:3)), c(5, 7, 7))
})

test_that("the new rows may come in any form that a fit takes", {
  fit <- emberboost(Species ~ ., iris, rounds = 5, device = "cpu")
  new <- droplevels(iris[51:150, ])
  forest <- ember_refit(fit, new)$forest
  expect_identical(ember_refit(fit, data = new)$forest, forest)
  expect_identical(ember_refit(fit, newdata = new[5:1])$forest, forest)
  expect_identical(ember_refit(fit, new[1:4], as.character(new$Species))$forest, forest)
  expect_identical(ember_refit(fit, Species ~ ., iris, subset = Species != "setosa")$forest, forest)
  expect_output(print(ember_refit(fit, new)), "100")

  expect_error(ember_refit(fit), "new rows", class = "ember_error_input")
  expect_error(ember_refit(fit, new, max_depth = 2), "max_depth", class = "ember_error_input")
  expect_error(ember_refit(fit, transform(new, Species = "rose")), "rose", class = "ember_error_input")
  expect_error(ember_refit(fit, ember_dataset(Species ~ ., new)), "reference", class = "ember_error_input")
})

test_that("rounds taken from the middle of a model have the same leaves", {
  fit <- emberboost(Species ~ ., iris, rounds = 5, device = "cpu")
  expect_identical(predict(some_rounds(fit, 2, 2), iris, type = "leaf"), predict(fit, iris, type = "leaf")[, 7:12])
})
