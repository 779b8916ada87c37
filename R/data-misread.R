# Finds what a file's reader has left unread: numbers and dates that are still text, and a header or totals among
# the rows.

column_subject <- function(name) cli::format_inline("Column {.val {name}}")

# With any sign, currency, separators and unit. The one group is the unit, with the blank before it.
number_pattern <- paste0(
  "^\\(?[-+\u2212]?(?:[A-Z]{0,2}\\p{Sc}|[A-Z]{3}\\h(?=[\\d,.']+[.,]\\d\\d$))?\\h?[-+\u2212]?",
  "(?:\\d{1,3}(?:[,.'\u2019_\\h]\\d{2,3})*[,.'\u2019_\\h]\\d{3}(?:[.,]\\d+)?|\\d+(?:[.,]\\d*)?|[.,]\\d+)",
  "(?:[eE][-+]?\\d+)?(?:\\h?[%\u2030\\p{Sc}]|(\\h?[\\p{L}\u00b0][\\p{L}/\u00b2\u00b3]{0,11}[23]?\\.?))?[-)]?$"
)

date_pattern <- local({
  month <- "(jan|feb|m[a\u00e4]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\\p{L}*\\.?"
  day <- "(0?[1-9]|[12]\\d|3[01])"
  spellings <- c(
    paste0(day, "([-/.]) ?", day, "[-/.] ?(\\d\\d|\\d{4})"),
    paste0("\\d{4}[-/.\u5e74]", day, "[-/.\u6708]", day, "\u65e5?"),
    paste0(day, "(st|nd|rd|th|\\.)?[- /]?", month, "[- /,]*\\d{2,4}"),
    paste0(month, "[- ]", day, "(st|nd|rd|th)?[-, ]+\\d{2,4}"), paste0("\\d{4}[- ]", month, "[- ]", day)
  )
  clock <- "\\d{1,2}:\\d\\d"
  paste0(
    "(?i)^(\\p{L}{2,9}\\.?,? )?(", paste(spellings, collapse = "|"), ")([T, ]+", clock, ".*)?$|^", clock,
    "(:\\d\\d)?\\h?([ap]\\.?m\\.?)?$"
  )
})

missing_words <- c("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "missing", "unknown", "?", "-", "--", ".")

# Refuses tidy labels that are mostly numbers or dates. Two labels split the rows as their numbers would.
check_text_labels <- function(labels, subject) {
  labels <- labels[nzchar(labels)]
  if (length(labels) < 3L) {
    return(invisible())
  }
  some <- labels[even_positions(length(labels), 200L)]
  some <- some[!tolower(some) %in% missing_words]
  is_most <- function(found) sum(found) > max(length(some) / 2, 1)
  if (!is_most(grepl("[0-9]", some, useBytes = TRUE))) {
    return(invisible())
  }
  if (is_most(grepl(date_pattern, some, perl = TRUE))) {
    forms <- parse_iso(labels)$form
    stop_unread_dates(subject, labels[[which.min(forms %in% iso_kinds$time + (forms > 0L))]], "dates or times")
  }
  if (is_most(spell_numbers(some)) && !any(grepl("^0\\d+(\\.\\d+)?$|^\\d{16,}$", labels, perl = TRUE))) {
    stop_input(c("{subject} is text, but most of its values are numbers.", "{number_advice(labels)}", label_advice))
  }
}

# Letters after a number are a unit if a blank sets them off or most values share them, unlike in "12A" or "3rd".
spell_numbers <- function(text) {
  is_number <- grepl(number_pattern, text, perl = TRUE)
  units <- sub(number_pattern, "\\1", text[is_number], perl = TRUE)
  is_shared <- tabulate(match(units, units))[match(units, units)] > length(text) / 2
  is_number[is_number] <- !grepl("^\\p{L}", units, perl = TRUE) | is_shared & !units %in% c("st", "nd", "rd", "th")
  is_number
}

label_advice <- "If the values are labels, make them a {.fn factor}."

# Shows the value that most plainly keeps these tidy labels from being numbers, and what to do about it.
number_advice <- function(labels) {
  labels <- labels[nzchar(labels)]
  unread <- labels[is.na(suppressWarnings(as.double(labels)))]
  stray <- unread[!grepl(number_pattern, unread, perl = TRUE)]
  format_lines(envir = environment(), if (length(stray)) {
    paste(
      "{.val {stray[[1]]}} is not a number. If it stands for a missing value, read the file with it in",
      "{.arg na.strings}; if it is a title or a note, leave its row out."
    )
  } else if (length(unread)) {
    paste(
      "R does not read {.val {unread[[1]]}} as a number. For decimal commas, read the file with",
      "{.code dec = \",\"}; for separators and units, use {.fn readr::parse_number}."
    )
  } else {
    "Convert values such as {.val {labels[1]}} with {.fn as.numeric}."
  })
}

stop_unread_dates <- function(subject, value, noun) {
  stop_input(c(
    "{subject} holds {noun} as text, but {.val {value}} is not one in the ISO form, as in {.val 2020-03-04 13:30}.",
    "Convert the column with {.fn as.Date} or {.fn as.POSIXct} and its {.arg format}, and missing values to NA.",
    label_advice
  ))
}

# A spreadsheet's row of totals would be fitted as one huge response.
check_no_total_row <- function(x, y) {
  rows <- length(y)
  if (!is.data.frame(x) || !is.numeric(y) || !is.null(dim(y)) || rows < 5L || abs(y[[rows]]) <= abs(y[[1L]])) {
    return(invisible())
  }
  last <- unlist(lapply(.subset(x, vapply(x, is.character, NA)), .subset, rows), use.names = FALSE)
  label <- last[grepl("^ *(grand )?(totals?|sum):? *$", last, ignore.case = TRUE, useBytes = TRUE)]
  if (length(label) && isTRUE(all.equal(as.double(y[[rows]]), sum(as.double(y[-rows])), tolerance = 1e-3))) {
    stop_input("The last row is {.val {label[[1]]}}, and its response is the sum of the others. Leave it out.")
  }
}
