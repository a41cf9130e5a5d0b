// BMP: palettes, bit fields and runs, under any of its headers. Alpha is dropped. stb_image lacks runs,
// misreads OS/2's palettes and takes a truncated file for whole; the libraries that do better bring a window
// system.
#include <string.h>

#include "base/types.h"
#include "image/decoder.h"

enum { FILE_HEADER_BYTES = 14, OS2_HEADER_BYTES = 12, WINDOWS_HEADER_BYTES = 40 };
enum compression { PLAIN, RUNS_OF_8, RUNS_OF_4, BIT_FIELDS };

struct bmp {
    struct decoder decoder;
    struct bytes file;
    size_t start; // of the pixels
    int bits;
    enum compression compression;
    bool is_top_down;
    uint32_t masks[3];
    pixel palette[256];
};

static _Noreturn void damaged(const char *how)
{
    throw_error(INGOT_BAD_INPUT, "damaged BMP: %s", how);
}

static const uint8_t *bytes_at(const struct bmp *bmp, size_t position, size_t length)
{
    if (position > bmp->file.size || length > bmp->file.size - position)
        damaged("the file is truncated");
    return (const uint8_t *)bmp->file.data + position;
}

static uint32_t number_at(const struct bmp *bmp, size_t position, size_t length)
{
    uint32_t number = 0;
    memcpy(&number, bytes_at(bmp, position, length), length);
    return number;
}

// ---- Pixels ----

static uint8_t index_at(const uint8_t *line, int64_t x, int bits)
{
    return (uint8_t)(line[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1));
}

static unsigned field_level(uint32_t value, uint32_t mask)
{
    return mask ? (unsigned)((uint64_t)(value & mask) * 255 / mask) : 0;
}

static pixel pixel_at(const struct bmp *bmp, const uint8_t *line, int64_t x)
{
    if (bmp->bits <= 8)
        return bmp->palette[index_at(line, x, bmp->bits)];
    const uint8_t *bytes = line + x * bmp->bits / 8;
    if (bmp->bits > 16 && bmp->compression == PLAIN)
        return make_pixel(bytes[2], bytes[1], bytes[0]);
    uint32_t value = 0;
    memcpy(&value, bytes, (size_t)bmp->bits / 8);
    return make_pixel(field_level(value, bmp->masks[0]), field_level(value, bmp->masks[1]),
                      field_level(value, bmp->masks[2]));
}

// Into a byte for each pixel. What the runs pass over has the palette's first colour.
static const uint8_t *expand_runs(const struct bmp *bmp)
{
    enum { END_OF_ROW, END_OF_IMAGE, MOVE };
    int64_t width = bmp->decoder.width, height = bmp->decoder.height, x = 0, y = 0;
    uint8_t *indices = NEW_ARRAY(bmp->decoder.arena, uint8_t, width * height);
    for (size_t at = bmp->start; y < height - (x >= width);) {
        const uint8_t *code = bytes_at(bmp, at, 2), *values = code + 1;
        int count = code[0];
        at += 2;
        if (!count && code[1] == END_OF_IMAGE)
            break;
        if (!count && code[1] == END_OF_ROW) {
            x = 0;
            y++;
        } else if (!count && code[1] == MOVE) {
            x += number_at(bmp, at++, 1);
            y += number_at(bmp, at++, 1);
        } else if (!count) {
            count = code[1];
            values = bytes_at(bmp, at, (size_t)divide_up((int64_t)count * bmp->bits, 8));
            at += (size_t)divide_up((int64_t)count * bmp->bits, 16) * 2;
        }
        for (int i = 0; i < count && x < width; i++)
            indices[y * width + x++] = index_at(values, code[0] ? i % (8 / bmp->bits) : i, bmp->bits);
    }
    return indices;
}

