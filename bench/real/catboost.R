# Measures CatBoost's defaults on one thread, for the given cases or all, and updates catboost.csv beside this file.
#
#   PYTHON=python3 Rscript bench/real/catboost.R [--folder FOLDER] [--cases NAME,...]
#
# PYTHON has the packages catboost and pandas, and the options are those of ../defaults.R.
# CatBoost is told only the loss and which columns are categorical. `seconds` is the CPU time of fit() alone.
here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
source(file.path(here, "..", "options.R"))
real <- new.env()
for (file in c("cases.R", "development.R", "suite.R")) sys.source(file.path(here, file), real)
cases <- if (is.null(option("folder", NULL))) c(real$cases, real$development) else real$suite_cases(option("folder"))

measure <- function(name) {
  case <- cases[[name]]()
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  x <- stats::setNames(case$x, paste0(ifelse(vapply(case$x, is.factor, NA), "factor", "number"), seq_along(case$x)))
  x[] <- lapply(x, function(column) if (is.factor(column)) as.integer(addNA(column)) else column)
  y <- if (is.factor(case$y)) as.integer(case$y) - 1L else case$y
  utils::write.csv(cbind(x, y)[case$train, ], file.path(folder, "train.csv"), row.names = FALSE)
  utils::write.csv(x[case$test, ], file.path(folder, "test.csv"), row.names = FALSE)
  script <- file.path(here, "fit_catboost.py")
  seconds <- as.double(system2(Sys.getenv("PYTHON", "python3"), shQuote(c(script, folder, case$task)), stdout = TRUE))
  predictions <- as.matrix(utils::read.csv(file.path(folder, "predictions.csv")))
  list(signif(real$test_loss(case, predictions), 6), round(seconds, 2))
}

table_path <- file.path(here, "catboost.csv")
for (name in match.arg(option("cases", names(cases)), names(cases), several.ok = TRUE)) {
  measured <- measure(name)
  table <- utils::read.csv(table_path, row.names = "case")
  table[name, ] <- measured
  utils::write.csv(cbind(case = rownames(table), table), table_path, row.names = FALSE, quote = FALSE)
}
