// Tells formats apart by their first bytes.
#include "image/decoder.h"

#include <inttypes.h>
#include <string.h>

#include "image/image.h"

#define SIGNATURE(position, text) position, sizeof(text) - 1, text

static const struct format {
    size_t position, length;
    const char *signature, *name;
    struct decoder *(*open)(struct arena *arena, struct bytes file);
} formats[] = {
    {SIGNATURE(0, "\xff\xd8\xff"), "JPEG", open_jpeg},
    {SIGNATURE(0, "\x89PNG"), "PNG", open_png},
    {SIGNATURE(8, "WEBP"), "WebP", open_webp},
    {SIGNATURE(0, "GIF8"), "GIF", NULL},
    {SIGNATURE(0, "BM"), "BMP", open_bmp},
    {SIGNATURE(0, "II*\0"), "TIFF", open_tiff},
    {SIGNATURE(0, "MM\0*"), "TIFF", open_tiff},
    {SIGNATURE(0, "II+\0"), "TIFF", open_tiff},
    {SIGNATURE(0, "MM\0+"), "TIFF", open_tiff},
    {SIGNATURE(4, "jP  "), "JPEG 2000", NULL},
    {SIGNATURE(0, "\xff\x4f\xff\x51"), "JPEG 2000", NULL},
    {SIGNATURE(4, "JXL "), "JPEG XL", NULL},
    {SIGNATURE(0, "\xff\x0a"), "JPEG XL", NULL},
    {SIGNATURE(4, "ftypavi"), "AVIF", NULL},
    {SIGNATURE(4, "ftyphei"), "HEIC", NULL},
    {SIGNATURE(4, "ftypmif1"), "HEIF", NULL},
    {SIGNATURE(0, "P1"), "PNM", open_pnm},
    {SIGNATURE(0, "P2"), "PNM", open_pnm},
    {SIGNATURE(0, "P3"), "PNM", open_pnm},
    {SIGNATURE(0, "P4"), "PNM", open_pnm},
    {SIGNATURE(0, "P5"), "PNM", open_pnm},
    {SIGNATURE(0, "P6"), "PNM", open_pnm},
    {SIGNATURE(0, "P7"), "PAM", NULL},
};

static const struct format *find_format(struct bytes file)
{
    if (!file.size)
        throw_error(INGOT_BAD_INPUT, "the file is empty");
    if (!file.data)
        throw_error(INGOT_BAD_ARGUMENT, "the data is NULL");
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (file.size < format->position + format->length ||
            memcmp((const char *)file.data + format->position, format->signature, format->length) != 0)
            continue;
        if (!format->open)
            throw_error(INGOT_UNSUPPORTED, "the format is %s; Ingot reads JPEG, PNG, WebP, BMP, TIFF and PNM",
                        format->name);
        return format;
    }
    throw_error(INGOT_BAD_INPUT, "not a JPEG, PNG or WebP image, nor a BMP, TIFF or PNM");
}

static struct decoder *open_encoded(struct arena *arena, struct bytes file)
{
    return find_format(file)->open(arena, file);
}

// What is no image, or far larger than any that is allowed, is refused before it is read.
static struct bytes read_image_file(struct arena *arena, const char *path, int64_t max_pixels)
{
    enum { SIGNATURE_BYTES = 16, MOST_BYTES_A_PIXEL = 16, MOST_OTHER_BYTES = 256 << 20 };
    struct open_file file = file_open(arena, path);
    char start[SIGNATURE_BYTES];
    size_t length = file.size < sizeof start ? file.size : sizeof start;
    file_read_part(&file, 0, length, start);
    find_format((struct bytes){start, length});
    if (((int64_t)file.size - MOST_OTHER_BYTES) / MOST_BYTES_A_PIXEL > max_pixels)
        throw_error(INGOT_LIMIT,
                    "the file has %zu bytes, too many for the limit (max_pixels) of %" PRId64 " pixels",
                    file.size, max_pixels);
    return file_read_all(arena, &file);
}

static struct decoder *open_kind(struct arena *arena, const ingot_image *image, int64_t max_pixels)
{
    switch (image->kind) {
    case INGOT_IMAGE_FILE:
        if (!image->name)
            throw_error(INGOT_BAD_ARGUMENT, "the path is NULL");
        return open_encoded(arena, read_image_file(arena, image->name, max_pixels));
    case INGOT_IMAGE_ENCODED:
        return open_encoded(arena, (struct bytes){image->data, image->size});
    case INGOT_IMAGE_RGB:
    case INGOT_IMAGE_BGR:
    case INGOT_IMAGE_NV12:
        return open_frame(arena, image);
    }
    throw_error(INGOT_BAD_ARGUMENT, "%d is not a kind of image", (int)image->kind);
}

struct decoder *open_image(struct arena *arena, const ingot_image *image, int64_t max_pixels)
{
    struct decoder *decoder = open_kind(arena, image, max_pixels);
    if ((int64_t)decoder->width * decoder->height > max_pixels)
        throw_error(INGOT_LIMIT, "the image has %d x %d pixels, and the limit (max_pixels) is %" PRId64,
                    decoder->width, decoder->height, max_pixels);
    if (decoder->width > LONGEST_SIDE || decoder->height > LONGEST_SIDE)
        throw_error(INGOT_LIMIT, "the image has %d x %d pixels, and the limit for a side is %d",
                    decoder->width, decoder->height, LONGEST_SIDE);
    return decoder;
}

pixel *new_pixels(const struct decoder *decoder, const struct image_region *region, int64_t count)
{
    return arena_alloc_data(decoder->arena, (size_t)(count + region->slack) * sizeof(pixel));
}
