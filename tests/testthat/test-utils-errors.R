test_that("each kind of error has its own class and the common one", {
  from_core <- function(text) stop_as("memory", text)
  raisers <- list(input = stop_input, device = stop_device, memory = from_core, model = stop_model)
  for (kind in names(raisers)) {
    error <- tryCatch(raisers[[kind]]("No."), error = identity)
    expect_identical(class(error), c(paste0("ember_error_", kind), "ember_error", "error", "condition"))
  }
})

test_that("users' text is never read as markup", {
  name <- "{stop('ran')} {.val x} }{"
  expect_error(stop_input("Bad {name}."), name, fixed = TRUE, class = "ember_error_input")
  expect_error(check_choice(name, "a", "it"), name, fixed = TRUE, class = "ember_error_input")
  fit <- seeded_fit(stats::setNames(data.frame(1:40), name), 1:40)
  expect_error(predict(fit, data.frame(z = 1)), name, fixed = TRUE, class = "ember_error_input")
})

test_that("only a near miss is suggested", {
  expect_identical(suggest("max_dept", c("max_depth", "max_bins")), " Did you mean `max_depth`?")
  expect_identical(suggest("banana", c("max_depth", "max_bins")), "")
  expect_identical(suggest("banana", character()), "")
})

test_that("a number's range is checked at its ends, and stated", {
  expect_identical(check_number(1L, "n", 0, 1, open = "low"), 1)
  expect_identical(check_number(Inf, "n", 1, 5, or_inf = TRUE), Inf)
  expect_input_error(check_number(0, "n", 0, 1, open = "low"), "`n` must be a number above 0 and at most 1, not 0")
  expect_input_error(check_number(1.5, "n", whole = TRUE), "whole number")
  for (bad in list(NA, NaN, Inf, -Inf, "1", 1:2, NULL)) expect_input_error(check_number(bad, "n"), "`n` must be")
})
