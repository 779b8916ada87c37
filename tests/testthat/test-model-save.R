saved <- function(fit, env = parent.frame()) ember_save(fit, withr::local_tempfile(.local_envir = env))

# A file with these changes and the checksum to match them.
forged <- function(fit, change, env = parent.frame()) {
  path <- saved(fit, env)
  document <- read_json_tree(path)
  document$model <- encode_value(change(decode_value(document$model)))
  document$checksum <- tree_checksum(document$model)
  write_json_tree(document, path)
  path
}

contents <- function(fit) unclass(fit)[names(fit) != "pointer"]

test_that("a model comes back whole", {
  data <- varied_rows()
  names(data)[[2]] <- "the \"shop\",\n{caf\u00e9}"
  levels(data[[2]]) <- c("", "NA", "a\nb\\", "\u4e2d\U0001F600")
  data$unknown <- ifelse(data$y > 7, NA, Inf)
  fit <- emberboost(y ~ ., data, rounds = 30, validation = 0.2, monotone = c(noise = 1), device = "cpu")
  expect_true(any(is.infinite(fit$forest$threshold)))
  loaded <- ember_load(saved(fit))
  expect_identical(contents(loaded), contents(fit))
  expect_identical(predict(loaded, data), predict(fit, data))
})

test_that("every objective, and a model with no splits, predicts the same after loading", {
  models <- objective_fits_for_reports()
  for (fit in models$fits) expect_identical(predict(ember_load(saved(fit)), models$x), predict(fit, models$x))
  expect_identical(ember_load(saved(flat_fit()))$forest, flat_fit()$forest)
})

test_that("a formula keeps its terms, constants and offset, and a loaded model can go on", {
  shift <- 0.1
  fit <- emberboost(
    carb ~ poly(hp, 2) + scale(wt) + log(disp + shift) + offset(log(gear)), mtcars,
    rounds = 9, objective = "squared"
  )
  loaded <- ember_load(saved(fit))
  expect_identical(predict(loaded, mtcars[1:5, ]), predict(fit, mtcars[1:5, ]))
  expect_identical(update(loaded, rounds = 2)$rounds, 2L)
  more <- function(init) {
    quick_fit(carb ~ poly(hp, 2) + scale(wt) + log(disp + shift), mtcars, offset = log(gear), init = init)$forest
  }
  expect_identical(more(loaded), more(fit))
})

test_that("dates and spline knots that a formula learned in training come back exactly", {
  skip_if_not_installed("splines")
  data <- varied_rows(100)
  data$at <- as.POSIXct(data$day)
  fit <- quick_fit(y ~ I(day - mean(day)) + I(at > min(at)) + splines::ns(noise, 3), data)
  loaded <- ember_load(saved(fit))
  expect_identical(encode_features(loaded$schema, data[1:9, ]), encode_features(fit$schema, data[1:9, ]))
})

for (version in seq_len(format_version)) {
  fixture <- function(name) test_path("fixtures", sprintf(name, version))

  test_that(paste("a model of format version", version, "loads"), {
    fit <- ember_load(fixture("model-v%d.json"))
    expected <- utils::read.csv(fixture("model-v%d-predictions.csv"))
    expected$day <- as.Date(expected$day)
    expect_equal(predict(fit, expected), expected$prediction, tolerance = 1e-12)
    expect_identical(predict(ember_load(saved(fit)), expected), predict(fit, expected))
    expect_output(print(summary(fit)), "binary")
  })

  test_that(paste("so does a booster of version", version, "from saveRDS()"), {
    stored <- readRDS(fixture("booster-v%d.rds"))
    expect_equal(predict(stored$fit, stored$rows), stored$prediction, tolerance = 1e-12)
    expect_equal(predict(stored$fit, stored$rows, type = "shap"), stored$shap, tolerance = 1e-12)
    expect_identical(ember_trees(stored$fit), stored$trees)
    expect_output(print(summary(stored$fit)), "binary")
  })
}

test_that("spacing, line ends, the spelling of numbers and the order of keys do not matter", {
  fit <- quick_fit(mpg ~ ., mtcars, rounds = 2)
  path <- saved(fit)
  document <- read_json_tree(path)
  writeLines(readLines(path), path, sep = "\r\n")
  expect_identical(ember_load(path)$forest, fit$forest)
  writeLines(jsonlite::minify(readLines(path)), path)
  expect_identical(ember_load(path)$forest, fit$forest)
  writeLines(gsub("([0-9])\\.0\\b", "\\1", readLines(path)), path)
  expect_identical(ember_load(path)$forest, fit$forest)
  writeLines(gsub("([:,[]-?[0-9]+)(?=[],}])", "\\1.0", readLines(path), perl = TRUE), path)
  expect_identical(ember_load(path)$forest, fit$forest)
  document$model <- rev(encode_value(decode_value(document$model)))
  write_json_tree(rev(document), path)
  expect_identical(predict(ember_load(path), mtcars), predict(fit, mtcars))
})

test_that("a truncated, edited, newer or foreign file is a model error", {
  fit <- quick_fit(Species ~ ., iris, rounds = 2)
  path <- saved(fit)
  text <- readChar(path, file.size(path))
  refuses <- function(text, message) {
    writeLines(text, path)
    expect_error(ember_load(path), message, class = "ember_error_model")
  }
  for (size in round(seq(0, nchar(text) - 2, length.out = 12))) refuses(substr(text, 1, size), "cut short")
  refuses(sub("setosa", "setoza", text), "edited")
  refuses(sub("\"best_round\": 2", "\"best_round\": 1", text), "edited")
  refuses(sub("\"format_version\": 3", "\"format_version\": 4", text), "version 4")
  for (other in c("[]", "null", "3", "{\"learner\": {}}")) refuses(other, "not written by")
  saveRDS(fit, path)
  expect_error(ember_load(path), class = "ember_error_model")
  expect_error(ember_load(tempfile()), "no file", class = "ember_error_input")
})

