# Times every exported function through every input form, beside the peers' equivalents, and prints Markdown.
#
#   Rscript bench/functions.R [--device cpu] [--threads 1] [--rows 20011] [--seed 1] [--filter REGEX] [--sizes small]
#                             [--engines emberboost,xgboost] [--peers python] [--timeout PEER_SECONDS] [--out FILE.tsv]
#                             [--with FILE.tsv]
#
# On the CPU the peers are the R packages xgboost and lightgbm, and on the GPU the Python packages xgboost and falcata.
# One CPU thread is timed in processor time. Without `--seed` a new one is drawn. It fails if a call of ours fails, or
# if an export or method is neither timed nor excused. `--with` takes the engines that do not run from an earlier
# `--out`, which should have the same seed and machine. bench/functions/ has the inputs and each engine's calls.
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
parts <- new.env()
for (name in c("../options.R", "inputs.R", "task.R", "emberboost.R")) {
  sys.source(file.path(here, "functions", name), parts)
}
option <- parts$option

device <- option("device", "cpu")
peers <- option("peers", if (device == "cpu") "r" else "python")
engines <- option("engines", c("emberboost", "xgboost", if (peers == "r") "lightgbm" else "falcata"))
job <- list(
  folder = tempdir(), device = device, filter = paste(option("filter", ""), collapse = ","),
  threads = as.integer(option("threads", if (device == "cpu") 1 else parallel::detectCores())),
  seed = as.integer(option("seed", sample.int(1e6, 1))),
  sizes = parts$sizes(as.integer(option("rows", if (device == "cpu") 20011 else 300007)))[option("sizes", TRUE)]
)
job$cells <- unlist(lapply(grep(job$filter, names(parts$tasks), value = TRUE), function(name) {
  task <- parts$tasks[[name]]
  if (task$on_cpu || device != "cpu") outer(paste(task$sizes, name), task$forms, paste)
}))

# An engine appends a line for each call: size, task, form, seconds, and the function of ours that it reached.
run_engine <- function(engine) {
  job$times <- file.path(job$folder, paste0(engine, ".tsv"))
  file.create(job$times)
  dput(job, file.path(job$folder, "job.R"))
  jsonlite::write_json(job, file.path(job$folder, "job.json"), auto_unbox = TRUE, digits = NA)
  in_r <- engine == "emberboost" || peers == "r"
  seconds <- system.time(status <- system2(
    if (in_r) file.path(R.home("bin"), "Rscript") else "python3",
    shQuote(c(file.path(here, "functions", if (in_r) "engine.R" else "python_peers.py"), engine, job$folder)),
    env = paste0("OMP_NUM_THREADS=", job$threads), timeout = as.numeric(option("timeout", 0)) * (engine != "emberboost")
  ))
  message(sprintf("%s took %.0f s%s", engine, seconds[["elapsed"]], if (status) ", and did not finish" else ""))
  columns <- list(size = "", task = "", form = "", seconds = 0, reached = "")
  times <- as.data.frame(scan(job$times, columns, sep = "\t", quote = "", quiet = TRUE))
  structure(cbind(times, engine = rep(engine, nrow(times))), finished = !status)
}

# No peer takes a formula, so it is set against their data frame.
beside_peers <- function(times) {
  ours <- times[times$engine == "emberboost", c("size", "task", "form", "seconds")]
  theirs <- times[times$engine != "emberboost" & !is.na(times$seconds), ]
  theirs <- theirs[order(theirs$seconds), ]
  best <- match(paste(ours$size, ours$task, sub("formula", "frame", ours$form)), do.call(paste, theirs[1:3]))
  cbind(ours, peer = theirs$engine[best], peer_seconds = theirs$seconds[best])
}

report <- function(table) {
  table$speed <- table$peer_seconds / table$seconds
  figure <- function(values, digits) trimws(formatC(signif(values, digits), digits, format = "fg", big.mark = ","))
  table <- table[!is.na(table$seconds), ]
  table$cell <- paste0(figure(1000 * table$seconds, 3), ifelse(
    is.na(table$speed), "", paste0(" (", figure(table$speed, 2), " ", substr(table$peer, 1, 1), ")")
  ))
  line <- function(...) cat("|", paste(c(...), collapse = " | "), "|\n")
  cat(sprintf("Milliseconds on %s with %d threads, seed %d.", device, job$threads, job$seed))
  cat(" In brackets: the fastest peer's time over ours, and its initial.\n")
  for (size in unique(table$size)) {
    rows <- table[table$size == size, ]
    cat("\n")
    line(sprintf("%s rows", figure(job$sizes[[size]]$rows, 9)), parts$forms)
    line("---", rep("--:", length(parts$forms)))
    for (task in intersect(c("first fit in a process", names(parts$tasks)), rows$task)) {
      found <- match(paste(task, parts$forms), paste(rows$task, rows$form))
      line(task, ifelse(is.na(found), "", rows$cell[found]))
    }
  }
  slow <- table[which(table$speed < 1), ]
  slow <- slow[order(slow$speed), ]
  cat(sprintf("\nSlower than a peer in %d of %d comparisons.\n", nrow(slow), sum(!is.na(table$speed))))
  writeLines(sprintf("- %s, %s, %s: %s", slow$task, slow$size, slow$form, slow$cell))
  excused <- split(names(parts$excuses), parts$excuses)
  writeLines(c("", "Not timed:", sprintf("- %s: %s", names(excused), vapply(excused, toString, ""))))
}

# The methods of a generic whose package is missing are excused.
untimed <- function(ours) {
  declared <- parseNamespaceFile("emberboost", dirname(find.package("emberboost")))
  methods <- declared$S3methods[!declared$S3methods[, 1] %in% ours$reached[is.na(ours$seconds)], ]
  all <- c(declared$exports, paste(methods[, 1], methods[, 2], sep = "."))
  setdiff(all, c(ours$reached, sub("[.].*", "", ours$reached), names(parts$excuses)))
}

for (size in names(job$sizes)) parts$write_inputs(job$sizes[[size]], file.path(job$folder, size), job$seed)
runs <- lapply(stats::setNames(nm = engines), run_engine)
times <- do.call(rbind, runs)
if (length(option("with", NULL))) {
  earlier <- utils::read.delim(option("with"), quote = "")
  times <- rbind(times, earlier[!earlier$engine %in% engines, ])
}
if (length(option("out", NULL))) utils::write.table(times, option("out"), quote = FALSE, sep = "\t", row.names = FALSE)
report(beside_peers(times))

if (!isTRUE(attr(runs$emberboost, "finished"))) stop("Not every call of emberboost worked.", call. = FALSE)
missed <- if (!nzchar(job$filter) && "small" %in% names(job$sizes)) untimed(runs$emberboost)
if (length(missed)) stop("Neither timed nor excused: ", toString(missed), call. = FALSE)
