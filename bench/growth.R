# How CPU time and memory grow when one size is multiplied by ten, on one thread:  growth.R [--filter REGEX]
library(emberboost)
options(emberboost.threads = 1)

usual <- list(rows = 20000, numbers = 20, factors = 1, levels = 1000, classes = 2, rounds = 50)
cases <- list(
  rows = list(rows = 1e5, rounds = 20),
  numbers = list(numbers = 1000, rows = 2000, rounds = 10),
  factors = list(factors = 200, rows = 2000, levels = 100, rounds = 10),
  levels = list(levels = 1e4, rows = 2e5, numbers = 2, rounds = 20),
  classes = list(classes = 20, rounds = 5),
  rounds = list(rounds = 1000, rows = 2000, numbers = 5, levels = 100)
)

make_data <- function(size) {
  set.seed(1)
  data <- data.frame(matrix(stats::rnorm(size$rows * size$numbers), size$rows))
  data[paste0("f", seq_len(size$factors))] <- replicate(
    size$factors, factor(sample.int(size$levels, size$rows, TRUE)),
    simplify = FALSE
  )
  signal <- data$X1 + sin(as.integer(data$f1)) + stats::rnorm(size$rows)
  data$y <- cut(rank(signal), size$classes)
  data
}

measure <- function(size) {
  data <- make_data(size)
  path <- tempfile()
  on.exit(unlink(path))
  seconds <- function(code) sum(system.time(code)[1:2])
  train <- function(...) emberboost(y ~ ., data, rounds = size$rounds, device = "cpu", ...)
  peak <- function() .Call(asNamespace("emberboost")$ffi_memory_stats, 0, 0)[["peak_bytes"]]
  gc()
  gc()
  peak()
  c(
    fit = seconds(fit <- train()), core_mb = peak() / 1e6,
    watched = seconds(train(validation = 0.2, callbacks = function(state) NULL)),
    predict = seconds(predict(fit, data, device = "cpu")),
    shap = seconds(predict(fit, data[1:1000, ], type = "shap", device = "cpu")),
    trees = seconds(ember_trees(fit)), save_load = seconds(ember_load(ember_save(fit, path))),
    export = seconds(ember_export(fit, path))
  )
}

invisible(replicate(2, measure(usual))) # R loads and compiles functions in their first uses
for (name in grep(c(commandArgs(TRUE)[-1], "")[[1]], names(cases), value = TRUE)) {
  size <- utils::modifyList(usual, cases[[name]])
  sizes <- size[[name]] * c(1, 10)
  results <- t(vapply(sizes, function(count) measure(replace(size, name, count)), numeric(8)))
  rownames(results) <- paste(format(sizes, scientific = FALSE, big.mark = ","), name)
  print(signif(rbind(results, ratio = results[2, ] / results[1, ]), 3))
}
