# A naive tree grower to check both back ends against. It has no histograms, sums the rows of every candidate afresh,
# writes gains as textbooks do, splits every node that it can, and only then keeps the best.

as_float <- function(x) readBin(writeBin(as.double(x), raw(), size = 4), "double", length(x), size = 4)

# ---- Random numbers: unsigned 32-bit integers, held in doubles ----

xor32 <- function(a, b) 65536 * bitwXor(a %/% 65536, b %/% 65536) + bitwXor(a %% 65536, b %% 65536)
times32 <- function(a, b) ((a * (b %/% 65536)) %% 65536 * 65536 + a * (b %% 65536)) %% 2^32

oracle_random <- function(key, index) {
  x <- xor32(key, (times32(index, 0x9e3779b1) + 0x7f4a7c15) %% 2^32)
  x <- times32(xor32(x, x %/% 2^16), 0x7feb352d)
  x <- times32(xor32(x, x %/% 2^15), 0x846ca68b)
  xor32(x, x %/% 2^16)
}

oracle_purpose <- c(rounding = 1, rows = 2, tree_features = 3, node_features = 4, threshold = 5, path = 7)

oracle_keys <- function(seed, round, output) {
  keys <- oracle_random(oracle_random(oracle_random(seed, oracle_purpose), round - 1), output - 1)
  as.list(stats::setNames(keys, names(oracle_purpose)))
}

# Where each of 0 .. count - 1 lands.
oracle_shuffle <- function(key, count) {
  side <- 2^max(2, ceiling(log2(count) / 2))
  places <- seq_len(side^2) - 1
  for (pass in 0:3) {
    low <- places %% side
    places <- low * side + xor32(places %/% side, oracle_random(key, 4 * low + pass)) %% side
  }
  landed <- places[seq_len(count)]
  while (any(landed >= count)) landed[landed >= count] <- places[landed[landed >= count] + 1]
  landed
}

oracle_draw <- function(features, key, fraction) {
  if (fraction == 1) {
    return(features)
  }
  wanted <- max(1, round(fraction * length(features)))
  if (wanted == length(features)) {
    return(features)
  }
  features[order(oracle_shuffle(key, length(features)))[seq_len(wanted)]]
}

# Rounds to a whole number of steps, where `largest` steps are the largest value.
oracle_round <- function(values, largest, noise, fine) {
  peak <- max(abs(values))
  if (fine && peak > 0) {
    step <- 2^(floor(log2(peak)) - 2)
    peak <- ceiling(peak / step - 15 / 2^21) * step
  }
  scale <- as_float(largest / max(peak, as_float(1e-30)))
  scaled <- pmin(pmax(as_float(values * scale), -largest), largest)
  list(steps = (trunc(scaled * 32768) + noise) %/% 32768, scale = scale, values = values)
}

# ---- One node ----

oracle_value <- function(tree, node, g, h) {
  s <- tree$settings
  g <- g / tree$g$scale
  weight <- h / tree$h$scale + s$l2
  pmin(pmax(ifelse(weight > 0, -sign(g) * pmax(abs(g) - s$l1, 0) / weight, 0), node$low), node$high)
}

# Twice the fall in the objective that a leaf brings.
oracle_score <- function(tree, node, g, h) {
  s <- tree$settings
  value <- oracle_value(tree, node, g, h)
  -(2 * g / tree$g$scale * value + (h / tree$h$scale + s$l2) * value^2 + 2 * s$l1 * abs(value))
}

# Levels go by how far their mean gradient is from the node's, as a float less its last byte.
oracle_level_order <- function(tree, node, g, h) {
  l2 <- as_float(tree$settings$l2 * tree$h$scale)
  mean <- as_float(as_float(node$g) / as_float(as_float(node$h) + l2))
  distance <- as_float(as_float(as_float(g) - as_float(mean * as_float(h))) / as_float(as_float(as_float(h) + l2) + 1))
  size <- readBin(writeBin(abs(distance), raw(), size = 4), "integer", length(g)) %/% 256
  order(ifelse(distance < 0, -1 - size, size))
}

oracle_chance <- function(position, levels) pmax(1.27 * sqrt(position * pmax(levels - position, 0)), 5)

oracle_toll <- function(tree, node, feature, candidates) {
  if (!is.factor(tree$x[[feature]])) {
    return(0)
  }
  record <- tree$records[feature, ]
  levels <- length(candidates$present)
  surplus <- min(max(record[["gain"]] - record[["chance"]], 0) / (record[["chance"]] + 1000), 2.5)
  trust <- surplus * sum(!is.na(tree$x[[feature]][node$rows])) / levels / 100
  1.5 * tree$noise * (oracle_chance(candidates$position, levels) - 5) / (1 + 0.15 * surplus + trust^4)
}

