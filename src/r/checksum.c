// The checksum of parsed JSON. It is of the keys and values alone, as the tokens that docs/model-format.md defines.
#include "r/json.h"

// ---- XXH64, with a seed of 0 ----

static const uint64_t prime1 = 0x9E3779B185EBCA87U, prime2 = 0xC2B2AE3D27D4EB4FU, prime3 = 0x165667B19E3779F9U,
                      prime4 = 0x85EBCA77C2B2AE63U, prime5 = 0x27D4EB2F165667C5U;
enum { STRIPE = 32, PIECE = 1 << 13 };

typedef struct {
  r_text text;    // the tokens that the lanes have not taken
  bool keeps_all; // whether they take none
  uint64_t lanes[4], taken;
} digest;

static inline uint64_t rotated(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }
static inline uint64_t stirred(uint64_t lane, uint64_t word) { return rotated(lane + word * prime2, 31) * prime1; }

static inline uint64_t word_at(const char *bytes, size_t size) {
  uint64_t word = 0;
  memcpy(&word, bytes, size);
  return r_little_endian(word);
}

static void take_stripes(digest *d) {
  uint64_t a = d->lanes[0], b = d->lanes[1], c = d->lanes[2], e = d->lanes[3];
  const char *at = d->text.bytes, *end = at + d->text.size / STRIPE * STRIPE;
  for (; at < end; at += STRIPE) {
    a = stirred(a, word_at(at, 8));
    b = stirred(b, word_at(at + 8, 8));
    c = stirred(c, word_at(at + 16, 8));
    e = stirred(e, word_at(at + 24, 8));
  }
  memcpy(d->lanes, (const uint64_t[]){a, b, c, e}, sizeof d->lanes);
  d->taken += (uint64_t)(end - d->text.bytes);
  d->text.size %= STRIPE;
  memmove(d->text.bytes, end, d->text.size);
}

static uint64_t finish(digest *d) {
  take_stripes(d);
  const uint64_t *lanes = d->lanes;
  uint64_t hash = rotated(lanes[0], 1) + rotated(lanes[1], 7) + rotated(lanes[2], 12) + rotated(lanes[3], 18);
  for (int k = 0; k < 4; k++) hash = (hash ^ stirred(0, lanes[k])) * prime1 + prime4;
  hash = (d->taken ? hash : prime5) + d->taken + d->text.size;
  const char *at = d->text.bytes, *end = at + d->text.size;
  for (; end - at >= 8; at += 8) hash = rotated(hash ^ stirred(0, word_at(at, 8)), 27) * prime1 + prime4;
  for (; end - at >= 4; at += 4) hash = rotated(hash ^ word_at(at, 4) * prime1, 23) * prime2 + prime3;
  for (; at < end; at++) hash = rotated(hash ^ word_at(at, 1) * prime5, 11) * prime1;
  hash = (hash ^ hash >> 33) * prime2;
  hash = (hash ^ hash >> 29) * prime3;
  return hash ^ hash >> 32;
}

// ---- Tokens ----

static void catch_up(digest *d) {
  if (!d->keeps_all && d->text.size >= PIECE) take_stripes(d);
}

// Each token ends in a newline. A long one goes in pieces, which stay in the cache.
static void add_scalar(digest *d, const json_node *node) {
  catch_up(d);
  if (node->type == JSON_STRING) {
    for (size_t at = 0; at < node->count; at += PIECE, catch_up(d)) {
      r_text_append(&d->text, node->bytes + at, EB_MIN(node->count - at, (size_t)PIECE));
    }
  } else if (node->type == JSON_NULL) {
    r_text_add(&d->text, "null");
  } else if (node->type == JSON_LOGICAL) {
    r_text_add(&d->text, node->number != 0 ? "true" : "false");
  } else {
    r_text_exact(&d->text, node->number == 0 ? 0 : node->number);
  }
  r_text_add(&d->text, "\n");
}

static int by_key(const void *first, const void *second) {
  const json_node *a = *(const json_node *const *)first, *b = *(const json_node *const *)second;
  const int order = memcmp(a->bytes, b->bytes, EB_MIN(a->count, b->count));
  if (order) return order;
  return a->count != b->count ? (a->count > b->count ? 1 : -1) : (a > b) - (a < b);
}

static void add_tokens(digest *d, const json_node *node) { // NOLINT(misc-no-recursion): R checks the stack
  if (node->type < JSON_ARRAY) {
    add_scalar(d, node);
    return;
  }
  R_CheckStack();
  if (node->type == JSON_ARRAY) {
    for (const json_node *element = node + 1; element < json_next(node); element = json_next(element)) {
      add_tokens(d, element);
    }
    return;
  }
  const json_node **keys = (const json_node **)R_alloc(node->count + 1, sizeof(void *));
  for (size_t i = 0; i < node->count; i++) keys[i] = i ? json_next(keys[i - 1] + 1) : node + 1;
  qsort((void *)keys, node->count, sizeof(void *), by_key);
  for (size_t i = 0; i < node->count; i++) {
    add_scalar(d, keys[i]);
    add_tokens(d, keys[i] + 1);
  }
}

static digest read_tokens(eb_device *host, const json_node *node, bool keeps_all) {
  digest d = {.text = {.host = host}, .keeps_all = keeps_all, .lanes = {prime1 + prime2, prime2, 0, 0 - prime1}};
  r_text_grow(&d.text, (size_t)2 * PIECE);
  add_tokens(&d, node);
  if (d.text.size) d.text.size--; // newlines only join tokens
  return d;
}

r_text json_tokens(eb_device *host, const json_node *node) { return read_tokens(host, node, true).text; }

uint64_t json_digest(eb_device *host, const json_node *node) {
  digest d = read_tokens(host, node, false);
  return finish(&d);
}
