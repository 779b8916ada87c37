# How well is a diamond cut, given its size, proportions, colour, clarity and price? The data comes with ggplot2.
library(emberboost)
diamonds <- ggplot2::diamonds

set.seed(1)
held_out <- sample(nrow(diamonds), nrow(diamonds) %/% 5)
time <- system.time(fit <- emberboost(cut ~ ., data = diamonds[-held_out, ], rounds = 100))
print(fit)

truth <- diamonds$cut[held_out]
predicted <- predict(fit, diamonds[held_out, ], type = "class")
cat(sprintf(
  "\nFitted in %.1f s. Accuracy on %d held-out diamonds: %.1f%% (always answering the commonest cut: %.1f%%).\n",
  time[["elapsed"]], length(truth), 100 * mean(as.character(predicted) == truth), 100 * max(proportions(table(truth)))
))
