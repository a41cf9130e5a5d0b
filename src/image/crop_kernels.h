// The host's half of the image operator under a GPU scope: the decoded crops of a batch, packed one after
// another, and the tables by which a device resizes them (compiler/onnx/device_images.c).
//
// The first pass resizes each line of a crop: its upright rows, or its columns if the image is "turned", for
// which the CPU goes vertically first. The second pass goes across the lines. A row of taps is the position
// of the first pixel or line that it reads, then its weights, padded with zeros. Weights have WEIGHT_BITS
// after the point. Taps are zeros where the result is padding, and all that describes an image that failed is
// zeros.
#ifndef INGOT_IMAGE_CROP_KERNELS_H
#define INGOT_IMAGE_CROP_KERNELS_H

#include "image/graph_kernels.h"

enum { WEIGHT_BITS = 22 };

// What crops take: the first three add up over a batch, and of the others the most counts.
enum {
    ROOM_PIXELS,
    ROOM_LINES,
    ROOM_IMAGES,
    ROOM_FIRST_SIDE,
    ROOM_FIRST_TAPS,
    ROOM_SECOND_SIDE,
    ROOM_SECOND_TAPS,
    ROOM_COLUMNS
};

enum { LINE_START, LINE_STEP, LINE_IMAGE, LINE_COLUMNS };
// The part of a result that is not padding, and whether the image is turned.
enum { WINDOW_LEFT, WINDOW_TOP, WINDOW_RIGHT, WINDOW_BOTTOM, WINDOW_TURNED, WINDOW_COLUMNS };

// Both take what prepare_images_kernel does, and the result's height and width as dims.
// -> int64 [ROOM_COLUMNS]: the batch's room, at least 1 of each
//    int64 [n, 2, ROOM_COLUMNS]: the room of the images before each one, and its own
extern const struct builtin_kernel measure_crops_kernel;

// It takes that second result last.
// -> PIXELS uint8 [pixels, 3], in the result's order of colours; PLACEMENTS and ERRORS; and:
enum {
    CROP_LINES = ERRORS + 1, // int64 [lines, LINE_COLUMNS]
    CROP_FIRST_TAPS,         // int32 [images, first side, 1 + first taps]
    CROP_SECOND_TAPS,        // int32 [n, second side, 1 + second taps]
    CROP_WINDOWS,            // int32 [n, WINDOW_COLUMNS]
    CROP_OUTPUTS
};
extern const struct builtin_kernel decode_crops_kernel;

#endif
