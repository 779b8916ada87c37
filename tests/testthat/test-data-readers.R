# A small CSV file as people save it, through each of R's readers.

sales <- withr::with_seed(2, data.frame(
  town = sample(c("Paris", "Z\u00fcrich", "Rome", NA), 120, TRUE), price = round(stats::runif(120, 500, 3000), 1),
  day = as.Date("2020-03-01") + sample(90, 120, TRUE)
))
sales$y <- round(sales$price / 500 + match(sales$town, unique(sales$town)) + as.double(sales$day) %% 1000 / 30, 2)

csv_lines <- function(..., sep = ",", na = "NA") {
  columns <- lapply(transform(sales, ...), function(column) {
    text <- as.character(column)
    ifelse(is.na(text), na, ifelse(grepl(sep, text, fixed = TRUE), paste0("\"", text, "\""), text))
  })
  c(paste(names(columns), collapse = sep), do.call(paste, c(columns, sep = sep)))
}

unless_missing <- function(values, changed) ifelse(is.na(values), NA, changed)

clean_variants <- list(
  plain = csv_lines(), empty_cells = csv_lines(na = ""), windows = paste0(csv_lines(), "\r"),
  blanks = csv_lines(town = unless_missing(town, paste0(c(" ", ""), town, c("", " ", "\u00a0")))),
  decomposed = csv_lines(town = sub("\u00fc", "u\u0308", town))
)

# With what the message must say. Where a reader makes sense of one, the result must be the clean one.
unclear_variants <- list(
  semicolons = list(csv_lines(sep = ";"), "separator"), tabs = list(csv_lines(sep = "\t"), "separator"),
  title = list(c("Sales,spring,EUR,draft", csv_lines()), "above its header"),
  header_case = list(c("Town,Price,Day,Y", csv_lines()[-1]), "Did you mean"),
  second_header = list(c(csv_lines(), csv_lines()[1]), "\"y\" is not a number|\"price\" is not a number"),
  totals = list(c(csv_lines(), paste0("Total,,,", sum(sales$y))), "last row is \"Total\""),
  stray = list(csv_lines(price = replace(price, 7, "n/a")), "\"price\".*n/a"),
  units = list(csv_lines(price = paste(price, "EUR")), "\"price\".*EUR"),
  thousands = list(csv_lines(price = prettyNum(price, big.mark = ",")), "\"price\".*parse_number"),
  day_first = list(csv_lines(day = format(day, "%d/%m/%Y")), "\"day\".*as.Date"),
  year_first = list(csv_lines(day = format(day, "%Y/%m/%d")), "\"day\".*as.Date"),
  dotted = list(csv_lines(day = format(day, "%d.%m.%Y")), "\"day\".*as.Date"),
  month_names = list(csv_lines(day = paste(month.abb[as.POSIXlt(day)$mon + 1], format(day, "%d, %Y"))), "as.Date")
)

readers <- list(
  utils = function(path) utils::read.csv(path, encoding = "UTF-8"),
  readr = function(path) readr::read_csv(path, show_col_types = FALSE, progress = FALSE, name_repair = "unique_quiet"),
  arrow = function(path) arrow::read_csv_arrow(path),
  arrow = function(path) arrow::open_dataset(path, format = "csv")
)

for (k in seq_along(readers)) {
  test_that(paste("a file's variants give the clean result or name the cause, with reader", k, names(readers)[[k]]), {
    skip_if_not_installed(names(readers)[[k]])
    path <- withr::local_tempfile(fileext = ".csv")
    read <- function(lines) {
      writeLines(enc2utf8(lines), path, useBytes = TRUE)
      readers[[k]](path)
    }
    clean <- firm_fit(y ~ ., sales)
    expected <- predict(clean, sales)
    uses <- list(
      function(data) predict(firm_fit(y ~ ., data), sales),
      function(data) predict(clean, as.data.frame(data))[1:120]
    )
    expect_identical(uses[[2]](read(csv_lines(town = toupper(town)))), expected)
    for (use in uses) {
      for (name in names(clean_variants)) expect_identical(use(read(clean_variants[[name]])), expected, info = name)
      for (name in names(unclear_variants)) {
        data <- read(unclear_variants[[name]][[1]])
        result <- tryCatch(use(data), ember_error_input = conditionMessage)
        if (is.character(result)) {
          expect_match(result, unclear_variants[[name]][[2]], info = name)
        } else {
          expect_identical(result, expected, info = name)
        }
      }
    }
  })
}
