# emberboost as an engine for the race. runner.py has the protocol.
source(file.path(dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "engine.R"))

x <- read_matrix("train_x")
test <- read_matrix("test_x")
y <- read_doubles("train_y")
if (job$classes > 0) y <- structure(as.integer(y) + 1L, levels = paste0("c", seq_len(job$classes)), class = "factor")
wait_for_turn()

# As for the peers, a tiny fit first starts the context and loads the kernels.
invisible(fit_shape(ember_dataset(x[1:5000, ], y[1:5000], device = job$device), c(3, 8), 2))
ingest <- timed(ember_dataset(x, y, device = job$device))
fits <- lapply(job$shapes, function(shape) timed(fit_shape(ingest$value, shape, job$rounds)))
announce("trained")

for (name in names(fits)) write_result(name, ingest, fits[[name]], test)
