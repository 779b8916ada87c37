// The JSON document around a model, for R/save.R.
#include "r/json.h"

#include <inttypes.h>
#include <stdio.h>

enum { FORMAT_VERSION = 2, DIGITS = 16 };

// Version 1 differs only in that its digest is MD5.
static SEXP checksum(eb_device *host, const json_node *model, double version) {
  if (version > 1) {
    char digits[DIGITS + 1];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64, json_digest(host, model));
    return Rf_mkChar(digits);
  }
  const r_text tokens = json_tokens(host, model);
  SEXP bytes = PROTECT(Rf_allocVector(RAWSXP, (R_xlen_t)tokens.size));
  if (tokens.size) memcpy(RAW(bytes), tokens.bytes, tokens.size);
  SEXP digits = STRING_ELT(r_call("md5_digest", bytes), 0);
  UNPROTECT(1);
  return digits;
}

// The checksum comes from parsing what was written, as a reader will.
static SEXP save(eb_device *host, const SEXP *arguments) {
  r_text text = {.host = host};
  r_text_grow(&text, json_likely_bytes(arguments[0]));
  r_text_add(&text, "{\n  \"format\": \"emberboost\",\n  \"format_version\": ");
  r_text_integer(&text, FORMAT_VERSION);
  r_text_add(&text, ",\n  \"checksum\": \"");
  const size_t place = text.size;
  memset(r_text_extend(&text, DIGITS), '0', DIGITS);
  r_text_add(&text, "\",\n  \"model\": ");
  json_encode(&text, arguments[0], 1);
  r_text_add(&text, "\n}\n");
  text.bytes[text.size] = 0;
  memcpy(text.bytes + place, CHAR(checksum(host, json_member(json_parse(&text), "model"), FORMAT_VERSION)), DIGITS);
  return r_write_draft(arguments[1], arguments[2], &text, 1);
}

SEXP ffi_save(SEXP model, SEXP draft, SEXP path) { return r_with_texts(save, (const SEXP[]){model, draft, path}); }

static double format_version(const json_node *document) {
  const json_node *node = json_member(document, "format_version");
  const double version = node && (node->type == JSON_INTEGER || node->type == JSON_DOUBLE) ? node->number : 0;
  if (version < 1 || version != floor(version)) r_stop(EB_ERROR_MODEL, "it has no valid format version.");
  if (version > FORMAT_VERSION) {
    r_stop(EB_ERROR_MODEL, "it has format version %g, and this emberboost reads up to %d. Update it.", version,
           FORMAT_VERSION);
  }
  return version;
}

static SEXP load(eb_device *host, const SEXP *path) {
  const r_text text = r_read_file(host, *path);
  const json_node *document = json_parse(&text), *model = json_member(document, "model");
  if (!json_is_word(json_member(document, "format"), "emberboost")) {
    r_stop(EB_ERROR_MODEL, "it was not written by ember_save().");
  }
  const double version = format_version(document);
  const json_node *stated = json_member(document, "checksum");
  if (!model || !json_is_word(stated, CHAR(checksum(host, model, version)))) {
    r_stop(EB_ERROR_MODEL, "it was edited or damaged after it was saved, since its checksum does not match.");
  }
  return json_decode(model);
}

SEXP ffi_load(SEXP path) { return r_with_texts(load, &path); }
