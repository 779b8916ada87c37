# The leaf that each row reaches, using nothing but the table.
follow_table <- function(nodes, data) {
  vapply(seq_len(nrow(data)), function(row) {
    node <- 1L
    while (!is.na(nodes$feature[node])) {
      value <- data[[nodes$feature[node]]][row]
      left <- if (is.na(value)) {
        nodes$missing[node] == "left"
      } else if (is.factor(value)) {
        value %in% nodes$levels[[node]]
      } else {
        as.double(value) <= nodes$threshold[node]
      }
      node <- if (left) nodes$left[node] else nodes$right[node]
    }
    node
  }, 0L)
}

test_that("following the table by hand reaches the leaves that predict() does", {
  data <- varied_rows()
  fit <- quick_fit(y ~ ., data)
  nodes <- ember_trees(fit)
  expect_true(all(c("x", "shop", "city", "size", "open", "day") %in% nodes$feature))
  rows <- data[1:80, ]
  leaves <- vapply(split(nodes, nodes$tree), follow_table, integer(80), rows, USE.NAMES = FALSE)
  expect_identical(leaves, predict(fit, rows, type = "leaf"))
  values <- nodes$value[match(paste(col(leaves), leaves), paste(nodes$tree, nodes$node))]
  expect_equal(rowSums(matrix(values, 80)) + predict(fit, rows, rounds = 0), predict(fit, rows))
})

test_that("nodes are numbered from the root, and children share out their parent's rows", {
  fit <- quick_fit(Species ~ ., iris, rounds = 2)
  all <- ember_trees(fit)
  expect_identical(all$round[all$node == 1L], rep(1:2, each = 3))
  expect_identical(all$output[all$node == 1L], rep(1:3, 2))
  nodes <- ember_trees(fit, 5)
  expect_equal(nodes, all[all$tree == 5L, ], ignore_attr = TRUE)
  splits <- nodes[!is.na(nodes$feature), ]
  expect_identical(c(nodes$rows[[1]], nodes$depth[[1]]), c(150L, 0L))
  expect_identical(nodes$rows[splits$left] + nodes$rows[splits$right], splits$rows)
  expect_identical(nodes$depth[splits$right], splits$depth + 1L)
})

test_that("conditions are in the user's units and labels", {
  root <- function(a) ember_trees(quick_fit(data.frame(a = rep(a, 20)), rep(0:1, 20), rounds = 1))$condition[[1]]
  expect_identical(root(c(1, 2)), "a <= 1.5")
  expect_identical(root(1e10 + 0:1), "a <= 10000000000.5")
  expect_identical(root(c(FALSE, TRUE)), "a is FALSE")
  expect_identical(root(c(1, NA)), "a is not NA")
  expect_identical(root(as.Date("2024-02-28") + 0:1), "a <= 2024-02-28")
  expect_identical(root(as.POSIXct("2024-01-01 09:00", "Asia/Tokyo") + c(0, 60)), "a <= 2024-01-01 09:00:30 JST")
  expect_identical(root(as.difftime(1:2, units = "hours")), "a <= 1.5 hours")
  expect_identical(root(ordered(c("low", "high"), c("low", "high"))), "a <= low")
  expect_match(root(c("p", "q")), "^a in \\{[pq]\\}$")
})

test_that("the 32nd level of a small factor is read from the top bit", {
  data <- data.frame(a = factor(rep(1:32, 10)))
  for (sign in c(-1, 1)) {
    left <- ember_trees(quick_fit(data, sign * (data$a == "32"), rounds = 1, min_rows = 1))$levels[[1]]
    expect_true(identical(left, "32") || identical(left, as.character(1:31)))
  }
})

test_that("a model with no splits has a leaf for each tree, and bad input is refused", {
  fit <- flat_fit()
  expect_identical(ember_trees(fit)$feature, c(NA_character_, NA))
  expect_identical(nrow(ember_trees(fit, integer())), 0L)
  expect_error(ember_trees(fit, 3), "from 1 to 2", class = "ember_error_input")
  expect_error(ember_trees(iris), class = "ember_error_input")
  fit$forest$input[[1]] <- 99L
  expect_error(ember_trees(fit), class = "ember_error_model")
})
