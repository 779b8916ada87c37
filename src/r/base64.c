// Vectors as base64, in groups of three bytes and four letters.
#include "r/json.h"

enum { NO_LETTER = 1 << 24 };

static char pairs[1 << 12][2];  // the letters for 12 bits
static uint32_t values[4][256]; // what a letter in each place gives to a group's bytes, with the first lowest

static void fill_tables(void) {
  static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (pairs[0][0]) return;
  for (int bits = 0; bits < 1 << 12; bits++) memcpy(pairs[bits], (char[]){letters[bits / 64], letters[bits % 64]}, 2);
  for (int place = 0; place < 4; place++) {
    for (int byte = 0; byte < 256; byte++) values[place][byte] = NO_LETTER;
    for (uint32_t k = 0; k < 64; k++) values[place][(int)letters[k]] = __builtin_bswap32(k << (26 - 6 * place));
  }
}

// This and the next move a word, and so touch one byte beyond the group's three.
static inline void spell(const uint8_t *bytes, char *letters) {
  const uint32_t bits = (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  memcpy(letters, pairs[bits >> 20], 2);
  memcpy(letters + 2, pairs[bits >> 8 & 0xFFF], 2);
}

static inline uint32_t unspell(const uint8_t *letters, uint8_t *bytes) {
  const uint32_t bits = values[0][letters[0]] | values[1][letters[1]] | values[2][letters[2]] | values[3][letters[3]];
  const uint64_t word = r_little_endian(bits);
  memcpy(bytes, &word, 4);
  return bits;
}

static size_t size_of(SEXPTYPE type) { return type == REALSXP ? sizeof(double) : type == INTSXP ? sizeof(int) : 1; }

static uint8_t *bytes_of(SEXP vector) {
  return TYPEOF(vector) == RAWSXP ? RAW(vector) : Rf_isReal(vector) ? (void *)REAL(vector) : (void *)INTEGER(vector);
}

// The vector itself or, on a big-endian machine, a copy with each element's bytes reversed.
static SEXP little_endian(SEXP vector) {
#ifdef WORDS_BIGENDIAN
  SEXP copy = Rf_duplicate(vector);
  const size_t size = size_of((SEXPTYPE)TYPEOF(vector));
  for (size_t i = 0; i < (size_t)XLENGTH(vector) * size; i++) bytes_of(copy)[i] = bytes_of(vector)[i ^ (size - 1)];
  vector = copy;
#endif
  return vector;
}

size_t base64_letters(SEXP vector) { return ((size_t)XLENGTH(vector) * size_of((SEXPTYPE)TYPEOF(vector)) + 2) / 3 * 4; }

void base64_encode(r_text *text, SEXP vector) {
  size_t size = (size_t)XLENGTH(vector) * size_of((SEXPTYPE)TYPEOF(vector));
  if (!size) return;
  fill_tables();
  const uint8_t *bytes = DATAPTR_RO(PROTECT(little_endian(vector)));
  char *letters = r_text_extend(text, base64_letters(vector));
#pragma GCC unroll 4
  for (; size > 3; size -= 3, bytes += 3, letters += 4) spell(bytes, letters);
  uint8_t last[4] = {0};
  spell(memcpy(last, bytes, size), letters);
  memset(letters + size + 1, '=', 3 - size);
  UNPROTECT(1);
}

SEXP base64_decode(const char *letters, size_t count, SEXPTYPE type) {
  while (count && letters[count - 1] == '=') count--;
  const size_t size = count * 3 / 4;
  if (size % size_of(type) || count % 4 == 1) r_stop(EB_ERROR_MODEL, "it has base64 of a wrong length.");
  if (!size) return Rf_allocVector(type, 0);
  fill_tables();
  r_require((double)size, "The model");
  SEXP vector = PROTECT(Rf_allocVector(type, (R_xlen_t)(size / size_of(type))));
  uint8_t *bytes = bytes_of(vector), last_letters[] = "AAAA", last[4];
  uint32_t seen = 0;
#pragma GCC unroll 4
  for (; count > 4; count -= 4, letters += 4, bytes += 3) seen |= unspell((const uint8_t *)letters, bytes);
  seen |= unspell(memcpy(last_letters, letters, count), last);
  memcpy(bytes, last, count - 1);
  if (seen & NO_LETTER) r_stop(EB_ERROR_MODEL, "it has base64 with a wrong letter.");
  vector = little_endian(vector);
  UNPROTECT(1);
  return vector;
}
