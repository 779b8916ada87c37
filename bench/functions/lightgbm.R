# The lightgbm package's equivalents, under the names of emberboost.R's tasks. It takes no data frame, so converting
# one counts.

objects <- alist(
  settings = list(
    objective = "binary", learning_rate = 0.1, max_depth = depth, num_leaves = 2^depth, min_data_in_leaf = 1,
    min_sum_hessian_in_leaf = 1, lambda_l2 = 1, num_threads = threads, verbosity = -1
  ),
  numbers = function(rows) if (is.data.frame(rows)) data.matrix(rows) else rows,
  factors = if (is.data.frame(x)) names(Filter(is.factor, x)),
  binned = function(...) {
    lgb.Dataset.construct(lgb.Dataset(numbers(x), settings, label = y, categorical_feature = factors, ...))
  },
  dataset = binned(),
  fit = lgb.train(settings, binned(), rounds),
  cross_validate = function(data, l2 = 1) {
    lgb.cv(replace(settings, "lambda_l2", l2), data, rounds / 5, 3, serializable = FALSE)
  },
  tune = function(data) {
    lapply(c(1, 10), cross_validate, data = data)
    lgb.train(settings, data, rounds / 5)
  },
  validate = function(data) lgb.train(settings, data, rounds, list(held = binned(reference = data))),
  answer = function(rows, type = "response", model = fit) {
    predict(model, numbers(rows), type, params = list(num_threads = threads))
  },
  saved = local({
    lgb.save(fit, file <- tempfile())
    file
  }),
  ranked = lgb.importance(fit)
)

tasks <- list(
  "ember_dataset()" = task(tables, binned()),
  "emberboost()" = task(inputs, lgb.train(settings, binned(), rounds), dataset = lgb.train(settings, dataset, rounds)),
  "emberboost(), with validation" = task("matrix", validate(binned())),
  "ember_cv()" = task(inputs, cross_validate(binned()), dataset = cross_validate(dataset)),
  "ember_tune()" = task(inputs, tune(binned()), dataset = tune(dataset)),
  "predict()" = task(tables, answer(x)),
  "predict(), one row" = task(tables, answer(one)),
  "predict(), classes" = task(tables, answer(x, "class")),
  "predict(), leaves" = task(tables, answer(x, "leaf")),
  "predict(), SHAP" = task(tables, answer(some, "contrib")),
  "importance()" = task(models, lgb.importance(fit)),
  "importance(), SHAP" = task(tables, Matrix::colMeans(abs(answer(some, "contrib")))),
  "ember_trees()" = task(models, lgb.model.dt.tree(fit)),
  "ember_save()" = task(models, lgb.save(fit, path)),
  "saveRDS(), uncompressed" = task(models, saveRDS(fit, path, compress = FALSE)),
  "ember_load()" = task(models, lgb.load(saved)),
  "readRDS(), then one row" = task(models, answer(one, model = readRDS(stored))),
  "ember_export()" = task(models, lgb.save(fit, path)),
  "print(), model" = task("frame", print(fit)),
  "plot(), importance" = task("frame", lgb.plot.importance(ranked, top_n = 20))
)
