// Decoders: each reads a header, and then gives the rows of one region. They throw on any failure, and
// what they hold goes with their arena.
#ifndef INGOT_IMAGE_DECODER_H
#define INGOT_IMAGE_DECODER_H

#include <ingot/image.h>

#include "os/file.h"

// Red, green and blue from the lowest byte up. The highest means nothing.
typedef uint32_t pixel;

static inline pixel make_pixel(unsigned red, unsigned green, unsigned blue)
{
    return red | green << 8 | blue << 16;
}

struct image_region {
    ingot_box box; // in the image as it is stored, after the reduction
    int reduction; // a power of two, which divides both sides, rounding up
    int slack;     // pixels that can be read past the end of each row
    // Called for each row of the box, from the top.
    void (*take)(void *argument, const pixel *row);
    void *argument;
};

struct decoder {
    struct arena *arena;
    int width, height; // as stored
    int orientation;   // EXIF's, from 1 to 8
    int most_reduction;
    void (*read)(struct decoder *decoder, const struct image_region *region); // at most once
};

// Refuses an image of more than `max_pixels`.
struct decoder *open_image(struct arena *arena, const ingot_image *image, int64_t max_pixels);

// ---- For the decoders ----

struct decoder *open_jpeg(struct arena *arena, struct bytes file);
struct decoder *open_png(struct arena *arena, struct bytes file);
struct decoder *open_webp(struct arena *arena, struct bytes file);
struct decoder *open_tiff(struct arena *arena, struct bytes file);
struct decoder *open_bmp(struct arena *arena, struct bytes file);
struct decoder *open_pnm(struct arena *arena, struct bytes file);
struct decoder *open_frame(struct arena *arena, const ingot_image *frame);

// Room for that many pixels and the region's slack.
pixel *new_pixels(const struct decoder *decoder, const struct image_region *region, int64_t count);

// The orientation is EXIF's, or else XMP's, as in Pillow. Either may be empty, and EXIF data may have its
// "Exif" prefix. 1 if neither has one that can be read.
int find_orientation(struct bytes exif, struct bytes xmp);

#endif
