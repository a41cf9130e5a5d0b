// What every device must do. Each check takes an open device.
#ifndef INGOT_TESTS_CONFORMANCE_H
#define INGOT_TESTS_CONFORMANCE_H

#include "gpu/devices.h"

// Skips the test if it is missing.
const struct device *open_or_skip(const char *name);

// Asserts that opening fails with that status, and a message that holds the words.
void check_refusal(const char *names, ingot_status status, const char *words);

// Uploads, copies, adds 1 with a compiled kernel, and downloads. Returns false if a call failed.
bool round_trip(const struct device *device, int64_t count, struct error *error);

void check_copies(const struct device *device);
void check_threads(const struct device *first, const struct device *second);
void check_events(const struct device *device);
void check_out_of_memory(const struct device *device);
void check_faults(const struct device *device);
void check_cache(const struct device *device);

#endif
