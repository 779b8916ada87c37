# Random formulas over columns of every kind.

random_columns <- function(rows) {
  draw <- function(values) sample(values, rows, TRUE)
  start <- .POSIXct(1.6e9 + 3600 * draw(2000), sample(c("UTC", "Asia/Tokyo"), 1))
  data <- data.frame(
    number = stats::rnorm(rows), whole = draw(1:4) * 100000L, flag = draw(c(TRUE, FALSE)),
    text = draw(c("ant", "Bee", "cat ", "\u00e9mu")), level = factor(draw(c("b", "d", "e")), c("e", "a", "d", "b")),
    many = factor(draw(sprintf("m%02d", 1:40))), grade = ordered(draw(c("S", "M", "L")), c("S", "M", "L")),
    day = as.Date("2020-01-01") + draw(400), iso = format(as.Date("2020-01-01") + draw(400)), start = start,
    end = start + 86400 * stats::rexp(rows), took = as.difftime(stats::rexp(rows), units = sample(c("mins", "days"), 1))
  )
  data$y <- rowSums(scale(data.matrix(data)))
  for (name in sample(names(data)[1:12], 4)) data[[name]][sample(rows, 20)] <- NA
  data
}

random_term <- function() {
  labels <- function() pick("text", "level", "many", "grade")
  number <- function(depth = 2) {
    if (depth == 0) {
      return(sprintf(pick(
        "number%.0s", "whole%.0s", "flag%.0s", "as.numeric(took)%.0s", "as.numeric(end - start)%.0s",
        "as.numeric(iso)%.0s", "as.integer(factor(%s))", "nchar(as.character(%s))", "as.integer(level)%.0s",
        "ifelse(flag, grade, 0)%.0s", "as.numeric(day - min(day, na.rm = TRUE))%.0s"
      ), labels()))
    }
    inner <- number(depth - 1)
    switch(sample(6, 1),
      sprintf("log1p(abs(%s))", inner), sprintf("(%s - %s / 3)", inner, number(depth - 1)),
      sprintf("(%1$s - mean(%1$s, na.rm = TRUE))", inner), sprintf("pmax(%s, 1)", inner), inner,
      sprintf("ifelse(%s == 'b', 0, %s)", labels(), inner)
    )
  }
  switch(sample(9, 1),
    pick("number", "whole", "flag", "text", "level", "many", "grade", "day", "iso", "start", "took"),
    sprintf("I(%s)", number()), sprintf("scale(%s)", number()),
    sprintf("cut(%s + 0, c(-Inf, 0.5, 2, Inf))", number()),
    sprintf("interaction(%s, %s)", labels(), pick("flag", "whole")),
    sprintf("factor(%s)", pick("whole", "flag", "text")),
    sprintf("%s(%s)", pick("weekdays", "months"), pick("day", "iso", "start")),
    pick("I(end - start)", "I(grade > 'S')", "format(end, '%H')", "relevel(level, 'd')", "toupper(text)"),
    sprintf("I(%s > %s)", number(), number())
  )
}

test_that("rows predict the same singly, together, after droplevels() and after saving", {
  for (case in lattice_numbers("40")) {
    withr::local_seed(case)
    data <- random_columns(200L)
    offset <- if (case %% 3L == 0L) "offset(ifelse(is.na(level), 0, level) + ifelse(is.na(took), 0, as.numeric(took)))"
    formula <- stats::reformulate(c(replicate(4, random_term()), offset), "y")
    fit <- firm_fit(formula, data, min_rows = 3L)
    together <- predict(fit, data)
    rows <- c(sample(200L, 6L), which(!stats::complete.cases(data))[1:3])
    singly <- function(fit, tidy) vapply(rows, function(i) predict(fit, tidy(data[i, ])), 0)
    results <- list(
      singly(fit, identity), singly(fit, droplevels), predict(fit, droplevels(data[rows, ])),
      singly(reloaded(fit), droplevels), predict(unserialize(serialize(fit, NULL)), data[rows, ])
    )
    expect_gt(stats::sd(together), 0)
    results <- lapply(results, unname)
    expect_identical(results, rep(list(together[rows]), 5L), info = paste("case", case, deparse1(formula)))
  }
})
