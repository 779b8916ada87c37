test_that("cuts are listed for numeric columns, and lie between their values", {
  data <- data.frame(few = rep(c(1, 2, 4), 100), many = 1:300, same = 0, f = factor(1:3), o = ordered(1:3))
  cuts <- ember_cuts(ember_dataset(data, max_bins = 10))
  expect_identical(lengths(cuts), c(few = 2L, many = 9L, same = 0L))
  expect_identical(findInterval(c(1, 2, 4), cuts$few, left.open = TRUE), 0:2)
  expect_input_error(ember_cuts(data), "`dataset` must come from")
})

test_that("a reference gives its columns, levels and cuts", {
  train <- ember_dataset(y ~ ., mixed_frame(), max_bins = 8)
  other <- mixed_frame(50, seed = 2)
  other$s <- "y"
  for (reference in list(train, seeded_fit(train))) {
    expect_true(has_same_bins(ember_dataset(other[4:1], other$y, reference = reference), train))
    expect_identical(ember_dataset(other, reference = reference)$y, other$y)
  }
  expect_input_error(ember_dataset(y ~ a, other, reference = train), "`formula` lacks")
  expect_input_error(ember_dataset(y ~ ., other, reference = other), "`reference` must be")
})

test_that("building a dataset draws no random numbers, and a fit does not change it", {
  withr::local_seed(1)
  before <- get(".Random.seed", globalenv())
  dataset <- ember_dataset(Species ~ ., iris)
  expect_identical(get(".Random.seed", globalenv()), before)
  first <- seeded_fit(dataset)
  seeded_fit(dataset, validation = 0.3, row_fraction = 0.5)
  expect_same_forest(seeded_fit(dataset), first)
})

test_that("a saved dataset says to rebuild it, and still serves as a reference", {
  dataset <- ember_dataset(y ~ ., mixed_frame())
  saved <- unserialize(serialize(dataset, NULL))
  expect_input_error(seeded_fit(saved), "rebuild it")
  expect_input_error(seeded_fit(dataset, validation = saved), "rebuild it")
  expect_same_forest(seeded_fit(ember_dataset(mixed_frame(), reference = saved)), seeded_fit(dataset))
})

test_that("arguments that a dataset does not take, or has already used, are refused", {
  dataset <- ember_dataset(y ~ ., mixed_frame())
  expect_input_error(ember_dataset(y ~ ., mixed_frame(), maxbins = 4), "Did you mean `max_bins`")
  expect_input_error(ember_dataset(y ~ ., mixed_frame(), max_bins = 4097), "`max_bins`")
  expect_input_error(seeded_fit(dataset, max_bins = 4), "binned with 255")
  expect_input_error(seeded_fit(dataset, weights = 1), "ember_dataset")
  expect_input_error(seeded_fit(ember_dataset(mtcars)), "no response")
})

test_that("a dataset whose labels were edited is checked again", {
  data <- mixed_frame()
  dataset <- ember_dataset(data[1:3], data$f)
  edits <- list(
    list(y = data$f[-1]), list(y = replace(data$f, 2, NA)), list(y = data$s), list(weights = -data$b),
    list(weights = rep(0:1, 150) + 0), list(offset = rep(Inf, 300)), list(group = 0:299), list(rows = 3L)
  )
  for (edit in edits) expect_input_error(emberboost(replace(dataset, names(edit), edit), rounds = 1), "were edited")
  expect_input_error(dataset[1:10, ], "holds bins")
  dataset$y <- data$y
  expect_same_forest(seeded_fit(dataset), seeded_fit(data[1:3], data$y))
})

test_that("a flag that is set in 20 of a million rows is learned", {
  flag <- replace(integer(1e6), seq(7, 1e6, 5e4), 1L)
  for (device in test_devices()) {
    fit <- seeded_fit(cbind(flag), flag, rounds = 1L, learning_rate = 1, l2 = 0, device = device)
    expect_equal(predict(fit, cbind(flag = 0:1)), c(0, 1), tolerance = 1e-4)
  }
})
