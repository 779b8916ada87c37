// Communicators behind external pointers.
#ifndef EB_R_COMMUNICATOR_H
#define EB_R_COMMUNICATOR_H

#include "comm/communicator.h"
#include "r/glue.h"

// A pointer, not yet protected, that owns a zeroed communicator for an engine to open. new_comm() in R takes it.
SEXP r_new_comm(void);

// The communicator behind a result of comm_pointer(), for eb_device.communicator: NULL for one process.
eb_comm *r_comm(SEXP pointer);

#endif
