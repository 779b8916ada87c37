test_that("a column whose values are nearly all distinct leaves no label", {
  data <- transform(town_rows(), email = sprintf("person%04d@example.org", 1:600))
  gaps <- transform(data, email = replace(email, 1:400 + 100, c("", NA)))
  for (rows in list(data, gaps, transform(data, email = factor(email)))) {
    fit <- seeded_fit(y ~ . + nchar(as.character(email)), rows)
    expect_false(holds_text(fit, "person0"))
    expect_same_forest(seeded_fit(y ~ ., rows), seeded_fit(y ~ ., transform(rows, email = NA_character_)))
    expect_false(holds_text(ember_dataset(y ~ ., batches = frame_batches(rows, rep(10, 60))), "person0"))
  }
  twice <- ember_dataset(y ~ email, batches = from_list(list(data, data)))
  expect_length(twice$schema$levels[[1]], 600L)
})

test_that("predict() says when a column's labels are mostly unseen, unless training expects that", {
  data <- transform(town_rows(), customer = paste0("c", 1:600 %/% 2))
  data$y <- data$y + 1:600 %/% 2 %% 5
  fit <- reloaded(seeded_fit(y ~ ., data, rounds = 40))
  expect_true(all(lengths(fit$schema$levels[c(2, 4)]) > 0L))
  coded <- transform(data, town = substr(town, 1, 2))
  for (rows in list(coded, coded[1:3, ], transform(coded, town = factor(town)))) {
    expect_warning(predict(fit, rows), "\"town\".*Paris", class = "ember_warning_unseen")
  }
  expect_silent(predict(fit, coded[1, ]))
  expect_silent(predict(fit, transform(data, town = replace(town, 1:200, "Oslo"))))
  expect_silent(predict(fit, transform(data, town = NA_character_, customer = paste0("new", customer))))
})
