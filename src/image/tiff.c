// TIFF, through libtiff: the first page, a strip or a row of tiles at a time. Alpha is dropped.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <tiffio.h>

#include "base/types.h"
#include "image/decoder.h"

enum {
    MESSAGE_BYTES = 1024, // as libtiff requires
    MOST_SAMPLES = 8,
    USUAL_TILE_PIXELS = 1 << 22 // a tile may be larger than a small image
};

struct tiff {
    struct decoder decoder;
    struct bytes file;
    uint64_t position;
    TIFF *handle;
    TIFFRGBAImage converter;
    char problem[MESSAGE_BYTES]; // the first
};

// ---- libtiff's view of the file ----

static tmsize_t on_read(thandle_t argument, void *target, tmsize_t size)
{
    struct tiff *tiff = argument;
    if (tiff->position >= tiff->file.size)
        return 0;
    size = min_int(size, (int64_t)(tiff->file.size - tiff->position));
    memcpy(target, (const char *)tiff->file.data + tiff->position, (size_t)size);
    tiff->position += (uint64_t)size;
    return size;
}

static toff_t on_seek(thandle_t argument, toff_t offset, int whence)
{
    struct tiff *tiff = argument;
    return tiff->position = offset + (whence == SEEK_CUR   ? tiff->position
                                      : whence == SEEK_END ? tiff->file.size
                                                           : 0);
}

static toff_t on_size(thandle_t argument)
{
    return ((struct tiff *)argument)->file.size;
}

static int on_map(thandle_t argument, void **start, toff_t *size)
{
    const struct tiff *tiff = argument;
    *start = (void *)tiff->file.data;
    *size = tiff->file.size;
    return 1;
}

static int on_close(thandle_t argument)
{
    (void)argument;
    return 0;
}

#if TIFFLIB_VERSION >= 20221213
// A warning has no tiff.
static int on_message(TIFF *handle, void *argument, const char *module, const char *format, va_list arguments)
{
    (void)handle;
    (void)module;
    struct tiff *tiff = argument;
    if (tiff && !*tiff->problem)
        vsnprintf(tiff->problem, sizeof tiff->problem, format, arguments);
    return 1;
}

// With "c", a strip that is cut short is not taken for several, of which the first are whole.
static TIFF *open_handle(struct tiff *tiff)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return NULL;
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, tiff);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    TIFF *handle = TIFFClientOpenExt("", "rc", tiff, on_read, on_read, on_seek, on_close, on_size, on_map,
                                     NULL, options);
    TIFFOpenOptionsFree(options);
    return handle;
}
#else
// Before 4.5, libtiff can be kept from printing only for the whole process.
static TIFF *open_handle(struct tiff *tiff)
{
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
    return TIFFClientOpen("", "rc", tiff, on_read, on_read, on_seek, on_close, on_size, on_map, NULL);
}
#endif

// Only errno tells a lack of memory from damage, so it is cleared before libtiff is called.
static _Noreturn void refuse(const struct tiff *tiff)
{
    if (errno == ENOMEM)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    throw_error(INGOT_BAD_INPUT, "damaged TIFF: %s", *tiff->problem ? tiff->problem : "it cannot be decoded");
}

// ---- Decoding ----

static unsigned short_field(TIFF *handle, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(handle, tag, &value);
    return value;
}

static int64_t long_field(TIFF *handle, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetFieldDefaulted(handle, tag, &value);
    return value;
}

// So that a truncated file is refused wherever the region lies.
static void check_for_end(const struct tiff *tiff)
{
    uint32_t count =
        TIFFIsTiled(tiff->handle) ? TIFFNumberOfTiles(tiff->handle) : TIFFNumberOfStrips(tiff->handle);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t offset = TIFFGetStrileOffset(tiff->handle, i);
        if (offset > tiff->file.size || TIFFGetStrileByteCount(tiff->handle, i) > tiff->file.size - offset)
            throw_error(INGOT_BAD_INPUT, "damaged TIFF: the file is truncated");
    }
}

// libtiff multiplies colours by alpha, unless they are said to be so already. Returns whether they were.
static bool leave_alpha_alone(TIFF *handle)
{
    uint16_t count = 0, *kinds = NULL, said[MOST_SAMPLES] = {EXTRASAMPLE_ASSOCALPHA};
    if (!TIFFGetField(handle, TIFFTAG_EXTRASAMPLES, &count, &kinds) || !count)
        return false;
    bool is_multiplied = kinds[0] == EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(handle, TIFFTAG_EXTRASAMPLES, count, said);
    return is_multiplied;
}

