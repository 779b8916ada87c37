# A second reader of the model file, written from docs/model-format.md with jsonlite.

json_tokens <- function(node) {
  if (!is.list(node)) {
    token <- switch(typeof(node), `NULL` = "null", logical = tolower(node), character = node)
    return(token %||% sprintf("%.17g", node + 0))
  }
  if (is.null(names(node))) {
    return(unlist(lapply(node, json_tokens)))
  }
  unlist(lapply(order(names(node), method = "radix"), function(k) c(names(node)[[k]], json_tokens(node[[k]]))))
}

# Writes a file of format version 1 around any JSON text, with the checksum to match.
write_version_1 <- function(model, path) {
  checksum <- cli::hash_md5(paste(json_tokens(jsonlite::parse_json(model)), collapse = "\n"))
  text <- sprintf('{"model": %s, "checksum": "%s", "format_version": 1, "format": "emberboost"}', model, checksum)
  writeLines(enc2utf8(text), path, useBytes = TRUE)
  path
}

as_json <- function(tree) jsonlite::toJSON(tree, auto_unbox = TRUE, null = "null", na = "null", digits = I(17))
