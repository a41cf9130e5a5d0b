// Jansson values into text that the caller owns.
#include "api/json.h"

#include <stdlib.h>
#include <string.h>

#include "api/status.h"

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii)
        return string;
    for (char *byte = ascii; *byte; byte++)
        if (*byte & 0x80)
            *byte = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

ingot_status handover_json(json_t *value, char **text)
{
    char *dumped = value ? json_dumps(value, JSON_REAL_PRECISION(9)) : NULL;
    json_decref(value);
    ingot_status status = dumped ? handover_text(dumped, text) : api_refuse(INGOT_NO_MEMORY, "out of memory");
    free(dumped);
    return status;
}
