# Test loss on real data beside XGBoost's and LightGBM's, at the matched settings that real/cases.R describes.
#
#   Rscript bench/accuracy.R [CASE...]
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
real <- new.env()
sys.source(file.path(here, "real", "cases.R"), real)
peers <- utils::read.csv(file.path(here, "real", "peers.csv"))
peers <- peers[peers$setting == "matched", ]

score_case <- function(name) {
  case <- real$cases[[name]]()
  objective <- switch(case$task, regression = "squared", count = "poisson", case$task)
  set.seed(1)
  fit <- emberboost(
    case$x[case$train, ], case$y[case$train],
    objective = objective, rounds = 300, learning_rate = 0.1, max_leaves = 63, max_depth = Inf, max_bins = 255,
    l2 = 1, min_rows = 20, row_fraction = 1, column_fraction = 1, node_fraction = 1
  )
  loss <- real$test_loss(case, predict(fit, case$x[case$test, ]))
  theirs <- stats::setNames(peers$value, peers$engine)[peers$case == name]
  data.frame(case = name, device = fit$device, emberboost = loss, t(theirs), ratio = loss / mean(theirs))
}

chosen <- commandArgs(TRUE)
chosen <- if (length(chosen)) match.arg(chosen, names(real$cases), several.ok = TRUE) else names(real$cases)
results <- do.call(rbind, lapply(chosen, score_case))
print(rapply(results, formatC, "numeric", how = "replace", digits = 4, flag = "#"), row.names = FALSE)

# Shuttle's losses are all but zero, so their ratio is noise: there, only divergence matters.
ratios <- results$ratio[results$case != "shuttle"]
cat(sprintf("\nGeometric mean of the ratio to the peers' mean, Shuttle aside: %.4f\n", exp(mean(log(ratios)))))
