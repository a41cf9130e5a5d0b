// The names of event types and roles.
#include "trace/names.h"

static const char *const type_names[EVENT_TYPE_COUNT] = {
    [INGOT_EVENT_USER] = "user",
    [INGOT_EVENT_OPERATOR] = "operator",
    [INGOT_EVENT_OPERATOR_INNER] = "operator-inner",
    [INGOT_EVENT_KERNEL] = "kernel",
    [INGOT_EVENT_LAUNCH] = "launch",
    [INGOT_EVENT_COPY] = "copy",
    [INGOT_EVENT_DATA_LOADER] = "data-loader",
    [INGOT_EVENT_COMPILE] = "compile",
    [INGOT_EVENT_COMMUNICATION] = "communication",
    [INGOT_EVENT_STEP] = "step",
};

static const char *const role_names[EVENT_ROLE_COUNT] = {
    [INGOT_ROLE_ORDINARY] = "ordinary",
    [INGOT_ROLE_INNER] = "inner",
    [INGOT_ROLE_UNIQUE] = "unique",
    [INGOT_ROLE_SPECIAL] = "special",
};

const char *event_type_name(ingot_event_type type)
{
    return (unsigned)type < EVENT_TYPE_COUNT ? type_names[type] : NULL;
}

const char *event_role_name(ingot_event_role role)
{
    return (unsigned)role < EVENT_ROLE_COUNT ? role_names[role] : NULL;
}
