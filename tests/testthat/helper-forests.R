# Random forests that no grower made, and slow, obvious ways to predict and explain with them.

forest_data <- function(rows, numbers = 4L, missing = 0.1) {
  data <- as.data.frame(matrix(round(stats::rnorm(rows * numbers), 2), rows, numbers))
  data$count <- sample(-5:5, rows, replace = TRUE)
  data$few <- factor(sample(32L, rows, replace = TRUE), 1:32)
  data$many <- factor(sample(300L, rows, replace = TRUE), 1:300)
  data[] <- lapply(data, function(column) replace(column, stats::runif(rows) < missing, NA))
  data
}

# A node splits with chance `growth`, or in a `chain` only if it is its parent's chosen child. A share `empty` of
# splits gives all rows to one side.
random_tree <- function(draw_split, depth, growth, empty, chain) {
  tree <- list(input = -1L, left = 0L, threshold = 0, rows = 1000000L, depth = 0L, open = TRUE)
  node <- 0L
  while ((node <- node + 1L) <= length(tree$input)) {
    if (tree$depth[[node]] == depth || !tree$open[[node]] || node > 1L && stats::runif(1) > growth) next
    split <- draw_split()
    tree$input[[node]] <- split$input
    tree$threshold[[node]] <- split$threshold
    tree$left[[node]] <- length(tree$input)
    open <- if (chain) sample(c(TRUE, FALSE)) else c(TRUE, TRUE)
    share <- if (chain) abs(open[[1]] - stats::runif(1, 0, 0.2)) else stats::runif(1)
    if (stats::runif(1) < empty) share <- sample(0:1, 1)
    left <- as.integer(tree$rows[[node]] * share)
    children <- list(
      c(-1L, -1L), c(0L, 0L), c(0, 0), c(left, tree$rows[[node]] - left), rep(tree$depth[[node]] + 1L, 2), open
    )
    tree <- Map(c, tree, children)
  }
  tree
}

# Each factor with more than 32 levels gets two tables, which are split by thresholds and by ten sets.
random_forest <- function(data, trees, depth, outputs, growth, empty, chain) {
  levels <- vapply(data, nlevels, 0L, USE.NAMES = FALSE)
  table_feature <- rep(which(levels > 32L), 2L)
  inputs <- c(which(levels <= 32L), length(levels) + seq_along(table_feature))
  draw_split <- function() {
    input <- inputs[[sample.int(length(inputs), 1L)]]
    threshold <- if (input > length(levels)) {
      if (stats::runif(1) < 0.5) sample(255, 1) else -sample(10, 1)
    } else if (levels[[input]]) {
      floor(stats::runif(1) * 2^32)
    } else {
      sample(c(stats::na.omit(sample(data[[input]], 1)), stats::rnorm(1), 0, Inf, -Inf)[c(1, 1, 1, 1, 1, 2, 2:4)], 1)
    }
    list(input = input - 1L, threshold = threshold)
  }
  grown <- replicate(trees, random_tree(draw_split, depth, growth, empty, chain), simplify = FALSE)
  field <- function(name) unlist(lapply(grown, `[[`, name))
  nodes <- length(field("input"))
  list(
    levels = levels, base = stats::rnorm(outputs),
    tree_start = cumsum(c(0L, vapply(grown, function(tree) length(tree$input), 0L))),
    input = field("input"), left = field("left"), threshold = field("threshold"),
    missing_left = as.raw(sample(0:1, nodes, replace = TRUE)), value = stats::rnorm(nodes),
    gain = stats::runif(nodes), cover = stats::runif(nodes), rows = field("rows"),
    table_feature = table_feature - 1L, ranks = as.raw(sample(0:255, sum(levels[table_feature]), replace = TRUE)),
    sets = as.raw(sample(0:255, 320, replace = TRUE))
  )
}

random_booster <- function(data, rounds = 3L, depth = 4L, outputs = 1L, growth = 0.85, empty = 0, chain = FALSE) {
  forest <- random_forest(data, rounds * outputs, depth, outputs, growth, empty, chain)
  objective <- list(name = "squared", outputs = outputs, output_names = if (outputs > 1L) paste0("y", seq_len(outputs)))
  schema <- learn_schema(data)
  schema$levels <- unname(lapply(data, levels))
  new_booster(
    list(forest = forest, rounds = rounds, best_round = rounds, history = NULL),
    list(schema = schema, objective = objective)
  )
}

