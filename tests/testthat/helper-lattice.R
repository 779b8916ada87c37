# Seeded cases that combine data and settings at random, and a compact account of where two results differ.

# EMBERBOOST_LATTICE chooses the cases: "200" for the first 200, or "17:17" and "40:90" for a range.
lattice_numbers <- function(default) {
  ends <- as.integer(strsplit(Sys.getenv("EMBERBOOST_LATTICE", default), ":", fixed = TRUE)[[1]])
  seq(if (length(ends) > 1) ends[[1]] else 1L, ends[[length(ends)]])
}

pick <- function(...) list(...)[[sample.int(...length(), 1)]]
sometimes <- function(chance, value, otherwise = NULL) if (stats::runif(1) < chance) value else otherwise

lattice_factor <- function(rows, levels) {
  factor(sample.int(levels, rows, TRUE, prob = stats::rexp(levels)), seq_len(levels), paste0("l", seq_len(levels)))
}

lattice_kinds <- list(
  normal = function(rows) stats::rnorm(rows),
  skewed = function(rows) exp(3 * stats::rnorm(rows)),
  few = function(rows) sample.int(pick(2, 3, 7, 40), rows, TRUE),
  rare = function(rows) stats::rnorm(rows) * (stats::runif(rows) < 0.03),
  sorted = function(rows) 1e10 + seq_len(rows),
  infinite = function(rows) sample(c(-Inf, -1, 0, 2, Inf), rows, TRUE),
  constant = function(rows) rep(pick(0, 1, NA_real_), rows),
  factor = function(rows) lattice_factor(rows, pick(2, 3, 8, 31, 32)),
  levels = function(rows) lattice_factor(rows, pick(33, 64, 130, 255, 257, 3000)),
  character = function(rows) as.character(lattice_factor(rows, pick(4, 60))),
  ordered = function(rows) as.ordered(lattice_factor(rows, pick(5, 300))),
  logical = function(rows) stats::runif(rows) < 0.3,
  date = function(rows) .Date(18000 + sample.int(900, rows, TRUE)),
  time = function(rows) .POSIXct(1.6e9 + 1e7 * stats::runif(rows), "UTC"),
  duration = function(rows) as.difftime(stats::rexp(rows), units = "mins")
)

# Some columns have missing values, and some repeat an earlier one, so that gains tie.
lattice_frame <- function(rows, columns, kinds) {
  missing <- pick(0, 0, 0.3, 1)
  x <- list()
  for (j in seq_len(columns)) {
    column <- lattice_kinds[[sample(kinds, 1)]](rows)
    if (stats::runif(1) < missing) column[stats::runif(rows) < pick(0.02, 0.3, 0.9)] <- NA
    x[[paste0("x", j)]] <- if (j > 1) sometimes(0.07, x[[sample.int(j - 1, 1)]], column) else column
  }
  list2DF(x)
}

# Thin columns stay sparse in the growers, and fuller ones do not.
lattice_sparse <- function(rows, columns) {
  counts <- stats::rbinom(columns, rows, sample(pick(0.02, c(0, 0.005, 0.025, 0.03, 0.15, 0.3)), columns, TRUE))
  values <- lapply(counts, function(count) {
    values <- pick(rep(1, count), stats::rnorm(count), stats::rexp(count), sample(-2:2, count, TRUE))
    replace(values, stats::runif(count) < pick(0, 0, 0.2), NA)
  })
  Matrix::sparseMatrix(
    unlist(lapply(counts, sample.int, n = rows)), rep(seq_len(columns), counts),
    x = as.double(unlist(values)), dims = c(rows, columns), dimnames = list(NULL, paste0("x", seq_len(columns)))
  )
}

