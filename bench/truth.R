# Errors against a known truth, beside those of the xgboost and lightgbm packages at matched settings.
#
#   Rscript bench/truth.R [--filter REGEX] [--seed 1] [--quick] [--refit] [--save]
#
#   --quick   one problem from each of a few families, with the peers fitted afresh
#   --refit   fit the peers, even where truth/reference.tsv has their errors on the same problem and settings
#   --save    put the peers' errors in that file. After a change to a peer or to truth/peers.R, give --refit too
#
# It fails if a family's error is over 1.3 times the better peer's, or if the ratios' geometric mean is over 1. The mean
# is judged only when all families run. truth/ has the families, their parts, the measures and the peers' settings.
library(emberboost)
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
option <- source(file.path(here, "options.R"), new.env())$value
peers <- new.env()
truth <- new.env()
sys.source(file.path(here, "truth", "peers.R"), peers)
for (file in c("problems.R", "measures.R", "families.R")) sys.source(file.path(here, "truth", file), truth)

worst_allowed <- 1.3
flags <- grep("^--", commandArgs(TRUE), value = TRUE)
unknown <- setdiff(flags, c("--filter", "--seed", "--quick", "--refit", "--save"))
if (length(unknown)) stop("There is no option ", unknown[[1L]], ".", call. = FALSE)
quick <- "--quick" %in% flags
seed <- as.integer(option("seed", 1))
reference_file <- file.path(here, "truth", "reference.tsv")
reference <- utils::read.delim(reference_file, colClasses = c("character", "integer", "character", "double", "double"))

# Eight hexadecimal digits that depend on all of the text.
digest <- function(text) {
  bytes <- utf8ToInt(paste(text, collapse = " "))
  sprintf("%08x", as.integer(Reduce(function(sum, byte) (sum * 65599 + byte) %% (2^31 - 1), bytes, 0)))
}

family_settings <- function(family) {
  settings <- utils::modifyList(peers$matched, family$settings)
  if (is.na(peers$objectives[[settings$objective, "lightgbm"]])) {
    settings <- utils::modifyList(settings, peers$xgboost_leaves)
  }
  settings
}

# A problem depends on its family's name, the seed and the draw, and not on what else runs.
draw_problem <- function(name, draw) {
  family <- truth$families[[name]]
  set.seed(strtoi(digest(c(seed, draw, name)), 16L), "Mersenne-Twister", "Inversion", "Rejection")
  problem <- eval(family$problem, list(n = family$rows + family$fresh), truth)
  fresh <- family$rows + seq_len(family$fresh)
  if (length(problem$judged)) fresh <- fresh[problem$judged[fresh]]
  rows <- seq_len(family$rows)
  if (length(family$copies)) rows <- sample(family$copies(family$rows))
  share <- family$settings$validation
  list(
    train = peers$rows_of(problem[setdiff(names(problem), c("truth", "judged"))], rows),
    held = if (length(share)) rows <= share * family$rows, fresh = peers$rows_of(problem, fresh),
    seed = sample.int(1e6, 1L)
  )
}

error_of <- function(score, problem, family) {
  measure <- if (length(family$measure)) family$measure else truth$measure_for(family$settings$objective)
  error <- measure(score, problem$fresh, family$settings)
  if (is.finite(error)) error else Inf
}

our_error <- function(problem, family) {
  set.seed(problem$seed)
  settings <- utils::modifyList(family_settings(family), family$ours)
  fit <- do.call(emberboost, c(problem$train, settings, threads = 1, verbose = FALSE))
  offset <- if (length(problem$train$offset)) 0
  error_of(stats::predict(fit, problem$fresh$x, type = "link", offset = offset, threads = 1), problem, family)
}

# The unit in which emberboost measures a response under a log link. In any other, the peers' l2 would not match.
response_unit <- function(y, objective) {
  unit <- if (objective %in% c("poisson", "tweedie")) mean(y[y > 0]) else 1
  if (objective == "poisson" && unit >= 1 && unit <= 2^20) 1 else unit
}

