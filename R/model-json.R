# Plain R values as JSON, by way of the trees that src/r/json.h describes. jsonlite's own serializer would also build
# functions and load packages.

encode_value <- function(value) .Call(ffi_json_encode, value)

decode_value <- function(tree) .Call(ffi_json_decode, tree)

write_json_tree <- function(tree, path) write_atomically(path, function(draft) .Call(ffi_json_draft, tree, draft, path))

# jsonlite::read_json() takes quadratic time over a long string.
read_json_tree <- function(path) {
  jsonlite::parse_json(`Encoding<-`(rawToChar(readBin(path, raw(), file.size(path))), "UTF-8"))
}

# Of the keys and values alone, so that spacing, the order of keys and the spelling of numbers do not matter.
tree_checksum <- function(tree) cli::hash_raw_md5(.Call(ffi_json_tokens, tree))

# ---- What those leave to R ----

stop_unstorable <- function(value) {
  stop_model("The model holds {describe_value(value)}, which JSON cannot store. Use {.fn saveRDS} for it.")
}

stored_attributes <- function(value) {
  attributes <- attributes(value)
  if (!is.null(attributes$row.names)) attributes$row.names <- .row_names_info(value, 0L)
  attributes
}

with_attributes <- function(both) `attributes<-`(both[[1L]], both[[2L]])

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
