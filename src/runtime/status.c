#include "runtime/status.h"

#include <stdarg.h>
#include <stdio.h>

bool eb_fail(eb_status *status, eb_code code, const char *format, ...) {
  if (status->code != EB_OK) return false;
  va_list arguments;
  va_start(arguments, format);
  // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started on the line above
  (void)vsnprintf(status->message, sizeof status->message, format, arguments);
  va_end(arguments);
  status->code = code;
  return false;
}
