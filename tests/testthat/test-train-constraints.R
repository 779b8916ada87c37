schema <- learn_schema(new_frame(list(age = 1, m = cbind(1, 2), kind = "a", grade = ordered("a")), 1L))

test_that("monotone constraints go by name, or by position for all features", {
  expect_identical(resolve_monotone(c(grade = -1, age = 1), schema), c(1L, 0L, 0L, 0L, -1L))
  expect_identical(resolve_monotone(list(m = 1), schema), c(0L, 1L, 1L, 0L, 0L))
  expect_identical(resolve_monotone(c(0, 0, 1, 0, 0), schema), c(0L, 0L, 1L, 0L, 0L))
  expect_null(resolve_monotone(c(age = 0), schema))
})

test_that("a monotone constraint that cannot hold is named", {
  expect_input_error(resolve_monotone(c(agee = 1), schema), "Did you mean `age`")
  expect_input_error(resolve_monotone(c(kind = 1), schema), "\"kind\": levels need an order")
  expect_input_error(resolve_monotone(c(age = 2), schema), "`monotone` must hold")
  expect_input_error(resolve_monotone(c(age = 1, age = -1), schema), "more than once")
  expect_input_error(resolve_monotone(1, schema), "needs names")
})

test_that("interaction sets cover every feature", {
  expect_identical(resolve_interactions(list(c("m", "age"), c("age", "kind")), schema), list(1:3, c(1L, 4L), 5L))
  expect_identical(resolve_interactions(list(1:5), schema), list(1:5))
  expect_null(resolve_interactions(list(), schema))
  expect_input_error(resolve_interactions(c("age", "m"), schema), "must be a list")
  expect_input_error(resolve_interactions(list("grades"), schema), "Did you mean `grade`")
})

test_that("constraints reach the trees", {
  data <- mixed_frame()
  fit <- seeded_fit(y ~ a + b, data, monotone = c(a = -1))
  expect_true(all(diff(predict(fit, data.frame(a = -30:30 / 10, b = 0.5))) <= 0))
  nodes <- ember_trees(seeded_fit(y ~ ., data, interactions = list("a")))
  splits <- nodes[!is.na(nodes$feature), ]
  expect_setequal(tapply(splits$feature == "a", splits$tree, mean), 0:1)
})
