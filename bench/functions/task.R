# A row of the table: a call, then by name the call for any form that needs its own. In a call, `..(settings)` stands
# for that list's arguments. Where a package that the call `needs` is missing, it is not timed.
task <- function(forms, ..., sizes = c("small", "large"), needs = character(), on_cpu = TRUE) {
  list(forms = forms, calls = as.list(substitute(list(...)))[-1], sizes = sizes, needs = needs, on_cpu = on_cpu)
}

# No peer takes a formula.
tables <- c("frame", "matrix", "sparse")
inputs <- c(tables, "dataset")

# For what takes only a model: one with factors, and one with many columns.
models <- c("frame", "sparse")
