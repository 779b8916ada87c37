# emberboost as an engine for cv.py:  cv.R JOB
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
engine <- new.env()
sys.source(file.path(here, "engine.R"), engine)
job <- engine$job
plan <- jsonlite::fromJSON(file.path(here, "cv.json"))

x <- engine$read_matrix("train_x")
y <- engine$read_doubles("train_y") == 1
shared <- list(min_hessian = job$min_hessian, min_rows = 1, device = job$device)
plain <- c(shared, learning_rate = job$rate, l2 = job$l2, max_depth = job$shapes[[1]][[1]])

# Every call bins the matrix itself.
call_with <- function(fn, settings, ...) do.call(function(...) fn(x, y, ...), c(settings, list(...)))

# The first call also loads kernels, so it is shown but does not count.
report <- function(name, times, run) {
  runs <- lapply(seq_len(times), function(time) engine$timed(withr::with_seed(1, run())))
  seconds <- vapply(runs, `[[`, 0, "seconds")
  cat(name, stats::median(seconds[-1]), seconds[[1]], "\n", file = file.path(job$folder, "times"), append = TRUE)
  runs[[1]]$value
}

engine$wait_for_turn()
invisible(emberboost(x[1:5000, ], y[1:5000], rounds = 2, device = job$device))
fit <- report("fit", 4, function() call_with(emberboost, plain, rounds = job$rounds))
cv <- report("folds", 4, function() call_with(ember_cv, plain, rounds = job$rounds, folds = plan$folds))
default <- report("default", 2, function() emberboost(x, y, device = job$device))
tuned <- report("grid", 2, function() {
  call_with(ember_tune, shared, rounds = plan$grid_rounds, folds = plan$folds, grid = plan$grid)
})
message("# default fit: ", default$rounds, " rounds")
first <- Reduce(`&`, lapply(names(plan$grid)[-1], function(name) tuned$results[[name]] == plan$grid[[name]][[1]]))
losses <- tuned$results[first, ]
message("# emberboost's held-out loss by depth: ", toString(signif(losses$value[order(losses$max_depth)], 4)))
engine$announce("trained")
