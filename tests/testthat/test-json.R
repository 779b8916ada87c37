through_json <- function(value) {
  path <- withr::local_tempfile()
  write_json(list(value = value), path)
  read_json(path)$value
}

# The model that another program finds in the file.
written <- function(value) {
  path <- withr::local_tempfile()
  write_json(value, path)
  jsonlite::read_json(path)$model
}

from_text <- function(model) read_json(write_version_1(model, withr::local_tempfile()))

test_that("doubles come back bit for bit, listed or packed", {
  withr::local_seed(1)
  random <- readBin(as.raw(sample(0:255, 16000, TRUE)), "double", 2000)
  edges <- c(0.1, 1 / 3, -0, 5e-324, .Machine$double.xmax, 2^53 + 2, 1e15, 1e17, 1e22, 2^31, 3)
  lists <- c(split(random[is.finite(random)][1:1500], 1:150), list(edges))
  for (value in c(lists, lapply(lists, c, Inf, -Inf, NaN, NA), list(random), as.list(edges))) {
    expect_true(identical(through_json(value), value, num.eq = FALSE))
  }
})

test_that("types, missing values, empty vectors and attributes survive", {
  values <- list(
    NULL, TRUE, NA, 1L, NA_integer_, NA_real_, NA_character_, c(1L, NA), c("NA", NA, "null", ""), c(TRUE, NA),
    c(1.5, NA), character(), integer(), double(), raw(), as.raw(0:255), c(1:200, NA), list(), list(NULL), list(1, "a"),
    list(list(), NULL), list(list(1L), 2:3), list(a = NULL, b = list(c = 1)), list(a = 1, a = 2),
    list(`$type` = "code"), stats::setNames(list(), character()),
    c(a = 1), matrix(1:4, 2), factor(c("b", NA)), as.Date("2024-01-01"),
    data.frame(a = 1:3, b = "x"), data.frame(a = integer()), I(1:2), quote(`a b`), quote(log(`a b` + 0.1, 2L))
  )
  for (value in values) expect_identical(through_json(value), value)
  expect_identical(through_json(values), values)
})

test_that("text stays text", {
  text <- c("say \"hi\"", "a\\b", "line\nbreak\r\t", "{x}", "\u00e9\u4e2d\U0001F600", "\u0001", " ", "\\u0041")
  expect_identical(through_json(text), text)
  expect_identical(through_json(as.list(stats::setNames(text, text))), as.list(stats::setNames(text, text)))
  expect_identical(unlist(written(text)), text)
  expect_identical(through_json(iconv("caf\u00e9", "UTF-8", "latin1")), "caf\u00e9")
})

test_that("every escape of JSON is read", {
  text <- from_text('["\\u0041\\u00e9\\u4E2D\\ud83d\\ude00", "\\"\\\\\\/\\b\\f\\n\\r\\t", "\\\\"]')
  expect_identical(text, c("A\u00e9\u4e2d\U0001F600", "\"\\/\b\f\n\r\t", "\\"))
  expect_identical(from_text("[1e2, 1E+2, -25e-1, 2147483648]"), c(100, 100, -2.5, 2^31))
})

test_that("what is not JSON is refused, with its place", {
  path <- withr::local_tempfile()
  texts <- c(
    "", "[1,]", "[,1]", "[1 2]", "{1: 2}", '{"a" 1}', '{"a": 1,}', "[1]]", "-", "1.", "1e", ".5", "0x10", "nul", "NaN",
    '"a', '"a\\', '"a\\"', '"\\x"', '"\\u12"', '"\\ud83d\\u0041"'
  )
  for (text in texts) {
    writeBin(charToRaw(text), path)
    expect_error(read_json(path), "not JSON \\(at byte \\d+\\)", class = "ember_error_model")
  }
  writeLines(strrep("[", 1e6), path)
  expect_error(ember_load(path), class = "ember_error_model")
})

test_that("a value of no documented form is refused", {
  forms <- c(
    '"closure", "values": []', '"raw", "values": [1]', '"integer", "values": [0.5]', '"double", "values": ["a"]',
    '"character", "values": [1]', '"double", "values": [[1]]', '"list", "values": 1', '"list", "base64": ""',
    '"double", "base64": "AAAA"', '"raw", "base64": "AA*A"', '"raw", "base64": "AAAAA"', '"raw", "base64": 1', '"code"'
  )
  for (form in forms) expect_error(from_text(sprintf('{"$type": %s}', form)), "it has", class = "ember_error_model")
  expect_error(through_json(list(sum)), "cannot store", class = "ember_error_model")
})

test_that("base64 is the standard one", {
  withr::local_seed(1)
  for (count in c(1:20, 5000)) {
    bytes <- as.raw(sample(0:255, count, TRUE))
    expect_identical(written(bytes)$base64, gsub("\n", "", jsonlite::base64_enc(bytes)))
    expect_identical(through_json(bytes), bytes)
  }
  expect_identical(jsonlite::base64_dec(written(1:20 / 3)$base64), writeBin(1:20 / 3, raw(), endian = "little"))
})

test_that("the checksum is of the documented tokens", {
  model <- '{"b": [[1.5, -0.0, null], null, []], "a": [true, false], "B": "x\\ny", "c": 0.1}'
  tokens <- c("B", "x\ny", "a", "true", "false", "b", "1.5", "0", "null", "null", "c", "0.10000000000000001")
  expect_identical(json_tokens(jsonlite::parse_json(model)), tokens)
  expect_identical(from_text(model)$c, 0.1)
})

test_that("its digest is XXH64", {
  path <- withr::local_tempfile()
  # From the reference library, for so many letters "a".
  digests <- c(
    `0` = "ef46db3751d8e999", `15` = "35c78bfeb28204f1", `32` = "856e843298f99ad7",
    `63` = "6ad86a2f6c603cc9", `8191` = "2970b76113eff20c", `100001` = "6723369f98f3af9c"
  )
  for (count in names(digests)) {
    write_json(strrep("a", as.integer(count)), path)
    expect_identical(jsonlite::read_json(path)$checksum, digests[[count]])
  }
})

test_that("numbers are spelt as printf spells them, ties included", {
  withr::local_seed(1)
  ties <- (2 * sample.int(2^18, 2000) + 1) / 2^sample(10:30, 2000, TRUE)
  edges <- outer(10^(-5:18), 1 + (-2:2) * 2^-52)
  values <- c(stats::rnorm(20000) * 10^stats::runif(20000, -6, 8), ties, edges)
  path <- withr::local_tempfile()
  write_json(as.list(values), path)
  lines <- grep("^    \\[", readLines(path), value = TRUE)
  expect_identical(gsub("^ *\\[|(\\.0)?\\],?$", "", lines), sprintf("%.17g", values))
})
