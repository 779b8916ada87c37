labels_of <- function(formula) read_terms(formula[[2]], function() c("a", "b", "c"))$labels

test_that("a right side names the variables that terms() finds", {
  data <- data.frame(a = 1, b = 1, c = 1)
  sides <- c(~., ~ . - b, ~ . - (a + c), ~ . - a + a, ~ a * b - 1, ~ 0 + c + a:b, ~ (a + b)^2, ~ a / b, ~ .^2 - a:b,
             ~ log(a) + I(b + c), ~ . + offset(log(a)), ~ -1 + a + a)
  for (side in sides) {
    used <- attr(stats::terms(side, data = data), "factors")
    expect_setequal(labels_of(side), rownames(used)[rowSums(used) > 0])
  }
})

test_that("a variable that is taken away goes from interactions too", {
  expect_identical(labels_of(~ .^2 - a), c("b", "c"))
})

test_that("a formula may spell out thousands of columns", {
  columns <- paste0("x", 1:6000)
  expect_identical(labels_of(stats::reformulate(columns)), columns)
})

test_that("a constant is not a term", {
  expect_input_error(labels_of(~ a + "b"), "columns or calls")
})
