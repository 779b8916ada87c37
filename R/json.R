# Plain R values as JSON, exactly. docs/model-format.md describes the forms. Decoding builds only vectors, lists and
# unevaluated code: jsonlite's own serializer would also build functions and load packages.

# Longer vectors of numbers are written as base64, which is far quicker to write and to parse.
longest_listed <- 100L

byte_sizes <- c(raw = 1L, integer = 4L, double = 8L)

# Gives what jsonlite::toJSON(auto_unbox = TRUE) writes. Within an array, even a single value is an array of its own.
encode_value <- function(value, in_array = FALSE) {
  if (is.null(value)) {
    return(NULL)
  }
  if (is.language(value)) {
    return(list(`$type` = "code", text = code_text(value)))
  }
  if (is_record(value)) {
    return(stats::setNames(lapply(value, encode_value), valid_text(names(value))))
  }
  type <- typeof(value)
  if (!type %in% c("list", "logical", "character", names(byte_sizes))) {
    stop_model("The model holds {describe_value(value)}, which JSON cannot store. Use {.fn saveRDS} for it.")
  }
  attributes <- attributes(value)
  if (is.data.frame(value)) attributes$row.names <- .row_names_info(value, 0L)
  attributes(value) <- NULL
  if (is.null(attributes) && is_native(value)) {
    return(encode_elements(value, in_array))
  }
  c(list(`$type` = type), encode_contents(value), if (length(attributes)) list(attributes = encode_value(attributes)))
}

# A list that a JSON object can stand for.
is_record <- function(value) {
  keys <- names(value)
  is.list(value) && length(value) && identical(names(attributes(value)), "names") && !anyDuplicated(keys) &&
    isTRUE(all(nzchar(keys, keepNA = TRUE) & !startsWith(keys, "$")))
}

is_packed <- function(value) is.raw(value) || is.numeric(value) && length(value) > longest_listed

# Whether JSON's own arrays and scalars keep both the values and their type.
is_native <- function(value) {
  is.list(value) || !is_packed(value) && !all(is.na(value)) && !any(is.infinite(value) | is.nan(value))
}

encode_elements <- function(value, in_array) {
  if (is.list(value)) {
    return(lapply(value, encode_value, in_array = TRUE))
  }
  if (is.character(value)) value <- valid_text(value)
  if (in_array) I(value) else value
}

# JSON with other bytes in it could be written, but never read.
valid_text <- function(text) {
  text <- enc2utf8(text)
  invalid <- text[!validUTF8(text)]
  if (length(invalid)) {
    stop_model(c(
      "The model holds the text {.val {printable(invalid[[1]])}}, which is not valid UTF-8.",
      "Read the data with its right encoding and fit again, or use {.fn saveRDS}."
    ))
  }
  text
}

encode_contents <- function(value) {
  if (is_packed(value)) {
    text <- jsonlite::base64_enc(writeBin(value, raw(), endian = "little"))
    return(list(base64 = gsub("\n", "", text, fixed = TRUE, useBytes = TRUE)))
  }
  if (is.double(value)) {
    return(list(values = lapply(value, function(x) if (is.infinite(x) || is.nan(x)) format(x) else x)))
  }
  list(values = encode_elements(value, in_array = TRUE))
}

# Numbers are in hexadecimal where 15 digits would change them.
code_text <- function(code) {
  attributes(code)[c(".Environment", "class")] <- NULL
  write <- function(...) {
    control <- c("keepInteger", "keepNA", "niceNames", "showAttributes", ...)
    valid_text(paste(deparse(code, 500L, backtick = TRUE, control = control), collapse = "\n"))
  }
  if (identical(str2lang(write()), code)) write() else write("hexNumeric")
}

write_json_text <- function(tree) {
  tree <- rapply(list(tree), function(value) if (is.double(value)) exact_json(value) else value, how = "replace")[[1L]]
  jsonlite::toJSON(tree, auto_unbox = TRUE, null = "null", na = "null", json_verbatim = TRUE, pretty = TRUE)
}

# Before version 1.8.8, as in Debian 12, jsonlite writes at most 15 digits.
exact_json <- function(values) {
  text <- replace(sub("^(-?[0-9]+)$", "\\1.0", sprintf("%.17g", values)), !is.finite(values), "null")
  if (length(text) != 1L || inherits(values, "AsIs")) text <- paste0("[", toString(text), "]")
  structure(text, class = "json")
}

# The tree that encode_value() gave. jsonlite::read_json() takes quadratic time over a long string.
read_json_tree <- function(path) {
  text <- readChar(path, file.size(path), useBytes = TRUE)
  Encoding(text) <- "UTF-8"
  collapse_arrays(jsonlite::parse_json(text))
}

# An array of scalars becomes a vector, unless it mixes numbers with words such as "Inf".
collapse_arrays <- function(tree) {
  if (!is.list(tree)) {
    return(tree)
  }
  types <- vapply(tree, typeof, "")
  is_null <- types == "NULL"
  if (!is.null(names(tree)) || all(is_null) || any(types == "list")) {
    return(lapply(tree, collapse_arrays))
  }
  if (length(unique(types[!is_null] == "character")) > 1L) tree else unlist(replace(tree, is_null, NA))
}

decode_value <- function(tree) {
  if (!is.list(tree)) {
    return(tree)
  }
  type <- tree[["$type"]]
  if (is.null(type)) {
    return(lapply(tree, decode_value))
  }
  if (type == "code") {
    return(str2lang(tree[["text"]]))
  }
  value <- if (is.null(tree[["base64"]])) decode_elements(tree[["values"]], type) else unpack(tree[["base64"]], type)
  attributes(value) <- decode_value(tree[["attributes"]])
  value
}

decode_elements <- function(values, type) {
  if (type == "list") {
    return(lapply(values, decode_value))
  }
  if (!type %in% c("logical", "integer", "double", "character")) stop("it has a value of an unknown type.")
  if (is.list(values)) values <- unlist(lapply(values, function(value) as.vector(value %||% NA, type)))
  as.vector(values, type)
}

unpack <- function(text, type) {
  bytes <- jsonlite::base64_dec(text)
  readBin(bytes, type, length(bytes) %/% byte_sizes[[type]], endian = "little")
}

# Of the keys and values alone, so that spacing, the order of keys and the spelling of numbers do not matter.
tree_checksum <- function(tree) {
  cli::hash_md5(paste(tree_tokens(tree), collapse = "\n"))
}

tree_tokens <- function(tree) {
  if (is.null(tree)) {
    return("null")
  }
  if (!is.list(tree)) {
    tokens <- if (is.numeric(tree)) sprintf("%.17g", tree + 0) else if (is.logical(tree)) tolower(tree) else tree
    return(replace(as.vector(tokens), is.na(tree), "null"))
  }
  keys <- names(tree)
  if (is.null(keys)) {
    return(as.character(unlist(lapply(tree, tree_tokens))))
  }
  keys <- enc2utf8(keys)
  as.character(unlist(lapply(order(keys, method = "radix"), function(i) c(keys[[i]], tree_tokens(tree[[i]])))))
}
