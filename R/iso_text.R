# Dates and times in the spelling of ISO 8601, which read.csv() leaves as text.

iso_day <- "\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\\d|3[01])"
iso_clock <- ":[0-5]\\d(:[0-6]\\d(\\.\\d+)?)?"
iso_zone <- " ?(Z|UTC|[+-]\\d\\d(:?\\d\\d)?)"

# By the kind of column that they make. A time of day is the duration since midnight, as readr and Arrow have it.
iso_patterns <- c(
  date = paste0("^", iso_day, "$"),
  time = paste0("^", iso_day, "([T ]\\d\\d", iso_clock, "(", iso_zone, ")?)?$"),
  duration = paste0("^\\d{1,2}", iso_clock, "$")
)

iso_units <- c(date = NA, time = "UTC", duration = "secs")

# Some readers leave both as they are in the file.
missing_text <- c("", "NA")

# The kind of column that these tidy labels spell, or NULL.
iso_kind <- function(labels) {
  first <- setdiff(labels[seq_len(min(length(labels), 3L))], missing_text)[1L]
  if (!isTRUE(substr(first, 1L, 1L) %in% 0:9)) {
    return(NULL)
  }
  for (kind in names(iso_patterns)) {
    is_spelt <- function(text) all(text[!grepl(iso_patterns[[kind]], text, perl = TRUE)] %in% missing_text)
    if (is_spelt(first) && is_spelt(labels)) {
      return(kind)
    }
  }
}

# Text or a factor as a column of this kind. `units` is the zone of the times that name none.
read_iso <- function(column, name, kind, units) {
  if (!is.factor(column)) column <- text_factor(column)
  labels <- tidy_text(levels(column))
  spelt <- replace(labels, !grepl(iso_patterns[[kind]], labels, perl = TRUE), NA)
  values <- switch(kind,
    date = as.double(as.Date(spelt, "%Y-%m-%d")),
    time = iso_seconds(spelt, units),
    duration = clock_seconds(spelt)
  )
  unread <- which(is.na(values) & !labels %in% c(missing_text, NA))
  if (length(unread)) unread <- unread[used_levels(column)[unread]]
  if (length(unread)) stop_unread_dates(column_subject(name), labels[[unread[[1L]]]], kind_nouns[[kind]])
  values <- level_labels(column, values)
  switch(kind, date = .Date(values), time = .POSIXct(values, units), duration = .difftime(values, "secs"))
}

iso_seconds <- function(text, zone) {
  zone_start <- regexpr(paste0(":\\d\\d(\\.\\d+)?\\K", iso_zone, "$"), text, perl = TRUE)
  zoned <- which(zone_start > 0L)
  shifts <- gsub("[^0-9+-]", "", substring(text[zoned], zone_start[zoned]))
  text[zoned] <- substr(text[zoned], 1L, zone_start[zoned] - 1L)
  short <- which(nchar(text) < 19L)
  text[short] <- paste0(text[short], substring(rep("0000-00-00 00:00:00", length(short)), nchar(text[short]) + 1L))
  formats <- c("%Y-%m-%d %H:%M:%OS", "%Y-%m-%dT%H:%M:%OS")[1L + grepl("T", text, fixed = TRUE)]
  read <- function(at, zone) if (length(at)) as.double(as.POSIXct(strptime(text[at], formats[at], zone))) else numeric()
  seconds <- numeric(length(text))
  local <- which(is.na(zone_start) | zone_start < 0L)
  seconds[local] <- read(local, zone)
  hhmm <- as.double(substr(paste0(shifts, "0000"), 1L, 5L))
  seconds[zoned] <- read(zoned, "UTC") - sign(hhmm) * (abs(hhmm) %/% 100 * 3600 + abs(hhmm) %% 100 * 60)
  seconds
}

clock_seconds <- function(text) {
  vapply(strsplit(text, ":", fixed = TRUE), function(parts) sum(as.double(parts) * c(3600, 60, 1)[seq_along(parts)]), 0)
}