test_that("a matching checksum does not excuse a broken model", {
  fit <- quick_fit(mpg ~ ., mtcars)
  changes <- list(
    list(forest = list(left = rev(fit$forest$left))), list(forest = list(value = 1)), list(forest = NULL),
    list(schema = list(names = "a")), list(best_round = 99L), list(objective = list(name = "other")),
    list(history = "none"), list(settings = 1), list(rows = NULL)
  )
  for (change in changes) {
    path <- forged(fit, function(model) utils::modifyList(model, change))
    expect_error(ember_load(path), class = "ember_error_model")
  }
})

test_that("loading runs no code, and keeps none that could do harm unless trusted", {
  fit <- emberboost(mpg ~ log(wt), mtcars, rounds = 2)
  marker <- withr::local_tempfile()
  create <- call("file.create", marker)
  hidden <- list(create, call("log", create), as.call(list(quote(base::file.create), marker)), call("(", create))
  for (code in hidden) {
    path <- forged(fit, function(model) {
      model$schema$formula$expressions$features[[1]] <- code
      model
    })
    expect_error(ember_load(path), "file.create.*trust = TRUE", class = "ember_error_model")
    expect_identical(ember_load(path, trust = TRUE)$schema$formula$expressions$features[[1]], code)
  }
  odd <- list(structure(1, class = "other"), list(quote(structure(1, class = paste0("oth", "er")))))
  for (object in odd) {
    path <- forged(fit, function(model) {
      model$schema$formula$scope <- list(object = object)
      model
    })
    expect_error(ember_load(path), "trust = TRUE", class = "ember_error_model")
  }
  loaded <- ember_load(forged(fit, function(model) replace(model, "call", list(call("emberboost", create)))))
  expect_error(update(loaded, rounds = 1), "no call", class = "ember_error_input")
  expect_false(file.exists(marker))
})

test_that("a failed save leaves the earlier file, and nothing else", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "model.json")
  fit <- quick_fit(mpg ~ ., mtcars)
  ember_save(fit, path)
  twice <- function(x) 2 * x
  expect_error(ember_save(quick_fit(mpg ~ twice(wt), mtcars), path), "twice", class = "ember_error_model")
  expect_input_error(ember_save(fit, file.path(folder, strrep("n", 300))), "Cannot write")
  expect_error(ember_save(fit, folder), "folder", class = "ember_error_input")
  expect_error(ember_save(fit, file.path(folder, "no", "such")), "does not exist", class = "ember_error_input")
  expect_identical(ember_load(path)$forest, fit$forest)
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "model.json")
})

test_that("text in the wrong encoding is refused, rather than saved in a file that cannot load", {
  fit <- quick_fit(data.frame(a = rep(c("b", "c"), 20)), rep(0:1, 20))
  fit$schema$levels[[1]][[2]] <- `Encoding<-`("caf\xe9", "UTF-8")
  expect_error(saved(fit), "caf<e9>", class = "ember_error_model")
})

test_that("saving over a file keeps its permissions, and through a link keeps the link", {
  skip_on_os("windows")
  path <- saved(flat_fit())
  Sys.chmod(path, "600")
  link <- withr::local_tempfile()
  file.symlink(path, link)
  ember_save(quick_fit(mpg ~ ., mtcars), link)
  expect_identical(format(file.mode(path)), "600")
  expect_identical(ember_load(path)$rounds, 12L)
})

test_that("a pipe or a device is neither replaced nor read", {
  skip_on_os("windows")
  path <- withr::local_tempfile()
  close(fifo(path, "w+"))
  for (write in c(ember_save, ember_export)) expect_input_error(write(flat_fit(), path), "regular file")
  expect_input_error(ember_load(path), "regular file")
  expect_identical(file.size(path), 0)
})

test_that("an untrusted file reaches no function, nor the workspace, by name", {
  fit <- emberboost(mpg ~ log(pi * wt + .Machine$double.eps), mtcars, rounds = 1, metric = c("mae", "rmse"))
  expect_identical(update(ember_load(saved(fit)), rounds = 2)$rounds, 2L)
  for (name in c("callbacks", "objective", "metric")) {
    for (code in c(quote(print), quote(list(print)), quote(c(a = print)[[1]]))) {
      other <- fit
      other$call[[name]] <- code
      expect_input_error(update(ember_load(saved(other))), "no call")
    }
  }
  for (code in c(quote(format(.GlobalEnv$anything)), quote(ns(wt)))) {
    fit$schema$formula$expressions$features[[1]] <- code
    expect_error(ember_load(saved(fit)), "trust = TRUE", class = "ember_error_model")
  }
})

test_that("whatever is saved loads again, however long or deep its formula", {
  wide <- withr::with_seed(1, data.frame(matrix(stats::runif(30 * 2000), 30), y = 1:30))
  fit <- do.call(emberboost, list(stats::reformulate(paste0("X", 1:2000), "y"), wide, rounds = 1))
  expect_identical(predict(ember_load(saved(fit)), wide), predict(fit, wide))
  nest <- function(name) Reduce(function(code, i) call(name, code), 1:60, quote(wt))
  bracketed <- do.call(emberboost, list(eval(call("~", quote(mpg), nest("("))), mtcars, rounds = 1))
  expect_identical(predict(ember_load(saved(bracketed)), mtcars), predict(bracketed, mtcars))
  deep <- quick_fit(eval(call("~", quote(mpg), nest("abs"))), mtcars)
  expect_error(saved(deep), "saveRDS", class = "ember_error_model")
})
