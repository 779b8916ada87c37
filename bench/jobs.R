# Times whole calls that are more than one plain fit: folds, searches, partial dependence, large trees and text.
#
#   Rscript bench/jobs.R [--filter REGEX] [--device cuda] [--times 3] [--seed 1]
#
# Each job runs once more first, which loads its kernels. The median of the other runs counts.
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
option <- source(file.path(here, "options.R"), new.env())$value
cpu_race <- new.env()
sys.source(file.path(here, "cpu", "cases.R"), cpu_race)
device <- option("device", "cuda")
seed <- as.integer(option("seed", 1))

normal_rows <- function(rows, columns) {
  x <- matrix(stats::rnorm(rows * columns), rows)
  signal <- cpu_race$dense_signal(x)
  list(x = x, signal = signal, y = signal + stats::rlogis(rows) > 0)
}

late_flights <- function() {
  flights <- as.data.frame(nycflights13::flights)
  flights$late <- flights$arr_delay > 15
  flights[!is.na(flights$late), setdiff(names(flights), c("arr_time", "arr_delay", "air_time"))]
}

# A job makes its data, and gives the function to time.
folds <- function(rows, count) {
  function() {
    data <- normal_rows(rows, 30)
    function() ember_cv(data$x, data$y, folds = count, rounds = 500, max_depth = 6, device = device)
  }
}

tuning <- function(rows, columns) {
  function() {
    data <- normal_rows(rows, columns)
    function() ember_tune(data$x, data$y, device = device)
  }
}

jobs <- list(
  folds5_5000 = folds(5000, 5), folds5_50000 = folds(50000, 5),
  folds100_5000 = folds(5000, 100), folds100_50000 = folds(50000, 100),
  tune_5000 = tuning(5000, 20), tune_50000 = tuning(50000, 30),
  tune_flights = function() {
    flights <- late_flights()
    function() ember_tune(late ~ ., flights, device = device)
  },
  partial = function() {
    flights <- late_flights()
    fit <- emberboost(late ~ ., flights, device = device)
    function() ember_partial(fit, flights, c("dep_delay", "distance"))
  },
  leaves = function() {
    data <- normal_rows(1e6, 20)
    function() emberboost(data$x, data$signal, rounds = 20, max_leaves = 16384, min_rows = 1, device = device)
  },
  text = function() {
    data <- normal_rows(5e6, 21)
    texts <- lapply(c(few = 5, some = 100, many = 5000), function(levels) sample(paste0("v", 1:levels), 5e6, TRUE))
    frame <- data.frame(data$x, texts)
    function() emberboost(frame, data$y, rounds = 500, max_depth = 6, device = device)
  }
)

seconds <- function(work) {
  set.seed(seed)
  gc()
  start <- Sys.time()
  work()
  as.double(Sys.time()) - as.double(start)
}

for (name in grep(option("filter", ""), names(jobs), value = TRUE)) {
  set.seed(seed)
  work <- jobs[[name]]()
  times <- vapply(0:as.integer(option("times", 3)), function(run) seconds(work), 0)
  cat(sprintf("%-15s %7.3f s, and %.3f at first\n", name, stats::median(times[-1]), times[[1]]))
}
