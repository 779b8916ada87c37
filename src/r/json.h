// Plain R values as JSON, exactly. docs/model-format.md describes the forms.
#ifndef EB_R_JSON_H
#define EB_R_JSON_H

#include "r/text.h"

typedef enum { JSON_NULL, JSON_LOGICAL, JSON_INTEGER, JSON_DOUBLE, JSON_STRING, JSON_ARRAY, JSON_OBJECT } json_type;

// A parsed value. An array's elements follow it, as do an object's keys and values by turns.
typedef struct {
  json_type type;
  size_t span;  // the nodes that it takes, with all that it holds
  size_t count; // of elements, members or a string's bytes
  union {
    double number;
    const char *bytes; // without escapes, and not ended by a zero
  };
} json_node;

static inline const json_node *json_next(const json_node *node) { return node + node->span; }

// The nodes point into `text`, which a zero byte must follow, and belong to its host.
const json_node *json_parse(const r_text *text);
// NULL if `object` has no such member, or is no object.
const json_node *json_member(const json_node *object, const char *key);
bool json_is_word(const json_node *node, const char *word);

// Adds a value that is `depth` levels down.
void json_encode(r_text *text, SEXP value, size_t depth);
// Nearly always enough room for that.
size_t json_likely_bytes(SEXP value);
// Builds only vectors, lists and unevaluated code.
SEXP json_decode(const json_node *node);

// Text that is not ASCII goes to valid_text() in R, which raises an error unless it is UTF-8.
SEXP json_valid_text(SEXP strings);

// The tokens that a checksum is of, and their XXH64 digest.
r_text json_tokens(eb_device *host, const json_node *node);
uint64_t json_digest(eb_device *host, const json_node *node);

// A raw, integer or double vector as the base64 of its little-endian bytes, and back.
void base64_encode(r_text *text, SEXP vector);
SEXP base64_decode(const char *letters, size_t count, SEXPTYPE type);

#endif
