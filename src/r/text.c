#include "r/text.h"

#include <stdio.h>

enum { LEAST_ROOM = 1 << 12, NUMBER_ROOM = 48 };

typedef struct {
  eb_device host;
  SEXP (*body)(eb_device *host, const SEXP *arguments);
  const SEXP *arguments;
} text_call;

static SEXP run(void *data) {
  text_call *call = data;
  return call->body(&call->host, call->arguments);
}

static void close_host(void *host) { eb_device_close(host); }

SEXP r_with_texts(SEXP (*body)(eb_device *host, const SEXP *arguments), const SEXP *arguments) {
  text_call call = {.body = body, .arguments = arguments};
  eb_host_open(&call.host, 1, NULL);
  return R_ExecWithCleanup(run, &call, close_host, &call.host);
}

void r_text_grow(r_text *text, size_t more) {
  const size_t room = 2 * text->size + more + LEAST_ROOM;
  eb_require(text->host, (double)room, "The model's text");
  char *bytes = eb_alloc(text->host, (int64_t)room, 1);
  r_raise(&text->host->status);
  if (text->size) memcpy(bytes, text->bytes, text->size);
  eb_release(text->host, text->bytes);
  text->bytes = bytes;
  text->room = room;
}

// ---- Numbers: printf() would take most of an export's time ----

static const uint64_t zeros = 0x3030303030303030U, eight_places = 100000000;

// The digits of a value under 10^8, a byte each, with the first lowest. Each step halves every group at once.
static inline uint64_t eight_digits(uint32_t value) {
  const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
  const uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007FU;
  const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
  const uint64_t firsts = twos * 103 >> 10 & 0x000F000F000F000FU;
  return firsts | (twos - firsts * 10) << 8;
}

static inline void put_digits(char *to, uint64_t digits) {
  const uint64_t letters = r_little_endian(digits | zeros);
  memcpy(to, &letters, sizeof letters);
}

static char *put_whole(char *to, uint64_t value) { // NOLINT(misc-no-recursion): three deep at most
  const uint64_t digits = eight_digits((uint32_t)(value % eight_places));
  const int skipped = value < eight_places ? __builtin_ctzll(digits | (uint64_t)1 << 56) / 8 : 0;
  if (value >= eight_places) to = put_whole(to, value / eight_places);
  put_digits(to, digits >> 8 * skipped);
  return to + 8 - skipped;
}

#ifdef __SIZEOF_INT128__
// For a value from 1e-4 to under 1e6, and 7 or 17 digits.
EB_INLINE char *put_significant(char *to, double value, int digits) {
  __extension__ typedef unsigned __int128 wide;
  // Each of these doubles is the least that reaches its power of ten.
  static const double powers[] = {1e-4, 1e-3, 1e-2, 1e-1, 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
  static const uint64_t fives[] = {1953125, 390625, 78125, 15625, 3125, 625, 125, 25, 5, 1};
  const uint64_t bits = eb_double_bits(value), one = (uint64_t)1 << 52;
  const int exponent = (int)(bits / one), next = ((exponent - 1023) * 1233 + 5 * 4096) / 4096; // log10(2)
  int before = next - 4 + (value >= powers[next]); // digits before the point
  // The value is scaled / 2^shift / 10^(digits - before), exactly.
  const uint64_t factor = fives[before + 3] * (digits == 7 ? 5 : 48828125); // 5^(digits - before)
  const wide scaled = (wide)(one + bits % one) * factor;
  const int shift = 1075 - exponent - (digits - before);
  const wide to_even = ((wide)1 << (shift - 1)) - 1 + (scaled >> shift & 1);
  uint64_t rounded = (uint64_t)((scaled + to_even) >> shift);
  if (rounded == (digits == 7 ? 10000000 : 100000000000000000)) {
    rounded /= 10;
    before++;
  }
  const uint64_t first = eight_digits((uint32_t)(digits == 7 ? rounded * 10 : rounded / 1000000000));
  const int padding = EB_MAX(1 - before, 0), whole = EB_MAX(before, 0);
  put_digits(to, whole ? first : 0);
  to[EB_MAX(before, 1)] = '.';
  to += padding + 1;
  put_digits(to + whole, first >> 8 * whole);
  if (digits == 17) {
    put_digits(to + 8, eight_digits((uint32_t)(rounded / 10 % eight_places)));
    to[16] = (char)('0' + rounded % 10);
  }
  for (to += digits; to[-1] == '0';) to--;
  return to - (to[-1] == '.');
}
#endif

// As printf's %.*g, which it leaves all but the usual sizes to.
EB_INLINE void add_significant(r_text *text, double value, int digits) {
  const double size = fabs(value);
  char *to = r_text_extend(text, NUMBER_ROOM);
  *to = '-';
  to += signbit(value) != 0;
  if (size < (digits == 7 ? 1e7 : 1e17) && size == (double)(int64_t)size) to = put_whole(to, (uint64_t)(int64_t)size);
#ifdef __SIZEOF_INT128__
  else if (size >= 1e-4 && size < 1e6) to = put_significant(to, size, digits);
#endif
  else to += snprintf(to, NUMBER_ROOM - 1, "%.*g", digits, size);
  text->size = (size_t)(to - text->bytes);
}

void r_text_exact(r_text *text, double value) { add_significant(text, value, 17); }
void r_text_rounded(r_text *text, double value) { add_significant(text, value, 7); }

void r_text_integer(r_text *text, int64_t value) {
  char *to = r_text_extend(text, NUMBER_ROOM);
  *to = '-';
  text->size = (size_t)(put_whole(to + (value < 0), (uint64_t)llabs(value)) - text->bytes);
}

// Puts commas in the whole part of each number that is written out.
SEXP ffi_group_digits(SEXP numbers) {
  SEXP grouped = PROTECT(Rf_shallow_duplicate(numbers));
  for (R_xlen_t i = 0; i < XLENGTH(numbers); i++) {
    const char *from = CHAR(STRING_ELT(numbers, i));
    const size_t sign = *from == '-', end = sign + strspn(from + sign, "0123456789"), length = strlen(from);
    if (end - sign < 4 || from[end] == 'e') continue;
    char *bytes = R_alloc(2, (int)length), *to = bytes;
    for (size_t k = 0; k < length; k++) {
      if (k > sign && k < end && (end - k) % 3 == 0) *to++ = ',';
      *to++ = from[k];
    }
    SET_STRING_ELT(grouped, i, Rf_mkCharLenCE(bytes, (int)(to - bytes), Rf_getCharCE(STRING_ELT(numbers, i))));
  }
  UNPROTECT(1);
  return grouped;
}