static void divide_by_alpha(pixel *row, int count)
{
    for (int x = 0; x < count; x++) {
        unsigned alpha = row[x] >> 24, colours[3] = {0};
        for (int i = 0; i < 3 && alpha; i++)
            colours[i] = (unsigned)min_int((row[x] >> 8 * i & 255) * 255 / alpha, 255);
        row[x] = make_pixel(colours[0], colours[1], colours[2]);
    }
}

static void start_converter(struct tiff *tiff)
{
    char reason[MESSAGE_BYTES] = "its samples are signed or floating-point";
    unsigned format = short_field(tiff->handle, TIFFTAG_SAMPLEFORMAT);
    // libtiff converts these for a display that is not sRGB, which is over ten levels off on average.
    if (short_field(tiff->handle, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_CIELAB)
        throw_error(INGOT_UNSUPPORTED,
                    "cannot decode this kind of TIFF: its colours are CIELAB; save it as RGB");
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) ||
        !TIFFRGBAImageBegin(&tiff->converter, tiff->handle, 1, reason)) {
        if (errno == ENOMEM)
            refuse(tiff);
        throw_error(INGOT_UNSUPPORTED, "cannot decode this kind of TIFF: %s", reason);
    }
    tiff->converter.req_orientation = tiff->converter.orientation; // as it is stored
}

static void read_tiff(struct decoder *decoder, const struct image_region *region)
{
    struct tiff *tiff = (struct tiff *)decoder;
    errno = 0;
    check_for_end(tiff);
    bool is_multiplied = leave_alpha_alone(tiff->handle);
    start_converter(tiff);
    int64_t band =
        long_field(tiff->handle, TIFFIsTiled(tiff->handle) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    band = max_int(min_int(band, decoder->height), 1);
    pixel *rows = new_pixels(decoder, region, band * decoder->width);
    ingot_box box = region->box;
    for (int64_t y = box.top; y < box.top + box.height; y++) {
        if (y == box.top || y % band == 0) {
            tiff->converter.row_offset = (int)(y - y % band);
            int64_t count = min_int(band, decoder->height - tiff->converter.row_offset);
            if (!TIFFRGBAImageGet(&tiff->converter, rows, (uint32_t)decoder->width, (uint32_t)count))
                refuse(tiff);
        }
        pixel *row = rows + y % band * decoder->width + box.left;
        if (is_multiplied)
            divide_by_alpha(row, box.width);
        region->take(region->argument, row);
    }
}

// ---- Opening ----

static int orientation_of(TIFF *handle)
{
    uint16_t tag = 0;
    if (TIFFGetField(handle, TIFFTAG_ORIENTATION, &tag))
        return tag >= 1 && tag <= 8 ? tag : 1;
    uint32_t size = 0;
    const void *xmp = NULL;
    TIFFGetField(handle, TIFFTAG_XMLPACKET, &size, &xmp);
    return find_orientation((struct bytes){0}, (struct bytes){xmp, size});
}

// The limit on an image's pixels must also bound what one of its strips or tiles takes.
static void check_sizes(TIFF *handle, int64_t width, int64_t height)
{
    if (width > INT32_MAX || height > INT32_MAX)
        throw_error(INGOT_LIMIT, "the TIFF has too many pixels");
    if (short_field(handle, TIFFTAG_SAMPLESPERPIXEL) > MOST_SAMPLES)
        throw_error(INGOT_UNSUPPORTED, "cannot decode this kind of TIFF: it has over %d channels",
                    MOST_SAMPLES);
    double tile =
        (double)long_field(handle, TIFFTAG_TILEWIDTH) * (double)long_field(handle, TIFFTAG_TILELENGTH);
    if (tile > (double)(width * height) + USUAL_TILE_PIXELS)
        throw_error(INGOT_LIMIT, "the TIFF's tiles have far more pixels than the image");
}

static void release(void *resource)
{
    struct tiff *tiff = resource;
    TIFFRGBAImageEnd(&tiff->converter);
    if (tiff->handle)
        TIFFClose(tiff->handle);
}

struct decoder *open_tiff(struct arena *arena, struct bytes file)
{
    struct tiff *tiff = NEW(arena, struct tiff);
    tiff->file = file;
    arena_defer(arena, release, tiff);
    errno = 0;
    tiff->handle = open_handle(tiff);
    if (!tiff->handle || errno == ENOMEM)
        refuse(tiff);
    *tiff->problem = '\0'; // of a tag that was passed over
    int64_t width = long_field(tiff->handle, TIFFTAG_IMAGEWIDTH),
            height = long_field(tiff->handle, TIFFTAG_IMAGELENGTH);
    check_sizes(tiff->handle, width, height);
    tiff->decoder =
        (struct decoder){arena, (int)width, (int)height, orientation_of(tiff->handle), 1, read_tiff};
    return &tiff->decoder;
}
