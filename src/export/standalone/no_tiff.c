// Takes the TIFF decoder's place in a compiled library. libtiff would bring eight more libraries to every
// machine that the model is deployed on.
#include "image/decoder.h"

struct decoder *open_tiff(struct arena *arena, struct bytes file)
{
    (void)arena;
    (void)file;
    throw_error(INGOT_UNSUPPORTED,
                "the format is TIFF; a compiled library reads JPEG, PNG, WebP, BMP and PNM");
}
