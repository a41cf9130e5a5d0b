// The names of event types and roles.
#ifndef INGOT_TRACE_NAMES_H
#define INGOT_TRACE_NAMES_H

#include <ingot/profile.h>

// NULL for an unknown value.
const char *event_type_name(ingot_event_type type);
const char *event_role_name(ingot_event_role role);

enum { EVENT_TYPE_COUNT = INGOT_EVENT_STEP + 1, EVENT_ROLE_COUNT = INGOT_ROLE_SPECIAL + 1 };

#endif
