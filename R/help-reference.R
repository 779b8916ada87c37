#' Settings, their defaults, and their names elsewhere
#'
#' [emberboost()], [ember_cv()], [ember_tune()] and [ember_distribute()] take settings by name in `...`, and
#' [emberboost()] says what each means. `NULL` stands for the default. With neither `rounds` nor `validation`, several
#' are chosen from the data instead. Another library's name is an error that gives ours; the two may differ in scale.
#'
#' @eval peers_section()
#' @seealso [ember_objectives], `vignette("moving", package = "emberboost")`
#' @name ember_settings
NULL

#' Objectives: the losses that a model can minimize
#'
#' `s` is the score, `predict(type = "link")`, which includes any offset. The base score is the constant with the least
#' loss, and zero for `"cox"` and `"lambdarank"`. Weights above zero are scaled to a mean of 1, and a row of weight zero
#' is in no sum, class count, risk set or pair.
#'
#' @eval objectives_section()
#' @section Leaf values:
#' A leaf is a Newton step, `-G / (H + l2)`, times the learning rate. With a log or logit link, `"multiclass"` or
#' `"lambdarank"`, no round moves a score by more than 4. Leaves of `"absolute"` and `"quantile"` are weighted quantiles
#' of the residuals, to which `l1` and `l2` do not apply.
#'
#' @section Ranking:
#' Gains are `2^y - 1`, unless `gains` gives them.
#' A pair counts when either row is among its group's first 30 by score. A pair's weight is the
#' mean of its rows' weights.
#'
#' @section Your own function:
#' A `function(score, y)` returns `list(gradient, hessian)`, and emberboost applies the weights. A hessian may be one
#' number, and cannot be negative, nor zero in every row. Two classes arrive as 0 and 1; with more, or a matrix
#' response, `score` is a matrix. It is called once a round, and up to 42 times before that to find the base score. Its
#' model predicts raw scores.
#' @examples
#' log_cosh <- function(score, y) list(gradient = tanh(score - y), hessian = 1)
#' emberboost(mpg ~ ., mtcars, objective = log_cosh, rounds = 20)
#' @name ember_objectives
NULL

#' Limits and memory
#'
#' Input past a limit gets an `ember_error` that names the limit. Rows times columns has no limit of its own.
#'
#' | What | Limit |
#' |---|---|
#' | Rows of one table, or of all its batches | 2,000,000,000 |
#' | Columns | 8,388,608 |
#' | Columns of bins: one for each 254 cuts of a number, and up to 48 for a factor of over 32 levels | 8,388,608 |
#' | Classes, outputs or quantiles | 1,000 |
#' | Levels of one factor | 238,609,294, at about 1 kB each |
#' | Leaves of a tree | 16,384; 15,872 on a card such as a T4. Above about 8,000, a GPU may be far slower |
#' | `max_bins` | 4,096 |
#' | Nodes of a model, at 45 bytes each or more | 2,147,483,647; about 30 million in [ember_save()] |
#' | Rows times classes, for a metric that sorts | 2,147,483,647 |
#' | Folds; candidates in a grid | 1,000; 10,000 |
#' | The largest size of a numeric response | From 1e-150 to 1e150, or zero |
#' | Survival | Concordance takes no start-stop times and no strata. `"aft"` is log-normal only, and has no strata |
#'
#' @section Memory:
#' A dataset takes 2 bytes a dense cell, 4 for a factor of over 32 levels, and 5 a stored sparse entry. A fit takes 18
#' bytes for each row and output, or 22 for a numeric response; 12 more a row, 2 for each column made of a large factor,
#' and its histograms. A model holds no device memory. The option `emberboost.device_memory` caps all of this on each
#' card, and bins that do not fit are streamed from main memory.
#'
#' What does not fit, even after a garbage collection, is an `ember_error_memory`. On Linux, free main memory is taken
#' to be `MemAvailable` or the room under a container's or Slurm job's cap, whichever is less, plus free swap. Where
#' that understates it, as with a large ZFS cache, set the variable `EMBERBOOST_CHECK_MEMORY=false`.
#'
#' @section Forks:
#' A forked child, as in [parallel::mclapply()], works on one CPU thread and cannot use CUDA.
#' @name ember_limits
NULL
