# With one factor and no penalty, enough rounds reach what glm() finds.
saturated <- function(...) seeded_fit(..., rounds = 40L, learning_rate = 0.5, l2 = 0, min_rows = 1L)

class_frame <- function() {
  withr::local_seed(1L)
  data <- data.frame(f = factor(sample(letters[1:4], 400L, TRUE)), trials = stats::rpois(400L, 4))
  data$wins <- stats::rbinom(400L, data$trials, as.integer(data$f) / 6)
  data$y <- factor(ifelse(stats::runif(400L) < as.integer(data$f) / 12, "rare", "usual"), c("usual", "rare"))
  data
}

test_that("class weights are glm()'s weights", {
  data <- class_frame()
  is_rare <- data$y == "rare"
  cases <- list(
    list("balanced", ifelse(is_rare, 1 / sum(is_rare), 1 / sum(!is_rare))), list(c(rare = 5), ifelse(is_rare, 5, 1)),
    list(c(rare = 2, usual = 3), ifelse(is_rare, 2, 3)), list(7, ifelse(is_rare, 7, 1))
  )
  for (device in test_devices()) {
    for (case in cases) {
      expected <- stats::fitted(stats::glm(y ~ f, stats::quasibinomial, data, weights = case[[2L]]))
      fit <- saturated(y ~ f, data, class_weights = case[[1L]], device = device)
      expect_equal(predict(fit, data), unname(expected), tolerance = 1e-3)
    }
  }
  few <- iris[c(1:50, 51:70, 101:105), ]
  flat <- saturated(data.frame(a = rep(1, 75L)), few$Species, class_weights = "balanced", weights = 1:75)
  expect_equal(c(predict(flat, data.frame(a = 1))), rep(1 / 3, 3L), tolerance = 1e-3)
})

test_that("class weights are in the default metric, but not in one that is asked for", {
  data <- class_frame()
  last <- function(fit) utils::tail(fit$history$value[fit$history$set == "validation"], 1L)
  fit <- seeded_fit(y ~ f, data, class_weights = c(rare = 5), validation = data)
  losses <- -log(ifelse(data$y == "rare", predict(fit, data, rounds = 10), 1 - predict(fit, data, rounds = 10)))
  expect_equal(last(fit), stats::weighted.mean(losses, ifelse(data$y == "rare", 5, 1)), tolerance = 1e-5)
  asked <- seeded_fit(y ~ f, data, class_weights = c(rare = 5), validation = data, metric = "logloss")
  expect_equal(last(asked), mean(losses), tolerance = 1e-5)
  tuned <- ember_tune(y ~ f, data, grid = list(class_weights = c(1, 30)), metric = "brier", rounds = 20)
  expect_identical(tuned$best$class_weights, 1)
  expect_input_error(ember_tune(y ~ f, data, grid = list(class_weights = c(1, 30))), "cannot be compared")
})

test_that("the event is what is predicted and scored, and classes keep their order", {
  data <- class_frame()
  fit <- saturated(y ~ f, data, event = "usual", metric = "average_precision")
  expected <- unname(stats::fitted(stats::glm(y == "usual" ~ f, stats::binomial, data)))
  fit <- ember_load(ember_save(fit, withr::local_tempfile(fileext = ".json")))
  expect_equal(predict(fit, data), expected, tolerance = 1e-3)
  expect_equal(predict(fit, data, "prob"), cbind(usual = expected, rare = 1 - expected), tolerance = 1e-3)
  expect_identical(predict(fit, data, "class"), factor(rep("usual", 400L), c("usual", "rare")))
  expect_gt(min(fit$history$value), mean(data$y == "usual"))
  at <- sort(unique(predict(fit, data)))[[3L]]
  expect_identical(predict(fit, data, "class", threshold = at) == "usual", predict(fit, data) >= at)
  expect_equal(predict(saturated(data["f"], data$y == "rare", event = FALSE), data), expected, tolerance = 1e-3)
})

