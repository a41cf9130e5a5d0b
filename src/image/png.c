// PNG, through libpng. Alpha is dropped, and 16-bit samples keep their high byte.
#include <errno.h>
#include <png.h>
#include <string.h>

#include "image/png_chunks.h"

struct png {
    struct decoder decoder;
    png_structp reader;
    png_infop info;
    struct bytes rest;
    bool has_end;
};

// Only errno tells a lack of memory from damage, so it is cleared before libpng is called.
static void on_error(png_structp reader, png_const_charp text)
{
    (void)reader;
    if (errno == ENOMEM)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    throw_error(INGOT_BAD_INPUT, "damaged PNG: %s", text);
}

static void on_warning(png_structp reader, png_const_charp text)
{
    (void)reader;
    (void)text;
}

static void on_read(png_structp reader, png_bytep target, size_t size)
{
    struct bytes *rest = png_get_io_ptr(reader);
    if (size > rest->size)
        on_error(reader, "the file is truncated");
    memcpy(target, rest->data, size);
    *rest = (struct bytes){(const char *)rest->data + size, rest->size - size};
}

// Each pass adds to every row, so the region is kept until the last.
static void read_interlaced(struct png *png, const struct image_region *region, int passes, pixel *row)
{
    ingot_box box = region->box;
    pixel *kept = new_pixels(&png->decoder, region, (int64_t)box.width * box.height);
    size_t bytes = (size_t)box.width * sizeof(pixel);
    for (int pass = 0; pass < passes; pass++) {
        int end = pass == passes - 1 && png->has_end ? box.top + box.height : png->decoder.height;
        for (int y = 0; y < end; y++) {
            bool wanted = y >= box.top && y < box.top + box.height && PNG_ROW_IN_INTERLACE_PASS(y, pass);
            pixel *line = wanted ? kept + (int64_t)(y - box.top) * box.width : NULL;
            if (line)
                memcpy(row + box.left, line, bytes);
            png_read_row(png->reader, line ? (png_bytep)row : NULL, NULL);
            if (line)
                memcpy(line, row + box.left, bytes);
        }
    }
    for (int y = 0; y < box.height; y++)
        region->take(region->argument, kept + (int64_t)y * box.width);
}

static void read_png(struct decoder *decoder, const struct image_region *region)
{
    struct png *png = (struct png *)decoder;
    errno = 0;
    png_set_expand(png->reader);
    png_set_strip_16(png->reader);
    png_set_gray_to_rgb(png->reader);
    png_set_filler(png->reader, 0, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png->reader);
    png_read_update_info(png->reader, png->info);

    ingot_box box = region->box;
    pixel *row = new_pixels(decoder, region, decoder->width);
    if (passes > 1)
        read_interlaced(png, region, passes, row);
    // Without the last chunk, only reading every row shows that none is missing.
    for (int y = 0; passes == 1 && y < (png->has_end ? box.top + box.height : decoder->height); y++) {
        bool wanted = y >= box.top && y < box.top + box.height;
        png_read_row(png->reader, wanted ? (png_bytep)row : NULL, NULL);
        if (wanted)
            region->take(region->argument, row + box.left);
    }
    if (png->has_end)
        png_read_end(png->reader, NULL); // checks the remaining chunks' sums
}

static void release(void *resource)
{
    struct png *png = resource;
    png_destroy_read_struct(&png->reader, &png->info, NULL);
}

struct decoder *open_png(struct arena *arena, struct bytes file)
{
    struct png *png = NEW(arena, struct png);
    png->rest = file;
    arena_defer(arena, release, png);
    errno = 0;
    png->reader = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    png->info = png_create_info_struct(png->reader);
    if (!png->info)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    png_set_read_fn(png->reader, &png->rest, on_read);
    png_set_user_limits(png->reader, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Text and colour profiles are not needed, and may unpack to any size.
    png_set_keep_unknown_chunks(png->reader, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png->reader, png->info);
    int width = (int)png_get_image_width(png->reader, png->info);
    int height = (int)png_get_image_height(png->reader, png->info);
    struct png_chunks chunks = read_png_chunks(arena, file);
    png->has_end = chunks.has_end;
    png->decoder = (struct decoder){arena, width, height, chunks.orientation, 1, read_png};
    return &png->decoder;
}
