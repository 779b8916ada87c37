# Checks that the files in R/ call only their own layer or a lower one, and that no cycle among them is large.
# Run it from the root of the project, or give it the folder.

# From the bottom. A file's layer is the start of its name.
layers <- c(
  "utils", "runtime", "data", "objective", "metric", "settings", "model", "train", "dist", "api", "explain", "plot",
  "compat", "help"
)
largest_cycle <- 4L

paths <- list.files(c(commandArgs(TRUE), "R")[[1L]], "\\.R$", full.names = TRUE)
files <- basename(paths)
code <- lapply(paths, parse, keep.source = FALSE)

defined_names <- function(expressions) {
  assignments <- Filter(function(one) is.call(one) && identical(one[[1L]], quote(`<-`)), as.list(expressions))
  vapply(assignments, function(one) deparse(one[[2L]], backtick = FALSE), "")
}

# Messages hold code too, as in "not {describe_value(value)}".
used_names <- function(expressions) {
  unique(unlist(lapply(expressions, function(one) {
    if (is.call(one) && identical(one[[1L]], quote(`<-`))) one <- one[[3L]]
    text <- deparse1(one)
    in_messages <- regmatches(text, gregexpr("(?<=\\{)[a-z_]+(?=[([])", text, perl = TRUE))
    c(codetools::findGlobals(as.function(list(one))), unlist(in_messages))
  })))
}

defined <- lapply(code, defined_names)
home <- stats::setNames(rep(seq_along(files), lengths(defined)), unlist(defined))
uses <- do.call(rbind, lapply(seq_along(files), function(from) {
  used <- intersect(used_names(code[[from]]), names(home)[home != from])
  data.frame(from = rep(from, length(used)), to = unname(home[used]), name = used)
}))
describe <- function(uses) sprintf("%s uses %s of %s", files[uses$from], uses$name, files[uses$to])

reaches <- diag(length(files)) > 0
reaches[cbind(uses$from, uses$to)] <- TRUE
for (via in seq_along(files)) reaches <- reaches | outer(reaches[, via], reaches[via, ], `&`)
cycles <- unique(lapply(seq_along(files), function(file) which(reaches[file, ] & reaches[, file])))

layer <- match(sub("-.*", "", files), layers)
problems <- c(
  sprintf("%s is in no layer", files[is.na(layer)]),
  sprintf("%s is defined twice", names(home)[duplicated(names(home))]),
  sprintf("Upward call: %s", describe(uses[which(layer[uses$from] < layer[uses$to]), ])),
  unlist(lapply(cycles[lengths(cycles) > largest_cycle], function(cycle) {
    within <- describe(uses[uses$from %in% cycle & uses$to %in% cycle, ])
    c(sprintf("A cycle of %d files:", length(cycle)), paste0("  ", within))
  }))
)
writeLines(c(problems, sprintf("%d files; the largest cycle has %d.", length(files), max(lengths(cycles)))))
quit(status = length(problems) > 0L)
