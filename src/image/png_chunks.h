// What a PNG's chunks say that libpng would find too late, since they may follow the pixels.
#ifndef INGOT_IMAGE_PNG_CHUNKS_H
#define INGOT_IMAGE_PNG_CHUNKS_H

#include "image/decoder.h"

struct png_chunks {
    int orientation;
    bool has_end; // a whole IEND chunk
};

struct png_chunks read_png_chunks(struct arena *arena, struct bytes file);

#endif
