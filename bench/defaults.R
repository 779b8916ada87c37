# Test loss and CPU time of the fit with no settings, on one thread, beside CatBoost's defaults in real/catboost.csv.
#
#   Rscript bench/defaults.R [--seed=1] [development | held_out | CASE]...
#
# The defaults were designed on the development cases alone. CatBoost's times compare only on the machine that measured
# them: real/catboost.R measures them again.
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
real <- new.env()
for (file in c("cases.R", "development.R")) sys.source(file.path(here, "real", file), real)
cases <- c(real$development, real$cases)
groups <- list(development = names(real$development), held_out = names(real$cases))
catboost <- utils::read.csv(file.path(here, "real", "catboost.csv"), row.names = "case")
is_seed <- startsWith(commandArgs(TRUE), "--seed=")
seed <- as.integer(sub("--seed=", "", c(commandArgs(TRUE)[is_seed], "1")[[1L]]))

score_case <- function(name) {
  case <- cases[[name]]()
  x <- case$x[case$train, ]
  objective <- if (case$task == "count") "poisson"
  set.seed(seed)
  time <- system.time(fit <- emberboost(x, case$y[case$train], objective = objective, device = "cpu", threads = 1))
  loss <- real$test_loss(case, predict(fit, case$x[case$test, ]))
  data.frame(
    case = name, task = case$task, rows = nrow(x), features = ncol(x), rounds = fit$rounds, loss = loss,
    catboost = catboost[name, "loss"], ratio = loss / catboost[name, "loss"],
    seconds = time[["user.self"]] + time[["sys.self"]], catboost_seconds = catboost[name, "seconds"]
  )
}

asked <- if (all(is_seed)) names(groups) else commandArgs(TRUE)[!is_seed]
chosen <- unlist(lapply(asked, function(name) if (name %in% names(groups)) groups[[name]] else name))
results <- do.call(rbind, lapply(match.arg(chosen, names(cases), several.ok = TRUE), score_case))
options(width = 120)
print(rapply(results, formatC, "numeric", how = "replace", digits = 4, format = "fg"), row.names = FALSE)

# Shuttle's losses are all but zero, so their ratio is noise.
for (group in names(groups)) {
  part <- results[results$case %in% groups[[group]], ]
  if (nrow(part) == 0L) next
  cat(sprintf(
    "\n%s: loss %.4f of CatBoost's (geometric mean, Shuttle aside); %.1f s against its %.1f s\n",
    group, exp(mean(log(part$ratio[part$case != "shuttle"]))), sum(part$seconds), sum(part$catboost_seconds)
  ))
}
