# emberboost's side of predict.py: takes its job as one JSON argument, and prints the times as JSON.
library(emberboost)
job <- jsonlite::fromJSON(commandArgs(TRUE)[[1]])
rows <- job$rows$predict
x <- matrix(readBin(file.path(job$folder, "x.f64"), "double", rows * job$features), rows)
y <- readBin(file.path(job$folder, "y.f64"), "double", rows)

# Times count only if the card's answer is the CPU's.
time_calls <- function(fit, x, type) {
  seconds <- vapply(seq_len(job$calls), function(call) {
    start <- Sys.time()
    predict(fit, x, type, device = "cuda")
    as.numeric(Sys.time()) - as.numeric(start)
  }, 0)
  stopifnot(identical(predict(fit, x, type, device = "cuda"), predict(fit, x, type, device = "cpu")))
  seconds
}

results <- lapply(job$shapes, function(shape) {
  fit <- emberboost(
    x, y,
    objective = "binary", rounds = job$rounds, learning_rate = job$rate, l2 = job$l2, min_hessian = job$min_hessian,
    max_depth = if (shape[[1]]) shape[[1]] else Inf, max_leaves = shape[[2]], min_rows = 1, device = "cuda"
  )
  few <- x[seq_len(job$rows$shap), ]
  list(
    nodes = length(fit$forest$input) / job$rounds, predict = time_calls(fit, x, "response"),
    shap = time_calls(fit, few, "shap")
  )
})
writeLines(jsonlite::toJSON(results, auto_unbox = TRUE, digits = NA))
