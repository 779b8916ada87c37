# emberboost as an engine for sparse.py.
source(file.path(dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "engine.R"))

read_sparse <- function(part, rows) {
  integers <- function(name, count) readBin(file.path(job$folder, paste0(part, "_", name, ".i32")), "integer", count)
  values <- read_doubles(paste0(part, "_values"))
  methods::new(
    methods::getClass("dgCMatrix", where = asNamespace("Matrix")),
    i = integers("rows", length(values)), p = integers("starts", job$features + 1), x = values,
    Dim = c(rows, job$features)
  )
}

y <- read_doubles("train_y") == 1
x <- read_sparse("train", length(y))
test <- read_sparse("test", length(read_doubles("test_y")))
tiny <- Matrix::rsparsematrix(5000, 100, 0.02)
wait_for_turn()

invisible(fit_shape(ember_dataset(tiny, y[1:5000], device = job$device), c(3, 8), 2))
ingest <- timed(ember_dataset(x, y, device = job$device))
fits <- lapply(job$shapes, function(shape) timed(fit_shape(ingest$value, shape, job$rounds)))
announce("trained")

for (name in names(fits)) write_result(name, ingest, fits[[name]], test)
