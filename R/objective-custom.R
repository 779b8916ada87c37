# An objective that is the user's function(score, y), which returns list(gradient, hessian) before weights.

# The function's checked result, as doubles. `scores` is rows x outputs; a vector will do for one output.
custom_gradients <- function(objective, scores, y) {
  result <- call_objective(objective, scores, y)
  for (part in names(result)) {
    cell <- first_outside(result[[part]], if (part == "hessian") 0 else -1e30, 1e30)
    if (cell > 0) {
      stop_input(c(
        paste(
          "The {part} from {.arg objective} is {format(result[[part]][[cell]])}",
          "in row {format((cell - 1) %% NROW(y) + 1, scientific = FALSE)}."
        ),
        "It must be finite and at most 1e30 in size, and a hessian cannot be negative."
      ))
    }
  }
  check_curvature(result)
  result
}

# Leaves would be sums of gradients over l2, which grow with the rows and have no meaning.
check_curvature <- function(result) {
  is_flat <- on_every_rank(first_outside(result$hessian, 0, 0) == 0)
  if (is_flat && on_any_rank(first_outside(result$gradient, 0, 0) > 0)) {
    stop_input(c(
      "The hessian from {.arg objective} is zero in every row, which gives the steps no size.",
      "For a loss without curvature, return {.code hessian = 1}."
    ))
  }
}

call_objective <- function(objective, scores, y) {
  if (!is.function(objective$fn)) {
    stop_input("The model was fitted with an R function as its objective: give it again as {.arg objective}.")
  }
  if (NROW(y) == 0L) {
    return(list(gradient = numeric(), hessian = numeric()))
  }
  attributes(scores) <- if (objective$outputs > 1L) {
    list(dim = c(NROW(y), objective$outputs), dimnames = list(NULL, objective$output_names))
  }
  result <- locally(objective$fn(scores, function_labels(objective, y)))
  if (!is.list(result) || length(result) != 2L) {
    stop_input("{.arg objective} must return {.code list(gradient, hessian)}, not {describe_value(result)}.")
  }
  if (startsWith(c(names(result), "")[[1L]], "h")) result <- rev(result)
  list(gradient = result_part(result[[1L]], "gradient", scores), hessian = result_part(result[[2L]], "hessian", scores))
}

result_part <- function(values, part, scores) {
  if (!is.numeric(values)) stop_input("The {part} from {.arg objective} must be numeric, not {describe_value(values)}.")
  if (part == "hessian" && length(values) == 1L) values <- rep(values, length(scores))
  if (length(values) != length(scores) || (is.matrix(values) && nrow(values) != NROW(scores))) {
    stop_input(paste(
      "The {part} from {.arg objective} must have the shape of the scores, {NROW(scores)} by {NCOL(scores)},",
      "not {NROW(values)} by {NCOL(values)}."
    ))
  }
  as.double(values)
}

# Adds what a fit opens with: the base scores and the first round's gradients. `labels` is from objective_labels().
start_custom_objective <- function(objective, labels, y, continued) {
  offset <- as.vector(labels$offset %||% 0)
  scores_at <- function(base) rep(base, each = labels$rows) + offset
  base <- numeric(objective$outputs)
  first <- custom_gradients(objective, scores_at(base), y)
  if (!continued) {
    weights <- if (is.null(labels$weights)) 1 else labels$weights / max_ranks(labels$weights)
    # Floating-point sums depend on their order, so ranks add up all rows rather than each other's totals.
    totals <- function(result) {
      lapply(result, function(part) colSums(bind_ranks(matrix(part * weights, labels$rows, objective$outputs))))
    }
    base <- newton_root(totals(first), function(base) totals(call_objective(objective, scores_at(base), y)))
    first <- custom_gradients(objective, scores_at(base), y)
  }
  c(objective, list(base = base), first)
}

# Where the summed gradients vanish, from zero. Nothing is known of the loss, so each step stays within a reach that
# grows while steps keep their direction and shrinks when they turn.
newton_root <- function(total, total_at) {
  root <- last <- numeric(length(total$gradient))
  reach <- rep(1, length(root))
  first_size <- abs(total$gradient)
  for (pass in seq_len(40L)) {
    step <- ifelse(total$hessian > 0, -total$gradient / total$hessian, 0)
    if (all(abs(total$gradient) <= 1e-13 * first_size | abs(step) <= 1e-9 * abs(last))) break
    reach <- ifelse(step * last < 0, abs(last) / 2, pmax(reach, 3 * abs(last)))
    last <- pmin(pmax(step, -reach), reach)
    total <- total_at(root + last)
    if (!all(is.finite(unlist(total)))) break
    root <- root + last
  }
  root
}
