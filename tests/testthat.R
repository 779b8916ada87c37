library(testthat)
library(emberboost)

test_check("emberboost")
