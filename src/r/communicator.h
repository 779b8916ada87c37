// Communicators behind external pointers.
#pragma once

#include "comm/communicator.h"
#include "r/glue.h"

// A pointer, not yet protected, that owns a zeroed communicator for an engine to open.
SEXP r_new_comm(void);

// The communicator behind such a pointer, for eb_device.comm. R's NULL, for one process, gives NULL.
eb_comm *r_comm(SEXP pointer);
