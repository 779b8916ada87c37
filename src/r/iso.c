// Reads dates and times in the spellings of ISO 8601. strptime() would need a pass for each spelling, and overlooks
// whatever follows a match.
#include "r/glue.h"

// As iso_forms in R.
typedef enum { NOT_ISO, DAY, LOCAL_TIME, ZONED_TIME, CLOCK } iso_form;

// Each of these moves `*at` past what it reads.

static bool skip(const char **at, char letter) {
  const bool is_there = **at == letter;
  *at += is_there;
  return is_there;
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static bool read_digits(const char **at, int count, int most, int *value) {
  *value = 0;
  for (int k = 0; k < count; k++, ++*at) {
    if (!is_digit(**at)) return false;
    *value = *value * 10 + **at - '0';
  }
  return *value <= most;
}

static bool is_leap(int year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

static int days_before_year(int year) { return 365 * year + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400; }

// 2020-03-04, as days since 1970.
static bool read_day(const char **at, int *days) {
  static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  int year, month, day;
  if (!read_digits(at, 4, 9999, &year) || !skip(at, '-') || !read_digits(at, 2, 12, &month) || !month) return false;
  const int length = before_month[month] - before_month[month - 1] + (month == 2 && is_leap(year));
  if (!skip(at, '-') || !read_digits(at, 2, length, &day) || !day) return false;
  *days = days_before_year(year) - days_before_year(1970) + before_month[month - 1] + (month > 2 && is_leap(year)) +
          day - 1;
  return true;
}

// 8:30, 08:30:15 or 08:30:15.25, as seconds.
static bool read_clock(const char **at, int max_hours, double *seconds) {
  int hours, minutes, whole = 0;
  const int digits = **at && (*at)[1] == ':' ? 1 : 2;
  if (!read_digits(at, digits, max_hours, &hours) || !skip(at, ':') || !read_digits(at, 2, 59, &minutes)) return false;
  double fraction = 0, scale = 1;
  if (skip(at, ':')) {
    if (!read_digits(at, 2, 60, &whole)) return false;
    for (bool more = skip(at, '.'); more && is_digit(**at) && scale < 1e15; ++*at, scale *= 10)
      fraction = fraction * 10 + (**at - '0');
  }
  *seconds = hours * 3600 + minutes * 60 + whole + fraction / scale;
  return true;
}

// Z, UTC, +01, +0130 or +01:30 to the end of the text, as seconds ahead of UTC.
static bool read_zone(const char **at, int *ahead) {
  int hours, minutes = 0;
  *ahead = 0;
  skip(at, ' ');
  if (!strcmp(*at, "Z") || !strcmp(*at, "UTC")) return true;
  const int sign = skip(at, '-') ? -1 : skip(at, '+');
  if (!sign || !read_digits(at, 2, 14, &hours)) return false;
  if ((skip(at, ':') || **at) && !read_digits(at, 2, 59, &minutes)) return false;
  *ahead = sign * (hours * 3600 + minutes * 60);
  return !**at;
}

static iso_form read_text(const char *text, double *seconds) {
  const char *at = text;
  int days, ahead;
  if (!read_day(&at, &days)) return read_clock(&text, 99, seconds) && !*text ? CLOCK : NOT_ISO;
  const bool has_clock = *at != 0;
  *seconds = 0;
  if (has_clock && !((skip(&at, 'T') || skip(&at, ' ')) && read_clock(&at, 24, seconds))) return NOT_ISO;
  *seconds += days * 86400.0;
  if (!*at) return has_clock ? LOCAL_TIME : DAY;
  if (!read_zone(&at, &ahead)) return NOT_ISO;
  *seconds -= ahead;
  return ZONED_TIME;
}

// Each string's `form`, and its `seconds` since midnight or since 1970, as if a time with no zone were in UTC.
SEXP ffi_read_iso(SEXP text) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"form", "seconds", ""}));
  int *forms = INTEGER(SET_VECTOR_ELT(result, 0, Rf_allocVector(INTSXP, XLENGTH(text))));
  double *seconds = REAL(SET_VECTOR_ELT(result, 1, Rf_allocVector(REALSXP, XLENGTH(text))));
  for (R_xlen_t i = 0; i < XLENGTH(text); i++) {
    forms[i] = read_text(CHAR(STRING_ELT(text, i)), seconds + i);
    if (forms[i] == NOT_ISO) seconds[i] = NA_REAL;
  }
  UNPROTECT(1);
  return result;
}
