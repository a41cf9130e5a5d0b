// Converts between NumPy's strings and Ingot's.
#include "io/npy_strings.h"

#include <inttypes.h>
#include <string.h>

#include "base/printable.h"
#include "base/types.h"

// Returns the length in UTF-8, which is never the longer, or -1 at a code that is no character.
static int64_t encode_utf8(char *text, const char *codes, size_t bytes)
{
    char *end = text;
    for (size_t at = 0; at < bytes; at += CODE_POINT_BYTES) {
        uint32_t code;
        memcpy(&code, codes + at, sizeof code);
        if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            return -1;
        static const unsigned char first_bits[] = {0, 0xc0, 0xe0, 0xf0};
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *end++ = (char)(first_bits[following] | code >> 6 * following);
        while (following--)
            *end++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    return end - text;
}

const char **strings_unpad(struct arena *arena, struct padded_strings padded, int64_t count)
{
    const char **strings = NEW_ARRAY(arena, const char *, count);
    char *texts = arena_alloc(arena, (size_t)count, padded.width + 1);
    for (int64_t i = 0; i < count; i++) {
        const char *item = padded.data + i * padded.width;
        char *text = texts + i * (padded.width + 1);
        int64_t length = (int64_t)padded.width;
        if (padded.is_unicode)
            length = encode_utf8(text, item, padded.width);
        else
            memcpy(text, item, padded.width);
        if (length < 0)
            throw_error(INGOT_BAD_INPUT, "string %" PRId64 " is not valid Unicode", i);
        while (length > 0 && !text[length - 1])
            length--;
        if (strlen(text) != (size_t)length)
            throw_error(INGOT_BAD_INPUT, "string %" PRId64 " holds a NUL character, which no string may", i);
        strings[i] = text;
    }
    return strings;
}

// Writes the code points, unless `codes` is NULL. Returns their number, or -1 if the text is not UTF-8.
static int64_t decode_utf8(uint32_t *codes, const char *text)
{
    int64_t count = 0;
    for (uint32_t code; *text; count++) {
        int length = utf8_decode(text, codes ? &codes[count] : &code);
        if (!length)
            return -1;
        text += length;
    }
    return count;
}

struct padded_strings strings_pad(struct arena *arena, const char *const *strings, int64_t count)
{
    bool is_unicode = true;
    int64_t most_bytes = 1, most_codes = 1;
    for (int64_t i = 0; i < count; i++) {
        int64_t codes = decode_utf8(NULL, strings[i]);
        is_unicode &= codes >= 0;
        most_codes = max_int(most_codes, codes);
        most_bytes = max_int(most_bytes, (int64_t)strlen(strings[i]));
    }
    size_t width = (size_t)(is_unicode ? most_codes * CODE_POINT_BYTES : most_bytes);
    char *data = arena_alloc(arena, (size_t)count, width);
    for (int64_t i = 0; i < count; i++) {
        if (is_unicode)
            decode_utf8((uint32_t *)(data + i * width), strings[i]);
        else
            memcpy(data + i * width, strings[i], strlen(strings[i]));
    }
    return (struct padded_strings){is_unicode, width, data};
}
