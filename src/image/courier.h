// Takes a loader's batches to its device, from whichever thread has finished one.
#ifndef INGOT_IMAGE_COURIER_H
#define INGOT_IMAGE_COURIER_H

#include "runtime/offload/resident.h"

struct courier *courier_create(const struct device *device, struct error *error); // NULL on failure
void courier_free(struct courier *courier);                                       // accepts NULL

// Gives `to` memory of its own, which the caller clears even on failure, and waits for the copy.
bool courier_send(struct courier *courier, struct resident *to, const void *from, size_t bytes,
                  struct error *error);

#endif