# One feature's candidates, in the order that wins ties: each has the bins that go left, and a side for missing values.
oracle_candidates <- function(tree, node, feature) {
  bins <- tree$bins[[feature]][node$rows]
  present <- sort(unique(bins))
  is_factor <- is.null(tree$cuts[[feature]])
  if (is_factor) {
    total <- function(part) vapply(present, function(level) sum(part$steps[node$rows[bins %in% level]]), 0)
    present <- present[oracle_level_order(tree, node, total(tree$g), total(tree$h))]
  }
  positions <- if (is_factor) seq_along(present) else present
  if (tree$settings$extra_trees && length(present)) {
    # A feature has a column, and a draw, for every 254 of its cuts.
    starts <- seq(0, max(length(tree$cuts[[feature]]) - 1, 0), by = 254)
    positions <- vapply(starts, function(start) {
      ends <- pmin(pmax(range(positions) - start, 1), 255)
      key <- (oracle_random(node$path, oracle_purpose[["threshold"]]) + start) %% 2^32
      start + ends[[1]] + floor(oracle_random(key, feature - 1) * max(diff(ends), 1) / 2^32)
    }, 0)
    positions <- ifelse(positions - starts == 255 | positions >= max(present), max(present), positions)
  }
  sides <- if (anyNA(bins)) c(FALSE, TRUE) else FALSE
  position <- rep(positions, each = length(sides))
  missing_left <- rep(sides, length(positions))
  left <- outer(position, if (is_factor) match(bins, present) else bins, ">=")
  left[, is.na(bins)] <- missing_left
  list(position = position, missing_left = missing_left, left = left, present = present, has_missing = anyNA(bins))
}

oracle_gains <- function(tree, node, feature, candidates) {
  s <- tree$settings
  left <- candidates$left
  toll <- oracle_toll(tree, node, feature, candidates)
  sums <- cbind(tree$g$steps[node$rows], tree$h$steps[node$rows], 1)
  l <- left %*% sums
  r <- (!left) %*% sums
  parent <- oracle_score(tree, node, node$g, node$h)
  gain <- oracle_score(tree, node, l[, 1], l[, 2]) + oracle_score(tree, node, r[, 1], r[, 2]) - parent
  rise <- oracle_value(tree, node, r[, 1], r[, 2]) - oracle_value(tree, node, l[, 1], l[, 2])
  least_hessian <- as_float(max(s$min_hessian * tree$h$scale, s$l2 * tree$h$scale < 1))
  allowed <- pmin(l[, 3], r[, 3]) >= s$min_rows & pmin(l[, 2], r[, 2]) >= least_hessian &
    gain - toll > s$min_gain + 1e-12 * abs(parent) & rise * tree$directions[[feature]] >= 0
  # Candidates with the same two sums tie exactly, in any arithmetic.
  sides <- list(paste(l[, 1], l[, 2]), paste(r[, 1], r[, 2]))
  sums <- paste(do.call(pmin, sides), do.call(pmax, sides), toll)
  list(gain = ifelse(allowed, gain - toll, 0), whole_gain = gain, sums = sums)
}

# The back ends compare gains as floats, so they may order two that are this close either way.
are_close <- function(a, b) abs(a - b) <= 2e-5 * pmax(a, b)

oracle_best <- function(tree, node) {
  s <- tree$settings
  features <- oracle_draw(tree$features, oracle_random(node$path, oracle_purpose[["node_features"]]), s$node_fraction)
  best <- list(gain = 0)
  all <- list()
  for (feature in sort(intersect(features, unlist(node$sets)))) {
    candidates <- oracle_candidates(tree, node, feature)
    scored <- oracle_gains(tree, node, feature, candidates)
    all <- list(gain = c(all$gain, scored$gain), sums = c(all$sums, scored$sums))
    if (max(scored$gain, 0) <= best$gain) next
    k <- which.max(scored$gain)
    left <- candidates$left[k, ]
    best <- list(
      gain = scored$gain[[k]], whole_gain = scored$whole_gain[[k]], feature = feature,
      position = candidates$position[[k]], present = candidates$present,
      left = left, missing_left = if (candidates$has_missing) candidates$missing_left[[k]] else mean(left) > 0.5
    )
  }
  if (best$gain > 0) c(best, list(close_call = length(unique(all$sums[are_close(all$gain, best$gain)])) > 1))
}

