// The fused image operator. Any thread may call these; they return their errors, and never print.
#ifndef INGOT_IMAGE_IMAGE_H
#define INGOT_IMAGE_IMAGE_H

#include <ingot/image.h>

#include "base/error.h"

enum { LONGEST_SIDE = 1 << 20 }; // of an image or a result

// Checks options, and replaces each zero that stands for a default. The other calls take only settled
// options. Settling twice changes nothing. The struct holds no pointer, so it can be stored as bytes.
bool image_settle_options(ingot_image_options *options, struct error *error);

// Before that: a centre crop with no resize of its own then cuts off as little as it can.
void take_largest_centre(ingot_image_options *options);

int image_channel_count(const ingot_image_options *options);
size_t image_result_bytes(const ingot_image_options *options, int height, int width);

// Reads only the header. It gives the result's size when the options leave that to the image.
bool image_place(const ingot_image *image, const ingot_image_options *options, ingot_sample sample,
                 ingot_placement *placement, struct error *error);

// One image, on the calling thread, into `capacity` bytes at `result`. `placement` may be NULL.
// A message starts with the image's name, if it has one.
bool image_decode(const ingot_image *image, const ingot_image_options *options, ingot_sample sample,
                  void *result, size_t capacity, ingot_placement *placement, struct error *error);

// As image_decode(), but leaves the pixels to a function, which may throw. The resize has no place to go.
struct decoder;
struct resize;
typedef void image_reader(void *argument, struct decoder *decoder, const struct resize *resize,
                          const ingot_placement *placement);
bool image_read(const ingot_image *image, const ingot_image_options *options, ingot_sample sample,
                image_reader *read, void *argument, ingot_placement *placement, struct error *error);

// A float32 result is level * scale + bias, for each of its channels.
void image_normalisation(const ingot_image_options *options, float *scales, float *biases);

#endif
