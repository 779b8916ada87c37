# parsnip is only suggested, so its engine is registered whenever both packages are loaded, in either order.
.onLoad <- function(libname, pkgname) {
  setHook(packageEvent("parsnip", "onLoad"), register_engine)
  if (isNamespaceLoaded("parsnip")) register_engine()
}

.onUnload <- function(libpath) {
  event <- packageEvent("parsnip", "onLoad")
  setHook(event, Filter(function(hook) !identical(hook, register_engine), getHook(event)), "replace")
}
