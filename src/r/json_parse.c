// Parses JSON without copying its strings, which are nearly all of a model's file.
#include "r/json.h"

#include <limits.h>

typedef struct {
  const char *start, *at, *end;
  r_text nodes;
} parser;

static void require(const parser *p, bool holds) {
  if (!holds) r_stop(EB_ERROR_MODEL, "it is cut short, or is not JSON (at byte %.0f).", (double)(p->at - p->start) + 1);
}

static char peek(parser *p) {
  while (*p->at == ' ' || *p->at == '\n' || *p->at == '\r' || *p->at == '\t') p->at++;
  return *p->at;
}

static bool take(parser *p, const char *word) {
  const size_t count = strlen(word);
  const bool found = *p->at == *word && strncmp(p->at, word, count) == 0;
  if (found) p->at += count;
  return found;
}

static bool take_mark(parser *p, const char *mark) { return peek(p) && take(p, mark); }

static uint32_t take_hex(parser *p) {
  char digits[5] = {0};
  for (int k = 0; k < 4; k++) {
    require(p, *p->at && strchr("0123456789abcdefABCDEF", *p->at));
    digits[k] = *p->at++;
  }
  return (uint32_t)strtoul(digits, NULL, 16);
}

// After a backslash.
static char *unescape(parser *p, char *to) {
  if (!take(p, "u")) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, *p->at, sizeof letters - 1);
    require(p, letter);
    p->at++;
    *to = meanings[letter - letters];
    return to + 1;
  }
  uint32_t point = take_hex(p);
  if (point >> 10 == 0xD800 >> 10 && take(p, "\\u")) {
    const uint32_t low = take_hex(p);
    require(p, low >> 10 == 0xDC00 >> 10);
    point = 0x10000 + (point % 1024 << 10 | low % 1024);
  }
  const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *to++ = (char)((more ? 0xFF80 >> more : 0) | point >> 6 * more);
  for (int k = more - 1; k >= 0; k--) *to++ = (char)(0x80 | (point >> 6 * k & 63));
  return to;
}

// After the opening quote.
static json_node parse_string(parser *p) {
  const char *first = p->at, *end = memchr(first, '"', (size_t)(p->end - first));
  require(p, end);
  if (!memchr(first, '\\', (size_t)(end - first))) {
    p->at = end + 1;
    return (json_node){.type = JSON_STRING, .count = (size_t)(end - first), .bytes = first};
  }
  for (end = first; end < p->end && *end != '"';) end += 1 + (*end == '\\');
  require(p, end < p->end);
  char *bytes = R_alloc((size_t)(end - first), 1), *to = bytes;
  while (p->at < end) {
    if (take(p, "\\")) to = unescape(p, to);
    else *to++ = *p->at++;
  }
  p->at = end + 1;
  return (json_node){.type = JSON_STRING, .count = (size_t)(to - bytes), .bytes = bytes};
}

static double take_digits(parser *p) {
  require(p, *p->at >= '0' && *p->at <= '9');
  double value = 0;
  while (*p->at >= '0' && *p->at <= '9') value = 10 * value + (*p->at++ - '0');
  return value;
}

static json_node parse_number(parser *p) {
  const char *first = p->at;
  const double sign = take(p, "-") ? -1 : 1, whole = take_digits(p);
  const char *point = p->at;
  if (take(p, ".")) take_digits(p);
  if (take(p, "e") || take(p, "E")) {
    if (!take(p, "-")) take(p, "+");
    take_digits(p);
  }
  if (p->at == point && whole <= INT_MAX) return (json_node){.type = JSON_INTEGER, .number = sign * whole};
  return (json_node){.type = JSON_DOUBLE, .number = strtod(first, NULL)};
}

static void parse_value(parser *p);

// After the opening bracket or brace.
static json_node parse_members(parser *p, json_type type) { // NOLINT(misc-no-recursion): R checks the stack
  R_CheckStack();
  const char *close = type == JSON_OBJECT ? "}" : "]";
  json_node node = {.type = type};
  for (; !take_mark(p, close); node.count++) {
    require(p, !node.count || take(p, ","));
    if (type == JSON_OBJECT) {
      require(p, peek(p) == '"');
      parse_value(p);
      require(p, take_mark(p, ":"));
    }
    parse_value(p);
  }
  return node;
}

static void parse_value(parser *p) { // NOLINT(misc-no-recursion): R checks the stack
  const size_t place = p->nodes.size;
  r_text_extend(&p->nodes, sizeof(json_node));
  json_node node;
  if (take_mark(p, "\"")) node = parse_string(p);
  else if (take(p, "{")) node = parse_members(p, JSON_OBJECT);
  else if (take(p, "[")) node = parse_members(p, JSON_ARRAY);
  else if (take(p, "null")) node = (json_node){.type = JSON_NULL};
  else if (take(p, "true")) node = (json_node){.type = JSON_LOGICAL, .number = 1};
  else if (take(p, "false")) node = (json_node){.type = JSON_LOGICAL, .number = 0};
  else node = parse_number(p);
  node.span = (p->nodes.size - place) / sizeof node;
  memcpy(p->nodes.bytes + place, &node, sizeof node);
}

const json_node *json_parse(const r_text *text) {
  parser p = {text->bytes, text->bytes, text->bytes + text->size, {.host = text->host}};
  r_text_grow(&p.nodes, 1 << 16);
  take(&p, "\xEF\xBB\xBF"); // the byte order mark of editors on Windows
  parse_value(&p);
  require(&p, !peek(&p) && p.at == p.end);
  return (const json_node *)(const void *)p.nodes.bytes;
}

bool json_is_word(const json_node *node, const char *word) {
  return node && node->type == JSON_STRING && node->count == strlen(word) && !memcmp(node->bytes, word, node->count);
}

const json_node *json_member(const json_node *object, const char *key) {
  if (object->type != JSON_OBJECT) return NULL;
  for (const json_node *name = object + 1; name < json_next(object); name = json_next(name + 1)) {
    if (json_is_word(name, key)) return name + 1;
  }
  return NULL;
}