# A signal from a few columns. Its heavy-tailed form grows lopsided trees, and its rounded form ties.
lattice_signal <- function(x) {
  parts <- lapply(sample.int(ncol(x), 4, TRUE), function(j) {
    column <- if (is.data.frame(x)) x[[j]] else x[, j]
    if (is.character(column)) column <- factor(column)
    ranks <- rank(as.double(column), na.last = "keep", ties.method = "min") / nrow(x)
    replace(sin(pick(2, 7, 40) * ranks), is.na(ranks), stats::rnorm(1))
  })
  signal <- parts[[1]] + parts[[2]] * parts[[3]] + parts[[4]] / 2 + stats::rnorm(nrow(x), sd = pick(0, 0.1, 1))
  pick(signal, signal, round(signal), exp(2 * signal) / 20)
}

# `numbers` names the features that can be monotone.
lattice_tree_settings <- function(features, numbers) {
  some <- function(names) names[sample.int(length(names), sample.int(length(names), 1))]
  monotone <- if (length(numbers)) some(numbers)
  list(
    learning_rate = pick(0.1, 0.5, 1), max_depth = pick(1, 3, 6, 6, 10, Inf, Inf, Inf),
    max_leaves = pick(2, 5, 8, 31, 31, 100, 255, 255, Inf), min_rows = pick(1, 1, 2, 5, 20),
    min_hessian = pick(0, 1e-3, 1e-3, 2.5), min_gain = sometimes(0.2, pick(0.01, 0.7), 0),
    l1 = sometimes(0.2, pick(0.05, 1.5), 0), l2 = pick(0, 0.1, 1, 1, 10),
    max_step = sometimes(0.2, pick(0.1, 0.6), Inf),
    row_fraction = sometimes(0.3, pick(0.01, 0.5, 0.8, 0.8), 1), column_fraction = sometimes(0.3, pick(0.1, 0.6), 1),
    node_fraction = sometimes(0.25, pick(0.3, 0.8), 1), extra_trees = sometimes(0.15, TRUE, FALSE),
    monotone = sometimes(0.25, if (length(monotone)) vapply(monotone, function(name) pick(-1, 1), 0)),
    interactions = sometimes(0.2, replicate(pick(1, 2, 3, 70), some(features), simplify = FALSE)),
    max_bins = pick(2, 16, 63, 255, 255, 255, 256, 600, 4096), gradient_bits = sometimes(0.35, sample(2:15, 1), 16)
  )
}

describe_case <- function(number, x, settings) {
  text <- vapply(Filter(Negate(is.null), settings), function(value) {
    if (is.function(value)) "<function>" else if (length(value) > 4) sprintf("<%d>", length(value)) else deparse1(value)
  }, "")
  paste0(
    "case ", number, ": ", class(x)[[1]], " ", nrow(x), "x", ncol(x), " ",
    paste(names(text), strtrim(text, 50), sep = "=", collapse = " ")
  )
}

# NULL if the tables agree. `same` compares two columns row by row.
first_difference <- function(tables, same = function(a, b, name) mapply(identical, a, b)) {
  if (identical(tables[[1]], tables[[2]])) {
    return(NULL)
  }
  sizes <- vapply(tables, nrow, 0L)
  shared <- seq_len(min(sizes))
  wrong <- vapply(names(tables[[1]]), function(name) {
    match(FALSE, same(tables[[1]][[name]][shared], tables[[2]][[name]][shared], name))
  }, 0L)
  if (all(is.na(wrong))) {
    return(if (sizes[[1]] != sizes[[2]]) paste("only the lengths differ:", toString(paste(names(tables), sizes))))
  }
  row <- min(wrong, na.rm = TRUE)
  lines <- vapply(tables, function(table) {
    cells <- vapply(table, function(column) strtrim(toString(format(column[[row]], digits = 10)), 40), "")
    paste(names(table), cells, sep = "=", collapse = " ")
  }, "")
  paste0(
    "row ", row, " differs in ", toString(names(which(wrong == row))), "\n",
    paste0("  ", names(tables), " (", sizes, " rows): ", lines, collapse = "\n")
  )
}
