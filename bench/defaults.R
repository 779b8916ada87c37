# Test loss and time of the fit with no settings, beside CatBoost's defaults.
#
#   Rscript bench/defaults.R [--folder FOLDER] [--cases NAME,...] [--effort best] [--seeds 1,2] [--device cuda]
#                            [--threads 16]
#
# The cases are those of real/cases.R and real/development.R, or the tables in a folder as real/suite.R describes it.
# Seconds are CPU time on one thread, and otherwise time on the clock. CatBoost's, in real/catboost.csv, are for one
# thread, and compare only on the machine that measured them: real/catboost.R measures them again.
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(here, "options.R"))
real <- new.env()
for (file in c("cases.R", "development.R", "suite.R")) sys.source(file.path(here, "real", file), real)
folder <- option("folder", NULL)
cases <- if (is.null(folder)) c(real$cases, real$development) else real$suite_cases(folder)
catboost <- utils::read.csv(file.path(here, "real", "catboost.csv"), row.names = "case")
catboost_losses <- if (is.null(folder)) catboost["loss"] else real$suite_sets(folder)["catboost"]
settings <- list(
  effort = option("effort", "standard"), device = option("device", "cpu"), threads = as.integer(option("threads", 1))
)

score_case <- function(name, seed) {
  case <- cases[[name]]()
  x <- case$x[case$train, ]
  set.seed(seed)
  time <- system.time(fit <- emberboost(
    x, case$y[case$train],
    objective = if (case$task == "count") "poisson",
    effort = settings$effort, device = settings$device, threads = settings$threads
  ))
  loss <- real$test_loss(case, predict(fit, case$x[case$test, ]))
  on_one_thread <- settings$device == "cpu" && settings$threads == 1L
  result <- data.frame(
    case = name, seed = seed, rows = nrow(x), features = ncol(x), derived = length(fit$derived), rounds = fit$rounds,
    loss = loss, ratio = loss / catboost_losses[name, 1L],
    seconds = sum(time[if (on_one_thread) c("user.self", "sys.self") else "elapsed"]),
    catboost_seconds = catboost[match(name, rownames(catboost)), "seconds"]
  )
  writeLines(paste(format(result, digits = 4L), collapse = "\t"))
  result
}

writeLines("case\tseed\trows\tfeatures\tderived\trounds\tloss\tratio\tseconds\tcatboost_seconds")
chosen <- match.arg(option("cases", names(cases)), names(cases), several.ok = TRUE)
for (seed in as.integer(option("seeds", 1))) {
  results <- do.call(rbind, lapply(chosen, score_case, seed))
  # Shuttle's losses are all but zero, so their ratio is noise.
  ratios <- results$ratio[results$case != "shuttle"]
  cat(sprintf(
    "# Seed %d: loss %.4f of CatBoost's in geometric mean, and at most %.3f; %.1f s against its %.1f s\n",
    seed, exp(mean(log(ratios))), max(ratios), sum(results$seconds), sum(results$catboost_seconds)
  ))
}
