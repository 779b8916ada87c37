# Hold-outs in order of time: each is later than all rows that it trains on, and equal times stay together. `labels`
# come from all_labels().

# The times at which stretches that follow these `shares` of the rows begin. Each is later than the first time.
period_starts <- function(time, shares) {
  sorted <- sort(time, method = "radix")
  later <- sorted[sorted > sorted[1L]]
  unique(pmax(sorted[pmin(floor(shares * length(sorted) + 1e-6) + 1, length(sorted))], later[1L])[length(later) > 0L])
}

# The `rows` with weight, and the `first` and `last` time of each: its group's, since a group stays whole.
time_spans <- function(labels) {
  rows <- weighted_rows(labels)
  time <- labels$time[rows]
  if (is.null(labels$group)) {
    return(list(rows = rows, first = time, last = time))
  }
  group <- labels$group[rows]
  sorted <- order(time, method = "radix")
  ends <- lapply(list(rev(sorted), sorted), function(turns) replace(numeric(max(group)), group[turns], time[turns]))
  list(rows = rows, first = ends[[1L]][group], last = ends[[2L]][group])
}

# Up to `count` stretches of the later half of the rows, the earliest first. Each trains on all that ends before it.
time_folds <- function(labels, count) {
  spans <- time_spans(labels)
  starts <- period_starts(spans$first, 0.5 + (seq_len(count) - 1) / count / 2)
  period <- findInterval(spans$first, starts)
  folds <- lapply(seq_along(starts), function(k) {
    list(test = spans$rows[period == k], train = spans$rows[spans$last < starts[[k]]])
  })
  Filter(function(fold) length(fold$train) > 0L, folds)
}

# Marks about the latest `fraction` of the rows, from the nearest time before which every earlier group has ended.
latest_rows <- function(labels, fraction) {
  spans <- time_spans(labels)
  sorted <- order(spans$first, method = "radix")
  breaks <- which(cummax(spans$last[sorted])[-length(sorted)] < spans$first[sorted][-1L])
  if (!length(breaks)) stop_few_times("validation", labels)
  before <- breaks[[which.min(abs(breaks - (1 - fraction) * length(sorted)))]]
  replace(logical(labels$rows), spans$rows[sorted[-seq_len(before)]], TRUE)
}

stop_few_times <- function(name, dataset) {
  stop_input(c(
    "There are too few different times for {.arg {name}}, which must be later than the rows that it trains on.",
    if (!is.null(dataset$group)) "Each {.arg group} stays whole, so leave it out if groups last through the data."
  ))
}

# EB_LEVEL_FOLDS: the periods within which a large factor's rows share their statistics.
statistic_periods <- 8L

# Each row's period, from 0, or NULL without times.
factor_periods <- function(dataset) {
  if (is.null(dataset$time)) {
    return(NULL)
  }
  time <- bind_ranks(dataset$time[weighted_rows(dataset)])
  findInterval(dataset$time, period_starts(time, seq_len(statistic_periods - 1L) / statistic_periods))
}
