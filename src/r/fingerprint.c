// A hash of R's values, by which a batch is known again on its second reading.
#include "r/glue.h"

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ hash >> 29;
}

// A sum over positions, so that threads can share it.
static uint64_t hash_bytes(const eb_device *host, const void *start, int64_t bytes) {
  uint64_t sum = 0, rest = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(eb_threads(host, bytes / 64))
  for (int64_t k = 0; k < bytes / 8; k++) {
    uint64_t word;
    memcpy(&word, (const char *)start + 8 * k, sizeof word);
    sum += mix(mix(0, word), (uint64_t)k);
  }
  if (bytes % 8) memcpy(&rest, (const char *)start + bytes / 8 * 8, (size_t)(bytes % 8));
  return mix(mix(sum, rest), (uint64_t)bytes);
}

static uint64_t hash_text(SEXP strings) {
  uint64_t hash = 0;
  for (R_xlen_t i = 0; i < XLENGTH(strings); i++) {
    SEXP string = STRING_ELT(strings, i);
    for (const char *letter = CHAR(string); *letter; letter++) hash = mix(hash, (uint8_t)*letter);
    hash = mix(hash, string == NA_STRING ? 257 : 256);
  }
  return hash;
}

// NOLINTNEXTLINE(misc-no-recursion): a batch is a list of lists of columns
static uint64_t hash_value(const eb_device *host, SEXP value) {
  uint64_t hash = Rf_isFactor(value) ? hash_value(host, Rf_getAttrib(value, R_LevelsSymbol)) : 0;
  switch (TYPEOF(value)) {
  case LGLSXP: return hash_bytes(host, LOGICAL_RO(value), 4 * XLENGTH(value));
  case INTSXP: return mix(hash, hash_bytes(host, INTEGER_RO(value), 4 * XLENGTH(value)));
  case REALSXP: return hash_bytes(host, REAL_RO(value), 8 * XLENGTH(value));
  case STRSXP: return hash_text(value);
  case VECSXP:
    for (R_xlen_t i = 0; i < XLENGTH(value); i++) hash = mix(hash + 1, hash_value(host, VECTOR_ELT(value, i)));
    return hash;
  default: return 0;
  }
}

// Of vectors and lists of them, as a whole number.
SEXP ffi_fingerprint(SEXP value, SEXP threads) {
  eb_device host;
  eb_host_open(&host, Rf_asInteger(threads), NULL);
  return Rf_ScalarReal((double)(hash_value(&host, value) >> 11));
}
