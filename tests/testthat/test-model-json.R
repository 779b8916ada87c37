through_json <- function(value) {
  path <- withr::local_tempfile()
  tree <- encode_value(list(value = value))
  write_json_tree(tree, path)
  read <- read_json_tree(path)
  testthat::expect_identical(tree_checksum(read), tree_checksum(tree))
  decode_value(read)$value
}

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
  expect_identical(through_json(iconv("caf\u00e9", "UTF-8", "latin1")), "caf\u00e9")
})

test_that("a value of no documented form is refused", {
  forms <- c(
    '"closure", "values": []', '"raw", "values": [1]', '"integer", "values": [0.5]', '"double", "values": ["a"]',
    '"character", "values": [1]', '"double", "values": [[1]]', '"list", "values": 1', '"list", "base64": ""',
    '"double", "base64": "AAAA"', '"raw", "base64": "AA*A"', '"raw", "base64": "AAAAA"', '"raw", "base64": 1', '"code"'
  )
  for (text in sprintf('{"$type": %s}', forms)) {
    expect_error(decode_value(jsonlite::parse_json(text)), "it has", class = "ember_error_model")
  }
  expect_error(through_json(list(sum)), "cannot store", class = "ember_error_model")
})

test_that("base64 is the standard one", {
  withr::local_seed(1)
  path <- withr::local_tempfile()
  for (value in c(lapply(c(1:20, 5000), function(count) as.raw(sample(0:255, count, TRUE))), list(1:20 / 3, 1:20))) {
    write_json_tree(encode_value(value), path)
    expected <- jsonlite::base64_enc(writeBin(value, raw(), endian = "little"))
    expect_identical(jsonlite::read_json(path)$base64, gsub("\n", "", expected))
    expect_identical(through_json(value), value)
  }
})

test_that("the checksum is of the documented tokens", {
  tree <- list(b = list(c(1.5, -0, NA), NULL, list()), a = c(TRUE, FALSE), B = "x\ny", c = 0.1)
  tokens <- c("B", "x\ny", "a", "true", "false", "b", "1.5", "0", "null", "null", "c", "0.10000000000000001")
  expect_identical(tree_checksum(tree), cli::hash_md5(paste(tokens, collapse = "\n")))
})
