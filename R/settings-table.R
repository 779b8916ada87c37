# What XGBoost, LightGBM, CatBoost and gbm call things, so that an error can give our name.

invert_names <- function(theirs) stats::setNames(rep(names(theirs), lengths(theirs)), unlist(theirs))

peer_settings <- invert_names(list(
  rounds = c(
    "nrounds", "nround", "num_round", "num_rounds", "num_boost_round", "num_iterations", "n_estimators", "iterations",
    "n.trees", "ntree", "num_trees", "num.trees", "trees"
  ),
  learning_rate = c("eta", "shrinkage", "shrinkage_rate", "learn_rate"),
  max_depth = c("depth", "tree_depth", "interaction.depth"),
  max_leaves = c("num_leaves", "max_leaf_nodes"),
  min_rows = c("min_data_in_leaf", "min_child_samples", "min_samples_leaf", "min_data", "n.minobsinnode", "min_n"),
  min_hessian = c("min_child_weight", "min_sum_hessian_in_leaf"),
  min_gain = c("gamma", "min_split_loss", "min_gain_to_split", "min_split_gain", "loss_reduction"),
  l1 = c("alpha", "reg_alpha", "lambda_l1"),
  l2 = c("lambda", "reg_lambda", "lambda_l2", "l2_leaf_reg"),
  max_step = "max_delta_step",
  row_fraction = c("subsample", "bagging_fraction", "bag.fraction", "sample_size"),
  sampling = c("sampling_method", "data_sample_strategy", "bootstrap_type"),
  column_fraction = c("colsample_bytree", "feature_fraction"),
  node_fraction = c("colsample_bynode", "colsample_bylevel", "feature_fraction_bynode", "rsm", "mtry"),
  monotone = c("monotone_constraints", "var.monotone"),
  interactions = "interaction_constraints",
  max_bins = c("max_bin", "border_count"),
  gradient_bits = "num_grad_quant_bins",
  quantiles = "quantile_alpha",
  huber_delta = "huber_slope",
  tweedie_power = "tweedie_variance_power",
  objective = c("obj", "loss_function", "distribution", "family"),
  validation = c("evals", "eval_set", "watchlist", "valids", "test_pool"),
  metric = c("eval_metric", "feval", "custom_metric", "eval"),
  patience = c("early_stopping_rounds", "early_stopping_round", "od_wait", "stop_iter"),
  init = c("xgb_model", "init_model"),
  device = c("device_type", "task_type", "gpu_id"),
  threads = c("nthread", "nthreads", "num_threads", "num.threads", "n_jobs", "thread_count"),
  verbose = c("verbosity", "logging_level"),
  y = "label",
  weights = c("sample_weight", "case_weights"),
  offset = c("base_margin", "init_score"),
  group = c("qid", "group_id")
))

peer_fold_names <- c("nfold", "nfolds", "fold_count", "cv.folds", "foldid")

peer_objectives <- invert_names(list(
  squared = c("reg:squarederror", "reg:linear", "regression", "regression_l2", "l2", "mse", "RMSE", "gaussian"),
  absolute = c("reg:absoluteerror", "regression_l1", "l1", "mae", "MAE", "laplace"),
  huber = "reg:pseudohubererror",
  quantile = "reg:quantileerror",
  poisson = "count:poisson",
  gamma = "reg:gamma",
  tweedie = "reg:tweedie",
  binary = c("binary:logistic", "reg:logistic", "Logloss", "bernoulli", "binomial", "logistic"),
  multiclass = c("multi:softprob", "multi:softmax", "softmax", "MultiClass", "multinomial"),
  cox = c("survival:cox", "coxph"),
  aft = "survival:aft",
  lambdarank = c("rank:ndcg", "rank:pairwise", "rank:map")
))

# Arguments with no setting of ours, and what to do instead, in cli markup.
misplaced_settings <- invert_names(list(
  "Call {.fn set.seed} before the fit." = c("seed", "random_state", "random_seed"),
  "Give each setting as an argument of its own." = "params",
  "Classes come from the response." = "num_class",
  "Factors and text columns are categorical as they are." = c("categorical_feature", "cat_features"),
  "Use {.arg weights} to weigh a class." = c("scale_pos_weight", "is_unbalance", "class_weights"),
  "Trees are always grown from histograms; {.arg device} says where." = "tree_method",
  "Cross-validation is {.fn ember_cv}." = c("folds", peer_fold_names),
  "Give it to {.fn ember_dataset}, and use the dataset that it makes." = "batches",
  "It goes with {.fn emberboost}. To spread other work, give a {.arg cluster}." = "collective",
  "Tuning is {.fn ember_tune}." = "grid",
  "It goes with a formula." = c("data", "subset"),
  "Rows with missing features stay, and a formula leaves out those with a missing response." = "na.action",
  "The formula comes first." = "formula",
  "A formula or a dataset has its own response." = "y",
  "Give it to {.fn ember_dataset}." = c("weights", "offset", "group", "reference")
))
