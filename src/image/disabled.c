// Takes the decoders' place in a build with INGOT_IMAGE=OFF. Raw frames need no library, and still work.
#include "image/decoder.h"

static _Noreturn void refuse(const char *format)
{
    throw_error(INGOT_UNSUPPORTED, "cannot decode %s: this Ingot was built with INGOT_IMAGE=OFF", format);
}

#define REFUSING_DECODER(function, format) \
    struct decoder *function(struct arena *arena, struct bytes file) \
    { \
        (void)arena; \
        (void)file; \
        refuse(format); \
    }

REFUSING_DECODER(open_jpeg, "JPEG")
REFUSING_DECODER(open_png, "PNG")
REFUSING_DECODER(open_webp, "WebP")
REFUSING_DECODER(open_tiff, "TIFF")
REFUSING_DECODER(open_bmp, "BMP")
REFUSING_DECODER(open_pnm, "PNM")
