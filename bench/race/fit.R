# emberboost as an engine for the race. runner.py has the protocol.
library(emberboost)
job <- jsonlite::fromJSON(commandArgs(TRUE)[[1]])

read_doubles <- function(name) {
  path <- file.path(job$folder, paste0(name, ".f64"))
  readBin(path, "double", file.size(path) / 8)
}

read_matrix <- function(name) {
  values <- read_doubles(name)
  dim(values) <- c(length(values) / job$features, job$features)
  values
}

announce <- function(word) {
  writeLines(word)
  flush(stdout())
}

# system.time() counts only whole milliseconds.
timed <- function(work) {
  gc()
  start <- Sys.time()
  force(work)
  list(seconds = as.numeric(Sys.time()) - as.numeric(start), value = work)
}

fit_shape <- function(data, shape, rounds) {
  emberboost(
    data,
    rounds = rounds, learning_rate = job$rate, max_depth = if (shape[[1]]) shape[[1]] else Inf, max_leaves = shape[[2]],
    l2 = job$l2, min_hessian = job$min_hessian, min_rows = 1,
    row_fraction = 1, column_fraction = 1, node_fraction = 1, device = job$device
  )
}

x <- read_matrix("train_x")
test <- read_matrix("test_x")
y <- read_doubles("train_y")
if (job$classes > 0) y <- structure(as.integer(y) + 1L, levels = paste0("c", seq_len(job$classes)), class = "factor")
invisible(gc())
announce("ready")
if (!length(readLines("stdin", n = 1))) quit(status = 1)

# As for the peers, a tiny fit first starts the context and loads the kernels.
invisible(fit_shape(ember_dataset(x[1:5000, ], y[1:5000], device = job$device), c(3, 8), 2))
ingest <- timed(ember_dataset(x, y, device = job$device))
fits <- lapply(job$shapes, function(shape) timed(fit_shape(ingest$value, shape, job$rounds)))
announce("trained")

# Scores come from the CPU, so the loss also checks that the returned trees stand alone.
for (name in names(fits)) {
  score <- predict(fits[[name]]$value, test, type = "link", device = "cpu")
  writeBin(c(ingest$seconds, fits[[name]]$seconds, score), file.path(job$folder, paste0(name, ".f64")))
}
