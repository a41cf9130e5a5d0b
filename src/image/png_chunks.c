// Walks a PNG's chunks. EXIF data has a chunk of its own, but older programs put it in text, where XMP is
// too.
#include "image/png_chunks.h"

#include <ctype.h>
#include <png.h>
#include <string.h>
#include <zlib.h>

enum {
    SIGNATURE_BYTES = 8,
    CHUNK_HEAD_BYTES = 8,
    CHUNK_FRAME_BYTES = 12,
    MOST_TEXT_BYTES = 1 << 20 // of a text that is unpacked, as in Pillow
};

struct chunk {
    const char *type; // NULL if there is none
    struct bytes data;
};

static bool is_type(struct chunk chunk, const char *type)
{
    return chunk.type && memcmp(chunk.type, type, 4) == 0;
}

static bool is_text(struct chunk chunk)
{
    return is_type(chunk, "tEXt") || is_type(chunk, "zTXt") || is_type(chunk, "iTXt");
}

static bool has_keyword(struct chunk chunk, const char *keyword)
{
    return is_text(chunk) && chunk.data.size > strlen(keyword) &&
           memcmp(chunk.data.data, keyword, strlen(keyword) + 1) == 0;
}

static struct bytes skip(struct bytes bytes, size_t count)
{
    return count < bytes.size ? (struct bytes){(const char *)bytes.data + count, bytes.size - count}
                              : (struct bytes){"", 0};
}

static struct bytes skip_past(struct bytes bytes, char last)
{
    const char *found = memchr(bytes.data, last, bytes.size);
    return skip(bytes, found ? (size_t)(found - (const char *)bytes.data) + 1 : bytes.size);
}

// As much as can be had from its start.
static struct bytes unpack(struct arena *arena, struct bytes packed)
{
    Bytef *text = arena_alloc_data(arena, MOST_TEXT_BYTES);
    uLongf length = MOST_TEXT_BYTES;
    if (uncompress(text, &length, packed.data, packed.size) == Z_MEM_ERROR)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    return (struct bytes){text, length};
}

static struct bytes contents_of(struct arena *arena, struct chunk chunk)
{
    if (!is_text(chunk))
        return chunk.data;
    struct bytes text = skip_past(chunk.data, '\0');
    if (is_type(chunk, "tEXt"))
        return text;
    if (is_type(chunk, "zTXt"))
        return unpack(arena, skip(text, 1));
    // A flag, a method, a language and a translated keyword come first.
    bool is_packed = text.size && *(const char *)text.data;
    text = skip_past(skip_past(skip(text, 2), '\0'), '\0');
    return is_packed ? unpack(arena, text) : text;
}

// ImageMagick's form: an empty line, a name, a length, and then lines of hexadecimal digits.
static struct bytes decode_raw_profile(struct arena *arena, struct bytes text)
{
    text = skip_past(skip_past(skip_past(text, '\n'), '\n'), '\n');
    uint8_t *bytes = NEW_ARRAY(arena, uint8_t, text.size / 2 + 1);
    size_t digits = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = ((const uint8_t *)text.data)[i];
        if (!isxdigit(digit))
            continue;
        bytes[digits / 2] =
            (uint8_t)(bytes[digits / 2] << 4 | (isdigit(digit) ? digit - '0' : (digit & 7) + 9));
        digits++;
    }
    return (struct bytes){bytes, digits / 2};
}

struct png_chunks read_png_chunks(struct arena *arena, struct bytes file)
{
    struct chunk exif = {0}, profile = {0}, xmp = {0};
    bool has_end = false;
    for (struct bytes rest = skip(file, SIGNATURE_BYTES); rest.size >= CHUNK_HEAD_BYTES && !has_end;) {
        const char *head = rest.data;
        struct chunk chunk = {head + 4, {head + CHUNK_HEAD_BYTES, png_get_uint_32((png_const_bytep)head)}};
        if (chunk.data.size + CHUNK_FRAME_BYTES > rest.size) {
            if (is_text(chunk) || is_type(chunk, "eXIf")) // the orientation may be lost with it
                throw_error(INGOT_BAD_INPUT, "damaged PNG: the file is truncated");
            break;
        }
        if (is_type(chunk, "eXIf") || has_keyword(chunk, "exif"))
            exif = chunk;
        else if (has_keyword(chunk, "Raw profile type exif"))
            profile = chunk;
        else if (has_keyword(chunk, "XML:com.adobe.xmp"))
            xmp = chunk;
        has_end = is_type(chunk, "IEND");
        rest = skip(rest, CHUNK_FRAME_BYTES + chunk.data.size);
    }
    struct bytes tags = profile.type && !exif.type ? decode_raw_profile(arena, contents_of(arena, profile))
                                                   : contents_of(arena, exif);
    return (struct png_chunks){find_orientation(tags, contents_of(arena, xmp)), has_end};
}
