// How the core reports failure. The glue alone turns it into an R error.
#pragma once

#include "math/portable.h"

EB_BEGIN_C

// EB_ERROR_COMM is a device error whose cause lies with another rank, or between the ranks.
typedef enum { EB_OK, EB_ERROR_INPUT, EB_ERROR_DEVICE, EB_ERROR_MEMORY, EB_ERROR_MODEL, EB_ERROR_COMM } eb_code;

typedef struct {
  eb_code code;
  char message[512];
} eb_status;

// Keeps the first failure, since later ones follow from it. Returns false.
bool eb_fail(eb_status *status, eb_code code, const char *format, ...) __attribute__((format(printf, 3, 4)));

EB_END_C
