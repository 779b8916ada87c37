# What src/r/json.h leaves to R when it writes and reads values.

write_json <- function(model, path) write_atomically(path, function(draft) .Call(ffi_save, model, draft, path))

read_json <- function(path) .Call(ffi_load, path)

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

# Numbers are in hexadecimal where 15 digits would change them.
code_text <- function(code) {
  attributes(code)[c(".Environment", "class")] <- NULL
  write <- function(...) {
    control <- c("keepInteger", "keepNA", "niceNames", "showAttributes", ...)
    valid_text(paste(deparse(code, 500L, backtick = TRUE, control = control), collapse = "\n"))
  }
  text <- write()
  if (identical(str2lang(text), code)) text else write("hexNumeric")
}

md5_digest <- function(bytes) cli::hash_raw_md5(bytes)
