# The xgboost package's equivalents, under the names of emberboost.R's tasks.

objects <- alist(
  settings = list(
    objective = "binary:logistic", eta = 0.1, max_depth = depth, min_child_weight = 1, max_bin = 255, nthread = threads
  ),
  by_rows = function(x) if (isS4(x)) methods::as(x, "RsparseMatrix") else x,
  binned = function(...) xgb.QuantileDMatrix(by_rows(x), y, max_bin = 255, nthread = threads, ...),
  batched = function(batches) {
    give <- function(state) {
      state$done <- state$done + 1
      if (state$done <= 4) xgb.DataBatch(by_rows(batches[[state$done]]$x), batches[[state$done]]$y)
    }
    reader <- xgb.DataIter(list2env(list(done = 0)), give, function(state) state$done <- 0)
    xgb.QuantileDMatrix.from_iterator(reader, max_bin = 255, nthread = threads)
  },
  plain = function() xgb.DMatrix(x, y, nthread = threads),
  dataset = binned(),
  fold_dataset = plain(), # folds and refits cannot take the binned kind
  fit = xgb.train(settings, binned(), rounds),
  cross_validate = function(data, l2 = 1) xgb.cv(c(settings, lambda = l2), data, rounds / 5, 3, verbose = FALSE),
  tune = function(data) {
    lapply(c(1, 10), cross_validate, data = data)
    xgb.train(settings, data, rounds / 5)
  },
  refit = function(data) {
    xgb.train(c(settings, process_type = "update", updater = "refresh", verbosity = 0), data, rounds, xgb_model = fit)
  },
  validate = function(data) xgb.train(settings, data, rounds, list(held = binned(ref = data)), verbose = 0),
  saved_as = function(ending) {
    xgb.save(fit, file <- tempfile(fileext = ending))
    file
  },
  saved = saved_as(".json"),
  binary = saved_as(".ubj"),
  ranked = xgb.importance(fit)
)

tasks <- list(
  "ember_dataset()" = task(tables, binned()),
  "ember_dataset(), 4 batches" = task(tables, batched(batches)),
  "emberboost()" = task(inputs, xgb.train(settings, binned(), rounds), dataset = xgb.train(settings, dataset, rounds)),
  "emberboost(), with validation" = task("matrix", validate(binned())),
  "ember_cv()" = task(inputs, cross_validate(plain()), dataset = cross_validate(fold_dataset)),
  "ember_tune()" = task(inputs, tune(plain()), dataset = tune(fold_dataset)),
  "ember_refit()" = task(inputs, refit(plain()), dataset = refit(fold_dataset)),
  "predict()" = task(tables, predict(fit, x)),
  "predict(), one row" = task(tables, predict(fit, one)),
  "predict(), classes" = task(tables, predict(fit, x) > 0.5),
  "predict(), leaves" = task(tables, predict(fit, x, predleaf = TRUE)),
  "predict(), SHAP" = task(tables, predict(fit, some, predcontrib = TRUE)),
  "predict(), interactions" = task(tables[1:2], predict(fit, fewer, predinteraction = TRUE)),
  "importance()" = task(models, xgb.importance(fit)),
  "importance(), SHAP" = task(tables, colMeans(abs(predict(fit, some, predcontrib = TRUE)))),
  "ember_trees()" = task("sparse", xgb.model.dt.tree(fit)), # it refuses a model with factors
  "ember_save()" = task(models, xgb.save(fit, paste0(path, ".json"))),
  "saveRDS(), uncompressed" = task(models, xgb.save(fit, paste0(path, ".ubj"))), # quicker than its saveRDS()
  "ember_load()" = task(models, xgb.load(saved)),
  "readRDS(), then one row" = task(models, predict(xgb.load(binary), one)),
  "ember_cuts()" = task("dataset", xgb.get.DMatrix.qcut(dataset)),
  "print(), model" = task("frame", print(fit)),
  "print(), dataset" = task("frame", print(dataset)),
  "plot(), importance" = task("frame", xgb.plot.importance(ranked, top_n = 20))
)
