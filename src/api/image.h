// The caller's image options.
#ifndef INGOT_API_IMAGE_H
#define INGOT_API_IMAGE_H

#include "image/image.h"

// Accepts NULL, and a struct from an older or newer header.
bool copy_image_options(const ingot_image_options *given, ingot_image_options *settled, struct error *error);

#endif
