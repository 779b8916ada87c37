# Runs lintr on the files that are named, and fails if it finds anything:  lint.R FILE...
library(lintr)
files <- commandArgs(TRUE)

# Tests see testthat and the helper files' functions, so lintr must too.
library(testthat)
helpers <- attach(NULL, name = "helpers")
for (file in Sys.glob("tests/testthat/helper*.R")) sys.source(file, helpers)

lints <- parallel::mclapply(files, lint, mc.cores = parallel::detectCores())
for (found in lints) print(found)
quit(status = any(lengths(lints) > 0))
