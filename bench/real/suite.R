# Cases from a folder of tables that is not part of this project. It has data/NAME.rds, a data frame of shuffled rows
# with the response in `y`, and sets.tsv, with each table's `name`, `task`, credit and licence, and in `catboost` the
# test loss of CatBoost 1.2.10's defaults. Of a table's first 60,000 rows, every third is for testing.

suite_sets <- function(folder) utils::read.delim(file.path(folder, "sets.tsv"), row.names = "name")

suite_cases <- function(folder) {
  sets <- suite_sets(folder)
  lapply(stats::setNames(nm = rownames(sets)), function(name) {
    function() {
      data <- utils::head(readRDS(file.path(folder, "data", paste0(name, ".rds"))), 60000)
      is_test <- seq_len(nrow(data)) %% 3 == 0
      list(
        x = data[names(data) != "y"], y = if (is.factor(data$y)) droplevels(data$y) else data$y,
        task = sets[name, "task"], train = which(!is_test), test = which(is_test)
      )
    }
  })
}
