// What the system gives a process: its variables, its id, and randomness.
#ifndef INGOT_OS_ENVIRONMENT_H
#define INGOT_OS_ENVIRONMENT_H

#include <stdbool.h>
#include <stdint.h>

// NULL if it is unset or empty, or the program runs with more rights than whoever set it.
const char *environment_value(const char *name);

int process_id(void);

bool random_seed(uint64_t *seed); // sets errno on failure

#endif
