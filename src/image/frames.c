// Raw frames, as cameras and video decoders give them.
#include <inttypes.h>

#include "base/types.h"
#include "image/decoder.h"
#include "image/rows.h"

struct frame {
    struct decoder decoder;
    ingot_image image;
};

static void read_frame(struct decoder *decoder, const struct image_region *region)
{
    const ingot_image *image = &((struct frame *)decoder)->image;
    const struct row_kernels *kernels = host_row_kernels();
    ingot_box box = region->box;
    int skipped = image->kind == INGOT_IMAGE_NV12 ? box.left % 2 : 0;
    int64_t left = box.left - skipped, width = box.width + skipped;
    pixel *row = new_pixels(decoder, region, width);
    for (int y = box.top; y < box.top + box.height; y++) {
        const uint8_t *line = (const uint8_t *)image->data + y * image->stride;
        if (image->kind == INGOT_IMAGE_NV12)
            kernels->from_nv12(row, line + left,
                               (const uint8_t *)image->chroma + y / 2 * image->chroma_stride + left, width);
        else
            kernels->from_triples(row, line + 3 * left, width, image->kind == INGOT_IMAGE_BGR);
        region->take(region->argument, row + skipped);
    }
}

static int64_t settle_stride(int64_t stride, int64_t usual, int64_t row_bytes)
{
    if (stride && stride > -row_bytes && stride < row_bytes)
        throw_error(INGOT_BAD_ARGUMENT, "a stride of %" PRId64 " is less than the %" PRId64 " bytes of a row",
                    stride, row_bytes);
    return stride ?: max_int(usual, row_bytes);
}

struct decoder *open_frame(struct arena *arena, const ingot_image *frame)
{
    ingot_image image = *frame;
    if (image.width < 1 || image.height < 1)
        throw_error(INGOT_BAD_INPUT, "the frame has %d x %d pixels", image.width, image.height);
    if (!image.data)
        throw_error(INGOT_BAD_ARGUMENT, "the data is NULL");
    bool is_nv12 = image.kind == INGOT_IMAGE_NV12;
    image.stride = settle_stride(image.stride, 0, (int64_t)image.width * (is_nv12 ? 1 : 3));
    if (is_nv12) {
        image.chroma = image.chroma ?: (const uint8_t *)image.data + image.height * image.stride;
        image.chroma_stride = settle_stride(image.chroma_stride, image.stride, round_up(image.width, 2));
    }
    struct frame *opened = NEW(arena, struct frame);
    *opened = (struct frame){{arena, image.width, image.height, 1, 1, read_frame}, image};
    return &opened->decoder;
}
