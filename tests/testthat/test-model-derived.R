# The same forest as a model of plain columns, and the rows with their derived features as such columns.
as_plain_columns <- function(fit, data) {
  encoded <- c(encode_features(fit$schema, data), list(derived = fit$derived))
  schema <- with_cross_labels(fit)
  columns <- lapply(seq_along(schema$names), function(j) decode_feature(feature_values(encoded, j), schema, j))
  rows <- list2DF(stats::setNames(columns, schema$names))
  fit$schema <- replace(learn_schema(rows), "levels", list(schema$levels))
  fit$derived <- NULL
  list(fit = fit, rows = rows)
}

test_that("a model keeps only the derived features that it splits on, and they have names everywhere", {
  fit <- homes_model()
  expect_true(all(names(fit$derived) %in% ember_trees(fit)$feature))
  features <- c("area", "rooms", "age", "street", "style", names(fit$derived))
  expect_identical(colnames(predict(fit, homes(2L), type = "shap")), c(features, "(Intercept)"))
  expect_setequal(importance(fit)$feature, features)
  expect_setequal(importance(fit, "shap", newdata = homes(5L))$feature, features)
  expect_setequal(summary(fit)$features$feature, features)
  expect_output(print(fit), "Derived: +[0-9]+, led by .*(area / rooms|rooms / area)")
  expect_match(ember_trees(fit)$condition, "^street:style in [{][a-h]:[A-H]", all = FALSE)
})

test_that("every result is that of the same trees on plain columns, on every device", {
  fit <- homes_model()
  data <- homes(70L, seed = 2L)
  data$area[1:3] <- c(NA, Inf, 0)
  data$street[4L] <- NA
  plain <- as_plain_columns(fit, data)
  for (type in c("response", "leaf", "shap")) {
    expected <- predict(plain$fit, plain$rows, type = type, device = "cpu")
    for (device in test_devices()) expect_identical(predict(fit, data, type = type, device = device), expected)
  }
  expect_equal(rowSums(predict(fit, data, type = "shap")), predict(fit, data))
  expect_identical(predict(fit, data[5L, 5:1]), predict(fit, data)[[5L]])
})

test_that("partial dependence and shuffling change a column, and all that is derived from it", {
  fit <- homes_model()
  data <- homes(100L, seed = 2L)
  partial <- ember_partial(fit, data, "area", grid = list(area = c(30, 90)))
  expect_equal(partial$prediction, vapply(c(30, 90), function(at) mean(predict(fit, replace(data, "area", at))), 0))
  shuffled <- withr::with_seed(1L, importance(fit, "permutation", newdata = data, repeats = 1))
  expect_setequal(shuffled$feature, setdiff(names(data), "price"))
  rmse <- function(rows) sqrt(mean((predict(fit, rows) - rows$price)^2))
  moved <- replace(data, "rooms", list(data$rooms[withr::with_seed(1L, sample.int(100L))]))
  expect_equal(shuffled$importance[shuffled$feature == "rooms"], rmse(moved) - rmse(data), tolerance = 1e-5)
})

test_that("it is saved whole, plotted and refitted", {
  fit <- homes_model()
  data <- homes(200L, seed = 2L)
  loaded <- ember_load(ember_save(fit, withr::local_tempfile(fileext = ".json")))
  expect_identical(loaded[c("derived", "holdout", "blend")], fit[c("derived", "holdout", "blend")])
  expect_identical(predict(loaded, data), predict(fit, data))
  withr::local_pdf(NULL)
  expect_no_error(plot(fit, "shap", newdata = data))
  data$price <- data$price + 10
  refitted <- ember_refit(fit, data)
  expect_equal(mean(predict(refitted, data)), mean(data$price), tolerance = 0.01)
  expect_null(refitted$holdout)
})

test_that("labels that only a cross reads are kept", {
  fit <- seeded_fit(price ~ street + style, homes(), rounds = 1L, max_depth = 1)
  used <- which(used_features(fit$forest))
  fit$derived <- list(cross = cross_recipe(1:2, list(1, 1)))
  expect_identical(which(read_features(fit, c(FALSE, FALSE, TRUE))), 1:2)
  expect_identical(which(read_features(fit, c(1:2 == used, FALSE))), used)
})

test_that("what cannot compute derived features says so", {
  fit <- homes_model()
  expect_input_error(ember_export(fit, withr::local_tempfile(fileext = ".txt")), "derived features.*LightGBM")
  expect_input_error(emberboost(price ~ ., homes(), init = fit), "derived features.*ember_refit")
  expect_input_error(ember_dataset(price ~ ., homes(), reference = fit), "derived features")
  expect_input_error(ember_refit(fit, ember_dataset(price ~ ., homes())), "derived features")
})

test_that("damaged recipes are refused", {
  fit <- homes_model()
  changes <- list(
    list(kind = "power"), list(kind = 1), list(operands = c(1L, 6L)), list(operands = c(1, 2)), list(operands = NULL),
    list(operands = rep(1L, 65L)), list(table = matrix(1, 2L, 7L)), list(table = "a"), list(kind = "cross", table = 1)
  )
  for (change in changes) {
    damaged <- fit
    damaged$derived[[1L]] <- utils::modifyList(damaged$derived[[1L]], change)
    expect_error(predict(damaged, homes(2L)), "derived", class = "ember_error_model")
  }
  for (derived in list(NULL, fit$derived[-1L], unname(fit$derived), "a", rep(fit$derived, 9L))) {
    expect_error(predict(replace(fit, "derived", list(derived)), homes(2L)), class = "ember_error_model")
  }
})
