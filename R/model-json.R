# Plain R values as JSON, exactly; docs/model-format.md describes the forms. jsonlite's own serializer would also build
# functions and load packages.
#
# Between a value and its text stands a tree, as jsonlite::parse_json() gives it: NULL, a list (an object if it has
# names) or a scalar. In a tree that is to be written, any other vector is an array of its elements.

# ---- From a value to a tree ----

# Longer vectors of numbers are base64, which is far quicker to write and to parse.
longest_listed <- 16L

# Within an array, even a single value is an array of its own.
encode_value <- function(value, in_array = FALSE) {
  if (is.null(value)) {
    return(NULL)
  }
  if (is.call(value) || is.symbol(value)) {
    return(list(`$type` = "code", text = code_text(value)))
  }
  if (!typeof(value) %in% c("logical", "integer", "double", "character", "raw", "list")) stop_unstorable(value)
  attributes <- stored_attributes(value)
  if (typeof(value) == "list" && (is.null(attributes) || is_record(attributes))) {
    return(encode_list(value))
  }
  attributes(value) <- NULL
  if (is.null(attributes) && is_native(value)) {
    return(encode_vector(value, in_array))
  }
  c(
    list(`$type` = typeof(value)),
    if (is_packed(value)) list(base64 = to_base64(value)) else list(values = encode_vector(value, TRUE)),
    if (length(attributes)) list(attributes = encode_value(attributes))
  )
}

encode_list <- function(values) {
  keys <- names(values)
  stats::setNames(lapply(values, encode_value, is.null(keys)), if (length(keys)) valid_text(keys))
}

encode_vector <- function(value, as_array) {
  if (is.list(value)) {
    return(encode_list(value))
  }
  if (is.character(value)) value <- valid_text(value)
  if (as_array && length(value) == 1L) list(value) else value
}

# Whether a JSON object can stand for a list with these attributes.
is_record <- function(attributes) {
  keys <- attributes[["names"]]
  length(attributes) == 1L && length(keys) > 0L && all(grepl("^[^$]", keys, useBytes = TRUE)) && !anyDuplicated(keys)
}

is_packed <- function(value) is.raw(value) || is.numeric(value) && length(value) > longest_listed

# Whether JSON's own arrays and scalars keep both the values and their type.
is_native <- function(value) {
  !is_packed(value) && !all(is.na(value)) && !(is.double(value) && any(is.nan(value) | is.infinite(value)))
}

to_base64 <- function(value) {
  gsub("\n", "", jsonlite::base64_enc(writeBin(value, raw(), endian = "little")), fixed = TRUE, useBytes = TRUE)
}

stop_unstorable <- function(value) {
  stop_model("The model holds {describe_value(value)}, which JSON cannot store. Use {.fn saveRDS} for it.")
}

stored_attributes <- function(value) {
  attributes <- attributes(value)
  if (!is.null(attributes$row.names)) attributes$row.names <- .row_names_info(value, 0L)
  attributes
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

deparse_code <- function(code, ...) {
  control <- c("keepInteger", "keepNA", "niceNames", "showAttributes", ...)
  paste(deparse(code, 500L, backtick = TRUE, control = control), collapse = "\n")
}

# NULL where R cannot read what it wrote, as with over 50 nested brackets.
parsed_again <- function(text) tryCatch(str2lang(text), error = function(error) NULL)

# Numbers are in hexadecimal where 15 digits would change them.
code_text <- function(code) {
  attributes(code)[c(".Environment", "class")] <- NULL
  text <- valid_text(deparse_code(code))
  again <- parsed_again(text)
  if (is.null(again)) {
    stop_model(c(
      "R could not read the model's term {.code {substr(text, 1, 60)}} back from text.",
      "Compute it as a column before fitting, or use {.fn saveRDS}."
    ))
  }
  if (identical(again, code)) text else valid_text(deparse_code(code, "hexNumeric"))
}

# ---- From a parsed tree to a value. It builds only vectors, lists and unevaluated code ----

decode_value <- function(tree) {
  if (!is.list(tree)) {
    return(tree)
  }
  if (is.null(names(tree))) {
    flat <- unlist(tree, recursive = FALSE)
    return(if (is.numeric(flat) && length(flat) == length(tree)) flat else decode_array(tree, common_type(tree)))
  }
  type <- tree[["$type"]]
  if (is.null(type)) {
    return(lapply(tree, decode_value))
  }
  require_form(is_text(type, 1L))
  if (type == "code") {
    require_form(is_text(tree[["text"]], 1L))
    return(str2lang(tree[["text"]]))
  }
  value <- if (is.null(tree[["base64"]])) decode_array(tree[["values"]], type) else from_base64(tree[["base64"]], type)
  `attributes<-`(value, decode_value(tree[["attributes"]]))
}

require_form <- function(holds) if (!isTRUE(holds)) stop_model("it has a value of an unknown type or form.")

# The type of vector that can hold an array's scalars: a list if all are null, or if numbers mix with words.
common_type <- function(array) {
  types <- setdiff(vapply(array, typeof, ""), "NULL")
  numbers <- c("logical", "integer", "double")
  if (length(types) && all(types %in% numbers)) {
    numbers[[max(match(types, numbers))]]
  } else {
    if (identical(types, "character")) types else "list"
  }
}

decode_array <- function(array, type) {
  require_form(is.list(array) && type %in% c("logical", "integer", "double", "character", "list"))
  if (type == "list") {
    return(unname(lapply(array, decode_value)))
  }
  if (!length(array)) {
    return(vector(type))
  }
  types <- vapply(array, typeof, "", USE.NAMES = FALSE)
  is_word <- types == "character"
  require_form(!any(types == "list"))
  if (type == "character") {
    require_form(all(is_word | types == "NULL"))
    return(as.character(unlist(replace(array, !is_word, NA_character_))))
  }
  require_form(all(unlist(array[is_word]) %in% c("NaN", "Inf", "-Inf")))
  array[is_word] <- lapply(array[is_word], as.double)
  values <- as.double(unlist(replace(array, types == "NULL", NA_real_)))
  most <- if (type == "logical") 1 else .Machine$integer.max
  require_form(type == "double" || are_whole(values[types != "NULL"], if (type == "logical") 0 else -most, most))
  as.vector(values, type)
}

from_base64 <- function(text, type) {
  size <- c(raw = 1L, integer = 4L, double = 8L)[type]
  require_form(!is.na(size) && is_text(text, 1L) && nchar(text, "bytes") %% 4L == 0L)
  require_form(!grepl("[^A-Za-z0-9+/=]|=[^=]|===", text, perl = TRUE, useBytes = TRUE))
  bytes <- if (nzchar(text)) jsonlite::base64_dec(text) else raw()
  require_form(length(bytes) %% size == 0L)
  readBin(bytes, type, length(bytes) %/% size, endian = "little")
}
