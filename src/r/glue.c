#include "r/glue.h"

#include <stdarg.h>
#include <stdio.h>

SEXP r_field(SEXP list, const char *name) {
  if (TYPEOF(list) != VECSXP) return R_NilValue;
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(names); i++) {
    if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

const int32_t *r_integers(SEXP list, const char *name) {
  SEXP values = r_field(list, name);
  return Rf_isNull(values) ? NULL : INTEGER_RO(values);
}

__attribute__((noreturn)) static void stop_as(eb_code code, const char *message) {
  static const char *const kinds[] = {[EB_ERROR_INPUT] = "input",
                                      [EB_ERROR_DEVICE] = "device",
                                      [EB_ERROR_MEMORY] = "memory",
                                      [EB_ERROR_MODEL] = "model",
                                      [EB_ERROR_COMM] = "team"};
  SEXP kind = PROTECT(Rf_mkString(kinds[code]));
  SEXP text = PROTECT(Rf_mkString(message));
  SEXP call = PROTECT(Rf_lang3(Rf_install("stop_as"), kind, text));
  Rf_eval(call, PROTECT(R_FindNamespace(PROTECT(Rf_mkString("emberboost")))));
  Rf_error("%s", message);
}

void r_raise(const eb_status *status) {
  if (status->code != EB_OK) stop_as(status->code, status->message);
}

void r_stop(eb_code code, const char *format, ...) {
  eb_status status;
  va_list arguments;
  va_start(arguments, format);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started on the line above
  (void)vsnprintf(status.message, sizeof status.message, format, arguments);
  va_end(arguments);
  stop_as(code, status.message);
}

static SEXP poll_call;

void r_poll(void) {
  R_CheckUserInterrupt();
  if (poll_call) Rf_eval(poll_call, R_BaseEnv);
}

// Has `fn()` called wherever the core looks for an interrupt, until this is given NULL.
SEXP ffi_on_poll(SEXP fn) {
  if (poll_call) R_ReleaseObject(poll_call);
  poll_call = NULL;
  if (!Rf_isNull(fn)) R_PreserveObject(poll_call = Rf_lang1(fn));
  return R_NilValue;
}

void *r_new(size_t bytes) {
  void *memory = eb_heap_alloc(bytes);
  if (!memory) r_stop(EB_ERROR_MEMORY, "Could not allocate %.0f bytes of main memory.", (double)bytes);
  return memset(memory, 0, bytes);
}

SEXP r_new_pointer(size_t bytes, R_CFinalizer_t finalize) {
  SEXP pointer = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, R_NilValue));
  R_RegisterCFinalizer(pointer, finalize);
  R_SetExternalPtrAddr(pointer, r_new(bytes));
  UNPROTECT(1);
  return pointer;
}

void r_require(double bytes, const char *what) {
  eb_device host;
  eb_host_open(&host, 0, NULL);
  eb_require(&host, bytes, what);
  r_raise(&host.status);
}

typedef struct {
  eb_device *device;
  int index, threads;
  SEXP (*body)(void *data);
  void *data;
} device_call;

static SEXP open_and_run(void *data) {
  const device_call *call = data;
  const bool opened = eb_device_open(call->device, call->index, call->threads, r_poll);
  SEXP result = opened ? call->body(call->data) : R_NilValue;
  r_raise(&call->device->status);
  return result;
}

static void close_device(void *device, Rboolean jumped) {
  (void)jumped;
  eb_device_close(device);
}

SEXP r_with_device(eb_device *device, int index, int threads, SEXP (*body)(void *data), void *data) {
  device_call call = {device, index, threads, body, data};
  return R_UnwindProtect(open_and_run, &call, close_device, device, NULL);
}