peer_errors <- function(problem, family) {
  settings <- utils::modifyList(family_settings(family), family$theirs)
  train <- problem$train
  train$held <- problem$held
  unit <- response_unit(train$y, settings$objective)
  if (unit != 1) train$y <- train$y / unit
  peers$losses(train, problem$fresh$x, settings, function(score) error_of(score + log(unit), problem, family), TRUE)
}

# Changes with the data, the measure or the settings, so that stored errors are never used for another problem.
problem_key <- function(problems, family) {
  size <- function(part) sum(abs(as.double(if (isS4(part)) part@x else unclass(part))), na.rm = TRUE)
  sums <- lapply(problems, function(problem) {
    guess <- 0.9 * problem$fresh$truth + sin(seq_along(problem$fresh$truth))
    c(rapply(problem$train, size), error_of(guess, problem, family))
  })
  settings <- unlist(c(family_settings(family), family$theirs))
  digest(c(sprintf("%.5e", unlist(sums)), names(settings), settings))
}

score_family <- function(name) {
  family <- truth$families[[name]]
  problems <- lapply(seq_len(if (quick) 1L else family$draws), draw_problem, name = name)
  key <- problem_key(problems, family)
  stored <- reference[reference$family == name & reference$seed == seed & reference$key == key, names(peers$engines)]
  theirs <- if (nrow(stored) && !quick && !"--refit" %in% flags) {
    unlist(stored)
  } else {
    signif(rowMeans(vapply(problems, peer_errors, numeric(2L), family = family)), 5L)
  }
  start <- proc.time()[["user.self"]]
  ours <- tryCatch(mean(vapply(problems, our_error, 0, family = family)), error = function(error) {
    message(name, ": ", conditionMessage(error))
    Inf
  })
  seconds <- proc.time()[["user.self"]] - start
  # Where both peers diverge there is nothing to compare with, and the family must be mended.
  best <- min(theirs, na.rm = TRUE)
  ratio <- if (is.finite(best)) ours / best else Inf
  cat(sprintf(
    "%-32s %10.4g %10.4g %10.4g %8.3f %7.1f%s\n", name, ours, theirs[["xgboost"]], theirs[["lightgbm"]], ratio, seconds,
    if (ratio > worst_allowed) "  FAIL" else ""
  ))
  data.frame(family = name, seed, key, t(theirs), ratio)
}

save_reference <- function(results) {
  kept <- reference$family %in% names(truth$families) & !(reference$seed == seed & reference$family %in% results$family)
  rows <- rbind(reference[kept, ], results[names(reference)])
  rows <- rows[order(rows$seed, rows$family, method = "radix"), ]
  utils::write.table(rows, reference_file, quote = FALSE, sep = "\t", row.names = FALSE)
}

if (quick && "--save" %in% flags) stop("--quick draws fewer problems, so its errors are not saved.", call. = FALSE)
chosen <- if (quick) truth$quick else names(truth$families)
chosen <- grep(paste(option("filter", ""), collapse = ","), chosen, value = TRUE)
if (!length(chosen)) stop("No family matches the filter.", call. = FALSE)

cat(sprintf("%-32s %10s %10s %10s %8s %7s\n", "Family", "emberboost", "XGBoost", "LightGBM", "Ratio", "Seconds"))
results <- do.call(rbind, lapply(chosen, score_family))
if ("--save" %in% flags) save_reference(results)

ratios <- results$ratio
geometric_mean <- function(values) exp(mean(log(values)))
cat(sprintf(
  "\nSeed %d: %d of %d families are over %.1f. The worst is %s, at %.3f.\n",
  seed, sum(ratios > worst_allowed), length(ratios), worst_allowed, results$family[[which.max(ratios)]], max(ratios)
))
# The second mean shows whether a few large wins carry the first.
cat(sprintf(
  "Geometric mean %.3f, or %.3f with no ratio taken as under 1/%.1f. Median %.3f.\n", geometric_mean(ratios),
  geometric_mean(pmax(ratios, 1 / worst_allowed)), worst_allowed, stats::median(ratios)
))
complete <- length(chosen) == length(truth$families)
quit(status = as.integer(max(ratios) > worst_allowed || (complete && geometric_mean(ratios) > 1)))
