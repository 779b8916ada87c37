# Will a flight arrive more than 15 minutes late, given what is known as it leaves?
# The data is the US Bureau of Transportation Statistics' record of 2013, from the package nycflights13.
library(emberboost)

flights <- nycflights13::flights
flights$late <- flights$arr_delay > 15
flights[c("arr_time", "arr_delay", "air_time")] <- NULL

set.seed(1)
held_out <- seq_len(nrow(flights)) %in% sample(nrow(flights), nrow(flights) %/% 5)
time <- system.time(fit <- emberboost(late ~ ., data = flights[!held_out, ], rounds = 200))
print(fit)

# Cancelled and diverted flights have no arrival to score.
test <- flights[held_out & !is.na(flights$late), ]
probability <- predict(fit, test)
writeLines(c(
  sprintf("\nFitted in %.1f s.", time[["elapsed"]]),
  sprintf(
    "Accuracy on %d held-out flights: %.1f%% (always answering \"on time\": %.1f%%). Log loss: %.4f.",
    nrow(test), 100 * mean((probability > 0.5) == test$late), 100 * mean(!test$late),
    -mean(log(ifelse(test$late, probability, 1 - probability)))
  )
))
