// Reads a struct that was compiled against any version of the public headers.
#include "base/versioned.h"

#include <string.h>

bool read_versioned(void *known, size_t known_size, const void *given, const char *initializer,
                    struct error *error)
{
    if (!given)
        return true;
    size_t size = *(const size_t *)given;
    if (size < sizeof size)
        return fail(error, INGOT_BAD_ARGUMENT, "the options' struct_size is %zu; start from %s", size,
                    initializer);
    for (size_t i = known_size; i < size; i++)
        if (((const char *)given)[i])
            return fail(error, INGOT_BAD_ARGUMENT, "the options use a field that is newer than Ingot %s",
                        INGOT_VERSION);
    memcpy(known, given, size < known_size ? size : known_size);
    *(size_t *)known = known_size;
    return true;
}

void read_versioned_or_throw(void *known, size_t known_size, const void *given, const char *initializer)
{
    struct error error = {0};
    if (!read_versioned(known, known_size, given, initializer, &error))
        rethrow(&error);
}
