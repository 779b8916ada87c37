# LightGBM's errors on `new` rows, at emberboost's default settings.
lightgbm_errors <- function(x, y, rounds, new, truth) {
  factors <- names(Filter(is.factor, x))
  data <- lightgbm::lgb.Dataset(data.matrix(x), label = y, categorical_feature = if (length(factors)) factors)
  fit <- lightgbm::lgb.train(list(num_threads = 1, verbose = -1, lambda_l2 = 1), data, rounds)
  predict(fit, data.matrix(new)) - truth
}
