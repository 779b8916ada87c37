# Plans for the metrics that sort rows by score. What depends on the labels alone is worked out here, once:
#   tier_of     each row's tier, from 0; with several classes, a column for each
#   starts      where each tier begins among the rows in order of tier, and where the last ends
#   amounts     NULL, or what each row carries: its weight, gain or relevance, with a mean of at most 1
#   descending  whether the best score comes first
# src/math/order_metric_ops.h says what the core makes of them.

plan_order <- function(set, kind, tier_of, tiers, factors, ...) {
  sizes <- if (is.matrix(tier_of)) apply(tier_of + 1L, 2L, tabulate, tiers) else tabulate(tier_of + 1L, tiers)
  starts <- apply(rbind(0L, as.matrix(sizes)), 2L, cumsum)
  # Only differences matter, and the core holds them as floats.
  offset <- if (!is.null(set$labels$offset)) as.vector(set$labels$offset) - set$labels$offset[[1L]]
  list(kind = kind, tier_of = tier_of, starts = starts, factors = factors, offset = offset, most = 1, ...)
}

# NULL where they are all equal.
unit_weights <- function(set) {
  weights <- set$labels$weights
  if (!is.null(weights) && min(weights) < max(weights)) {
    weights <- weights / max(weights)
    weights / mean(weights)
  }
}

# AUC and average precision. With several classes, the mean of each against the rest, over those that occur.
plan_auc <- function(set, metric) {
  outputs <- set$objective$outputs
  if (is.null(set$objective$levels) && !has_zero_one_labels(set) || !is.null(set$labels$shares)) {
    return(NULL)
  }
  class <- as.integer(set$labels$y) - set$labels$first_class
  weights <- unit_weights(set)
  totals <- sums_by(class + 1L, max(outputs, 2L), weights)
  if (sum(totals > 0) < 2L) stop_undefined(set, metric, "they have only one class")
  tier_of <- if (outputs == 1L) class else vapply(seq_len(outputs) - 1L, function(k) as.integer(class == k), class)
  positive <- if (outputs == 1L) 2L else seq_len(outputs)
  best <- totals[positive]
  if (metric$name == "auc") best <- best * vapply(positive, function(k) sum(totals[-k]), 0)
  factors <- ifelse(best > 0, 1 / best / sum(best > 0), 0)
  plan_order(set, if (metric$name == "auc") "pairs" else "precisions", tier_of, 2L, factors, amounts = weights)
}

# Harrell's C. An event is paired with every row known to outlast it: those with a later time, and those censored at
# the same time. So each time, from the latest, has an even tier for censored rows and an odd one for events.
plan_concordance <- function(set, metric) {
  y <- set$y
  survival <- inherits(y, "Surv")
  if (set$objective$outputs > 1L || survival && attr(y, "type") != "right" || !is.null(set$labels$risk_sets)) {
    return(NULL)
  }
  earliness <- if (survival) -unclass(y)[, 1L] else as.double(set$labels$y)
  event <- if (survival) as.integer(unclass(y)[, 2L]) else 1L
  distinct <- sort(unique(earliness))
  tiers <- 2L * length(distinct)
  tier_of <- 2L * (match(earliness, distinct) - 1L) + event
  weights <- unit_weights(set)
  totals <- sums_by(tier_of + 1L, tiers, weights)
  pairs <- sum(totals[c(FALSE, TRUE)] * cumsum(totals)[c(TRUE, FALSE)])
  if (pairs == 0) stop_undefined(set, metric, "no two of them can be compared")
  plan_order(set, "pairs", tier_of, tiers, 1 / pairs, amounts = weights, descending = set$objective$name == "aft")
}

# NDCG and MAP: the mean over the groups that have a relevant row, each weighted by the mean weight of its rows.
plan_lists <- function(set, metric) {
  labels <- set$labels
  if (set$objective$outputs > 1L || inherits(set$y, "Surv")) {
    return(NULL)
  }
  if (is.null(labels$groups)) stop_input("The {.arg metric} {.val {metric$label}} needs {.arg group}.")
  relevance <- as.double(labels$y) - labels$first_class
  if (first_outside(relevance, 0, 31) > 0) {
    stop_input("The {.arg metric} {.val {metric$label}} needs relevance from 0 to 31 as the response.")
  }
  # Rows of no weight form one more group, which does not count.
  groups <- max(labels$groups) + 1L
  group <- replace(labels$groups, labels$weights == 0, groups)
  sizes <- tabulate(group, groups)
  depth <- as.integer(min(metric$depth, max(sizes)))
  lists <- (if (metric$name == "ndcg") gain_lists else hit_lists)(relevance, group, sizes, depth)
  counted <- lists$best > 0 & seq_len(groups) < groups
  if (!any(counted)) stop_undefined(set, metric, "no group has a relevant row")
  weights <- ifelse(counted, sums_by(group, groups, unit_weights(set)) / sizes, 0)
  plan_order(
    set, "lists", group - 1L, groups, 1 / sum(weights),
    amounts = lists$amounts, discounts = lists$discounts, scales = ifelse(counted, weights / lists$best, 0),
    depth = depth, descending = TRUE
  )
}

# Each gives the rows' `amounts`, and each group's `best` sum of them.
gain_lists <- function(relevance, group, sizes, depth) {
  ranked <- order(group, -relevance)
  gains <- 2^relevance - 1
  top <- gains[ranked][cumsum(sizes)[group] - sizes[group] + 1L]
  gains <- ifelse(top > 0, gains / top, 0)
  discounts <- 1 / log2(seq_len(depth) + 1)
  ideal <- gains[ranked] * c(discounts, 0)[pmin(sequence(sizes), depth + 1L)]
  list(amounts = gains, discounts = discounts, best = sums_by(group[ranked], length(sizes), ideal))
}

hit_lists <- function(relevance, group, sizes, depth) {
  list(amounts = as.double(relevance > 0), best = pmin(tabulate(group[relevance > 0], length(sizes)), depth))
}