# For each row of the numeric matrix `x`, whether the split at position `at` of the node vectors sends it left.
naive_goes_left <- function(forest, at, x) {
  input <- forest$input[[at]] + 1L
  table <- input - length(forest$levels)
  if (table > 0L) {
    before <- sum(forest$levels[forest$table_feature[seq_len(table - 1L)] + 1L])
    rank <- as.integer(forest$ranks[before + x[, forest$table_feature[[table]] + 1L]])
    rank[rank == 0L] <- NA
    threshold <- forest$threshold[[at]]
    left <- if (threshold >= 0) {
      rank <= threshold
    } else {
      as.integer(forest$sets)[-32 * (threshold + 1) + rank %/% 8L + 1] %/% 2^(rank %% 8L) %% 2 == 1
    }
  } else if (forest$levels[[input]]) {
    left <- forest$threshold[[at]] %/% 2^(x[, input] - 1) %% 2 == 1
  } else {
    left <- x[, input] <= forest$threshold[[at]]
  }
  replace(left, is.na(left), forest$missing_left[[at]] == 1)
}

naive_leaves <- function(forest, data) {
  x <- data.matrix(data)
  leaves <- matrix(1L, nrow(x), length(forest$tree_start) - 1L)
  for (at in which(forest$input >= 0L)) {
    tree <- findInterval(at - 1L, forest$tree_start)
    here <- which(leaves[, tree] == at - forest$tree_start[[tree]])
    leaves[here, tree] <- forest$left[[at]] + 2L - naive_goes_left(forest, at, x[here, , drop = FALSE])
  }
  leaves
}

naive_scores <- function(forest, data) {
  leaves <- naive_leaves(forest, data)
  scores <- matrix(forest$base, nrow(leaves), length(forest$base), byrow = TRUE)
  for (tree in seq_len(ncol(leaves))) {
    output <- (tree - 1L) %% ncol(scores) + 1L
    scores[, output] <- scores[, output] + forest$value[forest$tree_start[[tree]] + leaves[, tree]]
  }
  scores
}

# One output's score for each row (down) and each set of known features (across; a row of `known` each).
coalition_scores <- function(forest, x, known, output) {
  feature_of <- c(seq_along(forest$levels), forest$table_feature + 1L)
  expected <- function(start, node) {
    at <- start + node + 1L
    if (forest$input[[at]] < 0L) {
      return(forest$value[[at]])
    }
    rows <- forest$rows[start + forest$left[[at]] + 1:2]
    left <- matrix(if (sum(rows)) rows[[1]] / sum(rows) else 0.5, nrow(x), nrow(known))
    left[, known[, feature_of[[forest$input[[at]] + 1L]]]] <- naive_goes_left(forest, at, x)
    left * expected(start, forest$left[[at]]) + (1 - left) * expected(start, forest$left[[at]] + 1L)
  }
  starts <- forest$tree_start[seq(output, length(forest$tree_start) - 1L, by = length(forest$base))]
  Reduce(`+`, lapply(starts, expected, 0L), matrix(forest$base[[output]], nrow(x), nrow(known)))
}

# Shapley values and interaction values from their definitions, as sums over all sets of features.
brute_force_shap <- function(forest, data, output = 1L) {
  count <- ncol(data)
  known <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), count)))
  scores <- coalition_scores(forest, data.matrix(data), known, output)
  effect <- function(features) {
    inside <- rowSums(known[, features, drop = FALSE])
    others <- count - length(features)
    drop(scores %*% ((-1)^(length(features) - inside) / ((others + 1) * choose(others, rowSums(known) - inside))))
  }
  values <- cbind(matrix(vapply(seq_len(count), effect, scores[, 1L]), nrow(data)), scores[, 1L])
  pairs <- array(0, c(nrow(data), count + 1L, count + 1L))
  for (i in seq_len(count + 1L)) {
    if (i <= count) for (j in setdiff(seq_len(count), i)) pairs[, i, j] <- effect(c(i, j)) / 2
    pairs[, i, i] <- values[, i] - rowSums(pairs[, i, , drop = FALSE])
  }
  list(values = values, pairs = pairs)
}

expect_shapley <- function(fit, data, device) {
  values <- predict(fit, data, "shap", device = device)
  pairs <- predict(fit, data, "interactions", device = device)
  for (output in seq_along(fit$forest$base)) {
    wanted <- brute_force_shap(fit$forest, data, output)
    part <- function(all, one) all[(output - 1L) * length(one) + seq_along(one)]
    testthat::expect_lt(max(abs(part(values, wanted$values) - wanted$values)), 1e-12)
    testthat::expect_lt(max(abs(part(pairs, wanted$pairs) - wanted$pairs)), 1e-12)
  }
}