# ---- One tree ----

oracle_node <- function(tree, node, rows) {
  node$rows <- rows
  node$g <- sum(tree$g$steps[rows])
  node$h <- sum(tree$h$steps[rows])
  node$value <- oracle_value(tree, node, node$g, node$h)
  node
}

oracle_children <- function(tree, node) {
  split <- node$split
  children <- lapply(0:1, function(turn) {
    child <- list(
      turns = paste0(node$turns, turn), path = oracle_random(oracle_random(node$path, oracle_purpose[["path"]]), turn),
      low = node$low, high = node$high,
      sets = Filter(function(set) split$feature %in% set, node$sets)
    )
    oracle_node(tree, child, node$rows[split$left != turn])
  })
  direction <- tree$directions[[split$feature]]
  if (direction != 0) {
    middle <- as_float((children[[1]]$value + children[[2]]$value) / 2)
    children[[if (direction > 0) 1 else 2]]$high <- middle
    children[[if (direction > 0) 2 else 1]]$low <- middle
  }
  lapply(children, function(child) oracle_node(tree, child, child$rows))
}

# The node and all that could grow below it.
oracle_descend <- function(tree, node) {
  if (nchar(node$turns) < tree$settings$max_depth && length(node$rows) > 1) node$split <- oracle_best(tree, node)
  if (is.null(node$split)) {
    return(list(node))
  }
  c(list(node), unlist(lapply(oracle_children(tree, node), oracle_descend, tree = tree), recursive = FALSE))
}

oracle_prune <- function(nodes, max_leaves) {
  splits <- Filter(function(node) !is.null(node$split), nodes)
  turns <- vapply(splits, function(node) node$turns, "")
  gain <- vapply(splits, function(node) node$split$gain, 0)
  parents <- match(substring(turns, 1, nchar(turns) - 1), turns)
  kept <- integer()
  close_call <- FALSE
  for (step in seq_len(min(max_leaves - 1, length(turns)))) {
    leaves <- setdiff(which(turns == "" | parents %in% kept), kept)
    best <- leaves[[order(-gain[leaves], turns[leaves], method = "radix")[[1]]]]
    rivals <- if (length(turns) >= max_leaves) are_close(gain[leaves], gain[[best]])
    close_call <- close_call || sum(rivals) > 1 || splits[[best]]$split$close_call
    kept <- c(kept, best)
  }

  all_turns <- vapply(nodes, function(node) node$turns, "")
  ranked <- order(nchar(all_turns), all_turns, method = "radix")
  ranked <- ranked[all_turns[ranked] %in% c("", paste0(turns[kept], 0), paste0(turns[kept], 1))]
  nodes <- lapply(nodes[ranked], function(node) if (node$turns %in% turns[kept]) node else node[names(node) != "split"])
  list(nodes = nodes, close_call = close_call)
}

# With few bits, values come from the unrounded gradients. Each monotone ancestor then holds its two sides apart.
oracle_fine_values <- function(tree, nodes) {
  turns <- vapply(nodes, function(node) node$turns, "")
  free <- vapply(nodes, function(node) {
    total <- function(part) sum(part$values[node$rows]) * part$scale
    if (length(node$rows)) oracle_value(tree, nodes[[1]], total(tree$g), total(tree$h)) else 0
  }, 0)
  values <- free
  for (node in rev(Filter(function(node) !is.null(node$split), nodes))) {
    direction <- tree$directions[[node$split$feature]]
    middle <- mean(free[turns %in% paste0(node$turns, 0:1)])
    for (turn in if (direction != 0) 0:1) {
      below <- startsWith(turns, paste0(node$turns, turn))
      values[below] <- if (turn == (direction > 0)) pmax(values[below], middle) else pmin(values[below], middle)
    }
  }
  values
}

# A split in the user's terms. Levels that the node has not seen go with the missing values.
oracle_rule <- function(tree, split) {
  column <- tree$x[[split$feature]]
  if (is.factor(column)) {
    unseen <- if (split$missing_left) setdiff(as.integer(column)[tree$weighted], c(NA, split$present))
    levels <- levels(column)[sort(c(split$present[seq_len(split$position)], unseen))]
    list(threshold = NA_real_, levels = paste(levels, collapse = ","), left = column %in% levels)
  } else {
    all_left <- split$position >= max(split$present) && !split$missing_left
    threshold <- if (all_left) Inf else tree$cuts[[split$feature]][[split$position]]
    list(threshold = threshold, levels = "", left = column <= threshold)
  }
}

