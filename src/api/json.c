// Jansson values into text that the caller owns.
#include "api/json.h"

#include <stdlib.h>

#include "api/status.h"

ingot_status handover_json(json_t *value, char **text)
{
    char *dumped = value ? json_dumps(value, JSON_REAL_PRECISION(9)) : NULL;
    json_decref(value);
    ingot_status status = dumped ? handover_text(dumped, text) : api_refuse(INGOT_NO_MEMORY, "out of memory");
    free(dumped);
    return status;
}
