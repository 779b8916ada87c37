// Builds long text outside R's heap, where it would bring on collections, and writes it to a file.
#ifndef EB_R_TEXT_H
#define EB_R_TEXT_H

#include "r/glue.h"

typedef struct {
  eb_device *host; // owns the bytes
  char *bytes;
  size_t size, room;
} r_text;

// Runs `body` with a host for texts, and frees them on any exit.
SEXP r_with_texts(SEXP (*body)(eb_device *host, const SEXP *arguments), const SEXP *arguments);

// Also for making room beforehand, which spares the copies of growing.
void r_text_grow(r_text *text, size_t more);

// Where the next `count` bytes go.
static inline char *r_text_extend(r_text *text, size_t count) {
  if (text->size + count >= text->room) r_text_grow(text, count);
  text->size += count;
  return text->bytes + text->size - count;
}

static inline void r_text_append(r_text *text, const void *bytes, size_t count) {
  if (count) memcpy(r_text_extend(text, count), bytes, count);
}

static inline void r_text_add(r_text *text, const char *words) { r_text_append(text, words, strlen(words)); }

// Turns a word into, or back from, the one whose bytes lie lowest first.
static inline uint64_t r_little_endian(uint64_t word) {
#ifdef WORDS_BIGENDIAN
  word = __builtin_bswap64(word);
#endif
  return word;
}

void r_text_integer(r_text *text, int64_t value);
// To 17 digits, which give the same double back.
void r_text_exact(r_text *text, double value);
// To 7 digits.
void r_text_rounded(r_text *text, double value);

// Makes the draft of write_atomically() from these parts. Gives NULL, or a string that says why it failed.
SEXP r_write_draft(SEXP draft, SEXP path, const r_text *parts, int count);

#endif
