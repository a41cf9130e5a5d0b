// Takes a loader's batches to its device, from whichever thread has finished one.
#ifndef INGOT_IMAGE_UPLOADER_H
#define INGOT_IMAGE_UPLOADER_H

#include "gpu/offload/device_tensor.h"

struct uploader *uploader_create(const struct device *device, struct error *error); // NULL on failure
void uploader_free(struct uploader *uploader);                                      // accepts NULL

// Gives `to` memory of its own, which the caller clears even on failure, and waits for the copy.
bool uploader_send(struct uploader *uploader, struct device_tensor *to, const void *from, size_t bytes,
                   struct error *error);

#endif
