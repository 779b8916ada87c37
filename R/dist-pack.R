# A dataset's bins as plain vectors, which another process builds the same dataset from. At a byte a value they travel
# eight times as fast as the numbers would, and they are all that is left of data that was read in batches.

# Training data whose `x` holds the bins, with the `reference` that gives them their meaning.
pack_dataset <- function(dataset) {
  packed <- unclass(dataset)[c(label_names, "omitted", "source_rows", "source_count")]
  packed$x <- new_bins(.Call(ffi_dataset_bins, dataset$pointer, 1L, ncol(dataset)), dataset$rows)
  packed$reference <- unclass(dataset)[c("schema", "cuts", "max_bins")]
  packed
}

# The rows after the first `skipped`, up to row `last`.
slice_packed <- function(packed, skipped, last) {
  rows <- skipped + seq_len(last - skipped)
  features <- lapply(packed$x$features, function(feature) {
    if (is.null(feature$rows)) {
      return(list(bins = feature$bins[rows]))
    }
    kept <- feature$rows >= skipped & feature$rows < last
    list(bins = feature$bins[kept], rows = feature$rows[kept] - as.integer(skipped))
  })
  packed$x <- NULL
  packed <- take_training_rows(packed, rows)
  # Rows that were left out belong to no slice, so the first counts them.
  if (skipped > 0L || last == 0L) packed$omitted <- 0L
  packed$x <- new_bins(features, length(rows))
  packed
}

# A new dataset, which the caller frees. The bins are laid out anew, as suits this device.
unpack_dataset <- function(packed, index, threads) {
  reference <- packed$reference
  packed$formula <- reference$schema$formula
  if (!is.null(packed$weights) && count_zeros(packed$weights) > 0L) packed$counted <- packed$weights > 0
  packed$x$cuts <- reference$cuts
  new_dataset(packed, list(max_bins = reference$max_bins, reference = reference, index = index, threads = threads))
}
