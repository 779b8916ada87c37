# Runs small calls that reach all of the core, without testthat:  workload.R FILE
# If FILE exists, the results must equal the ones in it. Otherwise they are saved there.
library(emberboost)
path <- commandArgs(TRUE)[[1]]
helpers <- new.env(parent = asNamespace("emberboost"))
for (name in c("frames", "memory")) sys.source(sprintf("tests/testthat/helper-%s.R", name), helpers)
results <- lapply(helpers$allocating_calls("cpu"), function(call) call())

if (file.exists(path)) {
  differing <- names(results)[!mapply(identical, results, readRDS(path))]
  if (length(differing)) stop("The results differ in: ", toString(differing), call. = FALSE)
  cat("All", length(results), "results are identical on", R.version.string, "\n")
} else {
  saveRDS(results, path)
}
