# A dataset's bins as plain vectors, which another process builds the same dataset from. At a byte a value they travel
# eight times as fast as the numbers would, and they are all that is left of data that was read in batches.

# Training data whose `x` holds the bins, with the `reference` that gives them their meaning.
pack_dataset <- function(dataset) {
  parcel <- unclass(dataset)[c(label_names, "omitted", "source_rows", "source_count")]
  parcel$x <- new_bins(.Call(ffi_dataset_bins, dataset$pointer, 1L, ncol(dataset)), dataset$rows)
  parcel$reference <- unclass(dataset)[c("schema", "cuts", "max_bins")]
  parcel
}

# The rows after the first `skipped`, up to row `last`.
slice_parcel <- function(parcel, skipped, last) {
  rows <- skipped + seq_len(last - skipped)
  features <- lapply(parcel$x$features, function(feature) {
    if (is.null(feature$rows)) {
      return(list(bins = feature$bins[rows]))
    }
    kept <- feature$rows >= skipped & feature$rows < last
    list(bins = feature$bins[kept], rows = feature$rows[kept] - as.integer(skipped))
  })
  parcel$x <- NULL
  parcel <- take_training_rows(parcel, rows)
  # Rows that were left out belong to no slice, so the first counts them.
  if (skipped > 0L || last == 0L) parcel$omitted <- 0L
  parcel$x <- new_bins(features, length(rows))
  parcel
}

# A new dataset, which the caller frees. The bins are laid out anew, as suits this device.
unpack_dataset <- function(parcel, index, threads) {
  reference <- parcel$reference
  parcel$formula <- reference$schema$formula
  if (!is.null(parcel$weights) && count_zeros(parcel$weights) > 0L) parcel$counted <- parcel$weights > 0
  parcel$x$cuts <- reference$cuts
  new_dataset(parcel, list(max_bins = reference$max_bins, reference = reference, index = index, threads = threads))
}
