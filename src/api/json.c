// Jansson values into text that the caller owns.
#include "api/json.h"

#include <stdlib.h>

#include "api/status.h"

// Jansson would do this on first use, and a child forked in the middle of it would wait for ever.
__attribute__((constructor)) static void seed_hashes(void)
{
    json_object_seed(0);
}

ingot_status handover_json(json_t *value, char **text)
{
    char *dumped = value ? json_dumps(value, JSON_REAL_PRECISION(9)) : NULL;
    json_decref(value);
    ingot_status status = dumped ? handover_text(dumped, text) : api_refuse(INGOT_NO_MEMORY, "out of memory");
    free(dumped);
    return status;
}
