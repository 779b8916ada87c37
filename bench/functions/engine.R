# Times one R package's calls for bench/functions.R:  engine.R ENGINE FOLDER
#
# ENGINE.R has the `tasks`, and `objects`: what they use, each made when first needed. Both are evaluated where `form`,
# `x`, `y`, `device`, `threads`, a `path` and the size's fields are defined, as are `some`, `fewer` and `one` of the
# rows, all of them in four `batches`, and a file in which saveRDS() has `stored` the `fit`.
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
engine <- commandArgs(TRUE)[[1]]
job <- dget(file.path(commandArgs(TRUE)[[2]], "job.R"))
calls <- new.env()
for (name in c("inputs", "task", engine)) sys.source(file.path(here, paste0(name, ".R")), calls)

now <- function() if (job$device == "cpu" && job$threads == 1) sum(proc.time()[1:2]) else as.numeric(Sys.time())

# The mean over as many calls as fill `at_least` seconds.
time_calls <- function(code, scope, at_least) {
  start <- now()
  count <- 0
  repeat {
    # Reading the clock takes a tenth of the time of the quickest calls.
    for (call in 0:(count %/% 8)) eval(code, scope)
    count <- count + call + 1
    if (now() - start >= at_least) break
  }
  (now() - start) / count
}

# The best of a few tries, or of one if the call is slow. The first of its kind also loads code, and any may be held up
# by the garbage collector.
seconds <- function(code, scope, is_first) {
  once <- time_calls(code, scope, 0)
  if (once > if (is_first) 1 else 0.4) {
    return(once)
  }
  best <- min(time_calls(code, scope, 0.02), once[once > 0.05])
  more <- if (best > 0.05) 0 else if (job$device == "cpu") 4 else 1
  min(best, vapply(seq_len(more), function(try) time_calls(code, scope, 0.02), 0))
}

spliced <- function(code, scope) do.call(bquote, list(code, scope, splice = TRUE))

new_scope <- function(size, form) {
  input <- readRDS(file.path(job$folder, size, switch(form, formula = "frame", dataset = "matrix", form)))
  scope <- list2env(c(input, job$sizes[[size]], job[c("device", "threads")], form = form), parent = calls)
  objects <- c(calls$objects, alist(
    some = x[seq_len(few), ], fewer = x[seq_len(few / 25), ], one = x[1, , drop = FALSE], path = tempfile(),
    stored = local({
      saveRDS(fit, file <- tempfile(), compress = FALSE)
      file
    }),
    batches = lapply(parallel::splitIndices(rows, 4), function(part) list(x = x[part, ], y = y[part]))
  ))
  for (name in names(objects)) do.call(delayedAssign, list(name, spliced(objects[[name]], scope), scope, scope))
  scope
}

function_name <- function(code) sub(".*::", "", deparse(code[[1]]))

# The method that the call dispatches to, or else its function.
reached <- function(code, scope) {
  name <- function_name(code)
  classes <- if (length(code) > 1) c(class(eval(code[[2]], scope)), "default")
  c(intersect(paste(name, classes, sep = "."), ls(asNamespace(engine))), name)[[1]]
}

record <- function(...) cat(paste(..., sep = "\t"), "\n", sep = "", file = job$times, append = TRUE)

time_task <- function(name, size, scope, is_first) {
  task <- calls$tasks[[name]]
  code <- spliced(task$calls[[if (scope$form %in% names(task$calls)) scope$form else 1]], scope)
  if (!all(nzchar(vapply(task$needs, function(package) system.file(package = package), "")))) {
    return(record(size, name, scope$form, NA, function_name(code)))
  }
  mget(intersect(c("fit", all.names(code)), ls(scope)), scope) # makes what it uses
  method <- if (engine == "emberboost") reached(code, scope) else ""
  record(size, name, scope$form, seconds(code, scope, is_first), method)
}

size <- names(job$sizes)[[1]]
scope <- new_scope(size, "matrix")
start <- now()
suppressPackageStartupMessages(library(engine, character.only = TRUE))
invisible(scope$fit)
record(size, "first fit in a process", "matrix", now() - start, "")

grDevices::pdf(NULL)
timed <- failed <- character()
for (size in names(job$sizes)) {
  for (form in calls$forms) {
    scope <- new_scope(size, form)
    for (name in names(calls$tasks)) {
      if (!form %in% calls$tasks[[name]]$forms || !paste(size, name, form) %in% job$cells) next
      tryCatch(utils::capture.output(time_task(name, size, scope, !name %in% timed), file = nullfile()), error = \(e) {
        message(sprintf("FAILED %s, %s, %s, %s: %s", engine, name, size, form, conditionMessage(e)))
        failed <<- c(failed, name)
      })
      timed <- c(timed, name)
    }
  }
}
quit(status = length(failed) > 0)