test_that("proportions, and successes with failures, are fitted as glm() fits them", {
  data <- class_frame()
  expected <- unname(stats::fitted(stats::glm(cbind(wins, trials - wins) ~ f, stats::binomial, data)))
  tried <- data[data$trials > 0L, ]
  for (device in test_devices()) {
    counts <- saturated(cbind(wins, trials - wins) ~ f, data, objective = "binary", device = device)
    shares <- saturated(wins / trials ~ f, tried, weights = tried$trials, objective = "binary", device = device)
    expect_equal(predict(counts, data), expected, tolerance = 1e-3)
    expect_equal(predict(shares, data), expected, tolerance = 1e-3)
  }
  plain <- seeded_fit(wins / trials ~ f, tried, objective = "binary")
  expect_equal(stats::plogis(plain$forest$base), mean(tried$wins / tried$trials))
  loss <- -sum(data$wins * log(expected) + (data$trials - data$wins) * log(1 - expected)) / sum(data$trials)
  expect_equal(utils::tail(counts$history$value, 1L), loss, tolerance = 1e-4)
  chosen <- withr::with_seed(1L, emberboost(cbind(wins, trials - wins) ~ f, data, objective = "binary"))
  expect_equal(predict(chosen, data), expected, tolerance = 0.1)
})

test_that("what does not suit the classes is refused", {
  data <- class_frame()
  refused <- function(message, ..., formula = y ~ f) expect_input_error(seeded_fit(formula, data, ...), message)
  refused("names \"odd\", but the classes", class_weights = c(odd = 2))
  refused("by class", class_weights = c(1, 2))
  refused("by class", class_weights = c(rare = 0))
  refused("response of classes", class_weights = "balanced", formula = wins ~ f)
  refused("names \"odd\"", event = "odd")
  refused("two classes", event = "a", formula = f ~ wins)
  refused("cannot be negative", objective = "binary", formula = cbind(wins, wins - 1) ~ f)
  refused("no failures", objective = "binary", formula = cbind(wins, 0) ~ f)
  refused("does not suit", objective = "binary", metric = "auc", formula = cbind(wins, trials) ~ f)
  refused("not of shares", objective = "binary", class_weights = 2, formula = cbind(wins, trials) ~ f)
  fit <- seeded_fit(y ~ f, data)
  refused("cannot change", init = fit, event = "usual")
  expect_input_error(predict(fit, data, threshold = 0.2), "goes with")
  expect_input_error(predict(fit, data, "class", threshold = 2), "threshold")
  expect_input_error(predict(seeded_fit(wins ~ f, data), data, "prob"), "model of classes")
})

test_that("predictions keep the names of rows, but not their numbers", {
  fit <- seeded_fit(factor(cyl) ~ wt + hp, mtcars)
  for (type in c("response", "prob", "leaf", "shap")) {
    expect_identical(rownames(predict(fit, mtcars, type)), rownames(mtcars))
  }
  expect_named(predict(fit, as.matrix(mtcars), "class"), rownames(mtcars))
  expect_null(rownames(predict(fit, data.frame(wt = 1:3, hp = 1)[2:3, ])))
})

test_that("gains set what each grade is worth, in the loss and in NDCG", {
  withr::local_seed(1L)
  x <- data.frame(a = stats::rnorm(300L))
  y <- findInterval(x$a + stats::rnorm(300L), 0:1)
  group <- rep(1:30, 10L)
  ranked <- function(y, ...) seeded_fit(x, y, group = group, objective = "lambdarank", metric = "ndcg", ...)
  expect_same_forest(ranked(y, gains = 5 * c(0, 1, 15)), ranked(c(0, 1, 4)[y + 1L]))
  fit <- ranked(y, gains = c(0, 2, 3))
  # Tied scores share their places' discounts.
  worth <- function(gains, scores) sum(gains * stats::ave(1 / log2(rank(-scores, ties.method = "first") + 1), scores))
  each <- vapply(split(seq_along(y), group), function(rows) {
    gains <- c(0, 2, 3)[y[rows] + 1L]
    worth(gains, predict(fit, x)[rows]) / worth(gains, gains)
  }, 0)
  expect_equal(utils::tail(fit$history$value, 1L), mean(each, na.rm = TRUE), tolerance = 1e-5)
  expect_input_error(ranked(y, gains = 0:1), "grades 0 to 1")
  expect_input_error(ranked(y, gains = c(0, 2, 1)), "never fall")
  expect_input_error(seeded_fit(x, y, gains = 0:2), "lambdarank")
})