# The nodes as ember_trees() lists them, and the leaf of every row, drawn or not.
oracle_table <- function(tree, nodes) {
  turns <- vapply(nodes, function(node) node$turns, "")
  table <- data.frame(
    feature = NA_character_, threshold = NA_real_, levels = "", missing = NA_character_,
    left = match(paste0(turns, 0), turns), rows = vapply(nodes, function(node) length(node$rows), 0L),
    value = vapply(nodes, function(node) node$value, 0) * tree$settings$learning_rate, gain = NA_real_,
    cover = vapply(nodes, function(node) node$h, 0) / tree$h$scale
  )
  if (tree$settings$gradient_bits < 12) table$value <- oracle_fine_values(tree, nodes) * tree$settings$learning_rate
  leaf <- rep(1L, nrow(tree$x))
  for (k in which(!is.na(table$left))) {
    split <- nodes[[k]]$split
    rule <- oracle_rule(tree, split)
    table[k, c("feature", "threshold", "levels", "missing", "gain")] <- list(
      names(tree$x)[[split$feature]], rule$threshold, rule$levels,
      if (split$missing_left) "left" else "right", split$whole_gain
    )
    left <- replace(rule$left, is.na(tree$x[[split$feature]]), split$missing_left)
    leaf[leaf == k] <- table$left[[k]] + !left[leaf == k]
  }
  list(table = table, leaf = leaf)
}

oracle_records <- function(tree, nodes) {
  records <- tree$records
  for (split in Filter(Negate(is.null), lapply(nodes, `[[`, "split"))) {
    added <- c(split$whole_gain / tree$noise, oracle_chance(split$position, length(split$present)))
    records[split$feature, ] <- records[split$feature, ] + floor(added)
  }
  records
}

# `x` is a data frame of numbers and small factors, and `cuts` has each number's cut points. A NULL hessian is 1, and
# rows where `weighted` is FALSE are left out. `settings` names every setting that shapes a tree. `records` are NULL, or
# those that came with the output's last tree.
oracle_tree <- function(x, cuts, gradient, hessian, weighted, settings, keys, records) {
  noise <- oracle_random(keys$rounding, seq_len(nrow(x)) - 1)
  drawn <- weighted & oracle_random(keys$rows, seq_len(nrow(x)) - 1) <= settings$row_fraction * (2^32 - 1)
  bits <- settings$gradient_bits
  tree <- list(
    x = x, cuts = cuts[names(x)], settings = settings, weighted = weighted,
    bins = lapply(names(x), function(name) {
      if (is.factor(x[[name]])) as.integer(x[[name]]) else findInterval(x[[name]], cuts[[name]], left.open = TRUE) + 1
    }),
    g = oracle_round(as_float(gradient) * weighted, 2^(bits - 1) - 1, noise %/% 2^17, bits >= 12),
    h = list(steps = rep(1, nrow(x)), scale = 1, values = rep(1, nrow(x))),
    features = oracle_draw(seq_along(x), keys$tree_features, settings$column_fraction),
    directions = replace(numeric(length(x)), match(names(settings$monotone), names(x)), settings$monotone)
  )
  if (!is.null(hessian)) tree$h <- oracle_round(as_float(hessian) * weighted, 2^bits - 1, noise %% 2^15, bits >= 12)
  tree$records <- records %||% cbind(gain = numeric(length(x)), chance = 0)
  tree$noise <- sum((tree$g$steps[drawn] / tree$g$scale)^2) / (max(sum(tree$h$steps[drawn]), 1) / tree$h$scale)
  sets <- lapply(settings$interactions, match, names(x))
  root <- list(
    turns = "", path = keys$path, low = -as_float(settings$max_step), high = as_float(settings$max_step),
    sets = c(sets, list(setdiff(seq_along(x), unlist(sets))))
  )
  pruned <- oracle_prune(oracle_descend(tree, oracle_node(tree, root, which(drawn))), settings$max_leaves)
  records <- oracle_records(tree, pruned$nodes)
  c(oracle_table(tree, pruned$nodes), list(close_call = pruned$close_call, records = records))
}

# Adds to scores that are kept as a float and what that leaves out.
oracle_add <- function(scores, amount) {
  sum <- as_float(scores$high + amount)
  lost <- as_float(scores$high + amount - sum + scores$low)
  high <- as_float(sum + lost)
  list(high = high, low = as_float(lost - as_float(high - sum)))
}
