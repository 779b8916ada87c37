// Teams behind external pointers.
#ifndef EB_R_COMMUNICATOR_H
#define EB_R_COMMUNICATOR_H

#include "comm/communicator.h"
#include "r/glue.h"

// A pointer, not yet protected, that owns a zeroed team for an engine to open. new_team() in R takes it.
SEXP r_new_team(void);

// The team behind a result of team_pointer(), for eb_device.team: NULL for one process.
eb_team *r_team(SEXP pointer);

#endif
