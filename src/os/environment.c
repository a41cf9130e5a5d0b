// Reads the process's variables and id, and the system's randomness.
#include "os/environment.h"

#include <stdlib.h>
#include <unistd.h>

const char *environment_value(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

int process_id(void)
{
    return getpid();
}

bool random_seed(uint64_t *seed)
{
    return getentropy(seed, sizeof *seed) == 0;
}
