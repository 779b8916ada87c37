squared_error <- function(score, y) list(gradient = score - y, hessian = 1)

for (device in test_devices()) {
  test_that(paste0("an R function gives the model of the objective that it spells out (", device, ")"), {
    rows <- signal_rows(500)
    weights <- rexp(500)
    softmax <- function(score, y) {
      p <- exp(score) / rowSums(exp(score))
      list(p - outer(y, colnames(score), "=="), 1.5 * p * (1 - p))
    }
    cases <- list(
      squared = list(1e9 + rows$signal, squared_error),
      squared = list(cbind(u = rows$signal, v = rows$x[, "c"]), squared_error),
      poisson = list(rpois(500, 1000 * exp(rows$signal)), function(score, y) {
        list(exp(score) - y, log_link_curvature(exp(score), y, exp(score)))
      }),
      binary = list(factor(rows$signal > rnorm(500)), function(score, y) {
        list(hessian = dlogis(score), gradient = plogis(score) - y)
      }),
      multiclass = list(cut(rows$signal + rnorm(500), c(-Inf, -0.5, 0.5, Inf)), softmax)
    )
    for (k in seq_along(cases)) {
      link_of <- function(objective) {
        set.seed(1)
        fit <- emberboost(
          rows$x, cases[[k]][[1L]], weights = weights, offset = rows$x[, "c"] / 4, objective = objective, rounds = 6,
          max_leaves = 4, device = device
        )
        link <- predict(fit, rows$x, type = "link", offset = 0)
        if (is.factor(cases[[k]][[1L]]) && is.matrix(link)) link - rowMeans(link) else link
      }
      expect_lt(max(abs(link_of(cases[[k]][[2L]]) - link_of(names(cases)[[k]]))), 1e-3)
    }
  })
}

test_that("a bad result from an objective function is refused, and the next fit works", {
  rows <- signal_rows(50)
  fit_with <- function(objective) emberboost(rows$x, rows$signal, objective = objective, rounds = 3)
  refuses <- function(objective, message) expect_error(fit_with(objective), message, class = "ember_error_input")
  refuses(function(score, y) score - y, "must return")
  refuses(function(score, y) list(1:3, 1), "shape of the scores")
  refuses(function(score, y) list(as.character(y), 1), "numeric")
  refuses(function(score, y) list(replace(score - y, 7, NaN), 1), "gradient.*row 7")
  refuses(function(score, y) list(score - y, if (sd(score) > 0) -1 else 1), "hessian.*row 1")
  expect_error(fit_with(function(score, y) stop("mine")), "mine")
  expect_s3_class(fit_with(squared_error), "emberboost")
})

test_that("an objective function must take the scores and the response", {
  expect_input_error(emberboost(mpg ~ ., mtcars, objective = function(score) score), "two arguments")
})

test_that("a hessian that is zero in every row is refused", {
  flat <- function(score, y) list(gradient = sign(score - y), hessian = 0)
  expect_input_error(emberboost(cbind(x = 1:1000), 1:1000, rounds = 10, objective = flat), "hessian .* zero in every")
  # Where all gradients vanish too, the fit has only converged.
  hinge <- function(score, y) list(gradient = pmin(score - y, 0), hessian = as.double(score < y))
  expect_identical(emberboost(cbind(x = 1:100), rep(-1, 100), rounds = 3, objective = hinge)$rounds, 3L)
})