static void read_bmp(struct decoder *decoder, const struct image_region *region)
{
    struct bmp *bmp = (struct bmp *)decoder;
    int64_t row_bytes = divide_up((int64_t)decoder->width * bmp->bits, 8), stride = round_up(row_bytes, 4);
    const uint8_t *lines;
    if (bmp->compression == RUNS_OF_8 || bmp->compression == RUNS_OF_4) {
        lines = expand_runs(bmp);
        stride = decoder->width;
        bmp->bits = 8;
    } else {
        lines = bytes_at(bmp, bmp->start, (size_t)(stride * (decoder->height - 1) + row_bytes));
    }
    ingot_box box = region->box;
    pixel *row = new_pixels(decoder, region, box.width);
    for (int y = box.top; y < box.top + box.height; y++) {
        const uint8_t *line = lines + (bmp->is_top_down ? y : decoder->height - 1 - y) * stride;
        for (int x = 0; x < box.width; x++)
            row[x] = pixel_at(bmp, line, box.left + x);
        region->take(region->argument, row);
    }
}

// ---- The header ----

static void check_kind(const struct bmp *bmp)
{
    int bits = bmp->bits;
    bool is_known = bmp->compression == RUNS_OF_8   ? bits == 8
                    : bmp->compression == RUNS_OF_4 ? bits == 4
                    : bmp->compression == BIT_FIELDS
                        ? bits == 16 || bits == 24 || bits == 32
                        : bmp->compression == PLAIN && bits && bits <= 32 && (bits % 8 == 0 || 8 % bits == 0);
    if (!is_known)
        throw_error(INGOT_UNSUPPORTED,
                    "cannot decode this kind of BMP: it has %d bits a pixel and compression %u", bits,
                    (unsigned)bmp->compression);
}

// Some programs give the palette's position as that of the pixels.
static void read_palette(struct bmp *bmp, size_t position, size_t count, size_t entry_bytes)
{
    count = (size_t)min_int(count ? (int64_t)count : 1 << bmp->bits, COUNT_OF(bmp->palette));
    if (bmp->start == position)
        bmp->start += count * entry_bytes;
    for (size_t i = 0; i < count && position + (i + 1) * entry_bytes <= bmp->start; i++) {
        const uint8_t *entry = bytes_at(bmp, position + i * entry_bytes, entry_bytes);
        bmp->palette[i] = make_pixel(entry[2], entry[1], entry[0]);
    }
}

struct decoder *open_bmp(struct arena *arena, struct bytes file)
{
    struct bmp *bmp = NEW(arena, struct bmp);
    *bmp = (struct bmp){.file = file, .masks = {0x7c00, 0x3e0, 0x1f}};
    size_t header_bytes = number_at(bmp, FILE_HEADER_BYTES, 4), header_end = FILE_HEADER_BYTES + header_bytes;
    bool is_os2 = header_bytes == OS2_HEADER_BYTES;
    int64_t width = (int32_t)number_at(bmp, 18, is_os2 ? 2 : 4);
    int64_t height = (int32_t)(is_os2 ? number_at(bmp, 20, 2) : number_at(bmp, 22, 4));
    bmp->start = number_at(bmp, 10, 4) ?: header_end;
    if ((!is_os2 && header_bytes < WINDOWS_HEADER_BYTES) || bmp->start < header_end || width < 1 || !height ||
        height == INT32_MIN)
        damaged("its header is not valid");
    bmp->is_top_down = height < 0;
    bmp->bits = (int)number_at(bmp, is_os2 ? 24 : 28, 2);
    bmp->compression = is_os2 ? PLAIN : number_at(bmp, 30, 4);
    check_kind(bmp);
    for (size_t i = 0; i < 3 && bmp->compression == BIT_FIELDS; i++)
        bmp->masks[i] = number_at(bmp, FILE_HEADER_BYTES + WINDOWS_HEADER_BYTES + 4 * i, 4);
    if (bmp->bits <= 8)
        read_palette(bmp, header_end, is_os2 ? 0 : number_at(bmp, 46, 4), is_os2 ? 3 : 4);
    bmp->decoder = (struct decoder){arena, (int)width, (int)(height < 0 ? -height : height), 1, 1, read_bmp};
    return &bmp->decoder;
}
